PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint validate bench settings

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/hmmfmri demo out-demo

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Checks too slow for CI. ARGS names some of the modules in validation/.
validate: .venv/.dev
	$(BIN)/python -m validation $(ARGS)

bench: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

# After a change to hmmfmri/config.py.
settings: .venv/.installed
	$(BIN)/python tools/describe_settings.py

.venv/.installed: pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint envs/constraints.txt --editable .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[dev,slurm]'
	touch $@

# The peers are large and bring their own version limits, so they get an environment of their own.
.venv-bench/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --editable '.[bench]'
	touch $@

"""Random sequences of commands, edits and kills on one output folder, held against fresh runs."""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from hmmfmri import load
from testbed.commands import GROUPS, TABLES, contents, write_tables
from testbed.driver import finish

N_SUBJECTS = 8
FIXED = [*TABLES, *GROUPS, "--model", "gaussian", "--setup", "plain", "--restarts", "1"]
# Each command takes one value of each. The first is the usual one.
CHOICES = {
    "--states": ["2", "3", "2 3"],
    "--seed": ["0", "1"],
    "--covariates": ["", "age"],
    "--low-pass": ["", "0.2"],
    "--participant-label": ["", "01 02 03 04 05 06"],
    "--draws": ["99", "199"],
}
REFUSED = [["--min-frames", "500"], ["--states", "100"]]  # by a job, so after work has begun

# From a command's words and how far through it to kill it (or None), its exit code.
Runner = Callable[[list[str], float | None], int | None]


def results(output: Path) -> dict[str, bytes]:
    """What users read, with the folder's own path, which `config.yaml` holds, left out."""
    found = contents(output, "*").items()
    shown = (item for item in found if not item[0].startswith(("work/", "logs/", "superseded/")))
    return {name: content.replace(os.fsencode(output), b"") for name, content in shown}


def models(output: Path) -> set[str]:
    """Every model in the folder, superseded or not."""
    found = contents(output, "model.npz").values()
    return {hashlib.sha256(content).hexdigest() for content in found}


class Sequence:
    """Each `step` raises AssertionError if a promise is broken."""

    def __init__(self, folder: Path, seed: int, runner: Runner) -> None:
        self.source, self.output = write_tables(folder / "in", N_SUBJECTS, 60), folder / "out"
        self.generator, self.runner = np.random.default_rng(seed), runner
        self.options = {name: values[0] for name, values in CHOICES.items()}
        self.finished_models: set[str] = set()
        self.log: list[str] = []
        self.counts = Counter[str]()

    def pick(self, items):
        return items[self.generator.integers(len(items))]

    def words(self, output: Path, level: str = "group", **changes: str) -> list[str]:
        options = self.options | {f"--{name.replace('_', '-')}": changes[name] for name in changes}
        given = [
            word for name, value in options.items() if value for word in (name, *value.split())
        ]
        return ["run", str(self.source), str(output), level, *FIXED, *given]

    def fresh(self, level: str = "group", **changes: str) -> dict[str, bytes]:
        folder = self.output.with_name("fresh")
        shutil.rmtree(folder, ignore_errors=True)
        finish(*self.words(folder, level, **changes))
        return results(folder)

    def step(self) -> None:
        """Some slips and changes of mind, and then a command that is let finish."""
        actions = [self.change_option, self.change_option, self.edit_series, self.swap_series]
        actions += [self.edit_age, self.touch, self.delete_result, self.copy_output]
        actions += [self.kill, self.kill, self.refuse, self.participant_level]
        for _ in range(3 * self.output.exists()):
            action = self.pick(actions)
            self.log.append(f"{action.__name__} {self.options}")
            self.counts[action.__name__] += 1
            action()
            assert self.finished_models <= models(self.output), self.log
        assert self.runner(self.words(self.output), None) == 0, self.log
        self.finished_models |= models(self.output / "group")
        assert self.finished_models <= models(self.output), self.log
        self.check_against_fresh_runs()

    def check_against_fresh_runs(self) -> None:
        """Other subjects' series and other fits may stay, if they are what would be made now."""
        found, wanted = results(self.output), self.fresh()
        assert [name for name in wanted if found.get(name) != wanted[name]] == [], self.log
        if any("timeseries" in name for name in found.keys() - wanted.keys()):
            wanted = self.fresh("participant", participant_label="") | wanted
        for name in found.keys() - wanted.keys():
            if name.endswith("model.npz"):
                model = load(self.output / name)
                seed = model.origin["settings"]["seed"]
                other = self.fresh(states=str(model.n_states), seed=str(seed))
                # A reference holds no seed of the fit's, and tests belong to one command.
                wanted = {key: other[key] for key in other if "tests" not in key} | wanted
        assert [name for name in found if found[name] != wanted.get(name)] == [], self.log

    def table(self) -> Path:
        return self.pick(sorted(self.source.glob("sub-*/series.tsv")))

    def change_option(self) -> None:
        name = self.pick(list(CHOICES))
        self.options[name] = self.pick([v for v in CHOICES[name] if v != self.options[name]])

    def edit_series(self) -> None:
        """Reverse a table's rows, and keep its size and time."""
        path = self.table()
        status, (header, *rows) = path.stat(), path.read_text().splitlines(keepends=True)
        path.write_text("".join([header, *rows[::-1]]))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def swap_series(self) -> None:
        first, second = self.table(), self.table()
        if first != second:
            spare = first.rename(first.with_name("spare"))
            second.rename(first)
            spare.rename(second)

    def edit_age(self) -> None:
        path = self.source / "participants.tsv"
        table = pd.read_csv(path, sep="\t")
        table.loc[self.generator.integers(N_SUBJECTS), "age"] += 7
        table.to_csv(path, sep="\t", index=False)

    def touch(self) -> None:
        self.table().touch()
        self.table().chmod(0o640)

    def delete_result(self) -> None:
        names = [name for name in contents(self.output, "*") if not name.endswith("model.npz")]
        (self.output / self.pick(sorted(names))).unlink()

    def copy_output(self) -> None:
        """Give every file a new time and identity, and lose Snakemake's folder."""
        earlier = self.output.rename(self.output.with_name("earlier"))
        ignore = shutil.ignore_patterns(".snakemake")
        shutil.copytree(earlier, self.output, copy_function=shutil.copy, ignore=ignore)
        shutil.rmtree(earlier)

    def kill(self) -> None:
        self.change_option()
        self.runner(self.words(self.output), self.generator.random())

    def refuse(self) -> None:
        before = results(self.output), models(self.output)
        assert self.runner([*self.words(self.output), *self.pick(REFUSED)], None) == 2, self.log
        assert before[0].items() <= results(self.output).items(), self.log
        assert before[1] <= models(self.output), self.log

    def participant_level(self) -> None:
        before = results(self.output)
        assert self.runner(self.words(self.output, "participant"), None) == 0, self.log
        after = results(self.output)
        is_new = any(name in before and before[name] != after[name] for name in after)
        assert not (is_new and "group.html" in after), self.log

"""The command line's grammar, derived from the settings."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

import yaml

from hmmfmri import __version__
from hmmfmri.config import ABOUT, COMPARISON, FOLDERS, MODELS, Settings, flag
from hmmfmri.errors import InputError
from hmmfmri.jobs.planning import settings_from
from hmmfmri.store.layout import Layout

COMMANDS = {
    "run": "Find brain states in a dataset, and compare groups.",
    "demo": "Simulate a small fMRIPrep cohort, then run on it.",
    "apply": "Decode new scans with a saved model.",
}
_POSITIONALS = {
    "run": ["input", "output", "level"],
    "demo": ["output"],
    "apply": ["model_dir", "input", "output"],
}


@dataclass(frozen=True)
class Request:
    """A parsed command line: what to compute, and how to run it."""

    command: str
    settings: Settings
    config_file: Path | None
    cores: int | None
    profile: str
    dry_run: bool
    snakemake_arguments: list[str]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Skip the usage text, which would bury the message."""
        raise InputError(f"{message}. See `{self.prog} --help`.")


class _TextLoader(yaml.BaseLoader):
    """Reads every value but null as text, so that subject 01 and group `no` stay as typed."""

    def construct_scalar(self, node: Any) -> Any:
        is_null = node.style is None and node.value in ("", "~", "null")
        return None if is_null else super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value).replace("-", "_")) in seen:
                raise InputError(f"line {key.start_mark.line + 1} gives {name} again. Keep one.")
            seen.add(name)
        return super().construct_mapping(node, deep)


def parse(arguments: list[str]) -> Request:
    """Options override `--config`, which overrides what the command itself implies."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    given = _read_arguments(arguments[:split])
    values = read_config(given["config"]) if given["config"] else {}
    values |= {name: given[name] for name in ABOUT if given.get(name) is not None}
    if given["command"] == "demo":
        values = _demo_values(values)
    return Request(
        given["command"],
        settings_from(values),
        given["config"],
        given["cores"],
        given["profile"],
        given["dry_run"],
        arguments[split + 1 :],
    )


def read_config(path: Path) -> dict[str, Any]:
    """The settings in a YAML file. Keys may be spelt like options, with hyphens."""
    try:
        content = yaml.load(path.read_text(encoding="utf-8-sig"), _TextLoader) or {}
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    except (UnicodeDecodeError, yaml.YAMLError) as error:
        raise InputError(f"{path} is not YAML in UTF-8; correct it. {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `setting: value` lines, such as `states: [6]`.")
    return {str(key).replace("-", "_"): value for key, value in content.items()}


def _demo_values(values: dict[str, Any]) -> dict[str, Any]:
    from hmmfmri.simulate.design import ATLAS_FILE, STATES

    folder = Layout(Path(values["output"])).demo_input
    implied = {
        "atlas": str(folder / ATLAS_FILE),
        "states": len(STATES),
        "covariates": ["age", "sex"],
    }
    if "group_column" not in values:
        implied |= {"group_column": "group", "control": "control"}
    return implied | values | {"input": folder}


def _read_arguments(arguments: list[str]) -> dict[str, Any]:
    parser = _Parser(
        prog="hmmfmri", description="Brain states from BIDS fMRI with hidden Markov models."
    )
    parser.add_argument("--version", action="version", version=f"hmmfmri {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="Commands")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    name = parser.parse_args(arguments[:1] or ["--help"]).command

    # A parser of its own, as argparse's subcommands lose a level that follows an option.
    words = [
        "[participant|group]" if each == "level" else flag(each) for each in _POSITIONALS[name]
    ]
    parser = _Parser(
        prog=f"hmmfmri {name}",
        description=COMMANDS[name],
        usage=f"%(prog)s {' '.join(words)} [options] [-- SNAKEMAKE_ARGUMENTS]",
        allow_abbrev=False,
    )
    _add_settings(parser, name)
    _add_execution(parser)
    return vars(parser.parse_intermixed_args(arguments[1:])) | {"command": name}


def _add_settings(parser: argparse.ArgumentParser, command: str) -> None:
    groups = {FOLDERS: parser.add_argument_group(FOLDERS)}
    for name in _POSITIONALS[command]:
        optional: dict[str, Any] = {"nargs": "?"} if name == "level" else {}
        groups[FOLDERS].add_argument(name, metavar=metavar(name), help=describe(name), **optional)
    for name, field in Settings.model_fields.items():
        topic = ABOUT[name].topic
        # A saved model brings its own form and its own classifier.
        saved = (topic == MODELS and name != "seed") or (topic, name) == (COMPARISON, "predict")
        if topic == FOLDERS or (command == "apply" and saved):
            continue
        if topic not in groups:
            groups[topic] = parser.add_argument_group(topic)
        shape: dict[str, Any] = {"metavar": metavar(name)}
        if field.annotation is bool:
            shape = {"action": argparse.BooleanOptionalAction}
        elif get_origin(field.annotation) is list:
            shape |= {"nargs": "+", "action": "extend"}
        groups[topic].add_argument(flag(name), help=describe(name), **shape)
        if "_" in name:  # the spelling of other BIDS apps
            groups[topic].add_argument(f"--{name}", help=argparse.SUPPRESS, **shape)


def _add_execution(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("Running")
    group.add_argument(
        "--config", type=Path, metavar="FILE", help="Settings in YAML. Options override them."
    )
    group.add_argument(
        "--cores", type=_count, metavar="N", help="Cores to use; on a cluster, the most for a job."
    )
    group.add_argument(
        "--profile",
        default="default",
        metavar="NAME|DIR",
        help="Where jobs run: default (here), slurm, or a Snakemake profile's folder.",
    )
    group.add_argument(
        "--dry-run", action="store_true", help="Check the settings and list the jobs; run none."
    )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number from 1, not {text!r}")
    return int(text)


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def metavar(name: str) -> str:
    """What stands for a setting's value in help texts."""
    return ABOUT[name].metavar or "|".join(_choices(Settings.model_fields[name].annotation))


def describe(name: str) -> str:
    """A setting's help text, with its default if it has one to show."""
    field = Settings.model_fields[name]
    if field.is_required() or field.default in (None, []) or field.default is False:
        return ABOUT[name].text
    values = field.default if isinstance(field.default, list) else [field.default]
    return f"{ABOUT[name].text} Default: {' '.join(map(str, values))}."

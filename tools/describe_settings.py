"""Write the files that follow from hmmfmri/config.py. `make settings` runs this."""

import json
import textwrap
from itertools import groupby
from pathlib import Path

from hmmfmri.cli.options import describe, metavar
from hmmfmri.config import ABOUT, FOLDERS, Settings, flag

ROOT = Path(__file__).resolve().parents[1]
SCHEMA = "workflow/schemas/config.schema.json"
TABLES_START = "<!-- `make settings` writes what follows from hmmfmri/config.py. -->\n"
EXAMPLES = {"input": "path/to/fmriprep", "output": "out"}


def _topics():
    return groupby(ABOUT, key=lambda name: ABOUT[name].topic)


def config_file() -> str:
    lines = [
        f"# yaml-language-server: $schema=../{SCHEMA}",
        "# Every setting with its default, for `hmmfmri run --config` or `snakemake --configfile`.",
        "# Paths are relative to where the command starts. null leaves a setting unset.",
    ]
    for topic, names in _topics():
        lines += ["", f"# ---- {topic}"]
        for name in names:
            choices = f" ({metavar(name)})" if "|" in metavar(name) else ""
            lines += textwrap.wrap(
                ABOUT[name].text + choices, 100, initial_indent="# ", subsequent_indent="# "
            )
            value = EXAMPLES.get(name, Settings.model_fields[name].default)
            lines.append(f"{name}: " + json.dumps(value).replace('"', ""))
    return "\n".join(lines) + "\n"


def schema_file() -> str:
    schema = Settings.model_json_schema()
    for name, entry in schema["properties"].items():
        entry["description"] = ABOUT[name].text
        del entry["title"]
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=2) + "\n"


def options_page() -> str:
    introduction = (ROOT / "docs/options.md").read_text(encoding="utf-8").split(TABLES_START)[0]
    lines = []
    for topic, names in _topics():
        if topic == FOLDERS:
            continue
        lines += ["", f"## {topic}", "", "| option | meaning |", "|---|---|"]
        for name in names:
            many = "..." * isinstance(Settings.model_fields[name].default, list)
            usage = f"{flag(name)} {metavar(name)}{many}".strip().replace("|", r"\|")
            meaning = describe(name).replace("*", r"\*")
            lines.append(f"| `{usage}` | {meaning} |")
    return introduction + TABLES_START + "\n".join(lines) + "\n"


FILES = {"config/config.yaml": config_file, SCHEMA: schema_file, "docs/options.md": options_page}

if __name__ == "__main__":
    for path, content in FILES.items():
        (ROOT / path).write_text(content(), encoding="utf-8")

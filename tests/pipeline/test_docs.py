"""Every `sh` and `python` block of the manual runs, in its page's order."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Installing and `make` have led to this test, and the shared fixture is the finished demo.
DONE_ALREADY = re.compile(
    r"^(git clone|cd hmmfmri|make|pip|python3? -m (venv|pip)|source|\.) .*"
    r"|^hmmfmri demo out-demo *(#.*)?$",
    re.MULTILINE,
)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, demo_output, tmp_path):
    shutil.copytree(demo_output, tmp_path / "out-demo")
    # One program, so that a Python block may use what an earlier one defined.
    program = ["import subprocess as _shell"]
    for language, code in BLOCK.findall(text_of(page)):
        if language == "sh":
            script = DONE_ALREADY.sub("", code)
            code = f"_shell.run(['bash', '-euo', 'pipefail', '-c', {script!r}], check=True)"
        program.append(code)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, "-c", "\n".join(program)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
    targets = re.findall(r"(?:^|`)make (\w+)(?=`| +#| ARGS|$)", text_of(page), re.MULTILINE)
    assert set(targets) <= set(re.findall(r"^(\w+):", text_of(ROOT / "Makefile"), re.MULTILINE))

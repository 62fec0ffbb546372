"""Install outside the checkout in each way that users do, and run the demo."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from validation import Figure

ROOT = Path(__file__).resolve().parents[1]


def _lowest() -> list[str]:
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [each.split(",")[0].replace(">=", "==") for each in declared]


def _demo(kind: str, environment: Path) -> Figure:
    output = environment / "out"
    demo = [environment / "bin/hmmfmri", "demo", output, "--predict", "--subject-maps"]
    code = subprocess.run(demo, cwd=environment, stdout=subprocess.DEVNULL).returncode
    works = code == 0 and (output / "group.html").exists()
    return Figure(f"the demo, installed {kind}", f"exit {code}", "exit 0", works)


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        build = [sys.executable, "-m", "build", "--outdir", scratch, ROOT]
        subprocess.run(build, check=True, capture_output=True)
        sources = {
            "from a wheel, with the lowest versions": [next(scratch.glob("*.whl")), *_lowest()],
            "from a git URL, with the versions that pip picks": [f"git+{ROOT.as_uri()}"],
        }
        for number, (kind, source) in enumerate(sources.items()):
            environment = scratch / f"venv-{number}"
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            subprocess.run([environment / "bin/pip", "install", "--quiet", *source], check=True)
            yield _demo(kind, environment)
        if conda := shutil.which("micromamba"):
            create = [conda, "create", "--yes", "--quiet", "--prefix", scratch / "conda"]
            subprocess.run([*create, "--file", ROOT / "envs/environment.yaml"], check=True)
            yield _demo("from `envs/environment.yaml`", scratch / "conda")
        else:
            yield Figure("`envs/environment.yaml`", "not built, as micromamba is missing")

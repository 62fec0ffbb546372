"""Install outside the checkout, from a wheel and from a git URL, and run the demo."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from validation import Figure

ROOT = Path(__file__).resolve().parents[1]


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        build = [sys.executable, "-m", "build", "--outdir", scratch, ROOT]
        subprocess.run(build, check=True, capture_output=True)
        sources = {"a wheel": next(scratch.glob("*.whl")), "a git URL": f"git+{ROOT.as_uri()}"}
        for number, (kind, source) in enumerate(sources.items()):
            tools, output = scratch / f"venv-{number}/bin", scratch / f"out-{number}"
            subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
            subprocess.run([tools / "pip", "install", "--quiet", source], check=True)
            demo = [tools / "hmmfmri", "demo", output]
            code = subprocess.run(demo, cwd=scratch, stdout=subprocess.DEVNULL).returncode
            works = code == 0 and (output / "group.html").exists()
            yield Figure(f"the demo, installed from {kind}", f"exit {code}", "exit 0", works)

"""Random commands, edits and kills through the real command line, held against fresh runs."""

import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from testbed.commands import kill, start
from testbed.sequences import Sequence
from validation import Figure

SEEDS, STEPS = range(100, 104), 5
LONGEST_WAIT = 12  # seconds before a kill; about what a whole command takes


def _command_line(words: list[str], share: float | None) -> int | None:
    process = start(*words)
    try:
        return process.wait(None if share is None else share * LONGEST_WAIT)
    except subprocess.TimeoutExpired:
        kill(process)
        return None


def figures() -> Iterator[Figure]:
    counts, faults = Counter(), []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as scratch:
            sequence = Sequence(Path(scratch), seed, _command_line)
            try:
                for _ in range(1 + STEPS):
                    sequence.step()
            except AssertionError as error:
                faults.append(f"seed {seed}: {error}")
            counts += sequence.counts
    label = f"broken promises in {counts.total()} actions, {counts['kill']} of them kills"
    yield Figure(label, "; ".join(faults) or "0", "0", not faults)

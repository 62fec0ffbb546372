"""Which files each job wrote, so that those, and only those, are removed or missed.

A job's entry is named after the output that its rule declares. The ledger never decides that a
result is up to date; Snakemake does.
"""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hmmfmri import files
from hmmfmri.jobs.outputs import PRIVATE


@dataclass(frozen=True)
class Ledger:
    root: Path

    @property
    def _folder(self) -> Path:
        return self.root / PRIVATE / "written"

    def _written(self, output: str) -> list[Path]:
        try:
            lines = (self._folder / output).read_text(encoding="utf-8").splitlines()
        except FileNotFoundError:
            return []
        return [self.root / line for line in lines if line]

    @contextmanager
    def recording(self, output: str) -> Iterator[None]:
        """Remove what this job wrote last time, and list what it writes now."""
        for path in self._written(output):
            path.unlink(missing_ok=True)
        entry = self._folder / output
        entry.parent.mkdir(parents=True, exist_ok=True)
        results: list[str] = []
        with entry.open("w", encoding="utf-8") as journal:

            def note(scratch: Path, path: Path) -> None:
                # Noted before the write, so that what a kill leaves is cleared next time.
                names = [str(each.relative_to(self.root)) for each in (scratch, path)]
                print(*names, sep="\n", file=journal, flush=True)
                results.append(names[1])

            files.observers.append(note)
            try:
                yield
            finally:
                files.observers.remove(note)
        # Written in place: cut short by a kill, the job counts as incomplete anyway.
        with entry.open("r+", encoding="utf-8") as journal:
            journal.writelines(f"{name}\n" for name in results if (self.root / name).exists())
            journal.truncate()

    @property
    def _memory(self) -> Path:
        """As old as Snakemake's record of the settings behind each output, and lost with it."""
        return self.root / ".snakemake" / "hmmfmri"

    def date_memory(self) -> None:
        self._memory.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            self._memory.touch(exist_ok=False)

    def incomplete(self, outputs: list[str]) -> list[str]:
        """Outputs that exist, although another file of their job or Snakemake's record is gone."""
        since = self._memory.stat().st_mtime if self._memory.exists() else math.inf

        def is_whole(output: str) -> bool:
            written = self._written(output)
            remembered = not written or (self._folder / output).stat().st_mtime >= since
            return remembered and all(path.exists() for path in written)

        return [each for each in outputs if (self.root / each).exists() and not is_whole(each)]

    def retire(self, is_stale: Callable[[str], bool]) -> None:
        """Remove the files of stale jobs, and the folders that this empties."""
        for folder, _, names in os.walk(self._folder):
            for name in names:
                output = str(Path(folder, name).relative_to(self._folder))
                if is_stale(output):
                    self._remove(output)

    def _remove(self, output: str) -> None:
        for path in self._written(output):
            path.unlink(missing_ok=True)
            with suppress(OSError):  # raised at the first folder that is not empty
                for parent in path.relative_to(self.root).parents[:-1]:
                    (self.root / parent).rmdir()
        (self._folder / output).unlink()

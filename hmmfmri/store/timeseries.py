"""Writing region time series quickly, with digits enough to read back the same float32."""

from functools import cache
from pathlib import Path

import numpy as np

from hmmfmri.files import atomic
from hmmfmri.store.text import as_text

# -1.2 | 3456 | 789 | e+02 | tab. Fields are looked up, and unused bytes (zeros) dropped at the end.
_CELL = np.dtype([("lead", "S4"), ("next", "S4"), ("last", "S3"), ("power", "S4"), ("end", "S1")])
_POWERS = np.arange(-46, 40)
_BLOCK = 50_000  # values formatted at once, to stay in the cache


@cache
def _pieces() -> list[np.ndarray]:
    pieces = (
        [f"{sign}{number / 10:.1f}" for sign in ("", "-") for number in range(100)],
        [f"{number:04d}" for number in range(10_000)],
        [f"{number:03d}" for number in range(1_000)],
        [f"e{power:+03d}" if power else "" for power in _POWERS],
    )
    return [np.array(piece, "S") for piece in pieces]


def _format(values: np.ndarray) -> bytes:
    lead, following, last, powers = _pieces()
    missing = ~np.isfinite(values)
    size = np.where(missing, 0, np.abs(values)).astype(float)
    power = np.floor(np.log10(np.where(size > 0, size, 1)) + 1e-9).astype(np.intp) - _POWERS[0]
    digits = np.rint(size * (10.0 ** (8 - _POWERS))[power]).astype(np.int32)
    cells = np.empty(values.shape, _CELL)
    cells["lead"] = lead[digits // 10**7 + 100 * (values < 0)]
    cells["next"] = following[digits // 10**3 % 10**4]
    cells["last"] = last[digits % 10**3]
    cells["power"] = powers[power]
    cells[missing] = (b"n/a", b"", b"", b"", b"")
    cells["end"] = b"\t"
    cells["end"][:, -1] = b"\n"
    return cells.tobytes().translate(None, b"\0")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if '"' in name or "\t" in name else name


def write_timeseries(path: Path, regions: list[str], series: np.ndarray) -> None:
    """Write frames x regions of float32 as a BIDS table, with `n/a` for NaN."""
    step = max(_BLOCK // len(regions), 1)
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write("\t".join(_quoted(as_text(name)) for name in regions).encode() + b"\n")
        for start in range(0, len(series), step):
            file.write(_format(series[start : start + step]))

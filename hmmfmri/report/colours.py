"""The colours of states and of values, and pictures made from them."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor

INK, MUTED, RULE, PALE, PAPER = "#1c2430", "#596474", "#c3cad3", "#e9ecf0", "#ffffff"

# Okabe and Ito's seven. Each later one is, of a grid of colours, the farthest in CIELAB from white
# and from all before it, under normal vision and simulated protan, deutan and tritan vision.
_STATES = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#442233", "#772211", "#112277", "#99bb66", "#44eeaa", "#884477", "#555544"),
    *("#aa5533", "#aaddee", "#8888ee", "#ccdd77", "#ddaabb", "#661155"),
]
_GROUPS = ["#6b7686", "#c2185b", "#00838f", "#7e57c2", "#9e7700", "#33691e"]


def state_colour(state: int) -> str:
    """The colour of a state, counted from 0. No more can be told apart, so they then repeat."""
    return _STATES[state % len(_STATES)]


def group_colour(group: int) -> str:
    """The colour of a group, counted from the controls' 0. None is a state's."""
    return _GROUPS[group % len(_GROUPS)]


def rgb(colours: Sequence[str]) -> np.ndarray:
    """Colours x 3 bytes."""
    return np.array([ImageColor.getrgb(colour) for colour in colours], dtype=np.uint8)


def state_palette(k: int) -> np.ndarray:
    """The states' colours, then white at index `k` for frames without a state."""
    return rgb([*map(state_colour, range(k)), PAPER])


def ink_on(colour: ArrayLike) -> str:
    """Dark or white text, whichever reads better on an RGB colour."""
    return INK if np.dot(colour, [0.299, 0.587, 0.114]) > 135 else PAPER


def _ramp(levels: int, *anchors: str) -> np.ndarray:
    places = np.linspace(0, len(anchors) - 1, levels)
    channels = [np.interp(places, np.arange(len(anchors)), channel) for channel in rgb(anchors).T]
    return np.column_stack(channels).round().astype(np.uint8)


# Few levels keep the PNGs small: 15 greys and one colour for what is missing fit in four bits.
DIVERGING = _ramp(31, "#123f7a", "#3f87c2", "#a9cfe5", "#f7f7f7", "#f6b594", "#d2553f", "#7c0d22")
SEQUENTIAL = _ramp(31, "#ffffff", "#c5d0de", "#6d83a3", "#1f2f4d")
GREYS = _ramp(15, "#000000", "#ffffff")


class Scale(NamedTuple):
    """A ramp of colours that spans `low` to `high`."""

    ramp: np.ndarray
    low: float
    high: float
    missing: str = PALE

    @classmethod
    def around_zero(cls, values: ArrayLike, quantile: float = 0.99, least: float = 0) -> "Scale":
        """A diverging scale to a round limit, which a few extreme values do not stretch.

        It reaches at `least` so far, which keeps noise pale.
        """
        sizes = np.abs(np.asarray(values, dtype=float))
        sizes = sizes[np.isfinite(sizes)]
        limit = float(f"{max(np.quantile(sizes, quantile), least):.2g}") if sizes.size else least
        return cls(DIVERGING, -(limit or 1.0), limit or 1.0)

    @property
    def palette(self) -> np.ndarray:
        return np.vstack([self.ramp, rgb([self.missing])])

    def indices(self, values: ArrayLike) -> np.ndarray:
        """Each value's place in `palette`."""
        shares = (np.asarray(values, dtype=float) - self.low) / (self.high - self.low)
        levels = np.rint(shares.clip(0, 1) * (len(self.ramp) - 1))
        return np.fmin(levels, len(self.ramp)).astype(np.uint8)  # NaN takes the last colour


def png(indices: np.ndarray, palette: np.ndarray) -> str:
    """A picture of palette indices, as a data URI."""
    picture = Image.fromarray(np.ascontiguousarray(indices, dtype=np.uint8))
    picture.putpalette(palette.astype(np.uint8).tobytes())
    buffer = io.BytesIO()
    picture.save(buffer, format="PNG", compress_level=4)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def bin_starts(length: int, most: int) -> np.ndarray:
    """Where each of at most `most` nearly equal bins of `length` items starts."""
    count = min(length, most)
    return np.arange(count) * length // count


def shrink(values: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Average neighbours, leaving out NaN, until a matrix has at most this shape."""
    known = np.isfinite(values)
    totals, counts = np.where(known, values, 0), known.astype(np.float32)
    for axis, most in enumerate((rows, columns)):
        if values.shape[axis] > most:
            starts = bin_starts(values.shape[axis], most)
            totals = np.add.reduceat(totals, starts, axis=axis)
            counts = np.add.reduceat(counts, starts, axis=axis)
    return totals / np.where(counts > 0, counts, np.nan)

"""Each subject's own activity and connectivity in one state, from their frames in it alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.features import Scans
from hmmfmri.signals.prepare import kept_frames

MIN_FRAMES = 10  # in a state; fewer are about one visit, and say more of that than of the state
MAX_EDGE_VALUES = 250_000_000  # subjects x edges (1 GB); past it, only networks' pairs are tested
PLACE = ["network", "to_network", "region", "to_region"]
_MOST_CORRELATED = 0.999  # keeps Fisher's z finite


class Places:
    """The regions and their networks ("" for none), and the columns that they make."""

    def __init__(self, regions: Sequence[str], networks: Sequence[str], n_units: int) -> None:
        self.regions, labels = np.array(regions, object), np.array(networks or [""], object)
        self.networks = np.array([name for name in dict.fromkeys(labels) if name], object)
        self.of_region = np.broadcast_to(labels, len(regions))
        self.members = (self.of_region[:, None] == self.networks).astype(np.float32)
        self.pairs = np.triu_indices(len(self.networks))
        self.has_edges = n_units * len(regions) ** 2 / 2 <= MAX_EDGE_VALUES
        self.edges = np.triu_indices(len(regions) * self.has_edges, 1)
        self.widths = {
            ("activity", "network"): len(self.networks),
            ("activity", "region"): len(regions),
            ("connectivity", "network"): len(self.pairs[0]),
            ("connectivity", "edge"): len(self.edges[0]),
        }

    def name(self, measure: str, level: str, columns: np.ndarray) -> pd.DataFrame:
        """Where these columns of one kind lie."""
        ends: Sequence[np.ndarray] = [columns]
        if measure == "connectivity":
            ends = [end[columns] for end in (self.edges if level == "edge" else self.pairs)]
        found = {}
        for prefix, end in zip(("", "to_"), ends, strict=False):
            found[f"{prefix}network"] = (self.networks if level == "network" else self.of_region)[
                end
            ]
            if level != "network":
                found[f"{prefix}region"] = self.regions[end]
        return pd.DataFrame(found).reindex(columns=PLACE).replace("", None)


class Visits(NamedTuple):
    """Units x states: their kept frames in each, and how often a visit ended."""

    frames: np.ndarray
    exits: np.ndarray

    def covariates(self, state: int) -> np.ndarray:
        """Units x columns, through which time spent in the states reaches this one's estimates.

        Centring and decoding mix the other states in by their occupancy, few frames bias a
        correlation, and the response is blurred at the ends of each visit.
        """
        own = np.maximum(self.frames[:, state], 1)
        occupancy = self.frames / self.frames.sum(axis=1, keepdims=True)
        return np.column_stack([occupancy[:, 1:], 1 / own, self.exits[:, state] / own])


def _mean_within(values: np.ndarray, members: np.ndarray, seen: np.ndarray) -> np.ndarray:
    counts = seen @ members
    return values @ members / np.where(counts > 0, counts, np.nan)


def own_estimates(
    scans: Scans, units: Sequence[np.ndarray], state: int, places: Places
) -> dict[tuple[str, str], np.ndarray]:
    """Units x columns of means and of Fisher's z, for each kind; NaN where a unit has none."""
    found = {
        kind: np.empty((len(units), width), np.float32) for kind, width in places.widths.items()
    }
    flat = np.ravel_multi_index(places.edges, (len(places.regions),) * 2)
    for unit, runs in enumerate(units):
        parts = (scans.series[run][scans.paths[run] == state] for run in runs)
        frames = np.concatenate([part[kept_frames(part)] for part in parts])
        if len(frames) < MIN_FRAMES:
            for values in found.values():
                values[unit] = np.nan
            continue
        means = frames.mean(axis=0)
        centred = frames - means
        sizes = np.sqrt(np.einsum("fr,fr->r", centred, centred))
        seen = sizes > 0  # and not NaN
        centred = np.divide(centred, sizes, out=np.zeros_like(centred), where=seen)
        z = centred.T @ centred
        np.arctanh(z.clip(-_MOST_CORRELATED, _MOST_CORRELATED, out=z), out=z)
        np.fill_diagonal(z, 0)
        members = places.members * seen[:, None]
        counts = members.sum(axis=0)
        edges = np.outer(counts, counts) - np.diag(counts)
        between = members.T @ z @ members / np.where(edges > 0, edges, np.nan)
        z[~seen], z[:, ~seen] = np.nan, np.nan
        found["activity", "network"][unit] = _mean_within(np.nan_to_num(means), members, seen)
        found["activity", "region"][unit] = means
        found["connectivity", "network"][unit] = between[places.pairs]
        z.take(flat, out=found["connectivity", "edge"][unit], mode="clip")
    return found

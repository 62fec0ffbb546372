"""Pairing the states of two fits."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from hmmfmri.analysis.character import ACTIVITY, characterise
from hmmfmri.analysis.dual import Parameters
from hmmfmri.errors import InputError
from hmmfmri.hmm.runs import check_table, column_names
from hmmfmri.results.fit import FitResults
from hmmfmri.results.tables import grid
from hmmfmri.signals.regions import check_same_atlas
from hmmfmri.store.derivatives import read_table

_FEWEST_REGIONS = 3  # two values always correlate perfectly


class _States(NamedTuple):
    """States x regions, and for a fit their covariances and whether their means stand out."""

    maps: pd.DataFrame
    covariances: np.ndarray | None = None
    has_means: bool = True

    def features(self, regions: list[str], by_maps: bool) -> np.ndarray:
        if by_maps:
            return self.maps[regions].to_numpy()
        assert self.covariances is not None
        places = self.maps.columns.get_indexer(pd.Index(regions))
        own = self.covariances[:, places[:, None], places]
        average = own.mean(axis=0)
        spread = np.sqrt(np.diag(average))
        rows, columns = np.triu_indices(len(regions))
        return ((own - average) / np.outer(spread, spread))[:, rows, columns]


def _states(item: Any) -> _States:
    if isinstance(item, FitResults):
        item, kinds = item.model, item.character.kinds
    elif isinstance(group := getattr(item, "group", None), Parameters):
        seconds = item.tr * np.asarray(item.account.get("state_frames", [1e9] * item.n_states))
        kinds = characterise(group, seconds, []).kinds
    else:
        return _States(_as_maps(item))
    return _States(item.maps, item.group.covariances, 2 * kinds.count(ACTIVITY) >= len(kinds))


def _as_maps(item: Any) -> pd.DataFrame:
    if isinstance(item, str | os.PathLike):
        item = read_table(Path(item))
    if hasattr(item, "transmat_"):
        raise InputError("An estimator's states are not in regions. Give two tables of maps.")
    if isinstance(item, pd.DataFrame) and {"state", "region", "mean"} <= set(item):
        item = grid(item, "state", "region", "mean")
    values = check_table(item, "A table of maps")
    is_numbered = isinstance(item, pd.DataFrame) and not item.index.equals(pd.RangeIndex(len(item)))
    states = item.index if is_numbered else np.arange(1, len(values) + 1)
    return pd.DataFrame(values, states, column_names(item))


def _shared_regions(first: pd.DataFrame, second: pd.DataFrame) -> list[str]:
    """Those that both have values for. Maps without names take the other's."""
    for own, other in ((first, second), (second, first)):
        if isinstance(own.columns, pd.RangeIndex):
            if own.shape[1] != other.shape[1]:
                raise InputError(
                    f"The maps have {first.shape[1]} and {second.shape[1]} regions, and no names "
                    "to match them by. Give states x regions of one atlas."
                )
            own.columns = other.columns
    if 2 * len(first.columns.intersection(second.columns)) < max(first.shape[1], second.shape[1]):
        check_same_atlas(list(map(str, second)), list(map(str, first)))
    shared = first.dropna(axis=1).columns.intersection(second.dropna(axis=1).columns, sort=False)
    if len(shared) < _FEWEST_REGIONS:
        raise InputError(f"The maps have only {len(shared)} regions in common; use one atlas.")
    return shared.tolist()


def match_states(first: Any, second: Any) -> pd.DataFrame:
    """Pair the states of two fits one to one, so that the pairs are as alike as can be.

    Likeness is the correlation of two states' maps, over the regions that both have. If either of
    two fits has states that differ in covariance rather than in their means, it is that of their
    covariances' departures from the average state.

    Parameters
    ----------
    first, second : FitResults, PreparedModel, DataFrame, array or path
        Two fits, of any models, numbers of states or studies with one atlas. Or two tables of maps:
        states x regions, or as `maps.tsv`.

    Returns
    -------
    pandas.DataFrame
        A row for each pair: its states `first` and `second`, from 1; their `correlation`; and `by`,
        which is "maps" or "covariances". Where one fit has more states, each that is left over
        follows with its nearest state of the other, and with `paired` False.

    References
    ----------
    Kuhn HW (1955). The Hungarian method for the assignment problem. Naval Research Logistics
    Quarterly 2, 83-97.

    Examples
    --------
    >>> maps = np.array([[1, 0, -1, 0], [0, 1, 0, -1]])
    >>> hmmfmri.match_states(maps, maps[::-1])[["first", "second"]].values.tolist()
    [[1, 2], [2, 1]]
    """
    ours, theirs = _states(first), _states(second)
    regions = _shared_regions(ours.maps, theirs.maps)
    are_fits = ours.covariances is not None and theirs.covariances is not None
    by_maps = not are_fits or (ours.has_means and theirs.has_means)
    with np.errstate(invalid="ignore", divide="ignore"):
        both = np.corrcoef(ours.features(regions, by_maps), theirs.features(regions, by_maps))
    likeness = np.nan_to_num(both[: len(ours.maps), len(ours.maps) :])
    pairs = list(zip(*linear_sum_assignment(likeness, maximize=True), strict=True))
    paired, (rows, columns) = len(pairs), map(set, zip(*pairs, strict=True))
    pairs += [(row, likeness[row].argmax()) for row in range(len(likeness)) if row not in rows]
    pairs += [(own.argmax(), at) for at, own in enumerate(likeness.T) if at not in columns]
    places, other_places = np.array(pairs).T
    return pd.DataFrame(
        {
            "first": ours.maps.index[places],
            "second": theirs.maps.index[other_places],
            "correlation": likeness[places, other_places],
            "paired": np.arange(len(pairs)) < paired,
            "by": "maps" if by_maps else "covariances",
        }
    )

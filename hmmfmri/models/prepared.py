"""The pipeline's model: an estimator that carries its preparation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmfmri.analysis.dual import Parameters
from hmmfmri.archive import write_archive
from hmmfmri.errors import InputError
from hmmfmri.hmm.runs import as_list, check_table, column_names
from hmmfmri.models.forms import Channels
from hmmfmri.models.records import MODELS
from hmmfmri.signals.channels import even_out
from hmmfmri.signals.discretise import MISSING, discretise
from hmmfmri.signals.prepare import kept_frames, standardise, usable_regions
from hmmfmri.signals.reduce import Projection
from hmmfmri.signals.regions import check_enough_regions, check_same_atlas, take_regions
from hmmfmri.signals.resample import check_tr, resample
from hmmfmri.store.text import from_text

if TYPE_CHECKING:
    import pandas as pd

    from hmmfmri.hmm.estimators.base import Decoding

_BATCH_FRAMES = 50_000
# Each round leaves a quarter to a half of the damping of distinct states. More would mostly magnify
# the chance differences in occupancy of states that are not distinct.
_RESTORING_ROUNDS = 5
_DESCRIPTION = (
    *("name", "regions", "atlas_regions", "tr", "standardise", "state_names", "origin"),
    *("setup", "n_evened", "account"),
)
_DESCRIBING = ("duration_probabilities", "spectra", "get_params")  # methods that take no runs
_ARRAYS = ("bin_edges", "state_means")


@dataclass(repr=False, eq=False)
class PreparedModel:
    """An estimator with the preparation that its data went through.

    `fit_states` and `load` give one. Its methods take a list of denoised runs, as in
    `*_timeseries.tsv`. It cannot be fitted again or sampled from; its `estimator` can.

    Attributes
    ----------
    estimator : estimator
        What was fitted to the channels. Its attributes, such as `transmat_`, can be read from here.
    name, setup : str
        As in `--model` and `--setup`.
    regions : list of str
        Those that the model uses.
    tr : float
        The seconds between the frames that it models.
    maps : DataFrame
        States, from 1, x regions: each region's mean in each state.

    Examples
    --------
    >>> model = hmmfmri.load("out-demo/group/model-cpd_k-4/model.npz")
    >>> model.maps.shape
    (4, 24)
    """

    estimator: Any
    name: str  # as in --model
    regions: list[str]  # those that the model uses
    atlas_regions: list[str]
    tr: float
    standardise: str
    setup: str = "plain"  # as in --setup
    projection: Projection | None = None  # None if the estimator sees the regions
    n_evened: int | None = None  # the components that are kept, if each run is evened out
    state_means: np.ndarray | None = None  # states x channels, if runs' baselines are restored
    bin_edges: np.ndarray | None = None  # supervised; cpd holds its own
    state_names: list[str] | None = None  # supervised
    group: Parameters | None = None  # each state in the training cohort's regions
    origin: dict[str, Any] = field(default_factory=dict)  # the atlas and settings, for `apply`
    account: dict[str, Any] = field(default_factory=dict)  # how it was fitted, for the report

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(name)
        if callable(value := getattr(self.estimator, name)) and name not in _DESCRIBING:
            raise AttributeError(
                f"A prepared model has no {name}, which would skip its preparation. Use "
                f"hmmfmri.fit_states for a new model, or model.estimator.{name} on its channels."
            )
        return value

    def __repr__(self) -> str:
        return f"PreparedModel({self.estimator!r}, {len(self.regions)} regions, TR {self.tr:g} s)"

    @property
    def n_states(self) -> int:
        return len(self.state_names or self.estimator.transmat_)

    @property
    def n_channels(self) -> int:
        """The number of components or regions that the estimator sees."""
        width = self.projection.basis.shape[1] if self.projection else len(self.regions)
        return self.n_evened or width

    @property
    def learnt_states(self) -> np.ndarray:
        """The number of each of the estimator's states. A label without frames is not learnt."""
        if self.state_names is None:
            return np.arange(self.n_states)
        return np.array([self.state_names.index(tag) for tag in self.estimator.states_])

    @property
    def maps(self) -> pd.DataFrame:
        import pandas as pd

        assert self.group is not None
        states = pd.RangeIndex(1, self.n_states + 1, name="state")
        return pd.DataFrame(self.group.means, states, pd.Index(self.regions, name="region"))

    def prepare(self, run: Any, tr: float | None = None) -> np.ndarray:
        """One run with the model's regions, frame rate and scale."""
        values, names = check_table(run, "A run"), column_names(run)
        widths = {len(self.atlas_regions): self.atlas_regions, len(self.regions): self.regions}
        if names is not None:
            known = set(self.atlas_regions)
            names = [name if name in known else from_text(name) for name in names]
            if sorted(names) != sorted(self.regions):
                check_same_atlas(names, self.atlas_regions)
        elif (names := widths.get(values.shape[1])) is None:
            raise InputError(
                f"a run must be frames x {len(self.atlas_regions)} regions, but has shape "
                f"{values.shape}"
            )
        if tr is not None:
            check_tr(tr)
        values = take_regions(values.astype(np.float32, copy=False), names, self.regions)
        check_enough_regions(int(usable_regions(values).sum()), len(self.regions))
        return standardise(resample(values, tr or self.tr, self.tr), self.standardise)

    def reduce(self, run: np.ndarray) -> np.ndarray:
        """A prepared run in the estimator's channels: components, tokens, or the regions."""
        if self.projection is not None:
            channels = self.projection.apply(run)
            return even_out(channels, self.n_evened) if self.n_evened else channels
        if self.bin_edges is not None:
            symbols = discretise(run, self.bin_edges).astype(np.int16)
            symbols[symbols == MISSING] = -1
            return symbols
        return run

    def restore_baselines(self, runs: list[np.ndarray]) -> list[np.ndarray]:
        """Give each reduced run back the mean that centring took from it.

        A run's true mean is its states' means, weighted by the time that it spends in each. Without
        it, the state that a subject visits most stands out least, and loses frames to the others.
        """
        if self.state_means is None:
            return runs
        restored, masks = runs, list(map(kept_frames, runs))
        for _ in range(_RESTORING_ROUNDS):
            posteriors = zip(self.estimator.predict_proba(restored), masks, strict=True)
            shares = np.array([kept @ each / max(kept.sum(), 1) for each, kept in posteriors])
            means = (shares @ self.state_means).astype(np.float32)
            restored = [run + mean for run, mean in zip(runs, means, strict=True)]
        return restored

    def decode_prepared(self, runs: Iterable[np.ndarray]) -> Iterator[Decoding]:
        """Decode runs that are already prepared, a few at a time."""
        for batch in batches(runs):
            restored = self.restore_baselines([self.reduce(run) for run in batch])
            yield from map(self._renumber, self.estimator.decode(restored))

    def _renumber(self, decoding: Decoding) -> Decoding:
        states = self.learnt_states
        if np.array_equal(states, np.arange(self.n_states)):
            return decoding
        posteriors = np.zeros((len(decoding.path), self.n_states))
        posteriors[:, states] = decoding.posteriors
        return decoding._replace(path=states[decoding.path], posteriors=posteriors)

    def decode(self, runs: Sequence[Any], tr: float | None = None) -> list[Decoding]:
        """Each run's `path`, `posteriors` and frame-by-frame `log_likelihood`.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            Frames x regions. DataFrames' regions are matched by name.
        tr : float, optional
            Theirs, where it is not the model's.

        Returns
        -------
        list of Decoding
        """
        return list(self.decode_prepared(self.prepare(run, tr) for run in as_list(runs)))

    def predict(self, runs: Sequence[Any], tr: float | None = None) -> list[np.ndarray]:
        """Each run's most likely sequence of states.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            Frames x regions. DataFrames' regions are matched by name.
        tr : float, optional
            Theirs, where it is not the model's.

        Returns
        -------
        list of arrays
            States count from 0.
        """
        return [decoding.path for decoding in self.decode(runs, tr)]

    def predict_proba(self, runs: Sequence[Any], tr: float | None = None) -> list[np.ndarray]:
        """Each run's frames x states probabilities.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            Frames x regions. DataFrames' regions are matched by name.
        tr : float, optional
            Theirs, where it is not the model's.

        Returns
        -------
        list of arrays
        """
        return [decoding.posteriors for decoding in self.decode(runs, tr)]

    def score(self, runs: Sequence[Any], tr: float | None = None) -> float:
        """The total log-likelihood of the prepared runs, in nats.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            Frames x regions. DataFrames' regions are matched by name.
        tr : float, optional
            Theirs, where it is not the model's.

        Returns
        -------
        float
        """
        return float(sum(np.nansum(decoding.log_likelihood) for decoding in self.decode(runs, tr)))

    def save(self, path: str | Path) -> None:
        """Write plain arrays and JSON, which `load` reads without running any code.

        Parameters
        ----------
        path : path
            The file to write.
        """
        header, arrays = self.estimator.export()
        own = {name: value for name in _ARRAYS if (value := getattr(self, name)) is not None}
        if self.projection is not None:
            own |= {f"projection_{name}": part for name, part in self.projection.export().items()}
        if self.group is not None:
            own |= {f"group_{name}": value for name, value in self.group._asdict().items()}
        write_archive(
            Path(path),
            {"estimator": header, "prepared": {key: getattr(self, key) for key in _DESCRIPTION}},
            arrays | {f"prepared_{name}": np.asarray(value) for name, value in own.items()},
        )

    @classmethod
    def restore(cls, estimator: Any, description: dict, arrays: dict) -> PreparedModel:
        """Undo `save`, or raise KeyError or ValueError for what makes no whole model."""
        arrays = _starting_with("prepared_", arrays)
        model = cls(estimator, **{key: description[key] for key in _DESCRIPTION})
        size, k = len(model.regions), model.n_states
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("its preparation is not finite")
        if not (model.tr > 0 and set(model.regions) <= set(model.atlas_regions)):
            raise ValueError("its TR or its regions make no sense")
        shapes: dict[str, tuple[int, ...]] = {}
        record = MODELS[model.name]
        form = record.forms[model.setup]
        if record.supervised:
            model.bin_edges = arrays["bin_edges"]
            shapes["bin_edges"] = (size, model.bin_edges.shape[-1])
        if form.channels is not Channels.REGIONS:
            model.projection = Projection.restore(_starting_with("projection_", arrays))
            shapes["projection_mean"], shapes["projection_precision"] = (size,), (size, size)
            width = model.projection.basis.shape[-1]
            shapes["projection_basis"] = (size, width)
            if not estimator.n_features_in_ == model.n_channels <= width:
                raise ValueError("its components are not those of its estimator")
        if form.restores and model.standardise != "none":
            model.state_means = arrays["state_means"]
            shapes["state_means"] = (k, estimator.n_features_in_)
        if group := _starting_with("group_", arrays):
            model.group = Parameters(**group)
            shapes["group_means"], shapes["group_transitions"] = (k, size), (k, k)
            shapes["group_covariances"] = (k, size, size)
        for name, shape in shapes.items():
            if arrays[name].shape != shape:
                raise ValueError(f"{name} has shape {arrays[name].shape}, not {shape}")
        return model


def batches(runs: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Group runs so that threads have work while memory stays small."""
    batch, frames = [], 0
    for run in runs:
        batch.append(run)
        frames += len(run)
        if frames >= _BATCH_FRAMES:
            yield batch
            batch, frames = [], 0
    if batch:
        yield batch


def _starting_with(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}

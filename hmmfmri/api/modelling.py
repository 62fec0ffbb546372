"""The pipeline's preparation and its default fits, for runs in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hmmfmri.api.keywords import as_values
from hmmfmri.config import Settings, validate
from hmmfmri.errors import InputError
from hmmfmri.hmm.estimators.base import Parameterised
from hmmfmri.hmm.parallel import threads
from hmmfmri.hmm.runs import as_list, check_runs, first_names
from hmmfmri.models.choice import choose_and_fit
from hmmfmri.models.fitting import Scope, describe_in_regions, learn_channels
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.models.records import MODELS
from hmmfmri.models.size import check_frames, check_memory
from hmmfmri.rules import FITTING
from hmmfmri.signals.prepare import kept_frames, standardise, usable_regions
from hmmfmri.signals.regions import MODELLED_SHARE, check_enough_regions
from hmmfmri.signals.resample import check_tr


def _settings(**options: Any) -> Settings:
    return validate(as_values(options | {"input": "runs", "output": "model"}))


def _cohort(
    runs: list[Any], settings: Settings, tr: float
) -> tuple[Scope, list[str], list[np.ndarray]]:
    """A fit's scope, all the regions' names, and the standardised runs in the modelled ones."""
    check_tr(tr)
    series = [standardise(run, settings.standardise) for run in check_runs(runs)]
    names = first_names(runs) or [str(number + 1) for number in range(series[0].shape[1])]
    modelled = np.mean(list(map(usable_regions, series)), axis=0) >= MODELLED_SHARE
    series = [np.ascontiguousarray(run[:, modelled]) for run in series]
    for run in series:
        check_enough_regions(int(usable_regions(run).sum()), int(modelled.sum()) or len(names))
    (model,), (k,), regions = settings.model, settings.states, np.array(names)[modelled].tolist()
    return (
        Scope(model, k, regions, float(tr), settings.standardise, settings.restarts),
        names,
        series,
    )


def fit_states(
    runs: Iterable[Any] | Mapping[Any, Any],
    tr: float,
    n_states: int = 6,
    model: str = "gaussian",
    **options: Any,
) -> PreparedModel:
    """Fit one model as the pipeline does, in memory: choose a set-up, prepare the runs, and search.

    Unlike `run`, it neither looks for spikes nor checks the states.

    Parameters
    ----------
    runs : list or mapping
        Denoised frames x regions arrays or DataFrames, with NaN where a frame is censored. Each is
        a subject's, unless they are given as a run or a list of runs for each subject id.
    tr : float
        The seconds between two frames.
    n_states : int, default=6
        The number of states.
    model : {"gaussian", "cpd", "ica", "segment"}
        As in `--model`.
    **options
        `setup`, `standardise`, `restarts`, `seed`, and the model's own, such as `components`.

    Returns
    -------
    PreparedModel
        Its `predict` takes the same runs, or others, and prepares them alike.

    Examples
    --------
    >>> levels = np.tile(np.repeat([1, -1], 10), 10)[:, None] * [2, 2, -2, -2, 0, 0]
    >>> runs = [levels + np.random.default_rng(n).normal(size=(200, 6)) for n in range(4)]
    >>> model = hmmfmri.fit_states(runs, tr=2, n_states=2)
    >>> np.bincount(model.predict(runs)[0]).tolist()
    [100, 100]
    """
    if (
        not isinstance(model, str)
        or model not in MODELS
        or MODELS[model].supervised
        or np.ndim(n_states)
    ):
        choices = ", ".join(name for name, record in MODELS.items() if not record.supervised)
        raise InputError(f"fit_states takes one number of states, and one model of: {choices}.")
    record = MODELS[model]
    known = (*FITTING, "standardise", *record.settings)
    for name in options.keys() - set(known):
        raise InputError(f"{record.title} has no option {name!r}; it takes {', '.join(known)}.")
    settings = _settings(**options, model=model, states=n_states)
    own = (
        [as_list(each) for each in runs.values()]
        if isinstance(runs, Mapping)
        else [[run] for run in as_list(runs)]
    )
    scope, names, series = _cohort([run for each in own for run in each], settings, tr)
    subjects = np.repeat(np.arange(len(own)), list(map(len, own)))
    forms, size = record.candidates(settings), len(scope.regions)
    check_memory(record.title, n_states, forms, size)
    check_frames(record.title, n_states, forms, size, sum(kept_frames(run).sum() for run in series))
    with threads():
        subjects = subjects if subjects.any() else np.arange(len(series))
        fitted = choose_and_fit(scope, forms, series, subjects, settings.seed)
        describe_in_regions(fitted, series, None)
    fitted.atlas_regions = names
    return fitted


@dataclass(repr=False, eq=False)
class Preparation(Parameterised):
    """From regions to the channels in which BOLD's states stand out, for an estimator of your own.

    Each run is standardised, the global signal is left out, and components are taken.

    Parameters
    ----------
    tr : float, default=2
        The seconds between two frames.
    setup : {"activity", "connectivity", "patterns", "plain"}, default="activity"
        As in `--setup`. "activity" takes slow components and evens the runs out; it suits a tied
        covariance. "connectivity" suits full ones, and "patterns" a spherical one.
    n_components : int, optional
        By default as many as suit the set-up.

    Attributes
    ----------
    frame_weight_ : float
        What to give the estimator as its `frame_weight`.
    loadings_ : ndarray of shape (regions, components)
        Each channel's map: `model.means_ @ loadings_.T` are the states' maps.
    regions_ : list of str
        The regions that are used.

    References
    ----------
    Wiskott L, Sejnowski TJ (2002). Slow feature analysis: unsupervised learning of invariances.
    Neural Computation 14(4), 715-770.

    Examples
    --------
    >>> runs = [np.random.default_rng(n).normal(size=(200, 30)) for n in range(4)]
    >>> preparation = hmmfmri.Preparation(tr=2, n_components=5).fit(runs)
    >>> preparation.transform(runs)[0].shape
    (200, 5)
    """

    tr: float = 2.0
    setup: str = "activity"
    n_components: int | None = None

    def fit(self, runs: Iterable[Any], y: Any = None) -> Self:
        """Learn the channels.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            Denoised frames x regions, with NaN where a frame is censored.
        y : optional
            For scikit-learn's pipelines, and ignored.

        Returns
        -------
        self
        """
        if self.setup == "auto":
            raise InputError("Only a fit can choose the set-up: name one, or use fit_states.")
        settings = _settings(model="gaussian", setup=self.setup, components=self.n_components)
        (form,) = MODELS["gaussian"].candidates(settings).values()
        scope, names, series = _cohort(as_list(runs), settings, self.tr)
        model = learn_channels(scope, self.setup, form, series)
        assert model.projection is not None
        model.atlas_regions, self._model = names, model
        self.frame_weight_, self.regions_ = model.account["frame_weight"], model.regions
        self.loadings_ = model.projection.loadings[:, : model.n_channels]
        return self

    def transform(self, runs: Iterable[Any]) -> list[np.ndarray]:
        """Each run in the channels.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            As in `fit`. DataFrames' regions are matched by name.

        Returns
        -------
        list of arrays of shape (frames, components)
        """
        self._require_fitted("regions_")
        return [self._model.reduce(self._model.prepare(run)) for run in as_list(runs)]

    def fit_transform(self, runs: Iterable[Any], y: Any = None) -> list[np.ndarray]:
        """`fit`, and then `transform` the same runs.

        Parameters
        ----------
        runs, y
            As in `fit`.

        Returns
        -------
        list of arrays of shape (frames, components)
        """
        runs = as_list(runs)
        return self.fit(runs).transform(runs)

"""Cohorts of simulated Markov chains, their real metrics, and the designs tested on them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.comparison.inference import Measured, run_tests
from hmmfmri.analysis.comparison.study import Study, describe_units
from hmmfmri.analysis.metrics import count, measure, on_test_scale

TR = 2.0
GROUPS = {"group_column": "group", "control": "control"}
Generator = np.random.Generator


def study_of(table: pd.DataFrame, **question: object) -> Study:
    """A study with one run for each row of `table`, which also holds the participants' columns."""
    defaults = {
        "participant_id": [f"sub-{row:04d}" for row in range(len(table))],
        **{"session": None, "task": None, "mean_fd": np.nan, "tr": TR},
        **{"n_frames": 100, "n_frames_kept": 100},
    }
    table = table.assign(**{name: defaults[name] for name in defaults if name not in table})
    return Study(describe_units(table), table, **question)  # type: ignore[arg-type]


def labels(patient: np.ndarray) -> np.ndarray:
    return np.where(patient, "patient", "control")


def simulate_paths(
    leave: np.ndarray, jumps: np.ndarray, n_frames: int, generator: Generator
) -> np.ndarray:
    """Subjects x frames, from each subject's chance of leaving each state and where jumps land."""
    n, k = leave.shape
    paths, subjects = np.empty((n_frames, n), int), np.arange(n)
    state, ladder = generator.integers(k, size=n), jumps.cumsum(axis=1)[:, :-1]
    for frame in paths:
        moving = np.flatnonzero(generator.random(n) < leave[subjects, state])
        state[moving] = (ladder[state[moving]] < generator.random((len(moving), 1))).sum(axis=1)
        frame[:] = state
    return paths.T


def random_jumps(k: int, generator: Generator) -> np.ndarray:
    """Where a visit leads. Some transitions are rare, so their shares are mostly zero."""
    jumps = generator.exponential(size=(k, k)) * (1 - np.eye(k))
    return jumps / jumps.sum(axis=1, keepdims=True)


def chain_metrics(pace: np.ndarray, jumps: np.ndarray, generator: Generator) -> np.ndarray:
    """Metrics of 200 frames, for cohorts x subjects; `pace` is a log factor on switching."""
    k = len(jumps)
    leave = 0.2 * np.exp(pace.reshape(-1, 1) + generator.normal(0, 0.2, (pace.size, k)))
    kept = np.ones(200, bool)
    paths = simulate_paths(leave, jumps, len(kept), generator)
    return measure([count(path, kept, k) for path in paths], TR).reshape(*pace.shape, -1)


Cohorts = tuple[Study, np.ndarray]
Scenario = Callable[[int, np.ndarray, Generator], Cohorts]


def _two_groups(patients: int, controls: int) -> Scenario:
    def scenario(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
        patient = np.arange(patients + controls) < patients
        study = study_of(pd.DataFrame({"group": labels(patient)}), **GROUPS)
        return study, chain_metrics(np.zeros((n, len(patient))), jumps, generator)

    return scenario


def _unequal_variances(steady: slice) -> Scenario:
    """The `steady` subjects are each the mean of two, on the tested scale: half the variance."""

    def scenario(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
        k = len(jumps)
        study, values = _two_groups(20, 80)(n, jumps, generator)
        twins = chain_metrics(np.zeros(values[:, steady].shape[:2]), jumps, generator)
        mean = (on_test_scale(values[:, steady], k) + on_test_scale(twins, k)) / 2
        mean[..., k : 3 * k] = np.exp(mean[..., k : 3 * k])
        values[:, steady] = mean
        return study, values

    return scenario


def _age(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
    patient = np.arange(100) < 50
    age = generator.normal(40 + 10 * patient, 10)
    study = study_of(
        pd.DataFrame({"group": labels(patient), "age": age}), covariates=("age",), **GROUPS
    )
    return study, chain_metrics(np.tile(0.02 * (45 - age), (n, 1)), jumps, generator)


def _sites(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
    """Three sites with 20%, 50% and 80% patients, and a fourth with a single subject."""
    site = np.repeat([0, 1, 2, 3], [40, 30, 30, 1])
    patient = np.concatenate([np.arange(40) < 8, np.arange(30) < 15, np.arange(30) < 24, [True]])
    table = pd.DataFrame({"group": labels(patient), "site": site.astype(str)})
    pace = np.array([-0.3, 0, 0.3, 0.6])[site]
    study = study_of(table, site_column="site", **GROUPS)
    return study, chain_metrics(np.tile(pace, (n, 1)), jumps, generator)


def _within(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
    """Groups that differ, in subjects who do not change."""
    patient = np.arange(80) < 40
    ids = [f"sub-{row // 2:02d}" for row in range(80)]
    table = pd.DataFrame({"participant_id": ids, "session": ["1", "2"] * 40})
    study = study_of(table.assign(group=labels(patient)), within="session", **GROUPS)
    pace = generator.normal(0, 0.3, (n, 40)).repeat(2, axis=1) - 0.3 * patient
    return study, chain_metrics(pace, jumps, generator)


def _score(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
    study = study_of(pd.DataFrame({"score": generator.gamma(3, size=80)}), scores=("score",))
    return study, chain_metrics(np.zeros((n, 80)), jumps, generator)


def _three_groups(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
    table = pd.DataFrame({"group": np.repeat(["control", "a", "b"], [40, 30, 30])})
    return study_of(table, **GROUPS), chain_metrics(np.zeros((n, 100)), jumps, generator)


NULL_DESIGNS: dict[str, Scenario] = {
    "50 against 50": _two_groups(50, 50),
    "20 against 80, the 20 with twice the variance": _unequal_variances(slice(20, None)),
    "20 against 80, the 20 with half the variance": _unequal_variances(slice(20)),
    "age that drives the metrics and differs between groups": _age,
    "sites of unequal case mix": _sites,
    "--within": _within,
    "--test, a skewed score": _score,
    "two patient groups": _three_groups,
}
HARD_DESIGNS: dict[str, Scenario] = {
    "20 against 80, equal variances": _two_groups(20, 80),
    "4 against 60": _two_groups(4, 60),
}


def family_wise_error(scenario: Scenario, cohorts: int, k: int, seed: int) -> float:
    """The share of cohorts with any p_fwe of at most 0.05. Each 50 have a new design and chain."""
    generator = np.random.default_rng(seed)
    rejected = []
    for _ in range(cohorts // 50):
        study, batch = scenario(50, random_jumps(k, generator), generator)
        contrasts = design_comparison(study).contrasts
        for values in batch:
            (table,) = run_tests(contrasts, [Measured(k, values)], 499, generator.integers(2**31))
            rejected.append(table["p_fwe"].min() <= 0.05)
    return float(np.mean(rejected))

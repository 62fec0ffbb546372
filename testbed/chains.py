"""Cohorts of simulated Markov chains, their real metrics, and the designs tested on them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.batch import Batch, flips_for
from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.comparison.inference import Measured, run_tests
from hmmfmri.analysis.comparison.lengths import common_length, in_stretches
from hmmfmri.analysis.comparison.study import Study, describe_units
from hmmfmri.analysis.metrics import count, measure, measure_names, on_test_scale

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


def _mean_of(copies: list[np.ndarray], k: int) -> np.ndarray:
    mean = np.mean([on_test_scale(copy, k) for copy in copies], axis=0)
    mean[..., k : 3 * k] = np.exp(mean[..., k : 3 * k])
    return mean


def _unequal_variances(patients: int, steady: slice, times: int) -> Scenario:
    """The `steady` subjects are each the mean of so many, on the tested scale."""

    def scenario(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
        study, values = _two_groups(patients, 100 - patients)(n, jumps, generator)
        pace = np.zeros(values[:, steady].shape[:2])
        values[:, steady] = _mean_of(
            [chain_metrics(pace, jumps, generator) for _ in range(times)], len(jumps)
        )
        return study, values

    return scenario


def _twins(effect: float) -> Scenario:
    """Pairs in one group, who share their pace, and two thirds of their noise."""

    def scenario(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
        patient = np.arange(100) < 50
        table = pd.DataFrame({"group": labels(patient), "pair": (np.arange(100) // 2).astype(str)})
        pace = generator.normal(0, 0.2, (n, 50)) + effect * patient[::2]
        shared = chain_metrics(pace, jumps, generator).repeat(2, axis=1)
        own = chain_metrics(pace.repeat(2, axis=1), jumps, generator)
        study = study_of(table, family_column="pair", **GROUPS)
        return study, _mean_of([shared, shared, own], len(jumps))

    return scenario


def _interaction(effect: float) -> Scenario:
    """Age drives the pace in both groups, and `effect` times as much more in patients."""

    def scenario(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
        patient, age = np.arange(100) < 50, generator.normal(40, 10, 100)
        table = pd.DataFrame({"group": labels(patient), "age": age})
        pace = 0.02 * (40 - age) * (1 + effect * patient)
        study = study_of(table, interactions=(("group", "age"),), covariates=("age",), **GROUPS)
        return study, chain_metrics(np.tile(pace, (n, 1)), jumps, generator)

    return scenario


def _both_main_effects(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
    """The group adds a standard deviation on the tested scale. Only the interaction is tested."""
    (study, values), k = _interaction(0)(n, jumps, generator), len(jumps)
    values = on_test_scale(values, k)
    values[:, :50] += np.nanstd(values, axis=(0, 1))
    values[..., k : 3 * k] = np.exp(values[..., k : 3 * k])
    return replace(study, group_column=None, control=None), values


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


def _three_groups(effect: float) -> Scenario:
    def scenario(n: int, jumps: np.ndarray, generator: Generator) -> Cohorts:
        table = pd.DataFrame({"group": np.repeat(["control", "a", "b"], [40, 30, 30])})
        pace = np.tile(np.repeat([0, effect, -effect], [40, 30, 30]), (n, 1))
        return study_of(table, **GROUPS), chain_metrics(pace, jumps, generator)

    return scenario


NULL_DESIGNS: dict[str, Scenario] = {
    "50 against 50": _two_groups(50, 50),
    "15 against 85, the 15 with four times the variance": _unequal_variances(
        15, slice(15, None), 4
    ),
    "20 against 80, the 20 with twice the variance": _unequal_variances(20, slice(20, None), 2),
    "age that drives the metrics and differs between groups": _age,
    "sites of unequal case mix": _sites,
    "--within": _within,
    "--test, a skewed score": _score,
    "three groups: omnibus and all pairs": _three_groups(0),
    "group:age, where age has a real effect": _interaction(0),
    "group:age alone, where both have real effects": _both_main_effects,
    "twin pairs, with --family-column": _twins(0),
}
HARD_DESIGNS: dict[str, Scenario] = {
    "20 against 80, equal variances": _two_groups(20, 80),
    "20 against 80, the 20 with half the variance": _unequal_variances(20, slice(20), 2),
    "4 against 60": _two_groups(4, 60),
}
# With the contrast that has to survive.
EFFECTS: dict[str, tuple[Scenario, str]] = {
    "omnibus, two groups switch 10% more and less often": (_three_groups(0.1), "group[omnibus]"),
    "interaction, age has twice the effect in patients": (
        _interaction(1),
        "group[patient]-group[control]:age",
    ),
    "twins, patients switch 30% more often": (_twins(np.log(1.3)), "group[patient]-group[control]"),
}


def rates(scenario: Scenario, cohorts: int, k: int, seed: int, contrast="") -> tuple[float, float]:
    """The share of cohorts with any p_fwe of at most 0.05, and of intervals that hold no effect.

    Each 50 cohorts have a new design and chain.
    """
    generator, found = np.random.default_rng(seed), []
    for _ in range(cohorts // 50):
        study, batch = scenario(50, random_jumps(k, generator), generator)
        contrasts = design_comparison(study).contrasts
        for values in batch:
            model = Measured(measure_names(k), values)
            (table,) = run_tests(contrasts, [model], 499, generator.integers(2**31))
            p = table["p_fwe"][table["contrast"] == contrast] if contrast else table["p_fwe"]
            table = table.dropna(subset="effect")
            none = 1 * (table["scale"] == "ratio")
            found.append((p.min() <= 0.05, none.between(table["ci_low"], table["ci_high"]).mean()))
    return tuple(np.mean(found, axis=0))


def coverage(scenario: Scenario, cohorts: int, k: int, seed: int) -> float:
    """The share of intervals that hold a true effect of three standard deviations."""
    generator, covered = np.random.default_rng(seed), []
    for _ in range(cohorts // 50):
        study, batch = scenario(50, random_jumps(k, generator), generator)
        (contrast,), batch = design_comparison(study).contrasts, on_test_scale(batch, k)
        effects = 3 * np.nanstd(batch, axis=(0, 1))
        for values in batch + np.outer(contrast.design.predictor, effects):
            flips = flips_for([contrast], 499, generator.integers(2**31))
            low, high = Batch([contrast], values, effects > 0, flips).intervals[:, 0]
            covered += ((low < effects) & (effects < high))[np.isfinite(low)].tolist()
    return float(np.mean(covered))


def short_scans_error(cohorts: int, generator: Generator, k: int = 6) -> tuple[float, float]:
    """The family-wise error on whole scans, and on stretches, if only the patients' are short."""
    lengths, rejected = np.repeat([50, 200], [15, 85]), []
    table = pd.DataFrame({"group": labels(lengths < 200), "n_frames": lengths})
    contrasts = design_comparison(study_of(table.assign(n_frames_kept=lengths), **GROUPS)).contrasts
    length, kept = common_length(contrasts, lengths), np.ones(200, bool)
    for seed in range(cohorts):
        leave = 0.2 * np.exp(generator.normal(0, 0.2, (100, k)))
        paths = simulate_paths(leave, random_jumps(k, generator), 200, generator)
        runs = [(path[:size], kept[:size]) for path, size in zip(paths, lengths, strict=True)]
        whole = measure([count(*run, k) for run in runs], TR)
        matched = np.array([in_stretches([path], [mask], k, TR, length) for path, mask in runs])
        models = [Measured(measure_names(k), values) for values in (whole, matched)]
        rejected.append(
            [each["p_fwe"].min() <= 0.05 for each in run_tests(contrasts, models, 499, seed)]
        )
    return tuple(np.mean(rejected, axis=0))

"""Small cohorts with gaps everywhere give valid tables or a clear error, never a crash."""

import numpy as np
import pandas as pd
import pytest

from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.comparison.inference import Measured, run_tests, site_effects
from hmmfmri.analysis.metrics import count, measure, measure_names
from hmmfmri.errors import InputError
from testbed.chains import GROUPS, study_of

OPTIONS = [
    GROUPS,
    {"covariates": ("age", "sex")},
    {"site_column": "site"},
    {"scores": ("score",)},
    {"within": "session"},
    {"fd_column": "mean_fd"},
]


def ragged_study(generator):
    n = generator.integers(1, 30)
    table = pd.DataFrame({"participant_id": [f"sub-{row:02d}" for row in range(n)]})
    table["group"] = generator.choice(["control", "a", "b"], n, p=[0.5, 0.4, 0.1])
    table["sex"], table["site"] = generator.choice(list("fm"), n), generator.choice(list("xyz"), n)
    table = table.merge(pd.DataFrame({"session": ["1", "2"]}), how="cross")
    table = table.sample(frac=0.9, random_state=generator).sort_index(ignore_index=True)
    for name in ("age", "score", "mean_fd"):
        table[name] = generator.integers(generator.integers(1, 9), size=len(table)).astype(float)
    for name in ("group", "sex", "site", "age", "score", "mean_fd"):
        table[name] = table[name].mask(generator.random(len(table)) < 0.05)
    chosen = [option for option in OPTIONS if generator.random() < 0.5]
    return study_of(table, **{key: value for option in chosen for key, value in option.items()})


@pytest.mark.filterwarnings("error")
def test_ragged_cohorts():
    generator, tested = np.random.default_rng(0), 0
    for _ in range(120):
        study = ragged_study(generator)
        try:
            study.check()
            comparison = design_comparison(study)
        except InputError:
            continue
        paths = generator.choice(3, (3, len(study.units), 8), p=[0.75, 0.2, 0.05])
        copies = [measure([count(p, np.ones(8, bool), 3) for p in copy], 2) for copy in paths]
        model = Measured(measure_names(3), copies[0], copies[1:])
        (tests,) = run_tests(comparison.contrasts, [model], 99, 0)
        assert tests["p_study"].notna().all()
        tests = tests[~tests["contrast"].str.contains("omnibus")]
        numbers = tests[["effect", "cohens_d", "t", "p", "p_fwe", "p_study", "q_fdr"]]
        assert np.isfinite(numbers.to_numpy(float)).all()
        for table in (tests, site_effects(comparison.contrasts, model, 99, 0)):
            assert table["effect"].between(table["ci_low"], table["ci_high"]).all()
        tested += len(tests) > 0
    assert tested > 40

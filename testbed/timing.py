"""The tests of patterns, conditions and synchrony, on cohorts drawn from decoded real scans."""

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.bootstrap import family_p, own_p
from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.features import Scans
from hmmfmri.analysis.patterns.estimates import Places
from hmmfmri.analysis.patterns.testing import pattern_tests
from hmmfmri.analysis.timing import synchrony
from hmmfmri.analysis.timing.conditions import follow_conditions
from hmmfmri.analysis.timing.shifts import Run
from testbed.chains import GROUPS, labels, study_of

DRAWS = 199


def decoded(model, runs) -> Scans:
    decodings = model.decode(runs)
    paths, posteriors = (
        [getattr(each, name) for each in decodings] for name in ("path", "posteriors")
    )
    return Scans([model.prepare(run) for run in runs], posteriors, paths)


def patterns_of(scans: Scans, patient, networks, seed=0, draws=DRAWS) -> pd.DataFrame:
    """The pattern tests of one run a subject."""
    study = study_of(pd.DataFrame({"group": labels(patient)}), **GROUPS)
    regions = [str(number + 1) for number in range(scans.series[0].shape[1])]
    places, units = Places(regions, networks, len(patient)), np.arange(len(patient))
    return pattern_tests(design_comparison(study).contrasts, [scans], units, places, draws, seed)[0]


def _runs(paths) -> list[Run]:
    return [Run(path, np.ones(len(path), bool)) for path in paths]


def blocks(n_frames: int, generator) -> np.ndarray:
    """Three conditions in turn, in blocks of 6 to 16 frames."""
    size = generator.integers(6, 17)
    return (np.arange(n_frames) + generator.integers(3 * size)) // size % 3


def conditions_p(paths, conditions, k: int, tr: float, seed=0) -> float:
    """The smallest corrected p."""
    shape = 1 + max(each.max() for each in conditions), k
    z, null = follow_conditions(_runs(paths), conditions, shape, tr, DRAWS, seed)
    return np.nanmin(family_p(np.abs(z), null.max(axis=(1, 2))))


def synchrony_p(paths, k: int, tr: float, generator) -> float:
    runs = synchrony.aligned(_runs(paths))
    observed, null = synchrony.shifted_agreement(runs, k, tr, DRAWS, generator)
    return own_p(np.array([observed]), null[None])[0]

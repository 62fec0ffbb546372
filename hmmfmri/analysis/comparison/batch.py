"""Some contrasts on some measures, tested against one set of flips."""

from collections.abc import Sequence

import numpy as np

from hmmfmri.analysis.comparison.bootstrap import Flips, critical_value, null_t, own_p
from hmmfmri.analysis.comparison.design import Contrast
from hmmfmri.analysis.comparison.evidence import Evidence, as_normal
from hmmfmri.analysis.comparison.regression import Estimates, Regression
from hmmfmri.analysis.comparison.terms import name_of

_NULL_VALUES = 5_000_000  # measures x draws that are held at once


def flips_for(contrasts: Sequence[Contrast], draws: int, seed: int) -> Flips:
    return Flips(1 + max(contrast.design.families.max() for contrast in contrasts), draws, seed)


def omnibus_tests(contrasts: Sequence[Contrast]) -> dict[tuple, list[int]]:
    """The name, session and task of each, and the places of its pairs among the contrasts."""
    tests: dict[tuple, list[int]] = {}
    for place, contrast in enumerate(contrasts):
        if contrast.omnibus:
            tests.setdefault((name_of(contrast.omnibus), *contrast[1:3]), []).append(place)
    return tests


class Batch:
    """Arrays of tests x measures. The tests are the contrasts, and then their omnibus tests.

    An omnibus test is that of the strongest pair, against the strongest pair of each draw. It thus
    shares the pairs' allowance for variance and skewness, and adds nothing to their correction.
    `maxima` has each draw's largest evidence over all measures, and then over the `outcomes`.
    """

    def __init__(
        self, contrasts: Sequence[Contrast], values: np.ndarray, outcomes: np.ndarray, flips: Flips
    ) -> None:
        self._fits = [Regression(each.design, each.response(values)) for each in contrasts]
        self._pairs = list(omnibus_tests(contrasts).values())
        evidence = list(map(Evidence, self._fits))
        self.estimates = Estimates(*np.stack([fit.estimates for fit in self._fits], axis=1))
        self.evidence = self.with_omnibus(np.array([each.size for each in evidence]))
        self.p, self.maxima = np.zeros(self.evidence.shape), np.zeros((2, flips.draws))
        self._critical = np.zeros(self.estimates.n.shape)
        step = max(_NULL_VALUES // flips.draws, 1)
        for start in range(0, values.shape[1], step):
            self._test(slice(start, start + step), outcomes, flips)
        pairs = zip(evidence, self._critical, strict=True)
        self.intervals = np.stack([each.interval(critical) for each, critical in pairs], axis=1)

    def with_omnibus(self, values: np.ndarray, by_pairs: bool = True) -> np.ndarray:
        """Add a row for each omnibus test: its pairs' largest size, or else NaN."""
        rows = [np.fmax.reduce(np.abs(values[pairs])) for pairs in self._pairs]
        return np.vstack([values, *(row if by_pairs else row * np.nan for row in rows)])

    def _test(self, columns: slice, outcomes: np.ndarray, flips: Flips) -> None:
        strongest = np.zeros(0)
        for place, fit in enumerate(self._fits):
            degrees = np.nan_to_num(fit.estimates.degrees[columns, None], nan=1)
            null = as_normal(null_t(fit, flips, columns), degrees)
            self.p[place, columns] = own_p(self.evidence[place, columns], null)
            self._critical[place, columns] = critical_value(null)
            highest = null.max(axis=0), null[outcomes[columns]].max(axis=0, initial=0)
            self.maxima = np.maximum(self.maxima, highest)
            for row, pairs in enumerate(self._pairs, len(self._fits)):
                if place in pairs:  # which follow one another
                    strongest = null if place == pairs[0] else np.maximum(strongest, null)
                if place == pairs[-1]:
                    self.p[row, columns] = own_p(self.evidence[row, columns], strongest)

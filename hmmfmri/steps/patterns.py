"""The group tests of each state's activity and connectivity."""

from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.metrics import find_units
from hmmfmri.analysis.patterns.estimates import Places
from hmmfmri.analysis.patterns.testing import pattern_tests
from hmmfmri.config import Settings
from hmmfmri.group.describe import name_states
from hmmfmri.group.subjects import decoded_scans, read_study
from hmmfmri.hmm.parallel import ordered_map, threads
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.derivatives import read_table, write_table
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest

_SHARED_VALUES = 100_000_000  # subjects x edges up to which each thread may hold a state's own


def patterns(settings: Settings, manifest: Manifest, fits: list[Fit]) -> None:
    """Write every model's `pattern_tests.tsv`."""
    layout = Layout(settings.output)
    cohort = Cohort.open(layout)
    study = read_study(settings, cohort.runs)
    networks = read_table(layout.group / "regions.tsv")["network"].fillna("").tolist()
    places = Places(cohort.regions, networks, len(study.keys))
    is_small = len(study.keys) * len(places.edges[0]) <= _SHARED_VALUES
    with threads():
        tables = pattern_tests(
            design_comparison(study).contrasts,
            (decoded_scans(layout, cohort, fit) for fit in fits),
            find_units(cohort.runs)[1],
            places,
            settings.draws,
            settings.seed,
            ordered_map if is_small else map,
        )
    for fit, table in zip(fits, tables, strict=True):
        names = Decoded.open(layout, fit).state_names
        write_table(layout.results(fit) / "pattern_tests.tsv", name_states(table, names))

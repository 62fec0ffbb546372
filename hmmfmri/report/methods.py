"""The methods paragraph, written from the settings that were used, and what it cites."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from hmmfmri import __version__
from hmmfmri.limits import MOST_DRAWS
from hmmfmri.report import setups
from hmmfmri.report.references import cited, credit
from hmmfmri.report.wording import METRIC_NAMES, counted, describe_contrast, listed
from hmmfmri.results.fit import FitResults
from hmmfmri.results.folder import Results
from hmmfmri.store.manifest import Manifest

_LIBRARIES = ("snakemake", "numpy", "scipy", "numba", "tensorly", "scikit-learn", "nilearn")


def _data(results: Results, manifest: Manifest, tr: float) -> Iterator[str]:
    runs, settings = results.included, results.settings
    subjects = counted(results.n_subjects, "subject")
    yield (
        f"{'Simulated data' if results.simulated else 'Data'} from {subjects} "
        f"({counted(len(runs), 'run')}) were analysed with hmmfmri {__version__}, which runs on "
        "Snakemake (Mölder et al., 2021)."
    )
    if len(results.left_out):
        yield f"Quality control excluded a further {counted(len(results.left_out), 'run')}."
    atlas = f" of the {manifest.atlas_name} atlas" if manifest.atlas_name else ""
    if (file := manifest.atlas_file or manifest.atlas_path) and "atlas-" not in file.name:
        atlas = f" of the atlas {file.name}"  # Its name would be this, run together.
    atlas += credit(atlas)
    regions, used = counted(len(manifest.regions), "region"), results.models[0].maps.shape[1]
    images = any(run.is_image for run in manifest.runs)
    tool = manifest.generator or manifest.tool
    tool += credit(tool)
    if images:
        yield f"Images had been preprocessed with {tool}." * bool(tool and not results.simulated)
        taken = "regressed on the maps of" if manifest.has_maps else "averaged in"
        start = f"The BOLD signal was {taken}"
    else:
        start = f"Time series were read{f' from the output of {tool}' * bool(tool)} for"
    usable = f", of which {used} were usable" * (used < len(manifest.regions))
    yield f"{start} {regions}{atlas}{usable}."
    if (results.regions["network_from"] == "place").any():
        yield (
            "Each region was given the network that most of its voxels lay nearest to, among the "
            "spheres of Seitzman et al., 2020."
        )
    yield manifest.denoising
    if manifest.denoise == "compcor" and not settings.confounds:
        yield "CompCor is described by Behzadi et al., 2007."
    if runs["mean_fd"].notna().any():
        yield "Head motion was measured as framewise displacement (FD; Power et al., 2012)."
    if (runs["n_frames_kept"] < runs["n_frames"]).any():
        yield "Censored frames kept their place in time, and added no evidence."
    resampled = (runs["tr"] - tr).abs().max() > 1e-3 * tr
    yield (
        f"Runs were brought to a repetition time (TR) of {tr:g} s by taking the nearest frame."
        if resampled
        else f"The repetition time (TR) was {tr:g} s."
    )
    if how := {"run": "standardised", "centre": "centred"}.get(settings.standardise):
        yield f"Each region was {how} within each run."


def _model(results: Results, fits: list[FitResults]) -> Iterator[str]:
    """One model's fits. Numbers of states that were fitted alike share their sentences."""
    settings, record = results.settings, fits[0].record
    alike: dict[tuple[str, ...], list[FitResults]] = {}
    for result in fits:
        alike.setdefault(setups.method(result, ""), []).append(result)
    for same in alike.values():
        yield from setups.method(same[0], f"{listed(result.fit.k for result in same)} states")
    if record.supervised:
        rest = f", and all other frames as {settings.baseline_label}"
        yield (
            f"Frames were labelled by the events' {settings.label_column} after a delay of "
            f"{settings.label_delay:g} s{rest * bool(settings.baseline_label)}. Each labelled run "
            "was decoded by a model that had not seen its labels."
        )


def _models(results: Results) -> Iterator[str]:
    settings = results.settings
    estimated = (
        "States were estimated with hidden Markov models (HMMs; Rabiner, 1989; Vidaurre et al., "
        "2017)"
    )
    if results.is_applied:
        title = results.models[0].title
        yield f"{estimated}: a saved model ({title}) was applied without refitting."
    else:
        subjects = counted(results.n_subjects, "subject")
        yield f"{estimated}, each fitted to the runs of {subjects} together, blind to any groups."
        for model in dict.fromkeys(result.fit.model for result in results.models):
            own = [result for result in results.models if result.fit.model == model]
            yield from _model(results, own)
        yield from setups.shared_methods(results.models)
        if not all(result.record.supervised for result in results.models):
            starts = (
                counted(settings.restarts, "start") if settings.restarts else "a search of starts"
            )
            yield f"Unsupervised fits used {starts} (seed {settings.seed})."
        if held := [
            result.title for result in results.models if result.diagnostics.get("consensus")
        ]:
            yield (
                f"Where starts reached several optima of similar likelihood ({listed(held)}), "
                "the model was held near their consensus."
            )
    if chosen := [result.title for result in results.models if result.fit in results.recommended]:
        yield (
            "The number of states was chosen from split-half agreement and the held-out gain over "
            f"surrogate data ({listed(chosen)})."
        )
    yield (
        "Occupancy, dwell time, interval, visit rate, transition probabilities, switch rate and "
        "entropy were computed from the Viterbi path, pooling a subject's runs within each "
        "session and task."
    )


def _tests(results: Results) -> Iterator[str]:
    design, settings = results.design, results.settings
    tests = pd.concat([result.tests for result in results.models])
    tested = results.units.loc[results.units["tested"] == 1, "participant_id"].nunique()
    groups = ", ".join(f"{name}: {size:,}" for name, size in design["groups"].items())
    yield (
        f"Of the {counted(results.n_subjects, 'subject')} whose states were decoded, {tested:,} "
        f"were tested{f' ({groups})' * bool(groups)}; a subject for whom a metric was undefined "
        f"was left out of that test (smallest n = {tests['n'].min():,})."
    )
    contrasts = "; ".join(describe_contrast(name, results).label for name in design["contrasts"])
    what = "Each subject's change in each metric" if settings.within else "Each metric"
    covariates = [*design["covariates"], *["site"] * bool(design["site_column"])]
    yield (
        f"{what} was tested in a linear model ({contrasts})"
        f"{f', adjusted for {listed(covariates)}' * bool(covariates)}, with dwell times and "
        "intervals as logarithms."
    )
    if settings.group_column and (settings.test or settings.interactions):
        yield "Other predictors were also adjusted for the group."
    if settings.interactions:
        yield "Interactions were adjusted for their main effects."
    if seconds := design["stretch_seconds"]:
        yield (
            "As scans differed in length, durations, transitions and entropy were averaged over "
            f"stretches of {seconds:g} s."
        )
    robust = "Cluster-robust (CR3)" if settings.family_column else "HC3"
    by_family = ", with one sign for each family (Cameron et al., 2008)"
    yield (
        f"{robust} t statistics (MacKinnon and White, 1985), discounted for skewness, were "
        f"referred to a wild bootstrap of {design['draws']:,} draws (Davidson and Flachaire, 2008)"
        f"{by_family * bool(settings.family_column)}. The 95% intervals invert the same test, and "
        "are not corrected for multiplicity."
    )
    if tests["effect"].isna().any():
        yield "The omnibus test took the largest statistic over all pairs of groups."
    total = counted((tests["p_study"].notna() & tests["effect"].notna()).sum(), "test")
    outcomes = listed(METRIC_NAMES[name].lower() for name in settings.outcomes)
    yield (
        "The family-wise error over all "
        f"{total}{f' of the outcomes ({outcomes})' * bool(outcomes)} was controlled at 0.05 by the "
        "maximum statistic (Westfall and Young, "
        f"1993){'; other metrics were exploratory' * bool(outcomes)}. An effect was called dynamic "
        "only if it also survived once each subject's mean in surrogate data, which keep each "
        "run's cross-spectrum (Prichard and Theiler, 1994), was subtracted, and if its t was "
        "larger than that of any element of the covariance within states."
    )


def _further_tests(results: Results) -> Iterator[str]:
    settings = results.settings
    draws = f"{min(settings.draws, MOST_DRAWS):,} draws"
    if any(len(result.pattern_tests) for result in results.models):
        levels = "regions, edges and networks" if results.networks else "regions and edges"
        yield (
            f"Each subject's mean signal and Fisher-transformed correlations within each state "
            f"({levels}) were tested in the same models, further adjusted for the states' "
            "occupancy and for the state's frames and exits. Scores were sign-flipped (Hemerik et "
            f"al., 2020; {draws}), with the maximum statistic over all these tests as a family of "
            "their own."
        )
    timed = []
    if any(len(result.condition_tests) for result in results.models):
        timed.append(f"occupancy in each condition (delayed by {settings.label_delay:g} s)")
    if any(len(result.synchrony_tests) for result in results.models):
        timed.append("synchrony (the mean correlation of two subjects' state indicators)")
    if timed:
        yield (
            f"To test {listed(timed)}, each run's states were shifted circularly in time "
            f"({draws}), after trimming the run's ends and removing a quadratic drift; the maximum "
            "statistic corrected over states and models."
        )


def _statistics(results: Results) -> Iterator[str]:
    if any(len(result.tests) for result in results.models):
        yield from _tests(results)
    yield from _further_tests(results)
    if results.settings.predict and (prediction := results.models[0].json("prediction.json")):
        yield (
            f"Patients were told from controls in nested cross-validation ({prediction['n_folds']} "
            f"folds by {prediction['folds_by']}), with the preparation and the HMM fitted inside "
            "each training fold. A ridge classifier of state metrics and subject-level parameters "
            "was compared, by its AUC, with one of static tangent connectivity (Varoquaux et al., "
            "2010). The AUC's 95% interval took twice the variance of independent scores."
        )


def methods(results: Results, manifest: Manifest, tr: float) -> dict[str, object]:
    """The `paragraph`, its `references`, and the `versions` of the software."""
    sentences = [*_data(results, manifest, tr), *_models(results), *_statistics(results)]
    paragraph = " ".join(filter(None, sentences))
    versions = {"hmmfmri": __version__, "Python": platform.python_version()}
    return {
        "paragraph": paragraph,
        "references": cited(paragraph),
        "versions": versions | {name: version(name) for name in _LIBRARIES},
    }

"""The methods paragraph, written from the settings that were used, and what it cites."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

from hmmfmri import __version__
from hmmfmri.report import setups
from hmmfmri.report.results import FitResults, Results
from hmmfmri.report.wording import counted, describe_contrast, listed
from hmmfmri.store.manifest import Manifest

# A reference is listed if its key stands in the paragraph.
_REFERENCES = {
    "Behzadi et al., 2007": "Behzadi Y, Restom K, Liau J, Liu TT (2007). A component based noise "
    "correction method (CompCor) for BOLD and perfusion based fMRI. NeuroImage 37(1), 90-101.",
    "Davidson and Flachaire, 2008": "Davidson R, Flachaire E (2008). The wild bootstrap, tamed at "
    "last. Journal of Econometrics 146(1), 162-169.",
    "Kossaifi et al., 2019": "Kossaifi J, Panagakis Y, Anandkumar A, Pantic M (2019). TensorLy: "
    "tensor learning in Python. Journal of Machine Learning Research 20(26), 1-6.",
    "MacKinnon and White, 1985": "MacKinnon JG, White H (1985). Some heteroskedasticity-consistent "
    "covariance matrix estimators with improved finite sample properties. Journal of Econometrics "
    "29(3), 305-325.",
    "Mölder et al., 2021": "Mölder F, Jablonski KP, Letcher B, et al. (2021). Sustainable data "
    "analysis with Snakemake. F1000Research 10, 33.",
    "Penny et al., 2000": "Penny WD, Everson RM, Roberts SJ (2000). Hidden Markov independent "
    "component analysis. In Girolami M (ed.), Advances in Independent Component Analysis. "
    "Springer. doi:10.1007/978-1-4471-0443-8_1",
    "Power et al., 2012": "Power JD, Barnes KA, Snyder AZ, Schlaggar BL, Petersen SE (2012). "
    "Spurious but systematic correlations in functional connectivity MRI networks arise from "
    "subject motion. NeuroImage 59(3), 2142-2154.",
    "Prichard and Theiler, 1994": "Prichard D, Theiler J (1994). Generating surrogate data for "
    "time series with several simultaneously measured variables. Physical Review Letters 73(7), "
    "951-954.",
    "Rabiner, 1989": "Rabiner LR (1989). A tutorial on hidden Markov models and selected "
    "applications in speech recognition. Proceedings of the IEEE 77(2), 257-286.",
    "Schaefer et al., 2018": "Schaefer A, Kong R, Gordon EM, et al. (2018). Local-global "
    "parcellation of the human cerebral cortex from intrinsic functional connectivity MRI. "
    "Cerebral Cortex 28(9), 3095-3114.",
    "Vidaurre et al., 2017": "Vidaurre D, Smith SM, Woolrich MW (2017). Brain network dynamics "
    "are hierarchically organized in time. PNAS 114(48), 12827-12832.",
    "Westfall and Young, 1993": "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing: "
    "Examples and Methods for p-Value Adjustment. Wiley.",
    "Yu, 2010": "Yu SZ (2010). Hidden semi-Markov models. Artificial Intelligence 174(2), 215-243.",
}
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
    atlas += " (Schaefer et al., 2018)" * ("schaefer" in atlas.lower())
    regions, used = counted(len(manifest.regions), "region"), results.fits[0].maps.shape[1]
    images = any(run.is_image for run in manifest.runs)
    tool = manifest.generator or manifest.tool
    if images:
        yield f"Images had been preprocessed with {tool}." * bool(tool and not results.simulated)
        taken = "regressed on the maps of" if manifest.has_maps else "averaged in"
        start = f"The BOLD signal was {taken}"
    else:
        start = f"Time series were read{f' from the output of {tool}' * bool(tool)} for"
    usable = f", of which {used} were usable" * (used < len(manifest.regions))
    yield f"{start} {regions}{atlas}{usable}."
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
        yield f"{estimated}: a saved model ({results.fits[0].title}) was applied without refitting."
    else:
        yield f"{estimated}, each fitted to all runs together, blind to any groups."
        for model in dict.fromkeys(result.fit.model for result in results.fits):
            own = [result for result in results.fits if result.fit.model == model]
            yield from _model(results, own)
        yield from setups.shared_methods(results.fits)
        if not all(result.record.supervised for result in results.fits):
            starts = (
                counted(settings.restarts, "start") if settings.restarts else "a search of starts"
            )
            yield f"Unsupervised fits used {starts} (seed {settings.seed})."
        if held := [result.title for result in results.fits if result.diagnostics.get("consensus")]:
            yield (
                f"Where starts reached several optima of similar likelihood ({listed(held)}), "
                "the model was held near their consensus."
            )
    if chosen := [result.title for result in results.fits if result.fit in results.recommended]:
        yield (
            "The number of states was chosen from split-half agreement and the held-out gain over "
            f"surrogate data ({listed(chosen)})."
        )
    yield (
        "Occupancy, dwell time, interval, visit rate, transition probabilities, switch rate and "
        "entropy were computed from the Viterbi path, pooling a subject's runs within each "
        "session and task."
    )


def _statistics(results: Results) -> Iterator[str]:
    design = results.design
    if total := sum(len(result.tests) for result in results.fits):
        contrasts = "; ".join(
            describe_contrast(name, results).label for name in design["contrasts"]
        )
        tested = (
            "Each subject's change in each metric" if results.settings.within else "Each metric"
        )
        covariates = [*design["covariates"], *["site"] * bool(design["site_column"])]
        yield (
            f"{tested} was tested in a linear model ({contrasts})"
            f"{f', adjusted for {listed(covariates)}' * bool(covariates)}, with dwell times and "
            "intervals as logarithms. HC3 t statistics (MacKinnon and White, 1985), discounted for "
            "skewness, were referred "
            f"to a wild bootstrap of {design['draws']:,} draws (Davidson and Flachaire, 2008), and "
            f"the family-wise error over all {counted(total, 'test')} was controlled at 0.05 by "
            "the maximum statistic (Westfall and Young, 1993). An effect was called dynamic only "
            "if it also survived once each subject's mean in surrogate data, which keep each run's "
            "cross-spectrum (Prichard and Theiler, 1994), was subtracted, and if its t was larger "
            "than that of any element of the covariance within states."
        )
    if results.settings.predict and (prediction := results.fits[0].json("prediction.json")):
        yield (
            f"Patients were told from controls in nested cross-validation ({prediction['n_folds']} "
            f"folds by {prediction['folds_by']}), with the preparation and the HMM fitted inside "
            "each training fold. A ridge classifier of state metrics and subject-level parameters "
            "was compared, by its AUC, with one of static tangent connectivity."
        )


def methods(results: Results, manifest: Manifest, tr: float) -> dict[str, object]:
    """The `paragraph`, its `references`, and the `versions` of the software."""
    sentences = [*_data(results, manifest, tr), *_models(results), *_statistics(results)]
    paragraph = " ".join(filter(None, sentences))
    versions = {"hmmfmri": __version__, "Python": platform.python_version()}
    return {
        "paragraph": paragraph,
        "references": [text for key, text in _REFERENCES.items() if key in paragraph],
        "versions": versions | {name: version(name) for name in _LIBRARIES},
    }

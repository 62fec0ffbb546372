"""One record for each `--model`. No other code asks for a model by its name.

`--help` imports this module, so it loads neither numpy nor the estimators.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from hmmfmri.errors import InputError
from hmmfmri.models import baselines, sentences, tables
from hmmfmri.models.forms import Channels, Form

if TYPE_CHECKING:
    from hmmfmri.config import Settings

# The more parameters a state has for each channel, the fewer channels it gets, or it would describe
# subjects: a mean alone, a histogram, a covariance, or sources that need only the slowest.
_WIDE, _BINNED_SIZE, _MEDIUM, _NARROW = 20, 16, 12, 8
_WIDEST = 100  # evened components for the model that sees the fewest, and so has the most to cancel
_REGION_BINS, _COMPONENT_BINS = 4, 8  # few components must each say more than many regions
_OPTIONS = {"bins": "n_bins"}  # the settings that estimators know by another name


@dataclass(frozen=True)
class Record:
    """All that the pipeline knows of a model."""

    title: str
    settings: tuple[str, ...]  # those that only this model's fits read
    forms: Mapping[str, Form]  # by set-up
    sentence: Callable[[Mapping[str, Any], str, str], str]  # from options, states and channels
    baseline: baselines.Baseline | None  # the rival without states
    tables: Callable[[Any], dict[str, Any]] = tables.no_tables
    supervised: bool = False  # its states are labels: counted, and not searched for
    transition: str = "at the next frame"  # completes "the probability of the state ..."

    def candidates(self, settings: "Settings") -> dict[str, Form]:
        """The forms that the settings leave open, with the user's options in them."""
        given = {name: getattr(settings, name) for name in self.settings}
        components = given.pop("components", "auto")
        options = {
            _OPTIONS.get(key, key): value for key, value in given.items() if value is not None
        }
        if self.supervised or (settings.setup == "auto" and components == "none"):
            setups = ["plain"]
        elif settings.setup == "auto":
            suited = (name for name, form in self.forms.items() if _suits(form, options))
            setups = [name for name in suited if name != "plain"]
        elif settings.setup in self.forms:
            setups = [settings.setup]
        else:
            raise InputError(
                f"{self.title} has no --setup {settings.setup}; choose one of "
                f"{', '.join(self.forms)}, or another --model"
            )
        return {name: _overruled(self.forms[name], options, components) for name in setups}


def _shares_covariance(options: Mapping[str, Any]) -> bool:
    return options.get("covariance_type") in ("tied", "spherical")


def _predicts(options: Mapping[str, Any]) -> bool:
    return options.get("lags", 0) > 0 and options.get("predictive", True)


def _suits(form: Form, options: Mapping[str, Any]) -> bool:
    """Whether a form is of the kind that explicit options ask for."""
    if "lags" in options:
        return _predicts(form.options) == _predicts(options)
    if "covariance_type" in options or options.get("zero_mean"):
        return _shares_covariance(form.options) == _shares_covariance(options)
    return True


def _overruled(form: Form, options: Mapping[str, Any], components: int | str) -> Form:
    if _predicts(options) and "predictive" in form.options:
        form = replace(form.with_options(predictive=True), guide=None)
    if options.get("zero_mean") and _shares_covariance(form.options):
        form = form.with_options(covariance_type="full")
    if components == "none":
        form = replace(form, channels=Channels.PRINCIPAL)
    return replace(
        form.with_options(**options), components=None if components == "auto" else components
    )


def _gaussian_forms(estimator: str, **options: Any) -> dict[str, Form]:
    def form(channels: Channels, covariance_type: str, size: int | None) -> Form:
        return Form(estimator, channels, {"covariance_type": covariance_type, **options}, size)

    return {
        "activity": form(Channels.SLOW, "tied", _WIDE),
        "connectivity": form(Channels.LEADING, "full", _MEDIUM),
        "patterns": form(Channels.STRONG, "spherical", _NARROW),
    }


def _autoregressive_forms(estimator: str, **options: Any) -> dict[str, Form]:
    plain = Form(estimator, Channels.PRINCIPAL, {"lags": 1, **options}, restores=False)
    return {"dynamics": replace(plain, size=_MEDIUM, restores=True), "plain": plain}


# Bins lose some of each frame's evidence, so more frames count in full.
_BINNED = Form(
    "CoupledCPDHMM", Channels.SLOW, {"n_bins": _COMPONENT_BINS}, _BINNED_SIZE, full_frames=2.0
)
_DESCRIBED = {"lags": 1, "predictive": False}
MODELS = {
    "cpd": Record(
        "Coupled CPD",
        ("bins",),
        {
            "activity": _BINNED,
            "connectivity": replace(_BINNED, channels=Channels.INDEPENDENT, size=_MEDIUM),
            "patterns": Form("CoupledCPDHMM", Channels.REGRESSED, {"n_bins": _REGION_BINS}),
            "plain": Form(
                "CoupledCPDHMM", Channels.REGIONS, {"n_bins": _REGION_BINS}, restores=False
            ),
        },
        sentences.cpd,
        baselines.CHAINS,
    ),
    "ica": Record(
        "HMM-ICA",
        ("components", "lags"),
        {
            "activity": Form(
                "ICAHMM", Channels.SLOW, _DESCRIBED, _NARROW, guide="tied", evened=_WIDEST
            ),
            "connectivity": Form("ICAHMM", Channels.LEADING, _DESCRIBED, _MEDIUM, guide="full"),
            "patterns": Form("ICAHMM", Channels.STRONG, _DESCRIBED, _NARROW, guide="spherical"),
            **_autoregressive_forms("ICAHMM"),
        },
        sentences.ica,
        baselines.AUTOREGRESSION,
        tables.sources,
    ),
    "gaussian": Record(
        "Gaussian HMM",
        ("components", "covariance_type", "zero_mean"),
        {
            **_gaussian_forms("GaussianHMM"),
            "plain": Form(
                "GaussianHMM", Channels.PRINCIPAL, {"covariance_type": "full"}, restores=False
            ),
        },
        sentences.gaussian,
        baselines.AUTOREGRESSION,
    ),
    "segment": Record(
        "Segment HMM",
        ("components", "lags", "duration"),
        {
            **_gaussian_forms("SegmentHMM", lags=0),
            **_autoregressive_forms("SegmentHMM", covariance_type="full"),
        },
        sentences.segment,
        baselines.AUTOREGRESSION,
        transition="that follows when a visit ends",
    ),
    "supervised": Record(
        "Supervised HMM",
        ("bins",),
        {
            "plain": Form(
                "SupervisedHMM", Channels.REGIONS, {"n_bins": _REGION_BINS}, restores=False
            )
        },
        sentences.supervised,
        None,
        supervised=True,
    ),
}

"""What the denoising settings come to: which frames are censored and what is regressed out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.tables import confounds as fmriprep
from hmmfmri.inputs.tables.confounds import Confounds
from hmmfmri.signals import denoise

if TYPE_CHECKING:
    from hmmfmri.config import Settings

_MOTION = "24 motion terms (six parameters, their derivatives, and the squares of both)"
_REGRESSORS = {
    "none": [],
    "simple": [_MOTION, "the mean white-matter and CSF signals"],
    "scrubbing": [_MOTION, "the mean white-matter and CSF signals with the same expansion"],
    "compcor": [_MOTION, "the anatomical CompCor components of the combined mask"],
}


def default_strategy(is_image: bool) -> str:
    """Tables come from tools that have denoised them."""
    return "scrubbing" if is_image else "none"


@dataclass(frozen=True)
class Recipe:
    strategy: str
    named: list[str]
    fd_threshold: float | None
    max_mean_fd: float | None
    low_pass: float | None
    regress_global: bool
    high_pass: float | None
    censors_spikes: bool

    @classmethod
    def of(cls, settings: "Settings", strategy: str) -> Self:
        threshold = settings.fd_threshold
        if threshold is None and strategy == "scrubbing":
            threshold = fmriprep.FD_THRESHOLD
        return cls(
            strategy,
            list(dict.fromkeys(settings.confounds)),
            threshold,
            settings.max_mean_fd,
            settings.low_pass,
            settings.global_signal == "regress",
            settings.high_pass,
            not settings.keep_spikes,
        )

    @property
    def needs_fd(self) -> bool:
        return self.fd_threshold is not None or self.max_mean_fd is not None

    @property
    def needs_confounds(self) -> bool:
        return self.strategy != "none" or bool(self.named) or self.fd_threshold is not None

    def check(self, confounds: Confounds) -> None:
        """Raise InputError unless the file has what this recipe takes."""
        confounds.columns(confounds.regressors(self.strategy, self.named))
        if self.needs_fd and confounds.get("framewise_displacement") is None:
            raise InputError(
                f"{confounds.path} has neither framewise_displacement nor the six motion columns, "
                "so motion cannot be checked. Use --denoise simple or none, with no threshold."
            )

    def kept(self, confounds: Confounds) -> np.ndarray:
        if self.strategy != "scrubbing":
            return confounds.kept(self.fd_threshold)
        return confounds.kept(
            self.fd_threshold, fmriprep.DVARS_THRESHOLD, fmriprep.SHORTEST_STRETCH
        )

    @property
    def drift_period(self) -> float | None:
        """In seconds; slower cosines are regressed out."""
        if self.high_pass is None:
            return None if self.strategy == "none" else denoise.HIGH_PASS_PERIOD
        return 1 / self.high_pass if self.high_pass else None

    def design(
        self, confounds: Confounds | None, kept: np.ndarray, tr: float
    ) -> tuple[list[str], np.ndarray]:
        """The regressors' names, and their values in the kept frames."""
        names: list[str] = []
        drift, values = names, np.empty((kept.sum(), 0))
        if confounds:
            # fMRIPrep's cosines are those that its components were computed with.
            drift = confounds.numbered("cosine") if self.drift_period and not self.high_pass else []
            names = list(dict.fromkeys(confounds.regressors(self.strategy, self.named) + drift))
            values = _complete(confounds, names, kept)
        if self.drift_period and not drift:
            cosines = denoise.cosines(len(kept), tr, self.drift_period)[kept]
            names = [*names, *(f"cosine{order:02d}" for order in range(cosines.shape[1]))]
            values = np.hstack([values, cosines])
        return names, values

    def describe(self, tool: str, is_image: bool) -> str:
        """The recipe in sentences, for a methods section."""
        regressors = list(self.named or _REGRESSORS[self.strategy])
        if self.drift_period:
            regressors.append(f"cosines slower than {self.drift_period:.4g} s")
        if self.regress_global:
            regressors.append("the global signal")
        censored = ["frames marked as not steady"] if self.needs_confounds else []
        if self.fd_threshold is not None:
            censored.append(f"frames with framewise displacement over {self.fd_threshold:g} mm")
        if self.strategy == "scrubbing":
            censored.append(
                f"frames with standardised DVARS over {fmriprep.DVARS_THRESHOLD:g} (where given)"
            )
            censored.append(f"stretches of under {fmriprep.SHORTEST_STRETCH} frames between those")
        if self.censors_spikes:
            censored.append("spikes of over five robust standard deviations")
        sentences = [f"We censored {_joined(censored)}."] if censored else []
        if not is_image:
            sentences.insert(
                0,
                f"{tool} had denoised the series, and frames that it had censored stayed censored."
                if tool
                else "The series had been prepared by another tool.",
            )
        if self.low_pass:
            sentences.append(
                f"Series and regressors were low-pass filtered at {self.low_pass:g} Hz "
                "(fifth-order Butterworth, forwards and backwards)."
            )
        sentences.append(
            f"From the kept frames we regressed out {_joined(regressors)}."
            if regressors
            else f"No {'' if is_image else 'further '}confounds were regressed out."
        )
        if self.max_mean_fd is not None:
            sentences.append(
                f"Runs with a mean framewise displacement over {self.max_mean_fd:g} mm "
                "were left out."
            )
        return " ".join(sentences)


def _complete(confounds: Confounds, names: list[str], kept: np.ndarray) -> np.ndarray:
    values = confounds.columns(names)[kept]
    if kept[0] and len(values) > 1:  # derivatives have no value in the first frame
        values[0] = np.where(np.isnan(values[0]), values[1], values[0])
    if np.isnan(values).any():
        row, column = np.argwhere(np.isnan(values))[0]
        raise InputError(
            f"{confounds.path} has no value for {names[column]} in frame "
            f"{np.flatnonzero(kept)[row] + 1}. Repair it, or choose others with --confounds."
        )
    return values


def _joined(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))

"""Each model's sentence in the methods paragraph.

They take the options of its form, its number of states in words, and its channels in words.
"""

from collections.abc import Mapping
from typing import Any

Options = Mapping[str, Any]

_COVARIANCES = {
    "full": "a full covariance for each",
    "diag": "a diagonal covariance for each",
    "tied": "one shared covariance",
    "spherical": "one shared variance",
}
_FITTED = "was fitted by expectation-maximisation to"


def _order(options: Options) -> str:
    return f"autoregressive (order {options['lags']}) " * bool(options["lags"])


def cpd(options: Options, states: str, channels: str) -> str:
    return (
        f"A categorical HMM with {states} was fitted to {channels}, each cut into "
        f"{options['n_bins']} quantile bins, by a coupled canonical polyadic decomposition of "
        "third-order moments (Anandkumar et al., 2014; with TensorLy, Kossaifi et al., 2019) "
        "refined by expectation-maximisation."
    )


def ica(options: Options, states: str, channels: str) -> str:
    sentence = (
        f"An HMM-ICA model with {states} and {_order(options)}generalised-exponential sources "
        f"(Penny et al., 2000) {_FITTED} {channels}."
    )
    if guide := options.get("guide"):
        sentence += (
            f" Its states were held near those of a Gaussian HMM with {_COVARIANCES[guide]}"
            f"{', and the autoregressions were estimated given them' * bool(options['lags'])}."
        )
    return sentence


def gaussian(options: Options, states: str, channels: str) -> str:
    return (
        f"A {'zero-mean ' * options['zero_mean']}Gaussian HMM (Vidaurre et al., 2017) with "
        f"{states} and {_COVARIANCES[options['covariance_type']]} {_FITTED} {channels}."
    )


def segment(options: Options, states: str, channels: str) -> str:
    family = options["duration"].replace("-", " ").replace("poisson", "Poisson")
    return (
        f"An explicit-duration HMM (Yu, 2010) with {states}, {_order(options)}Gaussian emissions "
        f"with {_COVARIANCES[options['covariance_type']]}, and {family} durations {_FITTED} "
        f"{channels}."
    )


def supervised(options: Options, states: str, channels: str) -> str:
    return (
        f"A supervised HMM with {states} was counted from {channels}, each cut into "
        f"{options['n_bins']} quantile bins."
    )

"""The networks that an atlas' regions belong to."""

import re
from collections.abc import Sequence

import numpy as np

# As the Schaefer, Gordon and Cole-Anticevic atlases abbreviate them in region names.
_SPELLINGS = {
    "Visual": "vis visual viscent visperi visual1 visual2",
    "Somatomotor": "sommot somatomotor smhand smmouth",
    "Auditory": "auditory",
    "Dorsal attention": "dorsattn dorsalattn dorsalattention",
    "Ventral attention": "salventattn ventralattn ventralattention",
    "Salience": "salience",
    "Cingulo-opercular": "cingulooperc cinguloopercular",
    "Limbic": "limbic",
    "Frontoparietal": "cont frontoparietal",
    "Default": "default dmn",
    "Language": "language",
    "Temporoparietal": "temppar",
}
_NETWORKS = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
OTHER = "Other"


def _network(region: str) -> str:
    # The 17-network atlases split a network into DefaultA, DefaultB and so on.
    words = (re.sub(r"(?<=[a-z])[A-C]$", "", word).lower() for word in re.split(r"[\W_]", region))
    return next((_NETWORKS[word] for word in words if word in _NETWORKS), "")


def find_networks(regions: Sequence[str], stated: Sequence[str] = ()) -> list[str]:
    """Each region's network, as stated or as its name tells; empty if most have none."""
    found = [_NETWORKS.get(name.lower(), name) for name in stated] or [*map(_network, regions)]
    if 2 * found.count("") > len(found) or len(set(found)) < 2:
        return []
    return [name or OTHER for name in found]


def network_order(networks: Sequence[str]) -> np.ndarray:
    """The order of regions that puts each network together."""
    rank = {name: place for place, name in enumerate(dict.fromkeys(networks))} | {OTHER: np.inf}
    return np.argsort([rank[name] for name in networks], kind="stable")

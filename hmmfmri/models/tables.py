"""Tables that only some models have, and the long form that all tables take."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from hmmfmri.models.prepared import PreparedModel

_FREQUENCIES = [step / 128 for step in range(65)]  # cycles a frame, up to the Nyquist limit


def long_form(axes: dict[str, Any], **columns: np.ndarray) -> pd.DataFrame:
    """One row for each cell of arrays whose dimensions are `axes`."""
    import pandas as pd

    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    return index.to_frame(index=False).assign(**{k: v.ravel() for k, v in columns.items()})


def no_tables(model: PreparedModel) -> dict[str, pd.DataFrame]:
    return {}


def sources(model: PreparedModel) -> dict[str, pd.DataFrame]:
    """Each state's sources in regions, and their spectra."""
    assert model.projection is not None
    weights = (model.projection.loadings[:, : model.n_channels] @ model.mixing_).transpose(0, 2, 1)
    axes = {"state": range(1, model.n_states + 1), "component": range(1, weights.shape[1] + 1)}
    frequencies = {"frequency": [cycles / model.tr for cycles in _FREQUENCIES]}
    return {
        "sources": long_form(axes | {"region": model.regions}, weight=weights),
        "spectra": long_form(axes | frequencies, power=model.spectra(_FREQUENCIES)),
    }

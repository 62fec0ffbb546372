"""Opening saved models."""

from pathlib import Path
from typing import Any

from hmmfmri.archive import read_archive
from hmmfmri.errors import InputError
from hmmfmri.models.prepared import PreparedModel

# Migrates format 1, in which every model had the plain set-up.
_ADDED_IN_FORMAT_2: dict[str, Any] = {"setup": "plain", "n_evened": None, "account": {}}


def load(path: str | Path) -> Any:
    """Read a saved model. No code in the file is ever run.

    Parameters
    ----------
    path : path
        A file from a model's `save`, or the pipeline's `model.npz`.

    Returns
    -------
    estimator or PreparedModel
        What was saved. The pipeline's model prepares new data as its training data were.

    Examples
    --------
    >>> model = hmmfmri.load("out-demo/group/model-cpd_k-4/model.npz")
    >>> model.transmat_.shape
    (4, 4)
    """
    from hmmfmri.hmm.registry import restore

    header, arrays = read_archive(Path(path))
    try:
        rest = {key: array for key, array in arrays.items() if not key.startswith("prepared_")}
        estimator = restore(header["estimator"], rest)
        if "prepared" not in header:
            return estimator
        added = _ADDED_IN_FORMAT_2 if header["format_version"] == 1 else {}
        return PreparedModel.restore(estimator, added | header["prepared"], arrays)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{path} is damaged or is not a saved model ({cause}); copy it again, or fit again"
        ) from error

"""BIDS events files."""

from pathlib import Path

import numpy as np
import pandas as pd

from hmmfmri.inputs.tables.text import MISSING, one_spelling, read_columns

_ADVICE = "An events file needs onset and duration, in seconds."


def read_events(path: str | Path, label_column: str) -> pd.DataFrame:
    """The columns onset, duration (seconds) and label, in the file's order.

    An event with no onset or no label is dropped, and an unknown duration is 0.
    """
    table = read_columns(path, ["onset"], _ADVICE)
    times = table.numbers([table.require(name, _ADVICE) for name in ("onset", "duration")])
    labels = table.text(table.require(label_column, "Name one with --label-column."))
    wrong = np.isinf(times).any(axis=1) | (times[:, 1] < 0)
    if wrong.any():
        raise table.fault(
            int(wrong.argmax()), "times must be finite, and a duration must not be negative."
        )
    spellings = one_spelling(labels)
    labels = [spellings[label] for label in labels]
    known = np.array([label.casefold() not in MISSING for label in labels], bool)
    events = pd.DataFrame(
        {"onset": times[:, 0], "duration": np.nan_to_num(times[:, 1]), "label": labels}
    )
    return events[known & ~np.isnan(times[:, 0])].reset_index(drop=True)

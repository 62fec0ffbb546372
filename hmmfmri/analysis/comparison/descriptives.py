"""Each group's demographics and metrics, before any adjustment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.design import Contrast
from hmmfmri.analysis.comparison.inference import CONTRAST, Measured
from hmmfmri.analysis.comparison.regression import estimate
from hmmfmri.analysis.comparison.samples import sessions_divide
from hmmfmri.analysis.comparison.study import CENSORED, FRAMES, MEAN_FD, Study
from hmmfmri.analysis.metrics import MEASURE

_DEMOGRAPHICS = ["group", "variable", "level", "n", "share", "mean", "sd", "min", "max"]
_SCATTER = [*CONTRAST, *MEASURE, "condition", "participant_id", "group", "score", "value"]
_SCATTERED = 3  # of each score's tests, the strongest


def _in_order(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("group", key=lambda group: group != study.control, kind="stable")


def demographics(study: Study) -> pd.DataFrame:
    """A subject counts once: with their mean of a number, and their first category."""
    units, frames = study.units, study.units[FRAMES] * (1 - study.units[CENSORED])
    named = [*study.covariates, *study.scores, *np.ravel(study.interactions), study.site_column]
    names = [name for name in dict.fromkeys(named) if name not in (None, study.group_column)]
    own: dict[str, Any] = {
        MEAN_FD: study.motion,
        CENSORED: units[CENSORED],
        "kept frames": frames.round(),
    }
    table = study.values[names].assign(**own)
    rows: list[list[Any]] = []
    for group, members in table.groupby(study.groups):
        subjects = members.groupby(study.keys["participant_id"])
        rows.append([group, "subjects", None, subjects.ngroups])
        for name in members.columns[members.notna().any()]:
            if name in names and study.is_category(name):
                counts = subjects[name].first().value_counts().sort_index()
                rows += [[group, name, level, n, n / counts.sum()] for level, n in counts.items()]
            else:
                values = subjects[name].mean()
                spread = values.agg(["mean", "std", "min", "max"])
                rows.append([group, name, None, values.count(), np.nan, *spread])
    found = pd.DataFrame([dict(zip(_DEMOGRAPHICS, row, strict=False)) for row in rows])
    return _in_order(study, found.reindex(columns=_DEMOGRAPHICS)).replace("", None)


def descriptives(study: Study, model: Measured) -> pd.DataFrame:
    """Each measure's n, mean, SD and median in each group, session and task."""
    values = pd.DataFrame(model.values)
    keys = study.keys.assign(group=study.groups)
    if not sessions_divide(keys):
        keys["session"] = ""
    cells = values.groupby([keys["group"], keys["session"], keys["task"]])
    found = {"n": cells.count(), "mean": cells.mean(), "sd": cells.std(), "median": cells.median()}
    names = model.names.reindex(columns=[*MEASURE, "condition"])
    table = found["n"].index.to_frame(index=False).replace("", None).merge(names, how="cross")
    table = table.assign(**{name: part.to_numpy().ravel() for name, part in found.items()})
    return _in_order(study, table[table["n"] > 0])


def scatter(study: Study, contrasts: Sequence[Contrast], model: Measured) -> pd.DataFrame:
    """The subjects' points behind each score's strongest tests. A duration's change is a ratio."""
    names, tables = model.names.reindex(columns=[*MEASURE, "condition"]), []
    for contrast in contrasts:
        own = contrast.terms[contrast.baseline is not None :]
        if len(own) != 1 or own[0].level:
            continue
        values = contrast.response(model.scaled(model.values))
        t = np.abs(estimate(contrast.design, values).t)
        values[:, model.is_ratio] = np.exp(values[:, model.is_ratio])
        points = {
            **dict(zip(CONTRAST, contrast, strict=False)),
            "participant_id": study.keys["participant_id"].to_numpy()[contrast.rows],
            "group": study.groups[contrast.rows],
            "score": contrast.design.predictor + contrast.design.centre,
        }
        for column in np.argsort(-t)[: min(_SCATTERED, np.isfinite(t).sum())]:
            rows = pd.DataFrame(points | {"value": values[:, column]}).dropna(subset="value")
            tables.append(names.iloc[[column]].merge(rows, how="cross")[_SCATTER])
    return pd.concat(tables).replace("", None) if tables else pd.DataFrame(columns=_SCATTER)

"""An output folder of any size, filled with made-up results, so that no model need be fitted."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.metrics import MEASURE, UNIT, find_units, measure_names, metric_tables
from hmmfmri.analysis.prediction.reference import Reference
from hmmfmri.archive import write_archive
from hmmfmri.config import Settings
from hmmfmri.models.records import MODELS
from hmmfmri.models.tables import long_form
from hmmfmri.report.subject import SubjectPages
from hmmfmri.results.folder import Results
from hmmfmri.store.cleaned import Cleaned, write_cleaned
from hmmfmri.store.cohort import write_arrays
from hmmfmri.store.derivatives import write_json, write_table
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest, Run

TR = 2.0
NETWORKS = ["Vis", "SomMot", "DorsAttn", "SalVentAttn", "Limbic", "Cont", "Default"]
REASON = "only 3 of <i>40</i> frames are left"


class Case(NamedTuple):
    settings: Settings
    manifest: Manifest
    fits: list[Fit]


def _tests(k, contrasts, conditions, n, generator):
    """Null tests, but for the occupancy of state 2 (dynamic) and the dwell time of state 1."""
    keys = [(contrast, *condition) for contrast, condition in product(contrasts, conditions)]
    table = pd.DataFrame(keys, columns=["contrast", "session", "task"])
    table = table.merge(measure_names(k), how="cross")
    t, p = np.clip(generator.normal(size=len(table)), -2, 2), generator.uniform(0.1, 1, len(table))
    if contrasts:
        t[[1, k]], p[[1, k]] = (6, -5), (0.001, 0.02)
    ratio = table["metric"].isin(["dwell_time", "interval"])
    effects = {
        name: np.where(ratio, np.exp(0.02 * (t + shift)), 0.02 * (t + shift))
        for name, shift in (("effect", 0), ("ci_low", -2), ("ci_high", 2))
    }
    return table.assign(
        n=n,
        scale=np.where(ratio, "ratio", "difference"),
        **effects,
        cohens_d=t / 10,
        t=t,
        t_surrogate=t / 3,
        **dict.fromkeys(["p", "p_fwe", "p_study", "q_fdr"], p),
        dynamic=(t == 6).astype(int),
    )


def _write_fit(layout, fit, cohort, kept, regions, labels, control, generator):
    """Write what decoding and the diagnostics would."""
    k, size, states = fit.k, len(regions), range(1, fit.k + 1)
    results, cuts = layout.results(fit), np.cumsum(cohort["n_frames"])[:-1]
    visits = np.cumsum(generator.random(len(kept)) < 0.2)
    path = generator.integers(k, size=visits[-1] + 1)[visits]
    posteriors = 0.5 * np.eye(k)[path] + 0.5 * generator.dirichlet(np.full(k, 0.3), len(path))
    names = labels if fit.model == "supervised" else []
    write_arrays(layout.fit_work(fit) / "path.npz", {"path": path, "state_names": names})
    np.save(layout.fit_work(fit) / "posteriors.npy", posteriors.astype(np.float32))

    network = np.arange(size) * 2 * len(NETWORKS) // size % len(NETWORKS)
    maps = generator.normal(0, 0.4, (k, len(NETWORKS)))[:, network]
    maps += generator.normal(0, 0.1, maps.shape)
    transitions = 0.8 * np.eye(k) + 0.2 * generator.dirichlet(np.ones(k), k)
    geometric = 0.2 * 0.8 ** np.arange(25) * np.ones((k, 1))
    metrics, by_run = metric_tables(cohort, np.split(path, cuts), np.split(kept, cuts), k, TR)
    tables = {
        "maps": long_form({"state": states, "region": regions}, mean=maps),
        "transitions": long_form({"state": states, "to_state": states}, probability=transitions),
        "durations": long_form(
            {"state": states, "duration": TR * np.arange(1, 26)},
            observed=geometric * generator.uniform(0.8, 1.2, geometric.shape),
            fitted=geometric,
        ),
        "metrics": metrics,
        "run_metrics": by_run,
        "state_names": pd.DataFrame({"state": states}),
    }
    if names:
        tables["maps"]["state_name"] = np.repeat(names, size)
    for name, table in tables.items():
        write_table(results / f"{name}.tsv", table)

    signals = generator.normal(size=(k, len(NETWORKS), 30))[:, network]
    correlation = [np.corrcoef(s + generator.normal(size=s.shape)) for s in signals]
    write_arrays(
        results / "connectivity.npz", {"correlation": np.reshape(correlation, (k, size, size))}
    )
    covariances = np.reshape(correlation, (k, size, size))
    group = {"means": maps, "covariances": covariances, "transitions": transitions}
    about = {"tr": TR, "account": {"state_frames": [5000] * k}}
    arrays = {f"prepared_group_{name}": values for name, values in group.items()}
    write_archive(results / "model.npz", {"prepared": about}, arrays)
    described = metrics.groupby(MEASURE, dropna=False)["value"].agg(
        ["count", "mean", "std", "median"]
    )
    described = described.set_axis(["n", "mean", "sd", "median"], axis=1).reset_index()
    write_table(
        results / "descriptives.tsv",
        described.assign(group=control, session=None, task=None, condition=None),
    )
    units = find_units(cohort)[0].fillna("")
    own = {
        "means": np.float32(maps + generator.normal(0, 0.2, (len(units), 1, size))),
        "covariances": np.tile(np.eye(8), (len(units), k, 1, 1)),
        "basis": generator.normal(size=(size, 8)),
        "transitions": np.tile(transitions, (len(units), 1, 1)),
    }
    write_arrays(results / "subject_parameters.npz", own)
    values = metrics["value"].to_numpy().reshape(len(units), -1)
    conditions = units[["session", "task"]].to_numpy(str).T
    Reference(control, k, values, *conditions).write(results / "reference.npz")
    warning = "State 1 follows head motion."
    diagnostics = {
        "seed_agreement": 0.97,
        "split_half_agreement": 0.71,
        "seed_agreement_by_state": generator.uniform(0.9, 1, k),
        "motion_correlation": generator.uniform(-0.2, 0.4, k),
        "checks": [
            {"name": "convergence", "passed": True, "sentence": "The fit converged."},
            {"name": "motion", "passed": False, "sentence": warning},
        ],
        "warnings": [warning],
        "verdict": "distinct states",
        "advice": "Go on.",
        "setup": "plain",
        "candidates": ["plain"],
        "trials": [],
        "channels": "regions",
        "global_signal_removed": False,
        "frame_weight": 1,
        "options": {**MODELS[fit.model].forms["plain"].options, "zero_mean": False},
    }
    write_json(results / "diagnostics.json", diagnostics)


def made_up_output(
    folder,
    n_subjects=6,
    n_regions=14,
    fits=(("cpd", 3),),
    groups=("control", "patient"),
    sessions=(None,),
    tasks=("rest",),
    first_runs=(60,),
    left_out=(),
    labels=(),
):
    """Fill `folder`. The first subject has runs of the lengths `first_runs`, and others one.

    Subjects take `groups` in turn. All runs of the subjects in `left_out` are left out.
    """
    generator, layout = np.random.default_rng(0), Layout(folder)
    fits, control = [Fit(*fit) for fit in fits], groups[0] if groups else None
    regions = [
        f"7Networks_{'LR'[2 * i // n_regions]}H_{NETWORKS[14 * i // n_regions % 7]}_{i}"
        for i in range(n_regions)
    ]
    runs, rows, masks = [], [], []
    for number, session, task in product(range(n_subjects), sessions, tasks):
        subject = f"sub-{number + 1:02}"
        for repeat, length in enumerate(first_runs if number == 0 else [60], 1):
            key = f"{subject}{f'_ses-{session}' * bool(session)}_task-{task}_run-{repeat}"
            runs.append(Run(key, subject, session, task, f"{key}.tsv", tr=TR))
            fd = generator.gamma(3, 0.06, length)
            kept, reason = fd < 0.5, REASON * (subject in left_out)
            cleaned = Cleaned(reason, fd=fd, tr=TR)
            # Only the first subjects' series are ever read, and a thousand would fill the disk.
            if number < 10:
                cleaned.series = generator.normal(size=(length, n_regions)).astype(np.float32)
                cleaned.series[~kept] = np.nan
                cleaned.mean_image = generator.uniform(size=(110, 450))
                cleaned.label_image = np.kron(
                    generator.integers(9, size=(11, 45)), np.ones((10, 10))
                )
            write_cleaned(layout.cleaned(key), cleaned)
            write_json(layout.timeseries(key, None).with_suffix(".json"), {"Notes": ["No DVARS."]})
            masks += [kept] * (not reason)
            rows.append(
                {"key": key, "participant_id": subject, "session": session, "task": task}
                | {"source": f"{key}.tsv", "included": int(not reason), "reason": reason or None}
                | {"n_frames": length, "n_frames_kept": kept.sum(), "mean_fd": fd.mean(), "tr": TR}
                | {"group": groups[number % len(groups)] if groups else None}
            )
    table, kept = pd.DataFrame(rows), np.concatenate(masks)
    cohort = table[table["included"] == 1].drop(columns="group").reset_index(drop=True)
    write_table(layout.group / "runs.tsv", table.drop(columns=["key", "group"]))
    units = table.drop_duplicates(UNIT).rename(columns={"included": "tested"})
    write_table(
        layout.group / "subjects.tsv", units[[*UNIT, "group", "tested", "reason", "mean_fd"]]
    )
    sizes = units.groupby("group", dropna=False).size().rename("n").reset_index()
    write_table(layout.group / "demographics.tsv", sizes.assign(variable="subjects", level=None))
    index = {"regions": regions, "dropped_regions": [], "tr": TR, "notes": []}
    write_json(layout.cohort / "index.json", index | {"runs": cohort.to_dict("list")})
    np.save(layout.cohort / "series.npy", np.zeros((len(kept), 1), np.float32))
    onsets = np.concatenate([TR * np.arange(length) for length in cohort["n_frames"]])
    frames = {"kept": kept, "onsets": onsets, "fd": [], "global_signal": []}
    write_arrays(layout.cohort / "frames.npz", frames)

    contrasts = [f"dx[{group}]-dx[{control}]" for group in groups[1:]]
    design = {"control": control, "groups": dict.fromkeys(groups, 1), "contrasts": contrasts}
    design |= {"covariates": ["mean FD"], "site_column": None, "draws": 999, "notes": []}
    terms = {
        name: [["dx", group, control]] for name, group in zip(contrasts, groups[1:], strict=True)
    }
    design |= {"terms": terms, "within": None, "stretch_seconds": None}
    write_json(layout.group / "design.json", design)
    for fit in fits:
        _write_fit(layout, fit, cohort, kept, regions, list(labels), control, generator)
        tests = _tests(fit.k, contrasts, list(product(sessions, tasks)), n_subjects, generator)
        write_table(layout.results(fit) / "tests.tsv", tests)
        write_table(layout.results(fit) / "site_effects.tsv", tests.head(0))
    comparison = {"group_column": "dx", "control": control} if groups else {}
    models = list(dict.fromkeys(fit.model for fit in fits))
    settings = Settings(input=folder.with_name("input"), output=folder, model=models, **comparison)
    return Case(settings, Manifest(runs, regions), fits)


def large_output(folder):
    """12 states, 400 regions and 1,000 subjects, the first of whom has 12 long runs."""
    return made_up_output(
        folder,
        n_subjects=1000,
        n_regions=400,
        fits=[("cpd", 12), ("gaussian", 12)],
        groups=("control", "depression", "schizophrenia"),
        first_runs=[1200] * 12,
        left_out=("sub-03", "sub-500"),
    )


def subject_pages(settings, manifest, fits, subjects):
    """Write only these subjects' pages."""
    pages = SubjectPages(Results.planned(settings, manifest, fits), manifest)
    for subject in subjects:
        pages.write(subject)

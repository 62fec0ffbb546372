"""Gathering the cleaned runs into one cohort: one set of regions, one TR, one array."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.group.duplicates import find_copies, sketch
from hmmfmri.inputs.tables.text import listing
from hmmfmri.signals.prepare import kept_frames, standardise, usable_regions
from hmmfmri.signals.regions import check_enough_regions, take_regions
from hmmfmri.signals.resample import resample, same_rate
from hmmfmri.store.cleaned import read_cleaned
from hmmfmri.store.cohort import float_rows, write_arrays
from hmmfmri.store.derivatives import write_json, write_table
from hmmfmri.store.layout import Layout
from hmmfmri.store.manifest import Manifest, Run


@dataclass
class Entry:
    """What is known of a run without holding its series."""

    run: Run
    reason: str
    tr: float
    mean_fd: float
    acquired: tuple[int | None, int | None]  # frames, and kept frames; None if unknown
    kept: np.ndarray  # one a frame; at the common TR once that is known
    usable: np.ndarray  # one a region
    found: tuple[int, int]  # blank frames, and wild ones
    sketch: np.ndarray

    def row(self, n_frames: int | None, n_frames_kept: int | None) -> dict[str, object]:
        return {
            "participant_id": self.run.participant_id,
            "session": self.run.session,
            "task": self.run.task,
            "source": self.run.source,
            "included": int(not self.reason),
            "reason": self.reason or None,
            "n_frames": n_frames,
            "n_frames_kept": n_frames_kept,
            "mean_fd": self.mean_fd,
            "tr": self.tr,
            "n_frames_blank": self.found[0],
            "n_frames_wild": self.found[1],
        }


def still_in(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if not entry.reason]


def _entry(layout: Layout, run: Run) -> Entry:
    cleaned = read_cleaned(layout.cleaned(run.key))
    acquired = (cleaned.n_frames, cleaned.n_frames_kept) if cleaned.n_frames else (None, None)
    kept, usable = kept_frames(cleaned.series), usable_regions(cleaned.series)
    about = acquired, kept, usable, (cleaned.n_frames_blank, cleaned.n_frames_wild)
    return Entry(run, cleaned.reason, cleaned.tr, cleaned.mean_fd, *about, sketch(cleaned.series))


def leave_out_sparse(entries: list[Entry], wanted: np.ndarray, size: int) -> None:
    """Leave out runs that lack most of the `size` regions, before they cost others those."""
    for entry in still_in(entries):
        try:
            check_enough_regions(int((entry.usable & wanted).sum()), size)
        except InputError as error:
            entry.reason = str(error)


def bring_to_rate(entries: list[Entry], tr: float, min_frames: int) -> None:
    for entry in still_in(entries):
        try:
            entry.kept = resample(np.where(entry.kept, 1.0, np.nan), entry.tr, tr) == 1
        except InputError as error:
            entry.reason = str(error)
            continue
        if entry.kept.sum() < min_frames:
            entry.reason = (
                f"only {entry.kept.sum()} frames are left at the common TR of {tr:g} s, "
                f"and --min-frames is {min_frames}"
            )


def _notes(entries: list[Entry], names: list[str], regions: list[str], tr: float) -> list[str]:
    notes = []
    used = np.isin(names, regions)
    if dropped := np.array(names)[~used].tolist():
        notes.append(
            f"{len(dropped)} of {len(names)} regions are not modelled, as over a tenth of the runs "
            f"that the model is fitted to lack them: {', '.join(dropped[:8])}"
            f"{' and others' if len(dropped) > 8 else ''}."
        )
    if incomplete := sum(int((entry.usable & used).sum()) < len(regions) for entry in entries):
        notes.append(
            f"{incomplete} of {len(entries)} runs lack some modelled regions, "
            "and are decoded from the regions that they have."
        )
    if rates := [entry.tr for entry in entries if not same_rate(entry.tr, tr)]:
        listed = ", ".join(dict.fromkeys(f"{rate:g}" for rate in sorted(rates)))
        gaps = " Where a slower run has no new frame, the frame is censored." * (max(rates) > tr)
        notes.append(
            f"{len(rates)} of {len(entries)} runs were brought from a TR of {listed} s to "
            f"{tr:g} s by taking the nearest frame.{gaps}"
        )
    return notes


def _write_frames(
    settings: Settings, entries: list[Entry], names: list[str], regions: list[str], tr: float
) -> None:
    layout = Layout(settings.output)
    frames: dict[str, list[np.ndarray]] = {"kept": [], "onsets": [], "fd": [], "global_signal": []}
    shape = (sum(len(entry.kept) for entry in entries), len(regions))
    with float_rows(layout.cohort / "series.npy", shape) as stream:
        for entry in entries:
            cleaned = read_cleaned(layout.cleaned(entry.run.key))
            series = resample(take_regions(cleaned.series, names, regions), entry.tr, tr)
            series = standardise(series, settings.standardise)
            stream.write(series.tobytes())
            entry.kept = kept_frames(series)
            step = entry.tr if same_rate(entry.tr, tr) else tr
            frames["kept"].append(entry.kept)
            frames["onsets"].append(cleaned.start_time + step * np.arange(len(series)))
            for name in ("fd", "global_signal"):
                frames[name].append(resample(getattr(cleaned, name).astype(float), entry.tr, tr))
    joined = {name: np.concatenate(parts) for name, parts in frames.items()}
    write_arrays(layout.cohort / "frames.npz", joined)


def survey(settings: Settings, manifest: Manifest) -> list[Entry]:
    entries = [_entry(Layout(settings.output), run) for run in manifest.runs]
    _leave_out_copies(still_in(entries))
    return entries


def _leave_out_copies(entries: list[Entry]) -> None:
    """One subject keeps the first. Nothing says whose a scan is that several have, so none does."""
    lengths = [len(entry.kept) for entry in entries]
    for places in find_copies([entry.sketch for entry in entries], lengths):
        copies = [entries[place] for place in places]
        is_one = len({entry.run.participant_id for entry in copies}) == 1
        advice = "" if is_one else "; name the one that is a copy in --exclude to use the other"
        for entry in copies[is_one:]:
            others = listing([each.run.source for each in copies if each is not entry], 3)
            entry.reason = f"it is the same scan as {others}{advice}"


def write_cohort(
    settings: Settings, manifest: Manifest, entries: list[Entry], regions: list[str], tr: float
) -> None:
    """Write `group/runs.tsv` and the cohort, holding one run in memory at a time."""
    layout, names = Layout(settings.output), list(manifest.regions)
    table = pd.DataFrame([entry.row(*entry.acquired) for entry in entries])
    write_table(layout.group / "runs.tsv", table)

    included = still_in(entries)
    if not included:
        reason, count = Counter(entry.reason for entry in entries).most_common(1)[0]
        example = next(entry.run.source for entry in entries if entry.reason == reason)
        raise InputError(
            f"All {len(entries)} runs were left out. For {count} of them, such as {example}: "
            f"{reason}"
        )
    if not regions:
        raise InputError(
            f"{settings.input}: no region has a signal in nine tenths of the runs; check that the "
            "atlas is in the data's space, or leave out the runs with a small field of view"
        )
    _write_frames(settings, included, names, regions, tr)
    rows = [
        {"key": entry.run.key} | entry.row(len(entry.kept), entry.kept.sum()) for entry in included
    ]
    write_json(
        layout.cohort / "index.json",
        {
            "regions": regions,
            "dropped_regions": np.array(names)[~np.isin(names, regions)],
            "tr": tr,
            "notes": _notes(included, names, regions, tr),
            "runs": pd.DataFrame(rows).drop(columns=["included", "reason"]).to_dict("list"),
        },
    )

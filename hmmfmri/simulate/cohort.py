"""Write the demo's cohort as fMRIPrep would, with the truth beside it."""

import json
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip

from hmmfmri import __version__
from hmmfmri.files import atomic, write_text
from hmmfmri.simulate import design
from hmmfmri.simulate.anatomy import REGIONS, Anatomy, draw_anatomy
from hmmfmri.simulate.bold import STATE_MAPS, SimulatedRun, simulate_run
from hmmfmri.simulate.design import ATLAS_FILE, N_FRAMES, SPACE, STATES, TR, TRUTH_FILE


def simulate_demo(folder: Path, seed: int = 0, n_subjects: int = design.N_SUBJECTS) -> None:
    """Simulate controls, and patients who stay longer in one state.

    Each run's events file lists its neural states. `truth.json`, written last, holds the states'
    maps, the planted difference, and the state (from 0) that each frame's signal mostly shows.
    """
    generator = np.random.default_rng(seed)
    description = {
        "Name": "Simulated cohort of the hmmfmri demo",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "hmmfmri demo", "Version": __version__}],
        "Simulated": True,
    }
    _write_json(folder / "dataset_description.json", description)
    anatomy = draw_anatomy()
    _write_atlas(folder, anatomy)

    is_patient = np.arange(n_subjects) % 2 == 1
    participants = pd.DataFrame(
        {
            "participant_id": [f"sub-{number + 1:02d}" for number in range(n_subjects)],
            "group": np.where(is_patient, "patient", "control"),
            "age": generator.integers(20, 60, n_subjects),
            "sex": np.where(np.arange(n_subjects) // 2 % 2, "F", "M"),
            "site": np.where(np.arange(n_subjects) < n_subjects / 2, "north", "south"),
            "symptoms": np.round(generator.normal(10 + 8 * is_patient, 3), 1),
        }
    )
    _write_table(folder / "participants.tsv", participants)

    paths = {}
    is_planted = np.array(list(STATES)) == design.PLANTED_STATE
    for subject, patient in zip(participants["participant_id"], is_patient, strict=True):
        ratios = np.where(is_planted & patient, design.PLANTED_RATIO, 1.0)
        run = simulate_run(design.VISIT_SECONDS * ratios, generator)
        stem = folder / subject / "func" / f"{subject}_task-demo"
        _write_run(stem, run, anatomy.coarser(4), generator)
        paths[subject] = run.shown.tolist()

    planted = {"state": design.PLANTED_STATE, "metric": "dwell_time", "ratio": design.PLANTED_RATIO}
    truth = {"states": list(STATES), "maps": STATE_MAPS.tolist(), "planted": planted}
    _write_json(folder / TRUTH_FILE, truth | {"paths": paths})


def _write_atlas(folder: Path, anatomy: Anatomy) -> None:
    _write_image(folder / ATLAS_FILE, anatomy.labels, anatomy.affine)
    names = pd.DataFrame(REGIONS).drop(columns="centre")
    names.insert(0, "index", names.index + 1)
    _write_table(folder / ATLAS_FILE.replace(".nii.gz", ".tsv"), names)


def _write_run(
    stem: Path, run: SimulatedRun, head: Anatomy, generator: np.random.Generator
) -> None:
    percent = np.vstack([np.zeros(N_FRAMES), run.regions.T])[head.labels[head.brain]]
    percent += generator.standard_normal(percent.shape, dtype=np.float32)
    bold = np.zeros((*head.brain.shape, N_FRAMES), np.int16)
    bold[head.brain] = np.rint(1500 * head.intensity[head.brain, None] * (1 + percent / 100))

    spatial = f"{stem}_space-{SPACE}"
    _write_image(Path(f"{spatial}_desc-preproc_bold.nii.gz"), bold, head.affine)
    _write_image(Path(f"{spatial}_desc-brain_mask.nii.gz"), head.brain.astype("u1"), head.affine)
    sidecar = {"RepetitionTime": TR, "TaskName": "demo", "SkullStripped": True}
    _write_json(Path(f"{spatial}_desc-preproc_bold.json"), sidecar)
    _write_table(Path(f"{stem}_desc-confounds_timeseries.tsv"), run.confounds)

    starts = np.flatnonzero(np.diff(run.states, prepend=-1))
    events = {
        "onset": starts * TR,
        "duration": np.diff(starts, append=N_FRAMES) * TR,
        "trial_type": np.array(list(STATES))[run.states[starts]],
    }
    _write_table(Path(f"{stem}_events.tsv"), pd.DataFrame(events))


def _write_image(path: Path, data: np.ndarray, affine: np.ndarray) -> None:
    image = nib.Nifti1Image(data, affine)
    image.header.set_xyzt_units("mm", "sec")
    if data.ndim == 4:
        image.header.set_zooms((*image.header.get_zooms()[:3], TR))
    with atomic(path) as scratch:
        scratch.write_bytes(igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))


def _write_table(path: Path, table: pd.DataFrame) -> None:
    write_text(path, table.to_csv(sep="\t", index=False, na_rep="n/a", lineterminator="\n"))


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content) + "\n")

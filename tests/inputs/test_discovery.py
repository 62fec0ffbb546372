"""Which files are runs, and what goes with each."""

import os
from collections import Counter
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from hmmfmri import InputError
from hmmfmri.jobs.changes import find_changes
from hmmfmri.jobs.planning import plan_command
from hmmfmri.store.manifest import Manifest
from tests.inputs.datasets import AFFINE, LABELS, MNI, censored, confounds, save, volumes, write

BOLD = "desc-preproc_bold.nii.gz"


def sources(dataset, **options):
    return [Path(run.source).name for run in dataset.plan(denoise="none", **options).runs]


def test_real_fmriprep_names_agree_with_pybids(dataset, shared_data):
    from bids import BIDSLayout

    dataset.root = shared_data / "ds000001-names"
    layout = BIDSLayout(dataset.root, validate=False, is_derivative=True)
    expected = layout.get(desc="preproc", suffix="bold", extension=".nii.gz", space=MNI)
    runs = dataset.plan().runs
    assert [dataset.root / run.source for run in runs] == sorted(Path(f.path) for f in expected)
    assert len(runs) == 6
    for run in runs:
        entities = layout.parse_file_entities(dataset.root / run.source)
        own = {key: entities[key] for key in ("subject", "task", "run")}
        (mask,) = layout.get(**own, suffix="mask", space=MNI, extension=".nii.gz")
        (table,) = layout.get(**own, desc="confounds", extension=".tsv")
        assert (run.mask, run.confounds, run.tr) == (mask.path, table.path, 2.0)
        assert (run.participant_id, run.task) == (f"sub-{own['subject']}", own["task"])


def test_entities_come_in_any_order_and_unknown_ones_are_kept(dataset):
    dataset.touch(
        f"sub-01_run-01_task-rest_ses-a_part-mag_odd-x_space-{MNI}_{BOLD}",
        f"sub-01_run-01_task-rest_ses-a_part-phase_odd-x_space-{MNI}_{BOLD}",
        "sub-01_ses-a_task-rest_odd-x_run-1_desc-confounds_timeseries.tsv",
    )
    (run,) = dataset.plan().runs
    assert run.key == f"sub-01_ses-a_task-rest_run-01_part-mag_odd-x_space-{MNI}"
    assert (run.session, run.task) == ("a", "rest")
    assert run.confounds.endswith("run-1_desc-confounds_timeseries.tsv")


def test_the_old_layout_and_its_confounds_are_found(dataset):
    top, dataset.root = dataset.root, dataset.root / "fmriprep"
    dataset.add()
    new = dataset.func("sub-01_task-rest_desc-confounds_timeseries.tsv")
    new.rename(new.with_name("sub-01_task-rest_desc-confounds_regressors.tsv"))
    dataset.root = top
    (cleaned,) = dataset.clean()
    assert (cleaned.reason, cleaned.series.shape) == ("", (80, 4))


def test_a_run_never_takes_the_confounds_of_another(dataset):
    dataset.touch(
        *(f"sub-01_task-rest_run-{run}_{BOLD}" for run in (1, 2, 10)),
        "sub-01_task-rest_desc-confounds_timeseries.tsv",
        "sub-01_task-rest_run-10_desc-confounds_timeseries.tsv",
    )
    runs = dataset.plan().runs
    assert [bool(run.confounds) for run in runs] == [False, True, False]
    assert "no desc-confounds_timeseries.tsv" in runs[0].problem


def test_echoes_spaces_resolutions_and_cifti_are_not_other_runs(dataset):
    wanted = f"sub-01_task-rest_space-{MNI}_res-2_{BOLD}"
    dataset.touch(
        wanted,
        f"sub-01_task-rest_space-{MNI}_res-1_{BOLD}",
        f"sub-01_task-rest_space-T1w_{BOLD}",
        f"sub-01_task-rest_echo-1_{BOLD}",
        f"sub-01_task-rest_echo-2_{BOLD}",
        "sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii",
        *(f"sub-01_task-rest_space-{MNI}_res-{res}_desc-brain_mask.nii.gz" for res in (1, 2)),
    )
    assert sources(dataset) == [wanted]
    (run,) = dataset.plan(denoise="none", resolution="01").runs
    assert "res-1" in run.source
    assert run.mask.endswith("res-1_desc-brain_mask.nii.gz")
    assert sources(dataset, space="T1w") == [f"sub-01_task-rest_space-T1w_{BOLD}"]
    with pytest.raises(InputError, match="several echoes"):
        sources(dataset, space="none")


def test_ambiguous_tasks_and_spaces_are_listed(dataset):
    spaces = (MNI, "MNI152NLin6Asym")
    dataset.touch(*(f"sub-01_task-{t}_space-{s}_{BOLD}" for t in ("go", "rest") for s in spaces))
    with pytest.raises(InputError, match=f"{MNI}, MNI152NLin6Asym.*--space"):
        sources(dataset, task=["rest"])
    with pytest.raises(InputError, match=r"go, rest.*--task"):
        sources(dataset, space=MNI)
    assert len(sources(dataset, space=MNI, within="task", participants=None)) == 2
    stating = save(dataset.atlas.with_name("Toy_MNI152NLin6Asym_2mm.nii.gz"), LABELS)
    assert "NLin6Asym" in sources(dataset, task=["go"], atlas=str(stating))[0]


def test_cohorts_of_a_template_are_different_spaces(dataset):
    dataset.touch(*(f"sub-0{n}_task-rest_space-MNIInfant_cohort-{n}_{BOLD}" for n in (1, 2)))
    with pytest.raises(InputError, match="MNIInfant:cohort-1, MNIInfant:cohort-2"):
        sources(dataset)
    first, second = dataset.plan(denoise="none", space="MNIInfant:cohort-2").runs
    assert "no version in the chosen space" in first.problem
    assert not second.problem


def test_selection(dataset):
    dataset.touch(
        *(f"sub-{one}_ses-{ses}_task-rest_{BOLD}" for one in ("01", "10") for ses in "ab")
    )
    chosen = sources(dataset, participant_label=["sub-01"], session=["b"])
    assert chosen == [f"sub-01_ses-b_task-rest_{BOLD}"]
    with pytest.raises(InputError, match=r"03 matches no run. There are: 01, 10"):
        sources(dataset, participant_label=["01", "03"])


def test_raw_bids_is_refused(dataset):
    dataset.touch("sub-01_task-rest_bold.nii.gz")
    with pytest.raises(InputError, match=r"raw BOLD.*fMRIPrep"):
        dataset.plan()


def test_hidden_files_and_source_data_are_skipped(dataset):
    name = f"sub-01_task-rest_{BOLD}"
    dataset.touch(name)
    write(dataset.func(name).with_name(f"._{name}"))
    for folder in (".git", "sourcedata"):
        write(dataset.root / folder / "sub-02" / "func" / name.replace("01", "02"))
    assert sources(dataset) == [name]


def test_datalad_links(dataset):
    images = [dataset.add(f"sub-0{n}_task-rest") for n in (1, 2)]
    for number, image in enumerate(images):
        target = dataset.root / ".git" / f"MD5E-s{number}"
        write(target, image.read_bytes())
        image.unlink()
        image.symlink_to(target)
    content = target.read_bytes()
    target.unlink()
    fetched, absent = dataset.clean()
    assert not fetched.reason
    assert "datalad get" in absent.reason
    write(target, content)
    assert len(find_changes(plan_command(dataset.settings(level="participant"))).to_do) == 2
    assert [cleaned.reason for cleaned in dataset.clean()] == ["", ""]


@pytest.mark.parametrize("header_tr", [1000, 1, 0])
def test_timing_is_inherited_from_sidecars_and_never_from_the_header(dataset, header_tr):
    path = dataset.add()
    image = nib.Nifti1Image(volumes(), AFFINE)
    image.header["pixdim"][4] = header_tr
    nib.save(image, path)
    sidecar = path.with_name(path.name.replace(".nii.gz", ".json"))
    write(sidecar, {"StartTime": 0.7})
    with pytest.raises(InputError, match="has no TR"):
        dataset.plan()
    write(dataset.root / "task-rest_bold.json", {"RepetitionTime": 3, "StartTime": 0})
    write(dataset.root / "task-other_bold.json", {"RepetitionTime": 9})
    write(dataset.root / "sub-01" / "sub-01_task-rest_bold.json", {"RepetitionTime": 1.5})
    (cleaned,) = dataset.clean()
    assert (cleaned.tr, cleaned.start_time) == (1.5, 0.7)
    with pytest.raises(InputError, match="--tr is 2, but the sidecar"):
        dataset.plan(tr=2)
    write(sidecar, {"RepetitionTime": 2000})
    with pytest.raises(InputError, match=r"RepetitionTime as 2000.*seconds"):
        dataset.plan()


def test_events_come_from_the_raw_dataset(dataset):
    raw, dataset.root = dataset.root, dataset.root / "derivatives" / "fmriprep"
    dataset.touch(*(f"sub-0{n}_task-go_run-1_space-{MNI}_{BOLD}" for n in (1, 2)))
    write(raw / "dataset_description.json", {})
    shared = write(raw / "task-go_events.tsv")
    own = write(raw / "sub-02" / "func" / "sub-02_task-go_run-01_events.tsv")
    write(raw / "sub-01" / "func" / "sub-01_task-go_run-02_events.tsv")
    assert [run.events for run in dataset.plan(denoise="none").runs] == [shared, own]


def test_grids_may_differ_between_subjects(dataset):
    dataset.add("sub-01_task-rest")
    flipped = np.diag([-2.0, 2, 2, 1])
    flipped[0, 3] = 14
    save(dataset.add("sub-02_task-rest"), volumes()[::-1], flipped)
    first, second = dataset.clean()
    np.testing.assert_allclose(first.series, second.series, rtol=1e-6)


def test_a_job_is_outdated_by_the_files_that_it_reads(dataset):
    def outdated():
        changes = find_changes(plan_command(dataset.settings(level="participant")))
        return {name.partition("/")[0] for name in changes.to_do}

    image = dataset.add()
    dataset.clean()
    assert outdated() == set()
    write(dataset.func("sub-01_task-rest_desc-confounds_timeseries.tsv"), confounds(spikes=[9]))
    assert outdated() == {"clean"}
    assert censored(dataset.clean()[0]) == [9]
    save(image.with_name(image.name.replace("preproc_bold", "brain_mask")), LABELS > 0)
    assert outdated() == {"parcellate", "clean"}


def test_the_manifest_survives_its_file(dataset, tmp_path):
    dataset.add()
    write(dataset.func("sub-01_task-rest_events.tsv"))
    manifest = dataset.plan()
    manifest.write(tmp_path / "manifest.json")
    assert Manifest.read(tmp_path / "manifest.json") == manifest


def test_planning_lists_each_folder_once_and_writes_nothing(dataset, monkeypatch):
    dataset.touch(*(f"sub-{n}_task-rest_run-{r}_{BOLD}" for n in range(20) for r in range(1, 4)))
    before = sorted(dataset.root.parent.rglob("*"))
    listed, scandir = Counter(), os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: listed.update([str(path)]) or scandir(path))
        assert len(dataset.plan(denoise="none").runs) == 60
    assert max(listed.values()) == 1
    assert sorted(dataset.root.parent.rglob("*")) == before

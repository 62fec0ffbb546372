import re

import pandas as pd

from testbed.commands import hmmfmri


def test_haxby2001(shared_data, tmp_path):
    hmmfmri(
        *("run", shared_data / "haxby2001", tmp_path, "--model", "cpd", "--states", "3"),
        *("--atlas", shared_data / "atlases/haxby_hoc_25mm.nii.gz"),
        *("--confounds", "trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"),
    )
    runs = pd.read_csv(tmp_path / "group/runs.tsv", sep="\t")
    assert (len(runs), runs["included"].sum(), set(runs["tr"])) == (12, 12, {2.5})
    assert len(list(tmp_path.glob("sub-*/func/*_model-cpd_k-3_states.tsv"))) == 12
    assert len(list(tmp_path.glob("*.html"))) == 2


def test_cni2019(shared_data, tmp_path):
    source = shared_data / "cni2019"
    command = [
        *("run", source, tmp_path, "--timeseries", "sub-{subject}/timeseries_ho.csv"),
        *("--tr", "2.5", "--atlas", source / "ho_atlas_2mm.nii.gz"),
        *("--participants", source / "phenotypic_training.csv", "--id-column", "Subj"),
        *("--group-column", "DX", "--control", "Control", "--covariates", "Age", "Sex"),
    ]
    assert int(re.search(r"Dry run: (\d+) jobs", hmmfmri(*command, "--dry-run"))[1]) <= 30

    subjects = sorted(path.name for path in source.glob("sub-*"))[::8]
    hmmfmri(*command, "--model", "cpd", "--participant-label", *subjects)
    tests = pd.read_csv(tmp_path / "group/model-cpd_k-6/tests.tsv", sep="\t")
    assert set(tests["contrast"]) == {"DX[ADHD]-DX[Control]"}
    assert tests["n"].max() == len(subjects)
    assert tests["p_study"].between(0, 1).all()
    assert pd.read_csv(tmp_path / "group/model-cpd_k-6/maps.tsv", sep="\t").shape[0] == 6 * 112

import shutil

import nibabel as nib
import numpy as np
import pandas as pd

from testbed.commands import contents, hmmfmri

SUBJECTS = ["01", "02", "03"]


def test_changing_censored_frames_changes_no_output(demo_output, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    for subject in SUBJECTS:
        shutil.copytree(demo_output / f"sourcedata/sub-{subject}", source / f"sub-{subject}")
    (atlas,) = demo_output.glob("sourcedata/*_dseg.nii.gz")
    command = ["run", source, output, "--atlas", atlas, "--states", "3", "--restarts", "1"]

    def results():
        assert "Parcellating images: 3 of 3" in hmmfmri(*command)
        found = {}
        for pattern in ("*.tsv", "*.json", "*.html", "*.svg"):
            found |= contents(output, pattern)
        return {name: found[name] for name in found if not name.startswith("superseded/")}

    before = results()
    generator = np.random.default_rng(0)
    for subject in SUBJECTS:
        (series,) = output.glob(f"sub-{subject}/func/*_timeseries.tsv")
        censored = pd.read_csv(series, sep="\t").isna().all(axis=1).to_numpy()
        assert censored.sum() > 1
        (path,) = source.glob(f"sub-{subject}/func/*bold.nii.gz")
        image = nib.load(path)
        data = np.asarray(image.dataobj)
        data[..., censored] = generator.integers(1, 30_000, data[..., censored].shape)
        nib.save(nib.Nifti1Image(data, image.affine, image.header), path)
    after = results()
    assert before.keys() == after.keys()
    assert [name for name in before if before[name] != after[name]] == []

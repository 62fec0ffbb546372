"""Whatever is wrong with a file, the answer is a result or an InputError."""

import gzip
import io
import json
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel import cifti2

from hmmfmri import InputError
from hmmfmri.inputs.tables.events import read_events
from hmmfmri.inputs.tables.participants import read_participants
from tests.inputs.datasets import MNI, Dataset, confounds, write

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
JUNK = [b"", b"\t", b",", b";", b'"', b"\n", b"\r", b" ", b"-", b"#", b"n/a", b"inf", b"1e999"]
edits = st.lists(
    st.tuples(
        st.integers(0, 150) | st.integers(0, 5000),
        st.sampled_from([0, 1, 4, 30, 10**6]),
        st.sampled_from(JUNK) | st.binary(max_size=4) | st.text(max_size=3).map(str.encode),
    ),
    min_size=1,
    max_size=4,
)
SERIES = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)).round(3), columns=list("abcd"))


def damaged(content, changes):
    content = content if isinstance(content, bytes) else content.encode()
    for start, length, new in changes:
        start %= len(content) + 1
        content = content[:start] + new + content[start + length :]
    return content


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        yield Dataset(Path(folder))


def assert_sound(runs):
    for cleaned in runs:
        known = np.isfinite(cleaned.series)
        assert cleaned.reason or known.any(axis=1).sum() == cleaned.n_frames_kept >= 30
        assert not np.isinf(cleaned.series).any()


@given(edits)
def test_names(changes):
    name = damaged(f"sub-02_ses-a_task-rest_run-1_space-{MNI}_desc-preproc_bold.nii.gz", changes)
    name = name.decode(errors="surrogateescape").replace("/", "").replace("\0", "").strip(".")
    with scratch() as dataset:
        image = dataset.add()
        write(image.with_name(name or "x"), image.read_bytes())
        write(dataset.root / "bold.json", {"RepetitionTime": 2})
        runs = dataset.clean(denoise="none")
        assert_sound(runs)
        assert len({run.key for run in dataset.manifest.runs}) == len(runs)


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4), st.lists
)
keys = st.sampled_from(["RepetitionTime", "StartTime", "SamplingFrequency", "DummyScans", "FDMean"])


@given(st.dictionaries(keys, values) | values, st.just([]) | edits)
def test_sidecars(content, changes):
    with scratch() as dataset:
        stem = "sub-01_task-rest_feature-a_atlas-b_timeseries"
        write(dataset.func(f"{stem}.tsv"), SERIES)
        write(dataset.root / "timeseries.json", {"RepetitionTime": 2})
        write(dataset.func(f"{stem}.json"), damaged(json.dumps(content), changes))
        assert_sound(dataset.clean(atlas=None))


@given(edits)
def test_confounds(changes):
    with scratch() as dataset:
        dataset.add(table=damaged(confounds().round(5).to_csv(sep="\t", index=False), changes))
        assert_sound(dataset.clean())


@given(edits, st.booleans(), st.booleans(), st.sampled_from([None, "rows", "columns"]))
def test_region_tables(changes, header, index, regions_in):
    table = SERIES.T if regions_in == "rows" else SERIES
    with scratch() as dataset:
        write(dataset.root / "1.csv", damaged(table.to_csv(header=header, index=index), changes))
        assert_sound(dataset.clean(timeseries="{subject}.csv", tr=2, regions_in=regions_in))


@given(edits)
def test_arrays(changes):
    content = io.BytesIO()
    np.save(content, SERIES)
    with scratch() as dataset:
        write(dataset.root / "1.npy", damaged(content.getvalue(), changes))
        assert_sound(dataset.clean(timeseries="{subject}.npy", tr=2, regions_in="columns"))


@given(edits)
def test_parcel_series(changes):
    surface = cifti2.BrainModelAxis.from_surface
    parcels = [(name, surface([n], 9, "CortexLeft")) for n, name in enumerate(SERIES)]
    axes = cifti2.SeriesAxis(0, 1, 40), cifti2.ParcelsAxis.from_brain_models(parcels)
    content = cifti2.Cifti2Image(SERIES.to_numpy(), axes).to_bytes()
    with scratch() as dataset:
        write(dataset.root / "1.ptseries.nii", damaged(content, changes))
        assert_sound(dataset.clean(timeseries="{subject}.ptseries.nii", tr=2))


@given(st.dictionaries(st.integers(0, 351), st.sampled_from([0, 1, 127, 255]), min_size=1))
def test_image_headers(changes):
    with scratch() as dataset:
        image = dataset.add()
        content = bytearray(gzip.decompress(image.read_bytes()))
        for place, value in changes.items():
            content[place] = value
        write(image, bytes(content))
        assert_sound(dataset.clean())


@given(edits)
def test_participants(changes):
    text = "participant_id,dx,age\nsub-01,a,20.5\nsub-02,b,31\nsub-03,a,n/a\n"
    with scratch() as dataset:
        write(dataset.root / "participants.tsv", damaged(text, changes))
        table = read_participants(dataset.settings(group_column="dx", test=["age"]))
        assert table["participant_id"].is_unique
        assert not np.isinf(table["age"]).any()


@given(edits)
def test_events(changes):
    text = "onset\tduration\tkind\n1.5\t2\tgo\n9\t0\tstop\n"
    with scratch() as dataset:
        events = read_events(write(dataset.root / "e.tsv", damaged(text, changes)), "kind")
        assert np.isfinite(events[["onset", "duration"]]).all(axis=None)


@given(edits)
def test_atlas_labels(changes):
    with scratch() as dataset:
        dataset.touch("sub-01_task-rest_desc-preproc_bold.nii.gz")
        text = damaged("index\tname\n2\ta\n5\tb\n9\tc\n200\td\n", changes)
        manifest = dataset.plan(denoise="none", atlas_labels=write(dataset.root / "l.tsv", text))
        assert len(set(manifest.regions)) == 4

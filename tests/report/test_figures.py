"""That what is drawn is where, and in the colour, that the data say."""

import base64
import io
from itertools import combinations
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from hmmfmri.config import Settings
from hmmfmri.report.brain import atlas_views
from hmmfmri.report.canvas import Axes, Canvas, limits, ticks
from hmmfmri.report.colours import PALE, Scale, rgb, shrink, state_colour, state_palette
from hmmfmri.report.plot_dynamics import sequences, shares
from hmmfmri.report.plot_subject import RunTracks, States, timeline
from hmmfmri.results.anatomy import Anatomy

# Machado, Oliveira and Fernandes' matrices for protan, deutan and tritan vision, in linear RGB.
VISIONS = [
    np.eye(3),
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
]


def pictures(canvas):
    """The RGB pixels of each picture in a figure."""
    images = ElementTree.fromstring(canvas.svg()).iter("{http://www.w3.org/2000/svg}image")
    uris = [image.get("{http://www.w3.org/1999/xlink}href") for image in images]
    files = [io.BytesIO(base64.b64decode(uri.partition(",")[2])) for uri in uris]
    return [np.asarray(Image.open(file).convert("RGB")) for file in files]


def marked(strip):
    return np.flatnonzero((strip[0] != rgb([PALE])).any(axis=1)).tolist()


@pytest.mark.parametrize("vision", VISIONS)
def test_twenty_states_can_be_told_apart_with_any_colour_vision(vision):
    encoded = state_palette(20) / 255
    linear = np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    to_xyz = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
    x, y, z = np.cbrt(to_xyz @ np.clip(vision @ linear.T, 0, 1))
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    assert min(np.linalg.norm(a - b) for a, b in combinations(lab, 2)) > 10


def test_a_timeline_puts_every_track_at_its_time():
    series = np.random.default_rng(0).normal(size=(40, 5))
    series[7] = np.nan
    # The model has every second frame: state 1 until 40 s, and state 0 from then on.
    path = np.repeat([1, 0], 10)
    events = {"block": np.array([[10.0, 16.0]]), "flash": np.array([[60.0, 60.0], [500, 501]])}
    states = {"cpd": States(path, np.eye(2)[path] * 0.5 + 0.25)}
    fd = np.full(40, np.nan)
    run = RunTracks("run", 2.0 * np.arange(40), 2, series, fd, events, 4.0 * np.arange(20), states)
    carpet, censored, block, flash, strip, stack = pictures(timeline([run, run], 100, {}))
    assert carpet.shape[:2] == (5, 80)
    assert marked(censored) == [7, 47]
    assert marked(block) == [5, 6, 7, 45, 46, 47]
    assert marked(flash) == [30, 70]
    first, second = state_palette(2)[:2]
    assert (strip[0, :19] == second).all()
    assert (strip[0, 20:40] == first).all()
    assert (stack == first).all(axis=2).mean(axis=0)[[0, 30]].tolist() == [0.25, 0.75]


def test_one_censored_frame_shows_in_a_run_longer_than_the_picture_is_wide():
    series = np.ones((5000, 3))
    series[2501] = np.nan
    times = np.arange(5000.0)
    run = RunTracks("run", times, 1, series, np.zeros(5000), {}, times, {})
    _, censored = pictures(timeline([run], 100, {}))
    assert marked(censored) == [censored.shape[1] // 2]


def test_sequences_keep_groups_apart_and_pad_short_runs_with_white():
    groups = {"a": [np.array([0, 0, 1, 2])], "b": [np.array([1, 1]), np.array([1, 0, 0, 0])]}
    a, b = pictures(sequences(groups, ["x", "y"], 2.0))
    colours = rgb([state_colour(0), state_colour(1), "white"])
    assert np.array_equal(a, colours[[[0, 0, 1, 2]]])
    assert np.array_equal(b, colours[[[1, 1, 2, 2], [1, 0, 0, 0]]])


@pytest.mark.parametrize("may_be_mni", [True, False])
@pytest.mark.parametrize("flip", [1, -1])
def test_left_is_left_and_front_is_front_however_the_atlas_is_stored(tmp_path, may_be_mni, flip):
    from nilearn.datasets import load_mni152_brain_mask

    mask = load_mni152_brain_mask(resolution=4)
    voxels = np.moveaxis(np.indices(mask.shape), 0, -1)
    x, y, _ = np.moveaxis(nib.affines.apply_affine(mask.affine, voxels), -1, 0)
    volume = np.where(x > 0, 30, np.where(y > -15, 10, 20)) * mask.get_fdata()
    image = nib.Nifti1Image(volume, mask.affine).as_reoriented([[0, flip], [1, flip], [2, 1]])
    image.to_filename(tmp_path / "atlas.nii")
    path = tmp_path / "atlas.nii"
    settings = Settings(input="in", output="out", atlas=str(path))
    anatomy = Anatomy.read(settings, path, [] if may_be_mni else ["T1w"])
    views = {view.name: view.regions for view in atlas_views(anatomy, ["10", "20", "30"])}

    def centre(view, region):
        return np.argwhere(view == region).mean(axis=0)

    axial = [view for name, view in views.items() if name.startswith("z")][
        len(views) // 2 * (not may_be_mni)
    ]
    assert centre(axial, 0)[1] < centre(axial, 2)[1]
    assert centre(axial, 0)[0] < centre(axial, 1)[0]
    assert ("Left lateral" in views) == may_be_mni
    if may_be_mni:
        assert centre(views["Left lateral"], 0)[1] < centre(views["Left lateral"], 1)[1]
        assert centre(views["Left medial"], 0)[1] > centre(views["Left medial"], 1)[1]
        assert set(np.unique(views["Right lateral"])) == {-1, 2}


def test_shares_have_one_scale_so_that_chance_is_pale():
    (picture,) = pictures(shares(np.eye(4) * 0.11 + 0.2225, list("abcd"), "one", "other", ()))
    assert picture.min() > 180


def test_axes_place_values_and_break_lines_at_gaps():
    canvas = Canvas(100)
    Axes(canvas, 10, 0, 100, 50, (0, 4), (0, 1)).line(range(5), [0, 1, np.nan, 0.5, 0.5], "red")
    assert 'd="M10.0 50.0L35.0 0.0M85.0 25.0L110.0 25.0"' in canvas.svg()
    assert Axes(canvas, 0, 0, 100, 50, (1, 100), logarithmic=True).x(10) == pytest.approx(50)
    assert ticks(-0.13, 0.31) == pytest.approx([-0.1, 0, 0.1, 0.2, 0.3])
    for values in ([], [np.nan], [0, 0], [3, 3 + 1e-9]):
        assert np.diff(limits(values)) > 0.1


def test_missing_values_get_their_own_colour_and_do_not_enter_averages():
    assert shrink(np.array([[1, np.nan, 3, 5.0]]), 1, 2).tolist() == [[1, 4]]
    scale = Scale.around_zero([0, 0])
    low, zero, high, missing = scale.palette[scale.indices([-9, 0, 9, np.nan])].astype(int)
    assert low[2] > low[0]
    assert high[0] > high[2]
    assert np.ptp(zero) == 0
    assert np.array_equal(missing, rgb([PALE])[0])

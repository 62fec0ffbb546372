import numpy as np
import pytest
from sklearn.decomposition import PCA

from hmmfmri.errors import InputError
from hmmfmri.signals.prepare import standardise
from hmmfmri.signals.reduce import default_components, fit_projection
from hmmfmri.signals.regions import check_same_atlas
from hmmfmri.signals.resample import resample


def low_rank_runs(n_runs=6, n_regions=20):
    generator = np.random.default_rng(0)
    loadings = generator.standard_normal((3, n_regions))
    return [
        generator.standard_normal((200, 3)) @ loadings
        + 0.1 * generator.standard_normal((200, n_regions))
        + 5
        for _ in range(n_runs)
    ]


def test_standardising_uses_kept_frames_and_drops_constant_regions():
    run = np.random.default_rng(0).normal(1000, 3, (50, 4))
    run[10:15], run[:, 2] = np.nan, np.where(np.arange(50) // 5 == 2, np.nan, 7.1)
    scaled = standardise(run)
    assert np.isnan(scaled[10:15]).all()
    assert np.isnan(scaled[:, 2]).all()
    varying = scaled[:, [0, 1, 3]]
    np.testing.assert_allclose(np.nanmean(varying, axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(np.nanstd(varying, axis=0), 1, rtol=1e-6)
    np.testing.assert_allclose(standardise(run * 1e-9), scaled, atol=1e-3)
    centred = standardise(run, "centre")[:, 0]
    np.testing.assert_allclose(centred, run[:, 0] - np.nanmean(run[:, 0]), atol=1e-3)


def test_resampling_takes_the_nearest_frame_and_never_one_twice():
    frames = np.arange(10.0)
    assert resample(frames, 1, 2).tolist() == [0, 2, 4, 6, 8]
    assert resample(frames, 0.72, 2).tolist() == [0, 3, 6, 8]
    assert resample(frames, 2.0004, 2) is frames
    np.testing.assert_array_equal(resample(frames[:5], 2.5, 2), [0, 1, 2, np.nan, 3, 4])
    with pytest.raises(InputError, match="--target-tr 3"):
        resample(frames, 3, 1)


def test_projection_equals_scikit_learns_pca():
    runs = low_rank_runs()
    peer = PCA(3).fit(np.vstack(runs))
    projection = fit_projection(runs, 3)
    np.testing.assert_allclose(projection.apply(runs[0]), peer.transform(runs[0]), atol=1e-4)
    assert projection.variance_kept == pytest.approx(peer.explained_variance_ratio_.sum())


def test_a_missing_region_is_not_zero_filled():
    runs = low_rank_runs()
    projection, run = fit_projection(runs, 3), runs[0].copy()
    run[:, :6], run[50], run[60, 9] = np.nan, np.nan, np.nan
    scores, full = projection.apply(run), projection.apply(runs[0])
    assert np.isnan(scores).any(axis=1).nonzero()[0].tolist() == [50]
    filled = np.nan_to_num(run - projection.mean) @ projection.basis
    assert np.nanstd(scores - full) < 0.15 * np.std(filled - full)


def test_without_reduction_a_region_that_a_run_lacks_stays_out():
    runs = low_rank_runs()
    runs[0][:, 4] = np.nan
    projection = fit_projection(runs, "none")
    assert np.linalg.matrix_rank(projection.apply(runs[0])) == projection.basis.shape[1] == 19


def test_the_number_of_components_suits_the_data():
    assert [default_components(n) for n in (300, 30_000, 5_000_000)] == [8, 20, 40]
    repeated = [np.tile(run[:, :3], 4) for run in low_rank_runs()]
    assert fit_projection(repeated).basis.shape == (12, 3)
    with pytest.raises(InputError, match="more than the 20 usable regions"):
        fit_projection(low_rank_runs(), 21)


def test_another_atlas_is_told_from_a_lost_region():
    named, numbered = [f"area{n}" for n in range(40)], [str(n) for n in range(1, 41)]
    check_same_atlas(named[:0:-1], named)
    for names, atlas in [(named, named[:20]), (numbered[:-1], numbered), (numbered, named)]:
        with pytest.raises(InputError, match="model's atlas"):
            check_same_atlas(names, atlas)

"""What sets a state apart, its name, and its regions' networks."""

import nibabel
import numpy as np
import pytest

from hmmfmri import fit_states
from hmmfmri.analysis.character import characterise
from hmmfmri.analysis.dual import Parameters
from hmmfmri.analysis.networks import find_networks
from hmmfmri.config import Settings
from hmmfmri.results.anatomy import Anatomy
from testbed import bold

NETWORKS = np.repeat(["Visual", "Default", "Limbic"], 4).tolist()
HOURS = np.full(2, 36_000.0)


def states(means=(0, 0, 0), spread=(1, 1, 1), coupling=0.0):
    """Two states that mirror each other."""
    shift, scale = np.repeat(means, 4), np.repeat(spread, 4)
    between = np.kron([[0, 1, 0], [1, 0, 0], [0, 0, 0]], np.full((4, 4), coupling))
    covariances = [np.diag(scale**2) + between, np.diag(1 / scale**2) - between]
    return Parameters(np.array([shift, -shift]), np.array(covariances, float), np.eye(2))


@pytest.mark.parametrize(
    ("group", "kind", "name"),
    [
        (states((1, -0.8, 0.1)), "activity", "Visual ↑, Default ↓"),
        (states((0.03, -0.03, 0), (1, 1.6, 1)), "amplitude", "Default louder"),
        (states(spread=(1.5, 1.5, 1.5)), "amplitude", "High amplitude everywhere"),
        (states((0.03, 0, 0), coupling=0.2), "connectivity", "Visual and Default more coupled"),
        (states((0.03, -0.03, 0)), "nothing", "State 1"),
    ],
)
def test_a_state_is_named_by_what_sets_it_apart(group, kind, name):
    character = characterise(group, HOURS, NETWORKS)
    assert (character.kinds[0], character.names[0]) == (kind, name)


def test_a_pattern_from_a_minute_of_data_or_without_networks_gets_no_name():
    assert characterise(states((0.5, 0, 0)), np.full(2, 60.0), NETWORKS).kinds == ["nothing"] * 2
    assert characterise(states((1, 0, 0)), HOURS, []).names == ["State 1", "State 2"]


def test_networks_are_read_from_names():
    regions = ["7Networks_LH_Vis_1", "17Networks_RH_DefaultB_PFCd_1", "LH_Cont_Par_2", "HIP-rh"]
    assert find_networks(regions) == ["Visual", "Default", "Frontoparietal", "Other"]
    assert find_networks(["1", "2", "Visual cortex"]) == []
    assert find_networks(["a", "b"], stated=["Reward", "Vis"]) == ["Reward", "Visual"]


def test_networks_by_place_are_those_that_schaefer_gave_his_regions(shared_data, tmp_path):
    stem = shared_data / "atlases/Schaefer2018_100Parcels_7Networks_order_Tian_Subcortex_S1"
    path = stem.with_name(f"{stem.name}_MNI152NLin6Asym_2mm.nii.gz")
    settings = Settings(input="in", output="out", atlas=str(path))
    numbers = [str(number + 1) for number in range(116)]
    found, by_place = Anatomy.read(settings, path, []).networks(numbers)
    stated = find_networks(stem.with_name(f"{stem.name}_label.txt").read_text().splitlines()[::2])
    assert by_place
    for network in ("Visual", "Default"):
        assert (
            np.mean(
                [own == network for own, true in zip(found, stated, strict=True) if true == network]
            )
            > 0.65
        )
    assert set(found[:16]) == {"Subcortical", "Medial temporal"}

    image = nibabel.load(path)
    moved = nibabel.affines.from_matvec(np.eye(3), [0, 0, 60]) @ image.affine
    nibabel.Nifti1Image(image.get_fdata(), moved).to_filename(tmp_path / "own.nii")
    assert Anatomy.read(settings, tmp_path / "own.nii", []).networks(numbers) == ([], False)


@pytest.mark.usefixtures("shared_data")
@pytest.mark.parametrize("options", [{"zero_mean": True}, {"model": "ica", "setup": "plain"}])
def test_covariance_states_of_phase_randomised_scans_are_not_named_by_their_means(options):
    scans = bold.phase_randomised(bold.rest().take(np.arange(60)), 0)
    model = fit_states(list(scans.runs.values()), scans.tr, 4, restarts=1, **options)
    seconds = scans.tr * np.array(model.account["state_frames"])
    character = characterise(model.group, seconds, [f"network {n // 16}" for n in range(112)])
    assert "activity" not in character.kinds

"""`parcellate` on a 2 mm run, beside nilearn's masker and beside inflating the file alone."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from validation import Figure

SHAPE = (97, 115, 97)
AFFINE = nib.affines.from_matvec(2 * np.eye(3), [-96.5, -132.5, -78.5])

# Each contender has a process of its own, for its peak memory. Imports are not timed.
_PROGRAM = """
import json, resource, sys, time
import numpy as np
{imports}
bold, atlas, result = sys.argv[1:]
seconds = []
for _ in range({repeats}):
    start = time.process_time()
    {work}
    seconds.append(time.process_time() - start)
np.save(result, series)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps([min(seconds), peak / (1e6 if sys.platform == "darwin" else 1e3)]))
"""
_CONTENDERS = {
    "ours": (
        "import pandas; from hmmfmri import parcellate",
        "series = parcellate(bold, atlas)",
        3,
    ),
    "nilearn": (
        "from nilearn.maskers import NiftiLabelsMasker",
        "series = NiftiLabelsMasker(atlas, standardize=None).fit_transform(bold)",
        1,
    ),
    "ours, maps": (
        "import pandas; from hmmfmri import parcellate",
        "series = parcellate(bold, atlas.replace('atlas', 'maps'))",
        3,
    ),
    "nilearn, maps": (
        "from nilearn.maskers import NiftiMapsMasker",
        "series = NiftiMapsMasker(atlas.replace('atlas', 'maps'), standardize=None)"
        ".fit_transform(bold)",
        1,
    ),
    "inflate": (
        "from isal import igzip; series = 0",
        f"file = igzip.open(bold); all(iter(lambda: file.read({4 * np.prod(SHAPE)}), b''))",
        3,
    ),
}


def write_run(folder: Path, n_frames: int) -> None:
    """Noise in an ellipsoid of a head's size, and an atlas of its outer shell."""
    x, y, z = np.indices(SHAPE) - (np.array(SHAPE) // 2)[:, None, None, None]
    radius = np.sqrt((x / 36) ** 2 + (y / 45) ** 2 + (z / 36) ** 2)
    blocks = (x + 48) // 16 * 64 + (y + 57) // 16 * 8 + (z + 48) // 16
    atlas = np.where((radius > 0.75) & (radius < 1), blocks, 0).astype(np.int16)
    nib.save(nib.Nifti1Image(atlas, AFFINE), folder / "atlas.nii.gz")
    header = nib.Nifti1Header()
    header.set_data_shape((*SHAPE, n_frames))
    header.set_sform(AFFINE, code="mni")
    header.set_data_offset(352)
    head = (radius < 1.25).ravel(order="F")
    frame = np.zeros(head.shape, np.float32)
    generator = np.random.default_rng(0)
    with igzip.open(folder / "bold.nii.gz", "wb") as file:
        file.write(header.binaryblock + bytes(4))
        for _ in range(n_frames):
            frame[head] = generator.normal(800, 30, head.sum())
            file.write(frame.tobytes())


def _write_maps(folder: Path, count: int = 50) -> None:
    """Like a group ICA's: each has a blob, and some weight in every voxel of the brain."""
    generator, places = (
        np.random.default_rng(1),
        np.indices(SHAPE, np.float32).T - np.array(SHAPE) // 2,
    )
    brain = np.square(places / [36, 45, 36]).sum(axis=-1) < 1
    maps = np.zeros((count, *brain.shape), np.float32)
    for volume in maps:
        distances = np.square(places[brain] - generator.choice(places[brain])).sum(axis=1)
        volume[brain] = 10 * np.exp(-distances / 100) + generator.normal(size=brain.sum())
    nib.save(nib.Nifti1Image(maps.T, AFFINE), folder / "maps.nii.gz")


def _measure(name: str, folder: Path) -> tuple[float, float]:
    imports, work, repeats = _CONTENDERS[name]
    program = _PROGRAM.format(imports=imports, work=work, repeats=repeats)
    paths = [folder / file for file in ("bold.nii.gz", "atlas.nii.gz", f"{name}.npy")]
    # Through a shell that forks, or the child would inherit this process's own peak.
    command = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-W", "ignore", "-c", program]
    done = subprocess.run([*command, *paths], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_run(folder, 200)
        _write_maps(folder)
        found = {name: _measure(name, folder) for name in _CONTENDERS}
        (ours, memory), (nilearn, their_memory) = found["ours"], found["nilearn"]
        inflate, _ = found["inflate"]
        by_maps = [np.load(folder / f"{name}, maps.npy") for name in ("ours", "nilearn")]
        error = np.abs(np.load(folder / "ours.npy") / np.load(folder / "nilearn.npy") - 1).max()
        write_run(folder, 600)
        _, long_memory = _measure("ours", folder)
    yield Figure(
        "relative difference from NiftiLabelsMasker", f"{error:.1e}", "<= 1e-5", error <= 1e-5
    )
    yield Figure(
        "97x115x97x200: speed against NiftiLabelsMasker",
        f"{nilearn / ours:.1f} times ({ours:.2f} s, {nilearn:.2f} s)",
        ">= 5",
        nilearn >= 5 * ours,
    )
    yield Figure(
        "time against inflating with isal",
        f"{ours / inflate:.2f} times ({inflate:.2f} s)",
        "<= 1.2",
        ours <= 1.2 * inflate,
    )
    yield Figure(
        "peak memory at 200 and 600 frames",
        f"{memory:.0f} and {long_memory:.0f} MB (nilearn, 200 frames: {their_memory:.0f} MB)",
        "< 300 MB",
        max(memory, long_memory) < 300,
    )
    error = np.abs(by_maps[0] - by_maps[1]).max() / np.abs(by_maps[1]).max()
    yield Figure(
        "relative difference from NiftiMapsMasker", f"{error:.1e}", "<= 1e-4", error <= 1e-4
    )
    (ours, memory), (nilearn, their_memory) = found["ours, maps"], found["nilearn, maps"]
    value = f"{nilearn / ours:.1f} times ({ours:.2f} s, {nilearn:.2f} s)"
    yield Figure("50 maps: speed against NiftiMapsMasker", value, ">= 5", nilearn >= 5 * ours)
    value = f"{memory:.0f} MB (nilearn: {their_memory:.0f} MB)"
    yield Figure("50 maps: peak memory", value, "< 500 MB", memory < 500)

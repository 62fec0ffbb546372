"""Every vector width gives this machine's results, which the other tests hold to outside truth."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from hmmfmri.hmm.kernels import simd


def outcomes():
    """Two EM steps and a decoding with each kernel, at sizes that fill no vector evenly."""
    from hmmfmri import ICAHMM, CoupledCPDHMM, GaussianHMM, SegmentHMM
    from hmmfmri.simulate.sequences import gaussian

    runs, found = gaussian(0, 3, 701, 19, 3).runs, []
    runs[0][50:53] = np.nan
    forms = [GaussianHMM(9, covariance_type=form) for form in ("full", "tied", "diag")]
    for model in (*forms, CoupledCPDHMM(3, solver="baum-welch"), ICAHMM(3), SegmentHMM(3)):
        model.set_params(n_restarts=1, max_iter=2, random_state=0).fit(runs)
        found += [model.history_[-1], model.score(runs)]
    return found


@pytest.mark.parametrize("width", [each for each in (16, 32, 64) if each != simd.BYTES])
def test_another_width_gives_the_same_fits(width, tmp_path):
    # A generic target has to choose 16 bytes by itself. LLVM splits vectors that are too wide.
    target, forced = ({"NUMBA_CPU_NAME": "generic"}, []) if width == 16 else ({}, [str(width)])
    environment = os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, __file__, *forced], env=environment)
    used, *found = json.loads(printed)
    assert used == width
    np.testing.assert_allclose(found, outcomes(), rtol=1e-5)


if __name__ == "__main__":
    simd.BYTES = int(sys.argv[1]) if sys.argv[1:] else simd.BYTES
    print(json.dumps([simd.BYTES, *outcomes()]))

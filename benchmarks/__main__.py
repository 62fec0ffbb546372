import os
import sys

import benchmarks
from validation import print_figures

if __name__ == "__main__":
    # These can hold OpenBLAS to an older processor's kernels, for us and the peers alike.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    sys.exit(print_figures(benchmarks, sys.argv[1:]))

"""`python -m hmmfmri` is the `hmmfmri` command."""

import sys

from hmmfmri.cli import main

sys.exit(main())

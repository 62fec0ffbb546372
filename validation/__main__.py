import sys

import validation

if __name__ == "__main__":
    sys.exit(validation.print_figures(validation, sys.argv[1:]))

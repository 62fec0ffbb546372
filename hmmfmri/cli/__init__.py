"""The `hmmfmri` command: options, then validated settings, then Snakemake."""

import sys

from hmmfmri.cli.options import parse
from hmmfmri.errors import InputError

MACHINE_FAULT = 1
BAD_INPUT = 2
INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> int:
    """Run a command line, and return its exit code."""
    try:
        request = parse(sys.argv[1:] if arguments is None else arguments)
        from hmmfmri.cli.execute import execute  # not needed for --help

        execute(request)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return BAD_INPUT
    except (OSError, MemoryError) as error:
        print(f"Failed: {str(error) or 'out of memory'}", file=sys.stderr)
        print("Finished work is kept, and the same command goes on from it.", file=sys.stderr)
        return MACHINE_FAULT
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED
    return 0

"""Whatever is done to a folder, it ends as a fresh run's, and no finished model is lost."""

import multiprocessing
import os
import sys
from itertools import count

import pytest

from hmmfmri.errors import InputError
from testbed.driver import finish
from testbed.sequences import Sequence

CHANGES_A_COMMAND = 300  # about how often a command renames, links or removes a file


def die_during(words, share):
    changes, last = count(), int(share * CHANGES_A_COMMAND)

    def hook(event, arguments):
        if event in ("os.rename", "os.link", "os.remove") and next(changes) == last:
            os._exit(9)  # no handler runs, as under SIGKILL

    sys.addaudithook(hook)
    finish(*words)


def in_process(words, share):
    if share is not None:
        process = multiprocessing.get_context("fork").Process(
            target=die_during, args=(words, share)
        )
        process.start()
        process.join()
        assert process.exitcode in (0, 9)
        return None
    try:
        finish(*words)
    except InputError:
        return 2
    return 0


@pytest.mark.parametrize("seed", range(3))
def test_random_commands_edits_and_kills(seed, tmp_path):
    sequence = Sequence(tmp_path, seed, in_process)
    for _ in range(7):
        sequence.step()

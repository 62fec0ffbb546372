"""The error that users can fix."""


class InputError(ValueError):
    """A fault in the data or the settings. The message names the file, the cause and the way out.

    Faults of the machine (memory, disk) are never wrapped in it: they must fail the job rather
    than leave a run out.

    Examples
    --------
    >>> hmmfmri.GaussianHMM(n_states=0).fit([[[0.0], [1.0]]])
    Traceback (most recent call last):
    hmmfmri.errors.InputError: n_states must be a whole number from 1 to 100; got 0.
    """

"""The error that users can fix."""


class InputError(ValueError):
    """A fault in the data or the settings. The message names the file, the cause and the way out.

    Faults of the machine (memory, disk) are never wrapped in it: they must fail the job rather
    than leave a run out.
    """

"""The failures that reach a user as one message, without a traceback."""


class AutotuneError(Exception):
    """The work could not be done. The command exits with status 1."""


class InputError(AutotuneError, ValueError):
    """A workload, option or library folder is wrong. The command exits with status 2."""

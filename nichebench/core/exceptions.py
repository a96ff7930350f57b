"""The exceptions that nichebench defines. Each also derives from the built-in class that the docs name."""


class NichebenchError(Exception):
    """The base class of `ArmError` and `ResultsError`. Invalid arguments raise a plain TypeError or ValueError."""


class ArmError(NichebenchError, RuntimeError):
    """An arm raised an exception on a seed. The message names both, and `__cause__` is the original exception."""


class ResultsError(NichebenchError, ValueError):
    """A results file or a baseline cannot be read, merged or compared."""

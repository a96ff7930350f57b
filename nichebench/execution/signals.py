"""Turns SIGTERM, which CI and SLURM send, into the exception of Ctrl-C."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def interrupt_on_sigterm() -> Iterator[bool]:
    """Raise KeyboardInterrupt at the first SIGTERM in the block. Yield False if another handler is in force."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield False
        return

    def raise_interrupt(*_: object) -> None:
        # `timeout` signals both the process and its group, and the second signal must not interrupt the cleanup.
        signal.signal(signal.SIGTERM, lambda *_: None)
        raise KeyboardInterrupt("SIGTERM")

    signal.signal(signal.SIGTERM, raise_interrupt)
    try:
        yield True
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

"""Ctrl-C. Compilers and samplers swallow or delay KeyboardInterrupt, so by default we just exit."""

import contextlib
import os
import signal
from collections.abc import Iterator

INTERRUPTED = 130


def stop_at_once(*_: object) -> None:
    os.write(2, b"\nInterrupted.\n")
    os._exit(INTERRUPTED)


@contextlib.contextmanager
def unwinding() -> Iterator[None]:
    """Raise KeyboardInterrupt as usual, where there are workers or half-written files to clear."""
    if signal.getsignal(signal.SIGINT) is not stop_at_once:
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, stop_at_once)

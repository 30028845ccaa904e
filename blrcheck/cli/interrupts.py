"""Ctrl-C. Compilers and samplers swallow or delay KeyboardInterrupt, so by default we just exit."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator

INTERRUPTED = 130


def stop_at_once(*_: object) -> None:
    os.write(2, b"\nInterrupted.\n")
    os._exit(INTERRUPTED)


@contextlib.contextmanager
def unwinding() -> Iterator[None]:
    """Let Ctrl-C and SIGTERM raise, where there are workers to stop."""
    if signal.getsignal(signal.SIGINT) is not stop_at_once:
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, stop_at_once)
        signal.signal(signal.SIGTERM, previous)

"""Share the drawing with a second core."""

import contextlib
import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Sequence

_PATIENCE = 60  # seconds, after our own half is done


def mapped[Result](function: Callable[[str], Result], names: Sequence[str]) -> dict[str, Result]:
    """Every second name goes to a fork, which has all the imports and values already.

    If it fails in any way, its share is done here. Forks are safe enough on Linux alone.
    """
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        return {name: function(name) for name in names}
    context, found = multiprocessing.get_context("fork"), dict[str, Result]()
    ours, theirs = context.Pipe(duplex=False)

    def work() -> None:
        ours.close()  # so that sending fails, and does not wait, if this process is left alone
        with contextlib.suppress(BaseException):
            theirs.send({name: function(name) for name in names[1::2]})
        os._exit(0)

    helper = context.Process(target=work)
    with ours, contextlib.ExitStack() as stack:
        # The warning is of the sampler's idle threads, which the fork does not need.
        with theirs, contextlib.suppress(OSError), warnings.catch_warnings(action="ignore"):
            helper.start()
            stack.callback(helper.join)
            stack.callback(helper.kill)
        found |= {name: function(name) for name in names[::2]}
        with contextlib.suppress(EOFError, OSError):
            found |= ours.recv() if ours.poll(_PATIENCE) else {}
    return {name: found[name] if name in found else function(name) for name in names}

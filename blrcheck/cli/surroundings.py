"""What a command arranges for its whole process, before any library is loaded."""

import atexit
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

# It outlives us however we end, since only then is its input closed.
_REMOVER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextlib.contextmanager
def private_standard_output() -> Iterator[None]:
    """Only `sys.stdout` reaches it. What compiled code and subprocesses print goes to errors."""
    if sys.stdout is None or sys.stderr is None:  # one was closed
        yield
        return
    own, encoding = os.dup(1), sys.stdout.encoding
    os.dup2(2, 1)
    ours = os.fdopen(own, "w", encoding=encoding, errors="backslashreplace")
    with ours, contextlib.redirect_stdout(ours):
        yield


def make_caches_writable() -> None:
    """PyTensor, Numba and Matplotlib write under the home folder, which a container may forbid."""
    cache = Path(os.path.expanduser("~/.pytensor"))  # noqa: PTH111  Path's raises without a home
    nearest = next(place for place in (cache, *cache.parents) if os.path.exists(place))  # noqa: PTH110
    if cache.is_absolute() and nearest.is_dir() and os.access(nearest, os.W_OK):
        return
    folder = tempfile.mkdtemp(prefix="blrcheck-")
    remover = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _REMOVER, folder],
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True,
    )  # fmt: skip
    atexit.register(remover.communicate)
    own_flags = os.environ.get("PYTENSOR_FLAGS", "")  # the later of two settings wins
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={folder},{own_flags}"
    for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME"):
        os.environ.setdefault(name, folder)

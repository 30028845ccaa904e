"""Give a sampler a process of its own, so that a hang or a crash costs only its cell."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from comparisons.scoring import running
from comparisons.scoring.running import Outcome, Request

_START_UP = 120  # seconds, for imports
# One core for each cell, so that cells do not slow each other.
_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}


def outcome_of(request: Request) -> Outcome:
    """A subprocess, since Dask's workers may have no children through `multiprocessing`."""
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w+b") as log:
        folder = Path(name)
        (folder / running.REQUEST).write_bytes(pickle.dumps(request))
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", running.__name__, name], start_new_session=True,
            env=_ONE_THREAD | dict(os.environ), stdin=subprocess.DEVNULL, stdout=log, stderr=log,
        )  # fmt: skip
        try:
            code = child.wait(_START_UP + request.time_limit * (len(request.seeds) + 1))
        except subprocess.TimeoutExpired:
            code = None
        finally:
            _end(child)
        watch = folder / running.WATCH
        if code is None or (watch.exists() and watch.read_text(errors="replace")):
            return Outcome(fault=f"was still running at the time limit of {request.time_limit:g} s")
        if code == 0 and (folder / running.OUTCOME).exists():
            return _loaded(folder / running.OUTCOME)
        log.seek(0)
        said = log.read().decode(errors="replace").strip().rpartition("\n")[2][:200]
    how = f"with exit code {code}" if code >= 0 else f"by a signal ({signal.strsignal(-code)})"
    return Outcome(fault=f"ended its process {how}" + f", after printing {said!r}" * bool(said))


def _loaded(path: Path) -> Outcome:
    try:
        outcome: Outcome = pickle.loads(path.read_bytes())
    except Exception as error:  # noqa: BLE001  as for a class that only the sampler's process has
        return Outcome(fault=f"returned something that is no array or DataTree ({error})")
    return outcome


def _end(child: subprocess.Popen[bytes]) -> None:
    """With any processes that it started."""
    with contextlib.suppress(OSError, AttributeError):  # all gone, or Windows, which has no groups
        os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()

"""Give a sampler a process of its own, so that a hang or a crash costs only its cell."""

import contextlib
import math
import os
import pickle
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from typing import IO

from comparisons.scoring import worker
from comparisons.scoring.samplers import SamplerRun
from comparisons.scoring.worker import Job, TimedRun

_START_UP = 120  # seconds, for imports
# One core for each cell, so that cells do not slow each other.
_ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}


@dataclass(frozen=True)
class Ending:
    runs: list[SamplerRun]  # those that finished
    compile_seconds: float | None
    fault: str | None


def outcome_of(job: Job) -> Ending:
    """A subprocess, since Dask's workers may have no children through `multiprocessing`."""
    with tempfile.TemporaryFile() as records, tempfile.TemporaryFile() as log:  # they have no names
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", worker.__name__], start_new_session=True, bufsize=0,
            env=_ONE_THREAD | dict(os.environ), stdin=subprocess.PIPE, stdout=records, stderr=log,
        )  # fmt: skip
        assert child.stdin is not None
        try:
            with contextlib.suppress(BrokenPipeError):  # its log will say why it ended
                child.stdin.write(pickle.dumps(job))
            code = child.wait(_START_UP + job.time_limit * (len(job.seeds) + 1))
        except subprocess.TimeoutExpired:
            code = None
        finally:
            _end(child)
            child.stdin.close()
        runs, fault, started = _recorded(records)
        if code is None or (code == 1 and not fault and time.time() - started >= job.time_limit):
            fault = f"was still running at the time limit of {job.time_limit:g} s"
        elif not fault and len(runs) < len(job.seeds):
            log.seek(0)
            said = log.read().decode(errors="replace").strip().rpartition("\n")[2][:200]
            how = (
                f"with exit code {code}"
                if code >= 0
                else f"by a signal ({signal.strsignal(-code)})"
            )
            fault = f"ended its process {how}" + f", after printing {said!r}" * bool(said)
    return Ending(*_timed(runs), fault)


def _recorded(records: IO[bytes]) -> tuple[list[TimedRun], str | None, float]:
    """The runs, any fault, and when the last piece of work began."""
    runs, started = list[TimedRun](), math.inf
    records.seek(0)
    try:
        while not isinstance(record := pickle.load(records), str):
            if isinstance(record, TimedRun):
                runs.append(record)
            else:
                started = record
        return runs, record, started
    except (EOFError, pickle.UnpicklingError):  # the end, or a run cut short
        return runs, None, started
    except Exception as error:  # noqa: BLE001  as for a class that only the sampler's process has
        return runs, f"returned something that is no array or DataTree ({error})", started


def _timed(runs: list[TimedRun]) -> tuple[list[SamplerRun], float | None]:
    """A user's function compiles, if at all, in its first run. The others show what is sampling."""
    if not runs:
        return [], None
    drawn, (first, *later) = [run.drawn for run in runs], [run.elapsed for run in runs]
    if drawn[0].seconds is not None:
        return drawn, first - drawn[0].seconds
    sampling = [min(first, statistics.median(later or [first])), *later]
    timed = [replace(one, seconds=s) for one, s in zip(drawn, sampling, strict=True)]
    return timed, first - sampling[0] if later else None


def _end(child: subprocess.Popen[bytes]) -> None:
    """With any processes that it started."""
    with contextlib.suppress(OSError, AttributeError):  # all gone, or Windows, which has no groups
        os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()

"""What runs in a cell's own process: one sampler on one problem, for each seed in turn."""

import dataclasses
import faulthandler
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from comparisons import problems
from comparisons.derivations.calling import raised_at
from comparisons.problems import Problem
from comparisons.scoring import samplers
from comparisons.scoring.samplers import SamplerRun

JOB, RECORDS, WATCH = "job", "records", "watch"  # files in the cell's folder


@dataclass(frozen=True)
class Job:
    label: str
    sampler: str | bytes  # a name, or the user's function, pickled
    problem: str
    seeds: tuple[int, ...]
    draws: int
    time_limit: float  # of each run, in seconds
    import_path: tuple[str, ...]  # the caller's, where the function's module may be


@dataclass(frozen=True)
class TimedRun:
    drawn: SamplerRun
    elapsed: float  # with any compiling since the run before


def main(folder: Path) -> None:
    """Record each run as it finishes, and then any fault, as the predicate of a sentence."""
    job: Job = pickle.loads((folder / JOB).read_bytes())
    sys.path[:0] = job.import_path
    with (folder / WATCH).open("w") as watch, (folder / RECORDS).open("wb") as records:

        def watched[Result](work: Callable[[], Result]) -> tuple[Result, float]:
            # The watchdog is a thread in C, so it also ends a hang in compiled code.
            faulthandler.dump_traceback_later(job.time_limit, exit=True, file=watch)
            try:
                return samplers.timed(work)
            finally:
                faulthandler.cancel_dump_traceback_later()

        try:
            problem = problems.get(job.problem)
            if isinstance(name := job.sampler, str):
                sample, before = watched(partial(samplers.compiled, name, problem, job.draws))
            else:
                sample, before = partial(_of_user, pickle.loads(name), problem), 0.0
            for seed in job.seeds:
                problem.calls.clear()
                drawn, seconds = watched(partial(sample, seed))
                finished, before = TimedRun(_with_counts(drawn, problem.calls), before + seconds), 0
                records.write(cloudpickle.dumps(finished))
                records.flush()
        except BaseException as error:  # noqa: BLE001  even sys.exit(0) is no result
            records.write(pickle.dumps(f"raised {raised_at(_theirs(error))}"))


def _of_user(function: Callable[[Problem, int], Any], problem: Problem, seed: int) -> SamplerRun:
    draws = function(problem, seed)
    groups = [name for name in getattr(draws, "children", ()) if name.endswith("sample_stats")]
    # Without its warm-up, a tree's count would flatter the sampler.
    if len(groups) == 2 and all("n_steps" in draws[name] for name in groups):
        steps = sum(draws[name]["n_steps"].sum() for name in groups)
        return SamplerRun(draws, gradients=int(steps))
    return SamplerRun(draws)


def _with_counts(drawn: SamplerRun, calls: Mapping[str, int]) -> SamplerRun:
    gradients = drawn.gradients or calls["gradients"] or None
    densities = None if gradients else calls["densities"] or None
    return dataclasses.replace(drawn, gradients=gradients, densities=densities)


def _theirs(error: BaseException) -> BaseException:
    """With its traceback cut to our last frame, from which the sampler was called."""
    trace, ours = error.__traceback__, (__file__, samplers.__file__)
    while trace and trace.tb_next and trace.tb_next.tb_frame.f_code.co_filename in ours:
        trace = trace.tb_next
    return error.with_traceback(trace)


if __name__ == "__main__":
    from comparisons.scoring import worker  # so that its classes are pickled by their real names

    worker.main(Path(sys.argv[1]))
    os._exit(0)  # without waiting for threads that the sampler left behind

"""Run samplers on the problems, each cell apart, and gather the table."""

import contextlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import cloudpickle

from analytic.spec import limits
from analytic.spec.arrays import as_count, as_number
from analytic.spec.errors import InputError
from comparisons.calibration import parallel
from comparisons.problems import NAMES, Problem, get
from comparisons.run.run_values import Provenance
from comparisons.scoring import grading, samplers
from comparisons.scoring.scoreboard import Score
from comparisons.scoring.worker import Job
from comparisons.verdicts import TOLERANCE

type Sampler = str | Callable[[Problem, int], Any]

_MOST_SEEDS, _LAST_SEED, _LONGEST = 1_000, 2**31, 10**6


def score(
    sampler: Sampler | Iterable[Sampler] | Mapping[str, Sampler],
    *,
    problems: str | Iterable[str] | None = None,
    seeds: int = 3,
    seed: int = 0,
    draws: int = 2_000,
    tolerance: float = TOLERANCE,
    time_limit: float = 300,
    executor: Executor | None = None,
) -> Score:
    """Run a sampler on problems with exact answers, and measure its true errors.

    Parameters
    ----------
    sampler
        Your function of (problem, seed), which returns draws as `problem.check` takes them; or
        "nutpie", "pymc", "numpyro", "blackjax", "emcee", "advi" or "pathfinder". A list of those,
        or a dict of them by label, gives a column for each.
    problems
        Some of `comparisons.problems.NAMES`. By default, all.
    seeds, seed
        How many runs each cell has, and the first one's seed. The others count up from it.
    draws
        In each of four chains, for the samplers that are known by name.
    time_limit
        The seconds that one run may take. A sampler that takes longer, raises, crashes or returns
        the wrong shape loses that cell, and the cell's `fault` says why.
    executor
        Any `concurrent.futures` executor. By default, a pool of local processes.
    """
    parallel.require_executor(executor)
    limits.require_within(as_count(seeds, "seeds"), _MOST_SEEDS, "seeds", "Use fewer.")
    limits.require_within(as_count(draws, "draws"), limits.MAX_DRAWS, "draws", "Use fewer.")
    if as_count(seed, "seed", 0) + seeds > _LAST_SEED:
        raise InputError(f"The seeds must be under {_LAST_SEED:,}, for JAX and emcee to take them.")
    each = tuple(range(seed, seed + seeds))
    limit = min(as_number(time_limit, "time_limit"), _LONGEST)
    tolerance, names = as_number(tolerance, "The tolerance"), _problems(problems)
    jobs = [
        Job(label, sent, name, each, draws, limit, tuple(map(str, sys.path)))
        for label, sent in _samplers(sampler).items()
        for name in names
    ]
    work = parallel.completed(partial(grading.measured, tolerance), jobs, executor, "Sampling")
    with contextlib.closing(work):
        done = {(cell.sampler, cell.problem): cell for cell in work}
    ordered = tuple(done[job.label, job.problem] for job in jobs)
    named = [job.sampler for job in jobs if isinstance(job.sampler, str)]
    return Score(ordered, each, tolerance, Provenance.now(seed, None, samplers.packages(named)))


def _listed(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _problems(given: object) -> list[str]:
    each = NAMES if given is None else _listed(given)
    names = [get(one.name if isinstance(one, Problem) else one).name for one in each]
    if not names:
        raise InputError("No problem was given. Leave problems out to run them all.")
    return list(dict.fromkeys(names))


def _samplers(given: object) -> dict[str, str | bytes]:
    """By label, as they are sent to their processes."""
    if isinstance(given, Mapping):
        found = {str(label): _sent(one) for label, one in given.items()}
    else:
        found, seen = {}, Counter[str]()
        for one in [given] if callable(given) else _listed(given):
            sent = _sent(one)
            label = sent if isinstance(sent, str) else getattr(one, "__name__", "your sampler")
            seen[label] += not (isinstance(sent, str) and found.get(label) == sent)
            found[label + f" ({seen[label]})" * (seen[label] > 1)] = sent
    if not found:
        raise InputError(f"No sampler was given. Name one of {', '.join(samplers.NAMES)}.")
    return found


def _sent(sampler: object) -> str | bytes:
    if isinstance(sampler, str):
        return samplers.known(sampler)
    if not callable(sampler):
        raise InputError(f"A sampler is a name or a function of (problem, seed), not {sampler!r}.")
    try:
        return bytes(cloudpickle.dumps(sampler))
    except Exception as error:
        raise InputError(
            f"The sampler runs in another process, but cannot be sent there: {error}. Create that "
            "object inside the function, or define the function in a module."
        ) from error

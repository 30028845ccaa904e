"""Run one sampler on one problem, and measure its draws against the exact answer."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
import scipy

from analytic import InputError
from comparisons import problems, route, text
from comparisons.distributions.adapters import OldStyle
from comparisons.judge.judgement import Check
from comparisons.judge.scores import Quantity
from comparisons.run import histograms, opening
from comparisons.run.figure_values import Margin
from comparisons.run.printable import Comparison
from comparisons.scoring import isolation
from comparisons.scoring.cell_values import Cell, Trial
from comparisons.scoring.samplers import SamplerRun
from comparisons.scoring.scoreboard import size
from comparisons.scoring.worker import Job
from comparisons.targets.target import Assessment, Request, target_of
from comparisons.verdicts import INTERVAL

# The nominal chance that a correct sampler fails anywhere in its column. It is shared among all the
# problems, so that a cell's verdict does not depend on which others were asked for.
FALSE_ALARM = 0.005


def measured(tolerance: float, job: Job) -> Cell:
    outcome = isolation.outcome_of(job)
    problem, runs, fault = problems.get(job.problem), list[Assessment](), outcome.fault
    level = FALSE_ALARM / (len(problems.NAMES) * len(job.seeds))
    try:
        for run in outcome.runs:
            request = Request(tolerance=tolerance, independent=run.independent)
            runs.append(route.assess(run.draws, target_of(problem, request), level))
    except InputError as error:
        fault = f"returned what cannot be judged. {str(error).removesuffix('.')}"
    trials = tuple(map(_trial, job.seeds, outcome.runs, runs))
    if fault and all(trial.verdict != "fail" for trial in trials):  # a failure stands regardless
        return Cell(job.problem, job.label, fault=fault)
    cell = Cell(job.problem, job.label, trials, fault, outcome.compile_seconds)
    shown = runs[job.seeds.index(cell.featured.seed)]
    return dataclasses.replace(cell, margins=tuple(_margins(shown)))


def error_of(check: Check) -> float:
    """An sd is checked by its log."""
    return abs(math.expm1(min(check.error, 700)) if check.statistic == "sd" else check.error)


def _drawable(checked: Assessment) -> dict[str, Quantity]:
    """By its checks' name, each variable and each of their whitened combinations."""
    result, normal = checked.comparison, OldStyle(scipy.stats.norm())
    found = {one.name: one for one in checked.answer.quantities()}
    for whitened in checked.answer.whitened() if any(c.is_joint for c in result.checks) else ():
        for k, axis in enumerate(whitened.axes):
            found[axis] = Quantity(result.label(axis), whitened.values[..., k], normal)
    return found


def _worst(checked: Assessment) -> tuple[Check, Quantity] | None:
    """The one mean or sd that a cell's number, its first sentence and its figure are all about."""
    resolved = [check for check in checked.comparison.checks if check.resolution is not None]
    if not resolved or not all(check.is_computed for check in resolved):
        return None
    drawable = _drawable(checked)
    if not drawable.keys() <= {check.quantity for check in resolved}:
        return None
    check = max((check for check in resolved if check.quantity in drawable), key=error_of)
    return check, drawable[check.quantity]


def _trial(seed: int, drawn: SamplerRun, checked: Assessment) -> Trial:
    result = checked.comparison
    resolved = [check for check in result.checks if check.resolution is not None]
    error = largest = implied = claimed = math.nan
    worst, said = "", opening.of_comparison(result, has_table=False)
    if found := _worst(checked):
        check, margins = found[0], [check for check in resolved if not check.is_joint]
        error, worst = error_of(check), f"the {check.statistic} of {result.label(check.quantity)}"
        largest, said = max(map(error_of, resolved)), [_lead(result, *found), *_rest(result, check)]
        # From n independent draws, a mean's error has the variance 1/n, and a log sd's 1/2n.
        implied = 1 / float(np.mean([c.error**2 * (1 + (c.statistic == "sd")) for c in margins]))
        claimed = 1 / float(np.mean([1 / check.ess for check in margins]))
    rhat = max((r.rhat for r in result.health.rows if not math.isnan(r.rhat)), default=math.nan)
    is_short = result.trouble.kind == "too few" and not result.differing
    return Trial(
        seed, result.verdict, tuple(filter(None, said)), error, worst, largest,
        result.verdict == "pass" or is_short, result.resolution, result.health.divergences, rhat,
        implied, claimed, drawn.seconds or 0.0, drawn.gradients, drawn.densities,
    )  # fmt: skip


def _lead(result: Comparison, check: Check, quantity: Quantity) -> str:
    words = ("too small", "too large") if check.statistic == "sd" else ("too low", "too high")
    said = (
        f"The {check.statistic} of {result.label(check.quantity)} is {words[check.error > 0]} by "
        f"{size(error_of(check))} sd{' on normal scores' * (not quantity.exact.is_gaussian)}, "
        "which is the run's worst error"
    )
    if result.verdict == "pass":
        return f"{said}, and is within chance."
    low, high = map(text.apart, np.quantile(quantity.draws, INTERVAL), quantity.exact.ppf(INTERVAL))
    return (
        f"{said}. Its central 89% is {low[0]} to {high[0]}, where the exact one is {low[1]} to "
        f"{high[1]}."
    )


def _rest(result: Comparison, worst: Check) -> Iterator[str]:
    """Why the run did not pass, and what to do."""
    if result.verdict == "pass":
        yield result.health.divergence_note or ""
        return
    yield from dict.fromkeys([result.cause or "", result.hole])
    if result.verdict == "fail":
        if worst.is_joint:
            yield from (
                f"Among the variables: {one.sentence()}" for one in result.explanation.findings[:1]
            )
        yield opening.next_steps(result)
    else:
        yield result.remedy


def _margins(checked: Assessment) -> Iterator[Margin]:
    if found := _worst(checked):
        with np.errstate(all="ignore"):
            yield histograms.margin(found[1], found[0].mcse)

"""Run one sampler on one problem, and measure its draws against the exact answer."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
import scipy

from analytic import InputError
from comparisons import problems, route
from comparisons.distributions.adapters import OldStyle
from comparisons.judge.judgement import Check
from comparisons.judge.scores import Quantity
from comparisons.run import histograms, opening
from comparisons.run.figure_values import Margin
from comparisons.scoring import isolation
from comparisons.scoring.cell_values import Cell, Trial
from comparisons.scoring.samplers import SamplerRun
from comparisons.scoring.worker import Job
from comparisons.targets.target import Assessment, Request, target_of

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


def _size(check: Check) -> float:
    """An sd is checked by its log."""
    return abs(math.expm1(min(check.error, 700)) if check.statistic == "sd" else check.error)


def _trial(seed: int, drawn: SamplerRun, checked: Assessment) -> Trial:
    result = checked.comparison
    resolved = [check for check in result.checks if check.resolution is not None]
    margins = [check for check in resolved if not check.is_joint]
    error, worst, implied, claimed = math.nan, "", math.nan, math.nan
    if len(margins) == 2 * len([*checked.answer.quantities()]) and all(
        c.is_computed for c in resolved
    ):
        largest = max(resolved, key=_size)
        error, worst = (
            _size(largest),
            f"the {largest.statistic} of {result.label(largest.quantity)}",
        )
        # From n independent draws, a mean's error has the variance 1/n, and a log sd's 1/2n.
        implied = 1 / float(np.mean([c.error**2 * (1 + (c.statistic == "sd")) for c in margins]))
        claimed = 1 / float(np.mean([1 / check.ess for check in margins]))
    rhat = max((r.rhat for r in result.health.rows if not math.isnan(r.rhat)), default=math.nan)
    said = tuple(opening.of_comparison(result, has_table=False))
    return Trial(
        seed, result.verdict, said, error, worst, result.resolution,
        result.health.divergences, rhat, implied, claimed, drawn.seconds or 0.0, drawn.gradients,
        drawn.densities,
    )  # fmt: skip


def _margins(checked: Assessment) -> Iterator[Margin]:
    """The variable that is furthest off, and the whitened combination that is."""
    result, normal = checked.comparison, OldStyle(scipy.stats.norm())
    variables = {one.name: one for one in checked.answer.quantities()}
    combinations = {
        axis: Quantity(result.label(axis), whitened.values[..., k], normal)
        for whitened in (
            checked.answer.whitened() if any(c.is_joint for c in result.checks) else ()
        )
        for k, axis in enumerate(whitened.axes)
    }
    for kind in variables, combinations:
        own = [check for check in result.checks if check.quantity in kind and check.is_computed]
        if own:
            check = max(own, key=lambda check: check.severity)
            with np.errstate(all="ignore"):
                yield histograms.margin(kind[check.quantity], check.mcse)

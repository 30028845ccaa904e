"""Check anyone's draws against an exact answer."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import ArrayLike

from analytic import InputError, Posterior
from analytic.spec.arrays import as_count
from comparisons.judge import distributions
from comparisons.judge.results import Comparison
from comparisons.judge.verdict import FALSE_ALARM, judge
from comparisons.reading.draws import Draws
from comparisons.regression import mistakes, quantities
from comparisons.regression.selection import Sample, select

BROUGHT_TOLERANCE = 0.2


def check(
    draws: Any,
    exact: Posterior | Mapping[str, Any],
    *,
    at: ArrayLike | None = None,
    at_row_sd: ArrayLike | None = None,
    var: Mapping[str, str] | None = None,
    only: Collection[str] | None = None,
    tolerance: float = BROUGHT_TOLERANCE,
    independent: bool = False,
    seed: int = 0,
) -> Comparison:
    """Say whether the draws follow the exact distribution: pass, fail or inconclusive.

    Parameters
    ----------
    draws
        A DataTree, a dict of arrays of shape (chain, draw, …), a DataFrame, or the path or paths
        of NetCDF, CmdStan or CSV files.
    exact
        A result of `analytic.fit`, or a frozen SciPy distribution for each variable by its name.
    at, at_row_sd
        The rows that `curve` and `prediction` were drawn at, unless the draws record them.
    var, only
        For a regression: the draws' name for each of ours, and which of ours to check.
    tolerance
        The coarsest resolution, in exact sds, that may pass.
    independent
        The draws are not a Markov chain, so their diagnostics are skipped.
    """
    as_count(seed, "seed", 0)
    if isinstance(exact, Posterior):
        exact.model.require_stated_scales("check draws")
        sample = select(Draws(draws), exact.model, at=at, at_row_sd=at_row_sd, var=var, only=only)
        return check_sample(sample, exact, tolerance, independent=independent, seed=seed)
    if not isinstance(exact, Mapping):
        raise InputError(
            "The exact answer must come from analytic.fit, or be a dict of frozen SciPy "
            f"distributions by name, not a {type(exact).__name__}."
        )
    if any(option is not None for option in (at, at_row_sd, var, only)):
        raise InputError("at, var and only are for regressions. Use the draws' names as the keys.")
    found = Draws(draws)
    result = judge("draws", distributions.case_of(found, exact, independent, seed), tolerance)
    return dataclasses.replace(result, unchecked=tuple(n for n in found.names if n not in exact))


def assert_matches(draws: Any, exact: Posterior | Mapping[str, Any], **options: Any) -> Comparison:
    """`check` for a test suite: anything but a pass raises, with the table of what differs."""
    __tracebackhide__ = True
    result = check(draws, exact, **options)
    if result.verdict != "pass":
        raise AssertionError(repr(result))
    return result


def check_sample(
    sample: Sample,
    exact: Posterior,
    tolerance: float,
    *,
    independent: bool = False,
    seed: int = 0,
    false_alarm: float = FALSE_ALARM,
) -> Comparison:
    name = "hyperprior" if exact.model.hyperpriors else "fixed"
    result = judge(
        name, quantities.case_of(sample, exact, independent, seed), tolerance, false_alarm
    )
    reasons, diagnosis = result.reasons, None
    if result.verdict != "pass" and sample.aliases:
        pairs = ", ".join(f"{ours} is {theirs}" for ours, theirs in sample.aliases.items())
        reasons += (f"In the draws, {pairs}.",)
    if result.verdict == "fail" and result.differing and sample.is_usable():
        diagnosis = mistakes.diagnose(sample, exact, result, independent)
    return dataclasses.replace(
        result, reasons=reasons, unchecked=sample.unchecked, diagnosis=diagnosis
    )

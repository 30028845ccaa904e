"""Check anyone's draws against an exact answer."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import ArrayLike

from analytic import InputError, Model, Posterior
from analytic.results.posterior import as_posterior
from analytic.spec.arrays import as_count
from comparisons.distributions import cases
from comparisons.distributions.laws import law_of
from comparisons.draws.reader import Draws
from comparisons.judge import findings
from comparisons.judge.verdict import judge
from comparisons.regression.judging import check_sample
from comparisons.regression.selection import open_draws, select
from comparisons.run.results import Comparison

BROUGHT_TOLERANCE = 0.2


def check(
    draws: Any,
    exact: Posterior | Model | Mapping[str, Any],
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
        of NetCDF, Zarr, NumPy, CmdStan or CSV files.
    exact
        A model or its fit, or a SciPy distribution for each variable by its name.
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
    if not isinstance(exact, Mapping):
        exact = as_exact(exact, "check")
        found = open_draws(draws, exact.model, at=at, var=var, only=only, independent=independent)
        sample = select(found, exact.model, at=at, at_row_sd=at_row_sd, var=var, only=only)
        return check_sample(sample, exact, tolerance)
    if any(option is not None for option in (at, at_row_sd, var, only)):
        raise InputError("at, var and only are for regressions. Use the draws' names as the keys.")
    if not exact:
        raise InputError("There is nothing to check: no exact distribution was given.")
    laws = {str(name): law_of(name, one) for name, one in exact.items()}
    shapes = {name: law.shape for name, law in laws.items()}
    found = Draws(draws, shapes, independent=independent)
    case, theirs = cases.case_of(found, laws, seed)
    result = Comparison(**vars(judge("draws", case, tolerance)))
    if result.differing:
        result = dataclasses.replace(result, explanation=findings.explain(result, theirs))
    unchecked = [name for name in found.names if name not in laws]
    unchecked += [*cases.unchecked(laws), *found.unchecked]
    assumed = tuple(f"{name} ~ {law.description}" for name, law in laws.items())
    return dataclasses.replace(
        result, unchecked=tuple(unchecked), remarks=found.remarks, assumed=assumed
    )


def as_exact(given: object, taker: str) -> Posterior:
    """The fit that draws of a regression are held against."""
    model = getattr(given, "model", given)
    if not isinstance(model, Model):
        others = " or a dict of SciPy distributions by name" if taker == "check" else ""
        raise InputError(
            f"The exact answer must be an analytic.Model, its fit{others}, and not a "
            f"{type(given).__name__}."
        )
    model.require_stated_scales("check draws")
    return as_posterior(given, taker)


def assert_matches(
    draws: Any, exact: Posterior | Model | Mapping[str, Any], **options: Any
) -> Comparison:
    """`check` for a test suite, with the same arguments. It returns the result if it passes.

    Anything else raises an `AssertionError`, whose message says what differs and what to do.
    """
    __tracebackhide__ = True
    result = check(draws, exact, **options)
    if result.verdict != "pass":
        raise AssertionError(repr(result))
    return result

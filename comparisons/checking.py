"""Check anyone's draws against an exact answer."""

import sys
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from analytic import InputError, Model, Posterior
from analytic.results.posterior import as_posterior
from analytic.spec.arrays import as_count, as_number
from comparisons.distributions import judging
from comparisons.problems import Problem
from comparisons.regression.judging import check_sample
from comparisons.regression.selection import open_draws, select
from comparisons.run.printable import Comparison

if TYPE_CHECKING:
    from comparisons.run.judged import Judged
    from comparisons.solving.taking import Taken

BROUGHT_TOLERANCE = 0.2


def check(
    draws: Any,
    exact: Any,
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
        An `analytic.Model` or its fit; a `pm.Model`, a `bambi.Model` or the result of `solve`; one
        of the `problems`; or a SciPy distribution for each variable by its name. There a tuple of
        names, such as ("mu", "s2"), takes a distribution of that many numbers.
    at, at_row_sd
        The rows that `curve` and `prediction` were drawn at, unless the draws record them.
    var, only
        The draws' name for each of the model's variables, and which of those to check.
    tolerance
        The coarsest resolution, in exact sds, that may pass.
    independent
        The draws are not a Markov chain, so their diagnostics are skipped.
    """
    as_count(seed, "seed", 0)
    if isinstance(exact, Mapping):
        require_no_regression_options(at, at_row_sd, var, only)
        return judging.judged(draws, exact, tolerance, independent, seed).comparison
    if isinstance(exact, Problem):
        require_no_regression_options(at, at_row_sd, var, only)
        return exact.check(draws, tolerance=tolerance, independent=independent)
    if is_own_model(exact):
        options = var, only, tolerance, independent, seed
        return of_own_model(draws, exact, at, at_row_sd, *options)[0].comparison
    exact = as_exact(exact, "check")
    found = open_draws(draws, exact.model, at=at, var=var, only=only, independent=independent)
    sample = select(found, exact.model, at=at, at_row_sd=at_row_sd, var=var, only=only)
    return check_sample(sample, exact, tolerance)


def is_own_model(given: object) -> bool:
    """Whether it is PyMC's, Bambi's or `solve`'s. None of them is imported to find out."""
    kinds = {"pymc": "Model", "bambi": "Model", "comparisons.solving.solution": "Solution"}
    loaded = (getattr(sys.modules[m], kind) for m, kind in kinds.items() if m in sys.modules)
    return isinstance(given, tuple(loaded))


def of_own_model(
    draws: Any,
    model: object,
    at: ArrayLike | None,
    at_row_sd: ArrayLike | None,
    var: Mapping[str, str] | None,
    only: Collection[str] | None,
    tolerance: float,
    independent: bool,
    seed: int,
) -> "tuple[Judged, Taken]":
    from comparisons.solving import judging, taking  # noqa: PLC0415  other checks need no PyMC

    if at is not None or at_row_sd is not None:
        raise InputError("at is for regressions. Put predictions in your model, as Deterministics.")
    as_number(tolerance, "The tolerance")
    taken = taking.Taken.of(draws, judging.brought_of(model), var, only, independent)
    return judging.against(taken, judging.exact_for(taken, model, seed), tolerance), taken


def require_no_regression_options(*options: object) -> None:
    if any(option is not None for option in options):
        raise InputError("at, var and only are for models. Use the draws' names as the keys.")


def as_exact(given: object, taker: str) -> Posterior:
    """The fit that draws of a regression are held against."""
    model = getattr(given, "model", given)
    if not isinstance(model, Model):
        raise InputError(
            "The exact answer must be an analytic.Model, its fit, a PyMC or Bambi model, or a dict "
            f"of SciPy distributions by name, and not a {type(given).__name__}."
        )
    model.require_stated_scales("check draws")
    return as_posterior(given, taker)


def assert_matches(draws: Any, exact: Any, **options: Any) -> Comparison:
    """`check` for a test suite, with the same arguments. It returns the result if it passes.

    Anything else raises an `AssertionError`, whose message says what differs and what to do.
    """
    __tracebackhide__ = True
    result = check(draws, exact, **options)
    if result.verdict != "pass":
        raise AssertionError(repr(result))
    return result

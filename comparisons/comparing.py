"""Sample a model with PyMC, and judge the draws against its exact answer."""

import dataclasses
from typing import Any

from numpy.typing import ArrayLike

from analytic import InputError
from analytic.spec.arrays import as_count
from analytic.spec.model import as_model
from comparisons import examining
from comparisons.budget import SAMPLED_TOLERANCE, Budget
from comparisons.checking import is_own_model
from comparisons.regression.comparing import compared
from comparisons.run.printable import Run
from comparisons.run.run_values import Provenance
from comparisons.solving.comparing import sampled
from pymc_models.running.sampling import Settings


def compare(
    model: Any,
    at: ArrayLike | None = None,
    *,
    at_row_sd: ArrayLike | None = None,
    seed: int = 0,
    tolerance: float = SAMPLED_TOLERANCE,
    draws: int = Settings.draws,
    chains: int = Settings.chains,
    max_draws: int | None = None,
    form: str = "auto",
    sampler: str = "nutpie",
    var_names: Any = None,
) -> Run:
    """Sample the model with PyMC, and judge the draws against the exact answer.

    Each chain starts with `draws` draws, and gets up to `max_draws` (by default ten times as many)
    if the resolution is coarser than `tolerance`.

    For an `analytic.Model`, a scale that is a number stays fixed. Any other is estimated for the
    `fixed` comparison, and for `hyperprior` has its own hyperprior or the default one. Without
    `at`, predictions are at up to 50 of the rows.

    A `pm.Model`, a `bambi.Model` or the result of `solve` is sampled as it is. `var_names` are the
    variables that its report shows.
    """
    budget = Budget(Settings(draws, chains, form=form, sampler=sampler), max_draws, tolerance)
    seed = as_count(seed, "seed", 0)
    if not is_own_model(model):
        examining.require_no_var_names(var_names)
        return compared(as_model(model, "compare"), at, at_row_sd, budget, seed)
    if at is not None or at_row_sd is not None or form != "auto":
        raise InputError("at and form are for regressions. Your own model is sampled as it is.")
    judged, taken, notes = sampled(model, budget, seed, var_names)
    run = examining.of_own_model(judged, taken, seed, var_names)
    return dataclasses.replace(
        run, kind="compare", provenance=Provenance.now(seed, sampler), remarks=tuple(notes)
    )

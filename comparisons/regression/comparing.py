"""The three comparisons: `fixed` and `hyperprior`, which are tests, and `plug-in`."""

import numpy as np
from numpy.typing import ArrayLike

from analytic import DefaultPrior, Model, Posterior, fit
from analytic.spec import limits
from analytic.spec.arrays import Array, as_count, as_row_sd
from analytic.spec.model import as_model
from analytic.spec.scales import Fixed
from comparisons.judge.verdict import FALSE_ALARM
from comparisons.regression import plug_in, run_builder
from comparisons.regression.budget import Budget, sample_and_judge
from comparisons.regression.run_builder import Tested
from comparisons.run.results import Run
from comparisons.run.values import Provenance
from pymc_models.running.sampling import Settings

SAMPLED_TOLERANCE = 0.03


def compare(
    model: Model,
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
) -> Run:
    """Sample the model with PyMC, and judge the draws against the exact answer.

    A scale that is a number stays fixed. Any other is estimated for the `fixed` comparison, and for
    `hyperprior` has its own hyperprior or the default one. Without `at`, predictions are at up to
    50 of the rows. Each chain starts with `draws` draws, and gets up to `max_draws` (by default ten
    times as many) if the resolution is coarser than `tolerance`.
    """
    model = as_model(model, "compare")
    budget = Budget(Settings(draws, chains, form=form, sampler=sampler), max_draws, tolerance)
    if at is None:
        some = run_builder.some_rows(model)
        at, at_row_sd = some.design, some.row_sd
    design = model.as_design(at)
    limits.require_within(len(design), limits.MAX_CHECKED_POINTS, "prediction points", "Use fewer.")
    row_sd = as_row_sd(at_row_sd, len(design))
    estimated, tests, notes = run_tests(model, design, row_sd, budget, as_count(seed, "seed", 0))
    notes += tests[-1].exact.predict(design, row_sd).notes
    return run_builder.assemble("compare", estimated, tests, Provenance.now(seed, sampler), notes)


def run_tests(
    model: Model, at: Array, row_sd: Array | None, budget: Budget, seed: int
) -> tuple[Posterior, list[Tested], list[str]]:
    """The plug-in's fit, the tests and any notes. Exact work comes first, as it may refuse."""
    full = fit(model.with_scales(**dict.fromkeys(model.estimated, DefaultPrior())))
    estimated = plug_in.estimate(model) if full.model.hyperpriors else full
    fixed, notes = plug_in.at_estimates(estimated), []
    if estimated.maxima and estimated.maxima[0].is_limit:
        free = full.model.hyperpriors
        fixed = model.with_scales(
            **{w: Fixed(float(full.scale_marginal(f"{w}_sd").ppf(0.5))) for w in free}
        )
        medians = ", ".join(f"{which} {fixed.scales[which]}" for which in free)
        notes.append(
            f"A limit cannot be sampled, so fixed uses the posterior medians ({medians}). "
            "The plug-in is judged at the limit."
        )
    references = [fit(fixed), full] if full.model.hyperpriors else [full]
    seeds = np.random.SeedSequence(seed).generate_state(len(references)).tolist()
    tests = [
        sample_and_judge(exact, at, row_sd, budget, own_seed, FALSE_ALARM / len(references))
        for exact, own_seed in zip(references, seeds, strict=True)
    ]
    return estimated, tests, notes

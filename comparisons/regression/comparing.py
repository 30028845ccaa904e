"""A regression's three comparisons: `fixed` and `hyperprior`, which are tests, and `plug-in`."""

import dataclasses

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from analytic import InputError, Model, Posterior, fit
from analytic.spec import limits
from analytic.spec.arrays import Array, as_row_sd
from comparisons.budget import Budget, Look
from comparisons.judge.verdict import FALSE_ALARM
from comparisons.regression import plug_in_gap, run_builder
from comparisons.regression.judging import check_sample
from comparisons.regression.run_builder import Tested
from comparisons.regression.selection import Sample, open_draws, select
from comparisons.run.printable import Run
from comparisons.run.run_values import Provenance
from pymc_models.running import sampling


def compared(
    model: Model, at: ArrayLike | None, at_row_sd: ArrayLike | None, budget: Budget, seed: int
) -> Run:
    model.require_rows("compare")
    if at is None:
        some = run_builder.some_rows(model)
        at, at_row_sd = some.design, some.row_sd
    design = model.as_design(at)
    limits.require_within(len(design), limits.MAX_CHECKED_POINTS, "prediction points", "Use fewer.")
    row_sd = as_row_sd(at_row_sd, len(design))
    estimated, tests, notes = run_tests(model, design, row_sd, budget, seed)
    notes += tests[-1].exact.predict(np.asarray(tests[-1].sample.at), row_sd).notes
    provenance = Provenance.now(seed, budget.first.sampler)
    return run_builder.assemble("compare", estimated, tests, provenance, notes)


def run_tests(
    model: Model, at: Array, row_sd: Array | None, budget: Budget, seed: int
) -> tuple[Posterior, list[Tested], list[str]]:
    """The plug-in's fit, the tests and any notes. Exact work comes first, as it may refuse."""
    if model.has_relevance:
        return _of_kept_weights(model, at, row_sd, budget, seed)
    full = fit(model.integrating_estimates())
    estimated = plug_in_gap.estimate(model) if full.model.is_integrated else full
    fixed, notes = plug_in_gap.at_estimates(estimated), []
    if estimated.maxima and estimated.maxima[0].is_limit:
        free = {which: f"{which}_sd" for which in full.model.hyperpriors}
        values = {name: float(full.scale_marginal(sd).ppf(0.5)) for name, sd in free.items()}
        # Their means, unlike their medians, are sure to be possible together.
        fixed = model.with_values(values | {n: one.mean for n, one in full.correlations.items()})
        medians = ", ".join(f"{which} {fixed.scales[which]}" for which in free)
        notes.append(
            f"A limit cannot be sampled, so fixed uses the posterior medians ({medians}). "
            "The plug-in is judged at the limit."
        )
    references = [fit(fixed), full] if full.model.is_integrated else [full]
    seeds = np.random.SeedSequence(seed).generate_state(len(references)).tolist()
    tests = [
        sample_and_judge(exact, at, row_sd, budget, own_seed, FALSE_ALARM / len(references))
        for exact, own_seed in zip(references, seeds, strict=True)
    ]
    return estimated, tests, notes


def _of_kept_weights(
    model: Model, at: Array, row_sd: Array | None, budget: Budget, seed: int
) -> tuple[Posterior, list[Tested], list[str]]:
    """A pruned weight is exactly 0, so there is nothing of it to sample."""
    learnt = fit(model)
    kept = [j for j, name in enumerate(model.names) if name not in learnt.pruned]
    if not kept:
        raise InputError("Relevance pruned every weight, so there is nothing to sample.")
    exact = fit(learnt.settled.with_columns(kept))
    tested = sample_and_judge(exact, at[:, kept], row_sd, budget, seed, FALSE_ALARM)
    said = (
        f"fixed is over the {len(kept):,} weights that were kept, at the estimated sds. Relevance "
        "has no hyperpriors, so there is no other comparison."
    )
    return exact, [tested], [*learnt.notes, said]


def sample_and_judge(
    exact: Posterior,
    at: Array,
    at_row_sd: Array | None,
    budget: Budget,
    seed: int,
    false_alarm: float,
) -> Tested:
    model = exact.model

    def look(
        settings: sampling.Settings, own_seed: int, level: float
    ) -> Look[tuple[xr.DataTree, Sample]]:
        tree = sampling.run(model, at, at_row_sd, own_seed, settings)
        sample = select(open_draws(tree, model), model)
        return Look(check_sample(sample, exact, budget.tolerance, level), (tree, sample))

    last, notes = budget.spend(look, len(model.names) + 2 * len(at), seed, false_alarm)
    result = dataclasses.replace(last.result, form=last.kept[0].attrs["form"])
    return Tested(exact, result, *last.kept, tuple(notes))

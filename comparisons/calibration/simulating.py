"""Simulation-based calibration: simulate from the prior, refit, and rank the truth."""

import contextlib
import os
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from analytic import Flat, InputError, Model, MultivariateNormal
from analytic.spec import limits
from analytic.spec.arrays import as_count
from analytic.spec.blocks import NOISE
from analytic.spec.errors import listed
from analytic.spec.model import as_model
from analytic.spec.rows import Rows
from comparisons.calibration import journals, parallel
from comparisons.calibration.journals import Simulation
from comparisons.criticism.exhibits import gather
from comparisons.draws.names import element_name
from comparisons.judge import diagnostics
from comparisons.judge.ranks import RANKS, judge_ranks
from comparisons.regression import forward, regression_groups
from comparisons.run.printable import Run
from comparisons.run.run_values import ModelCard, Provenance
from comparisons.targets.regression_target import RegressionTarget
from comparisons.targets.target import Request

type Sampler = Callable[[Model, int], Any]


def calibrate(
    model: Model,
    *,
    simulations: int = 200,
    seed: int = 0,
    sampler: str | Sampler = "nutpie",
    draws: int = 500,
    chains: int = 4,
    form: str = "whitened",
    executor: Executor | None = None,
    journal: str | os.PathLike[str] | None = None,
) -> Run:
    """Test a sampler on data simulated from the model's own prior. No exact answer is used.

    Parameters
    ----------
    sampler
        "nutpie" or "pymc", which take `draws`, `chains` and `form`; or your own function of
        (model, seed), which returns draws of the weights and free scales as `check` takes them.
    executor
        Any `concurrent.futures` executor. By default, a pool of local processes.
    journal
        A folder for the finished simulations of "nutpie" or "pymc". A later call with the same
        model, seed, settings and code goes on from them. Your own sampler gets no journal: nothing
        can tell whether it, or something that it calls, has changed.
    """
    model = as_model(model, "calibrate")
    parallel.require_executor(executor)
    model.require_stated_scales("calibrate")
    model.require_rows("calibrate")
    if not model.is_proper:
        improper = [model.names[j] for j in model.columns_with(Flat)]
        improper += [f"{which}_sd" for which, one in model.hyperpriors.items() if not one.is_proper]
        raise InputError(
            f"Cannot calibrate with an improper prior (Flat or Jeffreys), as on "
            f"{listed(improper)}, because nothing can be simulated from it. Use proper priors, "
            "such as Normal(0, 10) for a column and HalfNormal(1) for a scale."
        )
    count = as_count(simulations, "simulations")
    limits.require_within(count, limits.MAX_SIMULATIONS, "simulations", "Use fewer.")
    model, seed = model.frozen(), as_count(seed, "seed", 0)
    card = ModelCard.of(model)
    path, remarks = None, []
    if isinstance(sampler, str):
        settings = {"sampler": sampler, "draws": draws, "chains": chains, "form": form}
        function: Sampler = own_sampler(**settings)
        provenance = Provenance.now(seed, f"{sampler}, {form} form")
        if journal is not None:
            path = journals.path_for(journal, settings, card.data_hash, _priors(model), seed)
    elif callable(sampler):
        function, provenance = sampler, Provenance.now(seed, "the user's own")
        if journal is not None:
            remarks.append("No journal was used, since your own sampler may change between runs.")
    else:
        raise InputError(f'The sampler must be "nutpie", "pymc" or a function, not {sampler!r}.')

    with journals.opened(path, len(_names(model))) as (done, record):
        waiting = [index for index in range(count) if index not in done]
        task = partial(simulate, model, function, seed)
        results = parallel.completed(task, waiting, executor, "Simulating")
        with contextlib.closing(results):
            for simulation in results:
                record(simulation)
    finished = [done[index] for index in range(count)]
    ranks = np.array([simulation.ranks for simulation in finished])
    result = judge_ranks(_names(model), ranks, sum(not one.healthy for one in finished))
    if reused := count - len(waiting):
        remarks.append(f"{reused:,} simulations were kept from an earlier run.")
    return Run(
        kind="calibrate",
        provenance=provenance,
        remarks=tuple(remarks),
        model=card,
        calibration=result,
        exhibits=gather(
            {
                "shown": partial(regression_groups.shown_rows, model, None, seed),
                "prior_predictive": partial(regression_groups.prior_predictive, model, seed),
            }
        ),
    )


def simulate(model: Model, sampler: Sampler, seed: int, index: int) -> Simulation:
    rng = np.random.default_rng([seed, index])
    weights, sds = forward.draw_prior(model, rng)
    rows = model.rows
    targets = forward.replicate(rows, weights, sds[NOISE], rng)
    simulated = model.with_rows(Rows(rows.design, targets, rows.row_sd))
    free = [*model.hyperpriors, *model.free_correlations]
    only = ["weights", *(f"{which}_sd" for which in model.hyperpriors), *model.free_correlations]
    drawn_by = sampler(simulated, int(rng.integers(2**31)))
    target = RegressionTarget(simulated, Request(only=only))
    sample = target.sample_of(match := target.read(drawn_by)[1])

    drawn_weights, noise_sd = sample.weights, sample.with_fixed[NOISE]
    assert drawn_weights is not None
    true_fit = forward.log_likelihood(simulated, weights, sds[NOISE])
    truth = [*weights, *(sds[name] for name in free), true_fit]
    drawn = [*sample.columns.values(), *(sample.with_fixed[name] for name in free)]
    drawn.append(forward.log_likelihood(simulated, drawn_weights, noise_sd))
    if drawn[0].size < RANKS - 1:
        raise InputError(f"Each fit must give at least {RANKS - 1} draws, not {drawn[0].size}.")

    # Thinned evenly, healthy draws are close to independent, as uniform ranks need.
    kept = np.linspace(0, drawn[0].size - 1, RANKS - 1).astype(int)
    ranks = [int((d.ravel()[kept] < true).sum()) for d, true in zip(drawn, truth, strict=True)]
    named = dict(zip(_names(model), drawn, strict=True))
    health = diagnostics.assess(named, match.draws, min_ess=RANKS)
    return Simulation(index, ranks, not (health.problems or health.divergences))


def _priors(model: Model) -> object:
    """In full, which the repr of a large array is not."""
    joint = [
        (columns.tolist(), one.mean.tolist(), one.cov.tolist())
        for columns, one in model.joint_priors
    ]
    own = [None if isinstance(one, MultivariateNormal) else one for one in model.column_priors]
    return own, joint, model.scales, model.correlated


def _names(model: Model) -> list[str]:
    weights = [element_name("weights", [name]) for name in model.names]
    sds = (f"{which}_sd" for which in model.hyperpriors)
    return [*weights, *sds, *model.free_correlations, "log likelihood"]


def own_sampler(**settings: Any) -> Sampler:
    """Short, cautious runs: the prior simulates some awkward data sets."""

    def sample(model: Model, seed: int) -> Any:
        import pymc_models  # noqa: PLC0415  only the workers need PyMC

        return pymc_models.sample(
            model, seed=seed, tune=300, target_accept=0.95, progress=False, **settings
        )

    return sample

"""Is the model any good? Predictive checks, leave-one-out and prior sensitivity.

None of this enters the verdict, which is about the sampler alone.
"""

import math
import warnings

import arviz_stats
import numpy as np
import scipy.stats
import xarray as xr
from arviz_base import from_dict
from arviz_stats.base import array_stats

import analytic
from analytic import LKJ, InputError, Model, Posterior, Uniform
from analytic.spec.arrays import Array
from analytic.spec.blocks import NOISE
from analytic.spec.scales import fixed_sds
from comparisons import text
from comparisons.draws.names import element_name
from comparisons.regression import forward
from comparisons.regression.selection import Sample
from comparisons.run import model_checks
from comparisons.run.figure_values import ExactLoo, Replicates, Sensitivity, ShownRows, numbers

_REPLICATES = 400
_THINNED = 4_000  # draws in all, for importance sampling
_MOST_SCALED = 250


def prior_predictive(model: Model, shown: ShownRows, rng: np.random.Generator) -> Replicates:
    if not model.is_proper:
        raise InputError("A prior is improper, so no data can be simulated from it.")
    weights, sds = zip(*(forward.draw_prior(model, rng) for _ in range(_REPLICATES)), strict=True)
    return _replicates(model, shown, np.array(weights), np.array([sd[NOISE] for sd in sds]), rng)


def posterior_predictive(
    model: Model, sample: Sample, shown: ShownRows, rng: np.random.Generator
) -> Replicates:
    weights, noise_sd = _complete(model, sample)
    chosen = tuple(rng.integers(size, size=_REPLICATES) for size in noise_sd.shape)
    return _replicates(model, shown, weights[chosen], noise_sd[chosen], rng)


def _replicates(
    model: Model, shown: ShownRows, weights: Array, noise_sd: Array, rng: np.random.Generator
) -> Replicates:
    rows = model.rows[np.array(shown.rows[: shown.unselected])]
    return model_checks.replicates(forward.replicate(rows, weights, noise_sd, rng), rows.targets)


def leave_one_out(exact: Posterior, sample: Sample, shown: ShownRows) -> ExactLoo:
    weights, noise_sd = (values[:, _thinning(values)] for values in _complete(exact.model, sample))
    rows = exact.model.rows[np.array(shown.rows)]
    found = analytic.leave_one_out(exact, shown.rows)
    if np.isnan(found.pit).any():
        raise InputError("Leaving out some row makes the posterior improper.")
    sd = noise_sd[..., None] * rows.relative_sd
    pointwise = scipy.stats.norm.logpdf(rows.targets, weights @ rows.design.T, sd)
    tree = from_dict(
        {"posterior": {"weights": weights[..., :20]}, "log_likelihood": {"t": pointwise}}
    )
    with warnings.catch_warnings(action="ignore"):  # the report itself speaks of a high Pareto k
        psis = arviz_stats.loo(tree, pointwise=True)
        p_value = array_stats.uniformity_test(found.pit[: shown.unselected])[0]
    return ExactLoo(
        numbers(found.log_density), numbers(found.pit), float(p_value),
        numbers(psis.elpd_i), numbers(psis.pareto_k), float(psis.good_k),
    )  # fmt: skip


def log_densities(model: Model, sample: Sample) -> xr.Dataset:
    """What power-scaling scales: the likelihood, and the priors that the user chose.

    Under a hyperprior a block's prior is the model's structure, and is left alone.
    """
    weights, noise_sd = _complete(model, sample)
    mean, sd = model.prior_given(dict.fromkeys(model.scales, np.inf) | fixed_sds(model.scales))
    standard = (weights - mean) / sd
    for columns, joint in model.joint_priors:
        standard[..., columns] = standard[..., columns] @ np.linalg.inv(joint.root).T
    prior = np.zeros(noise_sd.shape)
    for term in model.correlated:
        if isinstance(term.prior, LKJ):
            prior += (term.prior.eta - 1) * np.linalg.slogdet(
                term.matrix(sample.correlations)
            ).logabsdet
        else:
            sets, root = model.levels_of(term), np.linalg.cholesky(term.matrix(term.fixed))
            standard[..., sets] = standard[..., sets] @ np.linalg.inv(root).T
    prior -= (standard**2).sum(-1) / 2
    for which, scale in model.hyperpriors.items():
        if scale.is_proper and not isinstance(scale.prior, Uniform):
            log_value = scale.power * np.log(sample.sds[which])
            prior += scale.prior.log_density(log_value) - log_value
    values = {"prior": prior, "likelihood": forward.log_likelihood(model, weights, noise_sd)}
    return xr.Dataset({name: (("chain", "draw"), value) for name, value in values.items()})


def sensitivity(model: Model, sample: Sample) -> tuple[Sensitivity, ...]:
    """By ArviZ's power-scaling, the most sensitive to the prior first."""
    densities = log_densities(model, sample)
    if not densities["prior"].any():
        raise InputError("Every prior is flat, so there is none to scale.")
    named = sample.hyperparameters
    for column in text.spread(len(model.names), _MOST_SCALED):
        named[element_name("weights", [model.names[column]])] = sample.columns[column]
    kept = _thinning(sample.columns[0])
    prior, likelihood = (density.to_numpy()[:, kept] for density in densities.values())
    return model_checks.sensitivities({n: v[:, kept] for n, v in named.items()}, prior, likelihood)


def _complete(model: Model, sample: Sample) -> tuple[Array, Array]:
    weights = sample.weights(model)
    if weights is None or not sample.is_complete(model):
        raise InputError("It needs draws of every weight and free scale.")
    if not sample.is_usable():
        raise InputError("Some draws are NaN, infinite, constant or impossible.")
    if weights[..., 0].size < 100:
        raise InputError("There are too few draws.")
    return weights, np.broadcast_to(sample.with_fixed(model)[NOISE], weights.shape[:2])


def _thinning(values: Array) -> slice:
    return slice(None, None, math.ceil(values.shape[0] * values.shape[1] / _THINNED))

"""The same density in variables that NUTS finds easy, on the rows' triangular factor.

The weights are a function of the scales and of a vector that is close to Normal(0, I) whatever the
scales are, so there is no funnel. PyMC still evaluates prior × likelihood at those weights. A poor
map would cost only speed; the Jacobian and the reduced rows are what `density_check` confirms.
"""

import math
from typing import Any

import numpy as np
import pymc as pm
import scipy.linalg

from analytic.spec.blocks import NOISE, MultivariateNormal
from analytic.spec.model import Model
from analytic.spec.priors import Normal
from analytic.spec.scales import fixed_sds
from pymc_models.forms import pymc_correlations, pymc_priors
from pymc_models.forms.pymc_correlations import Triangle
from pymc_models.forms.pymc_priors import Given, StatedScale, Tensor


def rough_scales(model: Model) -> dict[str, float]:
    """For each scale, an sd of the right order of magnitude."""
    factor, count = model.summary.factor, model.summary.count
    size = float(np.linalg.norm(factor[:, -1])) or 1.0
    residual = abs(factor[-1, -1]) if len(factor) > len(model.names) else 0.0
    guesses = {
        which: size / (float(np.linalg.norm(factor[:, columns])) or 1.0)
        for which, columns in model.scaled_columns.items()
    }
    guesses[NOISE] = (residual if residual > 1e-12 * size else size) / math.sqrt(count)
    guesses |= fixed_sds(model.scales)
    return _refined(model, guesses) if len(guesses) > 2 and model.hyperpriors else guesses


def _refined(model: Model, guesses: dict[str, float]) -> dict[str, float]:
    """Several blocks share their axes only near one ratio of their sds, so that must be typical.

    Each sd moves to what its term leaves unexplained, over the share of its rows that are free.
    """
    terms = penalties(model)
    counts = [*map(len, model.scaled_columns.values()), model.summary.count]
    for _ in range(10):
        stacked = _stacked(terms, guesses)
        q = np.linalg.qr(stacked[:, :-1]).Q
        residual, leverage = stacked[:, -1] - q @ (stacked[:, -1] @ q), (q**2).sum(1)
        ends = np.cumsum([len(term) for term in terms])
        parts = zip(
            guesses, counts, np.split(residual, ends), np.split(leverage, ends), strict=False
        )
        # One more row, at the present sd, keeps an sd from running to 0.
        guesses = guesses | {
            name: guesses[name] * math.sqrt((own @ own + 1) / (count - used.sum() + 1))
            for name, count, own, used in parts
            if name in model.hyperpriors
        }
    return guesses


def penalties(model: Model) -> list[np.ndarray]:
    """[A b] for each term ‖b − Aw‖² of −2 log density, at sd 1: each scale's, then own priors'."""
    mean, sd = model.own_moments()
    prior = np.column_stack([np.diag(1 / sd), mean / sd])
    for columns, joint in model.joint_priors:
        prior[columns] = np.linalg.solve(joint.root, prior[columns])
    blocks = (prior[columns] for columns in model.scaled_columns.values())
    return [*blocks, model.summary.factor, prior[model.columns_with((Normal, MultivariateNormal))]]


def stacked_penalties(model: Model) -> np.ndarray:
    return _stacked(penalties(model), rough_scales(model))


def _stacked(terms: list[np.ndarray], sds: dict[str, float]) -> np.ndarray:
    return np.vstack([term / sd for term, sd in zip(terms, (*sds.values(), 1.0), strict=True)])


def data(model: Model) -> dict[str, Any]:
    """Choose axes along which the penalties are all diagonal, or nearly so.

    It is the generalised SVD of the first (a block's prior, or else the rows) against the others.
    """
    terms, stacked = penalties(model), stacked_penalties(model)
    q, triangle = np.linalg.qr(stacked[:, :-1])
    has_free_block = bool(model.scaled_columns.keys() & model.hyperpriors.keys())
    if len(model.scaled_columns) > 1 and has_free_block:
        axes = _within_blocks(model, triangle)
        log_det = np.linalg.slogdet(axes).logabsdet
    else:
        first = terms[: max(len(model.scaled_columns), 1)]
        turn = np.linalg.svd(q[: sum(map(len, first))]).Vh.T
        axes = scipy.linalg.solve_triangular(triangle, turn)
        log_det = -np.log(np.abs(np.diag(triangle))).sum()
    centre = scipy.linalg.solve_triangular(triangle, q.T @ stacked[:, -1])
    along = [(term[:, :-1] @ axes, term[:, -1] - term[:, :-1] @ centre) for term in terms]
    summary, of_scale = model.summary, dict(zip(model.scales, along, strict=False))
    # A correlation adds a term in the product of its two blocks' weights.
    pairs = [
        (of_scale[term.scales[i]], of_scale[term.scales[j]])
        for term in model.correlated
        for i, j in term.pairs.values()
    ]
    curvatures = [(slopes**2).sum(0) for slopes, _ in along]
    curvatures += [2 * (a * b).sum(0) for (a, _), (b, _) in pairs]
    pulls = [misfit @ slopes for slopes, misfit in along]
    across = [a_misfit @ b + b_misfit @ a for (a, a_misfit), (b, b_misfit) in pairs]
    # That pull takes the other block to be at its centre, which makes a funnel as its sd nears 0.
    pulls += map(np.zeros_like, across) if has_free_block else across
    return {
        "axes": axes,
        "centre": centre,
        "log_det_axes": log_det,
        "curvatures": np.array(curvatures),
        "pulls": np.array(pulls),
        "reduced_design": summary.factor[:, :-1],
        "reduced_targets": summary.factor[:, -1],
        "dropped_rows": float(summary.count - len(summary.factor)),
        "log_row_sd": summary.log_row_sd or 0.0,
    }


def _within_blocks(model: Model, triangle: np.ndarray) -> np.ndarray:
    """Axes that each move one block, and the unscaled columns to make up for it.

    An axis that moved two would give a funnel wherever the sd of one is near 0.
    """
    axes, rest = np.zeros_like(triangle), np.flatnonzero([p is not None for p in model.priors])
    q, root = np.linalg.qr(triangle[:, rest])
    axes[np.ix_(rest, rest)] = inverse = np.linalg.inv(root)
    for columns in model.scaled_columns.values():
        shared = q.T @ triangle[:, columns]
        _, lengths, turn = np.linalg.svd(triangle[:, columns] - q @ shared, full_matrices=False)
        axes[np.ix_(columns, columns)] = own = turn.T / lengths
        axes[np.ix_(rest, columns)] = -inverse @ shared @ own
    return axes


def declare(model: Model, given: Given) -> StatedScale:
    """Add the model's variables to the open `pm.Model`, and return the noise's scale."""
    scales = pymc_priors.declare_scales(model, given)
    noise = scales[NOISE]
    roots = pymc_priors.declare_roots(model, scales, given)
    factors = _precisions(model, scales, roots)
    precision, pull = (
        sum(terms[i] * factor for i, factor in enumerate(factors))
        for terms in (given["curvatures"], given["pulls"])
    )
    whitened = pm.Flat("whitened", shape=len(model.names))
    along_axes = pull / precision + whitened / pm.math.sqrt(precision)
    weights = pm.Deterministic(
        "weights", given["centre"] + given["axes"] @ along_axes, dims="column"
    )
    pm.Potential("jacobian", given["log_det_axes"] - pm.math.log(precision).sum() / 2)

    prior = pm.Normal.dist(**pymc_priors.weight_prior(scales, given, slice(None)))
    log_prior = pm.logp(prior, weights)[pymc_priors.independent_columns(model)].sum()
    for i, (columns, _) in enumerate(model.joint_priors):
        joint = pm.MvNormal.dist(**pymc_priors.joint_prior(i, columns, given))
        log_prior += pm.logp(joint, weights[columns])
    for term, root in zip(model.correlated, roots, strict=True):
        effects = [weights[columns] for columns in model.levels_of(term).T]
        log_prior += pymc_correlations.log_density(root, effects)
    pm.Potential("prior", log_prior)

    # The rotation that made the factor turned every other row into 0 ~ Normal(0, noise sd).
    kept = pm.Normal.dist(given["reduced_design"] @ weights, **noise.for_normal())
    dropped = given["dropped_rows"] * pm.logp(pm.Normal.dist(0, **noise.for_normal()), 0.0)
    likelihood = pm.logp(kept, given["reduced_targets"]).sum() + dropped - given["log_row_sd"]
    pm.Potential("likelihood", likelihood)
    return noise


def _precisions(
    model: Model, scales: dict[str, StatedScale], roots: list[Triangle]
) -> list[Tensor]:
    """The factor on each of `data`'s curvatures: of scales, own priors and correlations."""
    diagonal, across = {name: 1 / scale.sd**2 for name, scale in scales.items()}, []
    for term, root in zip(model.correlated, roots, strict=True):
        rows = pymc_correlations.inverse(root)
        diagonal |= {n: sum(row[i] ** 2 for row in rows[i:]) for i, n in enumerate(term.scales)}
        across += [sum(row[i] * row[j] for row in rows[j:]) for i, j in term.pairs.values()]
    return [*diagonal.values(), 1.0, *across]

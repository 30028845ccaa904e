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

from analytic.spec.blocks import NOISE
from analytic.spec.model import Model
from analytic.spec.priors import Normal
from analytic.spec.scales import fixed_sds
from pymc_models.forms import priors
from pymc_models.forms.priors import Given, Stated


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
    return guesses | fixed_sds(model.scales)


def penalties(model: Model) -> list[np.ndarray]:
    """[A b] for each term ‖b − Aw‖² of −2 log density, at sd 1: each scale's, then own priors'."""
    mean, sd = model.own_moments()
    prior = np.column_stack([np.diag(1 / sd), mean / sd])
    blocks = (prior[columns] for columns in model.scaled_columns.values())
    return [*blocks, model.summary.factor, prior[model.columns_with(Normal)]]


def stacked_penalties(model: Model) -> np.ndarray:
    terms = zip(penalties(model), (*rough_scales(model).values(), 1.0), strict=True)
    return np.vstack([term / sd for term, sd in terms])


def data(model: Model) -> dict[str, Any]:
    """Choose axes along which the penalties are all diagonal, or nearly so.

    It is the generalised SVD of the first (a block's prior, or else the rows) against the others.
    """
    terms, stacked = penalties(model), stacked_penalties(model)
    q, triangle = np.linalg.qr(stacked[:, :-1])
    diagonal = np.abs(np.diag(triangle))
    turn = np.linalg.svd(q[: len(terms[0])]).Vh.T
    axes = scipy.linalg.solve_triangular(triangle, turn)
    centre = scipy.linalg.solve_triangular(triangle, q.T @ stacked[:, -1])
    along = [(term[:, :-1] @ axes, term[:, -1] - term[:, :-1] @ centre) for term in terms]
    summary = model.summary
    return {
        "axes": axes,
        "centre": centre,
        "log_det_axes": -np.log(diagonal).sum(),
        "curvatures": np.array([(slopes**2).sum(0) for slopes, _ in along]),
        "pulls": np.array([misfit @ slopes for slopes, misfit in along]),
        "reduced_design": summary.factor[:, :-1],
        "reduced_targets": summary.factor[:, -1],
        "dropped_rows": float(summary.count - len(summary.factor)),
        "log_row_sd": summary.log_row_sd or 0.0,
    }


def declare(model: Model, given: Given) -> Stated:
    """Add the model's variables to the open `pm.Model`, and return the noise's scale."""
    scales = priors.declare_scales(model, given)
    noise = scales[NOISE]
    precision, pull = (
        sum((terms[i] / scale.sd**2 for i, scale in enumerate(scales.values())), terms[-1])
        for terms in (given["curvatures"], given["pulls"])
    )
    whitened = pm.Flat("whitened", shape=len(model.names))
    along_axes = pull / precision + whitened / pm.math.sqrt(precision)
    weights = pm.Deterministic(
        "weights", given["centre"] + given["axes"] @ along_axes, dims="column"
    )
    pm.Potential("jacobian", given["log_det_axes"] - pm.math.log(precision).sum() / 2)

    prior = pm.Normal.dist(**priors.weight_prior(scales, given, slice(None)))
    pm.Potential("prior", pm.logp(prior, weights)[priors.proper_columns(model)].sum())

    # The rotation that made the factor turned every other row into 0 ~ Normal(0, noise sd).
    kept = pm.Normal.dist(given["reduced_design"] @ weights, **noise.for_normal())
    dropped = given["dropped_rows"] * pm.logp(pm.Normal.dist(0, **noise.for_normal()), 0.0)
    likelihood = pm.logp(kept, given["reduced_targets"]).sum() + dropped - given["log_row_sd"]
    pm.Potential("likelihood", likelihood)
    return noise

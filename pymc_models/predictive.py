"""The curve and a new observation at new rows, as PyMC draws them."""

import numpy as np
import pymc as pm

from analytic.spec.arrays import Array
from pymc_models.priors import Tensor


def declare(weights: Tensor, noise_sd: Tensor, at: Array, row_sd: Array | None) -> list[Tensor]:
    curve = pm.Deterministic("curve", weights @ pm.Data("at", at).T)
    return [curve, pm.Normal("prediction", mu=curve, sigma=noise_sd * pm.Data("at_row_sd", row_sd))]


def draw(
    weights: Array, noise_sd: Array, at: Array, row_sd: Array, rng: np.random.Generator
) -> list[Array]:
    """For every posterior draw at once, and uncompiled: it is one product and one random array."""
    with pm.Model():
        given = pm.Data("weights", weights), pm.Data("noise_sd", noise_sd)[..., None]
        variables = declare(*given, at, row_sd)
    return list(pm.draw(variables, random_seed=rng, mode="FAST_COMPILE"))

"""The curve and a new observation at new rows, as PyMC draws them."""

import numpy as np
import pymc as pm

from analytic.spec.arrays import Array
from pymc_models.forms.pymc_priors import StatedScale, Tensor


def declare(weights: Tensor, noise: StatedScale, at: Array, row_sd: Array | None) -> list[Tensor]:
    curve = pm.Deterministic("curve", weights @ pm.Data("at", at).T)
    spread = noise.for_normal(pm.Data("at_row_sd", row_sd))
    return [curve, pm.Normal("prediction", mu=curve, **spread)]


def draw(
    weights: Array, noise: StatedScale, at: Array, row_sd: Array, rng: np.random.Generator
) -> list[Array]:
    """For every posterior draw at once, and uncompiled: it is one product and one random array."""
    with pm.Model(model=None):
        each = StatedScale(pm.Data("noise", np.asarray(noise.value))[..., None], noise.on)
        variables = declare(pm.Data("weights", weights), each, at, row_sd)
    return list(pm.draw(variables, random_seed=rng, mode="FAST_COMPILE"))

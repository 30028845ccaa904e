"""The model as a textbook writes it: a prior on the weights, and a likelihood of the raw rows."""

from typing import Any

import numpy as np
import pymc as pm

from analytic.spec.model import Model
from analytic.spec.priors import Flat
from pymc_models import priors
from pymc_models.priors import Given, Tensor


def data(model: Model) -> dict[str, Any]:
    rows = model.rows
    return {"design": rows.design, "observed": rows.targets, "row_sd": rows.relative_sd}


def declare(model: Model, given: Given) -> None:
    weight_sd = priors.scale_sd(model, "weight", given)
    noise_sd = priors.scale_sd(model, "noise", given)
    weights = _weights(model, *priors.weight_prior(weight_sd, given))
    curve = given["design"] @ weights
    pm.Normal("targets", mu=curve, sigma=noise_sd * given["row_sd"], observed=given["observed"])


def _weights(model: Model, mean: Tensor, sd: Tensor) -> Tensor:
    flat, proper = model.columns_with(Flat), priors.proper_columns(model)
    if len(flat) == 0:
        return pm.Normal("weights", mu=mean, sigma=sd, shape=len(proper), dims="column")
    if len(proper) == 0:
        return pm.Flat("weights", shape=len(flat), dims="column")
    parts = [
        pm.Flat("flat_weights", shape=len(flat)),
        pm.Normal("proper_weights", mu=mean[proper], sigma=sd[proper], shape=len(proper)),
    ]
    order = np.argsort(np.concatenate([flat, proper]))
    return pm.Deterministic("weights", pm.math.concatenate(parts)[order], dims="column")


def values_of(model: Model, weights: np.ndarray) -> dict[str, np.ndarray]:
    """These weights, under each name that `declare` may give them."""
    flat, proper = weights[model.columns_with(Flat)], weights[priors.proper_columns(model)]
    return {"weights": weights, "flat_weights": flat, "proper_weights": proper}

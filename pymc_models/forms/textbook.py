"""The model as a textbook writes it: a prior on the weights, and a likelihood of the raw rows."""

from typing import Any

import numpy as np
import pymc as pm

from analytic.spec.blocks import NOISE
from analytic.spec.model import Model
from analytic.spec.priors import Flat
from pymc_models.forms import priors
from pymc_models.forms.priors import Given, Stated, Tensor


def data(model: Model) -> dict[str, Any]:
    rows = model.rows
    return {"design": rows.design, "observed": rows.targets, "row_sd": rows.relative_sd}


def declare(model: Model, given: Given) -> Stated:
    """Add the model's variables to the open `pm.Model`, and return the noise's scale."""
    scales = priors.declare_scales(model, given)
    curve, noise = given["design"] @ _weights(model, scales, given), scales[NOISE]
    pm.Normal("targets", mu=curve, **noise.for_normal(given["row_sd"]), observed=given["observed"])
    return noise


def _weights(model: Model, scales: dict[str, Stated], given: Given) -> Tensor:
    flat, proper = model.columns_with(Flat), priors.proper_columns(model)
    if len(proper) == 0:
        return pm.Flat("weights", shape=len(flat), dims="column")
    prior = priors.weight_prior(scales, given, proper)
    if len(flat) == 0:
        return pm.Normal("weights", **prior, shape=len(proper), dims="column")
    parts = [
        pm.Flat("flat_weights", shape=len(flat)),
        pm.Normal("proper_weights", **prior, shape=len(proper)),
    ]
    order = np.argsort(np.concatenate([flat, proper]))
    return pm.Deterministic("weights", pm.math.concatenate(parts)[order], dims="column")


def values_of(model: Model, weights: np.ndarray) -> dict[str, np.ndarray]:
    """These weights, under each name that `declare` may give them."""
    flat, proper = weights[model.columns_with(Flat)], weights[priors.proper_columns(model)]
    return {"weights": weights, "flat_weights": flat, "proper_weights": proper}

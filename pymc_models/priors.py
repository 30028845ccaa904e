"""The scales and the weights' priors in PyMC, for both forms."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm

from analytic.spec import priors
from analytic.spec.model import Model
from analytic.spec.scales import Fixed, Hyperprior

type Tensor = Any  # a PyTensor variable
type Given = dict[str, Tensor]  # a form's numbers, by name

_FAMILIES: dict[type[priors.ScalePrior], Callable[..., Tensor]] = {
    priors.Gamma: lambda name, shape, rate: pm.Gamma(name, alpha=shape, beta=rate),
    priors.Exponential: lambda name, rate: pm.Exponential(name, lam=rate),
    priors.HalfNormal: lambda name, scale: pm.HalfNormal(name, sigma=scale),
    priors.HalfCauchy: lambda name, scale: pm.HalfCauchy(name, beta=scale),
    priors.HalfStudentT: lambda name, df, scale: pm.HalfStudentT(name, nu=df, sigma=scale),
    priors.LogNormal: lambda name, mu, sigma: pm.LogNormal(name, mu=mu, sigma=sigma),
    priors.Flat: pm.HalfFlat,
}


def data(model: Model) -> dict[str, Any]:
    mean, sd = model.own_moments()
    shared = np.array([prior is None for prior in model.priors], dtype=float)
    numbers: dict[str, Any] = {"prior_mean": mean, "own_sd": sd, "is_shared": shared}
    for which, scale in model.scales.items():
        if isinstance(scale, Fixed):
            numbers[f"{which}_sd"] = scale.sd
        elif isinstance(scale, Hyperprior):
            numbers |= {f"{which}_prior_{name}": value for name, value in vars(scale.prior).items()}
    return numbers


def scale_sd(model: Model, which: str, given: Given) -> Tensor:
    """The "weight" or "noise" sd: data, or a function of a variable."""
    scale = model.scales.get(which)
    if scale is None:
        return 1.0  # no column uses it
    if not isinstance(scale, Hyperprior):
        return given[f"{which}_sd"]
    parameters = {name: given[f"{which}_prior_{name}"] for name in vars(scale.prior)}
    stated = _FAMILIES[type(scale.prior)](f"{which}_{scale.on}", **parameters)
    if scale.on == "sd":
        return stated
    return pm.Deterministic(f"{which}_sd", stated ** (1 / scale.power))


def weight_prior(weight_sd: Tensor, given: Given) -> tuple[Tensor, Tensor]:
    """Each column's prior mean and sd. Those of flat columns mean nothing."""
    return given["prior_mean"], pm.math.switch(given["is_shared"], weight_sd, given["own_sd"])


def proper_columns(model: Model) -> np.ndarray:
    return np.setdiff1d(np.arange(len(model.names)), model.columns_with(priors.Flat))

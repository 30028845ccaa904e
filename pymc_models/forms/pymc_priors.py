"""The scales and the weights' priors in PyMC, for both forms."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import scipy

from analytic.spec import priors
from analytic.spec.blocks import NOISE
from analytic.spec.model import Model
from analytic.spec.scales import Fixed, Hyperprior, Scale
from pymc_models.forms import pymc_correlations
from pymc_models.forms.pymc_correlations import Triangle

type Tensor = Any  # a PyTensor variable
type Given = dict[str, Tensor]  # a form's numbers, by name


def _jeffreys(name: str) -> Tensor:
    variable = pm.HalfFlat(name)
    pm.Potential(f"jeffreys_{name}", -pm.math.log(variable))
    return variable


_FAMILIES: dict[type[priors.ScalePrior], Callable[..., Tensor]] = {
    priors.Gamma: lambda name, shape, rate: pm.Gamma(name, alpha=shape, beta=rate),
    priors.InverseGamma: lambda name, shape, scale: pm.InverseGamma(name, alpha=shape, beta=scale),
    priors.Exponential: lambda name, rate: pm.Exponential(name, lam=rate),
    priors.HalfNormal: lambda name, scale: pm.HalfNormal(name, sigma=scale),
    priors.HalfCauchy: lambda name, scale: pm.HalfCauchy(name, beta=scale),
    priors.HalfStudentT: lambda name, df, scale: pm.HalfStudentT(name, nu=df, sigma=scale),
    priors.LogNormal: lambda name, mu, sigma: pm.LogNormal(name, mu=mu, sigma=sigma),
    priors.Uniform: lambda name, lower, upper: pm.Uniform(name, lower=lower, upper=upper),
    priors.Flat: pm.HalfFlat,
    priors.Jeffreys: _jeffreys,
}


class StatedScale(NamedTuple):
    """A scale as the user stated it. The exact side's conversions are never used on it."""

    value: Tensor
    on: str  # "sd", "variance" or "precision"

    @property
    def sd(self) -> Tensor:
        if self.on == "sd":
            return self.value
        return pm.math.sqrt(self.value if self.on == "variance" else 1 / self.value)

    def for_normal(self, relative_sd: Tensor = 1.0) -> dict[str, Tensor]:
        """The keyword that gives `pm.Normal` this scale."""
        if self.on == "precision":
            return {"tau": self.value / relative_sd**2}
        return {"sigma": self.sd * relative_sd}


def data(model: Model) -> dict[str, Any]:
    mean, sd = model.own_moments()
    numbers: dict[str, Any] = {"prior_mean": mean, "own_sd": sd}
    for which, columns in model.scaled_columns.items():
        numbers[f"in_{which}_block"] = np.isin(np.arange(len(mean)), columns)
    numbers |= {f"joint_root_{i}": prior.root for i, (_, prior) in enumerate(model.joint_priors)}
    numbers |= pymc_correlations.data(model)
    for which, scale in model.scales.items():
        if isinstance(scale, Fixed):
            numbers[f"{which}_{scale.on}"] = scale.value
        elif isinstance(scale, Hyperprior):
            numbers |= {f"{which}_prior_{name}": value for name, value in vars(scale.prior).items()}
    return numbers


def declare_scales(model: Model, given: Given) -> dict[str, StatedScale]:
    """Each scale by its name: data, or a variable. Either way, `{name}_sd` is its sd."""
    return {which: _declare(which, scale, given) for which, scale in model.scales.items()}


def declare_roots(model: Model, scales: dict[str, StatedScale], given: Given) -> list[Triangle]:
    """For each correlated term, the root of one level's covariance."""
    roots = []
    for place, term in enumerate(model.correlated):
        rows = zip(term.scales, pymc_correlations.declare(place, term, given), strict=True)
        roots.append([[scales[name].sd * entry for entry in row] for name, row in rows])
    return roots


def joint_prior(place: int, columns: np.ndarray, given: Given) -> dict[str, Tensor]:
    """The keywords of `pm.MvNormal` for one of the model's joint priors."""
    return {"mu": given["prior_mean"][columns], "chol": given[f"joint_root_{place}"]}


def _declare(which: str, scale: Scale, given: Given) -> StatedScale:
    assert isinstance(scale, Fixed | Hyperprior)
    name = f"{which}_{scale.on}"
    if isinstance(scale, Fixed):
        stated = StatedScale(given[name], scale.on)
    else:
        parameters = {key: given[f"{which}_prior_{key}"] for key in vars(scale.prior)}
        stated = StatedScale(_FAMILIES[type(scale.prior)](name, **parameters), scale.on)
    if scale.on != "sd":
        pm.Deterministic(f"{which}_sd", stated.sd)
    return stated


def weight_prior(
    scales: dict[str, StatedScale], given: Given, columns: np.ndarray | slice
) -> dict[str, Tensor]:
    """The keywords of `pm.Normal` for the weights of these columns."""
    blocks = {which: scale for which, scale in scales.items() if which != NOISE}
    as_tau = {scale.on for scale in blocks.values()} == {"precision"}
    spread = given["own_sd"] ** -2 if as_tau else given["own_sd"]
    for which, scale in blocks.items():
        value = scale.value if as_tau else scale.sd
        spread = pm.math.switch(given[f"in_{which}_block"], value, spread)
    return {"mu": given["prior_mean"][columns], "tau" if as_tau else "sigma": spread[columns]}


def unconstrained(which: str, scale: Hyperprior, log_sd: Any) -> tuple[str, Any, Any]:
    """The name and value of the variable that PyMC samples for this sd, and the scale there.

    An sd beyond the prior's bounds is brought just inside them.
    """
    name, log_value = f"{which}_{scale.on}", np.asarray(scale.power * log_sd)
    if not isinstance(scale.prior, priors.Uniform):
        return f"{name}_log__", log_value, np.exp(log_value)
    lower, upper = scale.prior.support
    share = (np.exp(log_value) - lower) / (upper - lower)
    share = np.clip(share, min(lower / upper, 1e-3), 1 - 1e-3)
    return f"{name}_interval__", scipy.special.logit(share), lower + share * (upper - lower)


def independent_columns(model: Model) -> np.ndarray:
    """Those whose weights each have a normal prior of their own, given the scales."""
    joint = [columns for columns, _ in model.joint_priors]
    others = [model.columns_with(priors.Flat), *joint, *map(model.levels_of, model.correlated)]
    return np.setdiff1d(np.arange(len(model.names)), np.concatenate(others, axis=None))

"""The whitened form again, in variables that straighten the ridge of an uncentred slope.

The sds A of an intercept, B of x̄ × its slope and C of their sum are the sides of a triangle, and
the data pin C. So NUTS gets log C, log p and logit q, where A = C (p + 1 − q) and B = C (p + q).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace

from analytic.spec.model import Model
from analytic.spec.priors import Uniform
from pymc_models.forms import penalties, pymc_correlations
from pymc_models.forms.pymc_priors import Given

_SLIGHT = 0.9  # the share of a slope's columns that centring leaves, if there is no ridge


@dataclass(frozen=True)
class Ridge:
    place: int  # of its term
    slope: int  # among the term's effects


def of(model: Model) -> dict[Ridge, float]:
    """For each free term, the slope that is farthest from centred, with its variable's mean."""
    found = {}
    for place, term in enumerate(model.correlated):
        if not penalties.is_free(model, term):
            continue
        triangle = penalties.centring(model, term)
        shares = np.linalg.norm(triangle[1:, 1:], axis=0) / np.linalg.norm(triangle[:, 1:], axis=0)
        is_bounded = any(isinstance(model.hyperpriors[n].prior, Uniform) for n in term.scales)
        if shares.min() < _SLIGHT and not is_bounded:
            slope = 1 + int(shares.argmin())
            found[Ridge(place, slope)] = float(triangle[0, slope] / triangle[0, 0])
    return found


def data(model: Model) -> dict[str, np.ndarray]:
    return {f"mean_{ridge.place}": np.array(mean) for ridge, mean in of(model).items()}


def straightened(model: Model, built: pm.Model, given: Given, reported: Sequence[str]) -> pm.Model:
    """It has one variable, "joined": the values of `built`, with each ridge's three replaced."""
    parts, names = _parts(model, built), [value.name for value in built.value_vars]
    with pm.Model(coords=built.coords, model=None) as found:
        found.add_named_variable(built["numbers"])
        found.data_vars.append(built["numbers"])
        plain = joined = pm.Flat("joined", shape=parts[names[-1]].stop)
        for ridge in of(model):
            places, (first, second) = _places(model, ridge, parts)
            log_base, log_p, logit = (joined[place] for place in places)
            log_q, log_rest, log_more = (
                -pt.softplus(-logit),
                -pt.softplus(logit),
                pt.softplus(log_p),
            )
            mean = given[f"mean_{ridge.place}"]
            values = (
                first * (log_base + pt.logaddexp(log_p, log_rest)),
                second * (log_base + pt.logaddexp(log_p, log_q) - pt.log(pt.abs(mean))),
                pt.sign(mean) * (log_q + log_rest - log_p - log_more),
            )
            plain = plain[places].set(pt.stack(values))
            pm.Potential(f"ridge_{ridge.place}", math.log(abs(first * second)) - log_more)
        values_of = {
            value: value.type.filter_variable(plain[part] if value.ndim else plain[part.start])
            for value, part in zip(built.value_vars, parts.values(), strict=True)
        }
        outputs = [built.logp(), *built.replace_rvs_by_values([built[name] for name in reported])]
        density, *variables = graph_replace(outputs, values_of)
        pm.Potential("density", density)
        for name, variable in zip(reported, variables, strict=True):
            pm.Deterministic(name, variable, dims=built.named_vars_to_dims.get(name))
    return found


def starts(model: Model, built: pm.Model) -> dict[int, float]:
    """By their places in "joined": at the rough scales, with the centred effects uncorrelated."""
    rough, parts, found = penalties.rough_scales(model), _parts(model, built), dict[int, float]()
    for ridge, mean in of(model).items():
        scales = model.correlated[ridge.place].scales
        ratio = abs(mean) * rough[scales[ridge.slope]] / rough[scales[0]]  # B / C
        excess = ratio**2 / (math.hypot(1, ratio) + 1)  # (A − C) / C
        p, q = (ratio + excess) / 2, (ratio - excess) / 2
        values = math.log(rough[scales[0]]), math.log(p), math.log(q / (1 - q))
        found |= dict(zip(_places(model, ridge, parts)[0], values, strict=True))
    return found


def _parts(model: Model, built: pm.Model) -> dict[str, slice]:
    """Where each value variable lies in "joined"."""
    sizes = {"whitened": len(model.names)} | pymc_correlations.free_values(model)
    ends = np.cumsum([0, *(sizes.get(value.name, 1) for value in built.value_vars)]).tolist()
    return {value.name: slice(*ends[k : k + 2]) for k, value in enumerate(built.value_vars)}


def _places(model: Model, ridge: Ridge, parts: dict[str, slice]) -> tuple[list[int], list[int]]:
    """Of its two scales and its correlation; and the power of the sd that each scale is."""
    scales = model.correlated[ridge.place].scales
    stated = {name: model.hyperpriors[name] for name in (scales[0], scales[ridge.slope])}
    places = [parts[f"{name}_{scale.on}_log__"].start for name, scale in stated.items()]
    correlation = parts[f"partials_{ridge.place}_logodds__"].start + ridge.slope - 1
    return [*places, correlation], [scale.power for scale in stated.values()]

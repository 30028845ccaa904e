"""The groups that a report needs beside the posterior, made by the user's own library."""

import contextlib
import logging
import math
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import pymc as pm
import xarray as xr
from arviz_base import from_dict

from analytic.spec.arrays import Array
from analytic.spec.errors import InputError, listed
from analytic.spec.limits import MAX_CRITICISED
from pymc_models import consistency, recorded, structure
from pymc_models.graphs import has_loop
from pymc_models.user_model import UserModel

_PRIOR_DRAWS = 400


def group(
    user_model: UserModel, values: Mapping[str, Array], seed: int, name: str, kept: slice
) -> xr.Dataset:
    """One of ArviZ's groups, at the `kept` draws of the model's variables `values`."""
    model = user_model.model
    if not model.observed_RVs:
        raise InputError("The model has no observed variable.")
    if name == "observed_data":
        return from_dict({name: user_model.observed()})[name].to_dataset()
    if name.endswith("predictive"):
        for reason in consistency.contradictions(user_model).values():
            raise InputError(reason)
    # For a few thousand draws, running the graph as it is costs less than compiling it.
    options = {"compile_kwargs": {} if has_loop(model.logp()) else {"mode": "FAST_COMPILE"}}
    try:
        with _quietly():
            if name == "prior_predictive":
                found = _prior_predictive(user_model, seed, options)
            elif name == "log_prior":
                return _log_prior(user_model, _needed(user_model, values, kept))
            elif user_model.is_bambis:
                found = _by_bambi(
                    user_model.live_bambi, _posterior(user_model, values, kept), name, seed
                )
            else:
                found = _by_pymc(model, _posterior(user_model, values, kept), name, seed, options)
    except InputError:
        raise
    except (NotImplementedError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"The model could not give its {name}: {cause}.") from error
    return found[name].to_dataset()  # type: ignore[no-any-return]


def require_prior_draws(user_model: UserModel) -> None:
    if user_model.model.potentials or any(map(structure.is_flat, user_model.model.free_RVs)):
        raise InputError(
            "With a flat prior or a Potential, no data can be simulated from the prior."
        )
    if constrained := structure.constrained(user_model.model):
        raise InputError(
            f"A transform constrains {listed(constrained)}, as an ordering does. PyMC's draws from "
            "the prior ignore that, so they would be of another model."
        )


def _prior_predictive(user_model: UserModel, seed: int, options: Mapping[str, Any]) -> Any:
    require_prior_draws(user_model)
    names = user_model.named("predicted")
    return pm.sample_prior_predictive(_PRIOR_DRAWS, user_model.model, names, seed, **options)


def _needed(user_model: UserModel, values: Mapping[str, Array], kept: slice) -> dict[str, Array]:
    """The kept draws of every unknown and, for Bambi, of the effects that stand for its offsets."""
    needed = user_model.saved_unknowns
    if missing := [name for name in needed if name not in values]:
        raise InputError(f"It needs draws of every unknown, and these have no {listed(missing)}.")
    return {name: values[name][:, kept] for name in needed}


def _log_prior(user_model: UserModel, values: Mapping[str, Array]) -> xr.Dataset:
    """Of the priors that the user chose. Those of group effects are the model's structure."""
    model, found = user_model.model, {}
    effects = structure.group_effects(model)
    for rv in [rv for rv in model.free_RVs if rv not in effects] or model.free_RVs:
        function = user_model.log_density(rv, values)
        if function is None:
            raise InputError(f"The prior of {rv.name} needs draws that were not saved.")
        found[rv.name] = ("chain", "draw"), function(values).sum(2)
    return xr.Dataset(found)


def _posterior(user_model: UserModel, values: Mapping[str, Array], kept: slice) -> xr.DataTree:
    model = user_model.model
    draws = {n: v.astype(model[n].dtype) for n, v in _needed(user_model, values, kept).items()}
    rows = sum(math.prod(user_model.shapes[rv.name]) for rv in model.observed_RVs)
    if rows * math.prod(next(iter(draws.values())).shape[:2]) > MAX_CRITICISED:
        raise InputError(f"With {rows:,} rows, that would be over {MAX_CRITICISED:,} numbers.")
    coords, dims = pm.backends.arviz.coords_and_dims_for_inferencedata(model)
    return from_dict({"posterior": draws}, coords=coords, dims=dims)


def _by_pymc(model: pm.Model, tree: xr.DataTree, name: str, seed: int, options: Any) -> Any:
    options = {**options, "model": model, "progressbar": False}
    if name == "posterior_predictive":
        return pm.sample_posterior_predictive(tree, random_seed=seed, **options)
    if any(value is not None for value in model.rvs_to_initial_values.values()):
        options["model"] = model = recorded.copied(model)
        model.rvs_to_initial_values = dict.fromkeys(model.free_RVs)  # PyMC would refuse them
    return pm.compute_log_likelihood(tree, **options)


def _by_bambi(model: Any, tree: xr.DataTree, name: str, seed: int) -> Any:
    if name == "posterior_predictive":
        return model.predict(tree, kind="response", inplace=False, random_seed=seed)
    return model.compute_log_likelihood(tree, inplace=False)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)

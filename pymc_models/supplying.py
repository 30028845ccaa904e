"""The groups that a report needs beside the posterior, made by the user's own library."""

import contextlib
import logging
import math
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from arviz_base import from_dict
from pytensor.graph import ancestors, vectorize_graph
from pytensor.scalar import Mul

from analytic.spec.arrays import Array
from analytic.spec.errors import InputError, listed
from pymc_models.graphs import has_loop, interpreted
from pymc_models.user_model import UserModel

_PRIOR_DRAWS = 400
_MOST_NUMBERS = 50_000_000


def group(
    user_model: UserModel, values: Mapping[str, Array], seed: int, name: str, kept: slice
) -> xr.Dataset:
    """One of ArviZ's groups, at the `kept` draws of the model's variables `values`."""
    model = user_model.model
    if not model.observed_RVs:
        raise InputError("The model has no observed variable.")
    if name == "observed_data":
        return from_dict({name: user_model.observed()})[name].to_dataset()
    # For a few thousand draws, running the graph as it is costs less than compiling it.
    options = {"compile_kwargs": {} if has_loop(model.logp()) else {"mode": "FAST_COMPILE"}}
    try:
        with _quietly():
            if name == "prior_predictive":
                found = _prior_predictive(user_model, seed, options)
            elif user_model.bambi:
                found = _by_bambi(user_model, _posterior(user_model, values, kept), name, seed)
            else:
                found = _by_pymc(model, _posterior(user_model, values, kept), name, seed, options)
    except InputError:
        raise
    except (NotImplementedError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"The model could not give its {name}: {cause}.") from error
    return found[name].to_dataset()  # type: ignore[no-any-return]


def _prior_predictive(user_model: UserModel, seed: int, options: Mapping[str, Any]) -> Any:
    if not user_model.is_normalised:
        raise InputError(
            "With a flat prior or a Potential, no data can be simulated from the prior."
        )
    names = [rv.name for rv in user_model.model.observed_RVs]
    return pm.sample_prior_predictive(_PRIOR_DRAWS, user_model.model, names, seed, **options)


def _posterior(user_model: UserModel, values: Mapping[str, Array], kept: slice) -> xr.DataTree:
    model = user_model.model
    needed = [rv.name for rv in model.free_RVs]
    if user_model.bambi:
        needed = [name.removesuffix("_offset") for name in needed]
    if missing := [name for name in needed if name not in values]:
        raise InputError(f"It needs draws of every unknown, and these have no {listed(missing)}.")
    draws = {
        name: values[name][:, kept].astype(model[name].dtype)
        for name in (user_model.reported if user_model.bambi else needed)
        if name in values
    }
    rows = sum(math.prod(user_model.shapes[rv.name]) for rv in model.observed_RVs)
    if rows * math.prod(next(iter(draws.values())).shape[:2]) > _MOST_NUMBERS:
        raise InputError(f"With {rows:,} rows, that would be over {_MOST_NUMBERS:,} numbers.")
    coords, dims = pm.backends.arviz.coords_and_dims_for_inferencedata(model)
    return from_dict({"posterior": draws}, coords=coords, dims=dims)


def _by_pymc(model: pm.Model, tree: xr.DataTree, name: str, seed: int, options: Any) -> Any:
    options = {**options, "model": model, "progressbar": False}
    if name == "posterior_predictive":
        return pm.sample_posterior_predictive(tree, random_seed=seed, **options)
    if name == "log_likelihood":
        return pm.compute_log_likelihood(tree, **options)
    return pm.stats.compute_log_prior(tree, var_names=_with_chosen_priors(model), **options)


def _with_chosen_priors(model: pm.Model) -> list[str]:
    """Group effects are the model's structure, whether centred or scaled by another unknown."""
    unknowns = set(model.free_RVs)

    def sources(graph: Any) -> set[Any]:
        return unknowns.intersection(ancestors([graph], blockers=unknowns))

    effects = {rv for rv in unknowns if any(map(sources, rv.owner.inputs))}
    for node in (one.owner for one in ancestors(model.observed_RVs) if one.owner):
        if isinstance(getattr(node.op, "scalar_op", None), Mul) or "Dot" in str(node.op):
            sides = list(filter(None, map(sources, node.inputs)))
            normals = {
                rv
                for side in sides
                for rv in side
                if rv.ndim and isinstance(rv.owner.op, pm.Normal)
            }
            effects |= normals if len(sides) > 1 else set()
    return [rv.name for rv in model.free_RVs if rv not in effects] or [
        rv.name for rv in model.free_RVs
    ]


def _by_bambi(user_model: UserModel, tree: xr.DataTree, name: str, seed: int) -> Any:
    model = user_model.bambi
    if name == "posterior_predictive":
        return model.predict(tree, kind="response", inplace=False, random_seed=seed)
    if name == "log_likelihood":
        return model.compute_log_likelihood(tree, inplace=False)
    # Its prior is on the centred intercept, which is not the one that it reports.
    posterior = tree["posterior"].to_dataset()
    draws = {
        rv: pt.constant(posterior[rv.name].to_numpy())
        for rv in user_model.model.free_RVs
        if rv.name in posterior
    }
    for intercept, shift in user_model.shifts.items():
        posterior[intercept] = (
            posterior[intercept] + interpreted([], vectorize_graph(shift, draws))()
        )
    return model.compute_log_prior(xr.DataTree.from_dict({"posterior": posterior}), inplace=False)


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

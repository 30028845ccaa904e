"""What a report shows of any model against its data. No exhibit can cost the run its verdict."""

import dataclasses
import math
import warnings
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import arviz_stats
import numpy as np
import xarray as xr
from arviz_base import from_dict

from analytic import InputError
from analytic.spec.arrays import Array, Indices
from comparisons import text
from comparisons.criticism import psis
from comparisons.criticism.arviz_groups import Groups, by_row
from comparisons.run.figure_values import (
    SENSITIVE,
    Exhibits,
    Fitted,
    NamedRows,
    Replicates,
    Sensitivity,
    grid,
    numbers,
)
from comparisons.run.parameters import is_density
from comparisons.run.printable import Run
from comparisons.verdicts import INTERVAL

type Recipes = Mapping[str, Callable[[], Any]]  # by the fields of `Exhibits`

_MOST_ROWS, _MOST_REPLICATES, _EXAMPLES, _MOST_SCALED = 300, 400, 20, 250
# In simulations, about the largest sensitivity of 200 parameters that do not depend on the prior,
# in standard errors of the mean log prior.
_BY_CHANCE = 0.8
_STATISTICS: dict[str, Any] = {"mean": np.mean, "sd": np.std, "minimum": np.min, "maximum": np.max}


def added_to(
    run: Run, name: str, groups: Groups, parameters: Mapping[str, Array], others: Recipes
) -> Run:
    """The run with its exhibits, which are of the draws called `name`. `others` take precedence."""
    found = gather({
        "prior_predictive": partial(_replicates, groups, "prior_predictive"),
        "posterior_predictive": partial(_replicates, groups, "posterior_predictive"),
        "fitted": partial(_fitted, groups),
        "psis": partial(psis.of_fit, groups),
        "sensitivity": partial(sensitivity, groups, parameters, run.shown),
        **others,
    })  # fmt: skip
    found = dataclasses.replace(found, rows=gather({"rows": partial(_rows, groups, found)}).rows)
    if found.sensitivity:  # they are thinned, so they are not along the `draw` of the posterior
        totals = {n: (("chain", "kept"), groups.total(f"log_{n}")) for n in ("prior", "likelihood")}
        run.draws[name]["log_density"] = xr.Dataset(totals)
    return dataclasses.replace(run, exhibits=found)


def gather(recipes: Recipes) -> Exhibits:
    found, absent, broken = {}, {}, []
    for name, recipe in recipes.items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # the report speaks of a high Pareto k
                warnings.simplefilter("ignore", FutureWarning)  # of ArviZ's own use of xarray
                found[name] = recipe()
        except InputError as error:
            absent[name] = str(error)
        except Exception as error:  # noqa: BLE001  the report says so, and the verdict stands
            absent[name] = f"It could not be computed ({type(error).__name__}: {error})."
            broken.append(name)
            warnings.warn(f"{name}: {absent[name]}", RuntimeWarning, stacklevel=1)  # tests raise it
    return Exhibits(**found, absent=absent, broken=tuple(broken))


def _simulated(groups: Groups, group: str) -> tuple[str, Array, Array]:
    """The first observed variable that this group holds too: its name, its copies and its data."""
    simulated, given = groups[group], groups["observed_data"]
    for name in sorted(map(str, given)):
        if name in simulated and given[name].dtype.kind in "fiub" and given[name].size:
            values, observed = by_row(simulated[name]), given[name].to_numpy().astype(float).ravel()
            if values.shape[2] != len(observed):
                raise InputError(f"The {group} group has {name} at other rows than the data's.")
            return name, values.reshape(-1, len(observed)), observed
    raise InputError(f"The {group} group holds none of the observed variables.")


def _at_some_rows(simulated: Array, observed: Array) -> tuple[Indices, Array]:
    """Evenly spread rows that were observed, and the simulated data sets there."""
    rows = np.flatnonzero(np.isfinite(observed))
    rows = rows[text.spread(len(rows), _MOST_ROWS)]
    simulated = simulated[:, rows]
    if not (np.isfinite(simulated).all() and len(rows) > 1):
        raise InputError("The data are a single value, or simulated ones are not finite.")
    return rows, simulated


def _replicates(groups: Groups, group: str) -> Replicates:
    name, simulated, observed = _simulated(groups, group)
    return replicates(groups.label(name), simulated, observed)


def _fitted(groups: Groups) -> Fitted:
    name, simulated, observed = _simulated(groups, "posterior_predictive")
    if name != min(map(str, groups["observed_data"])):  # whose rows come first in the table
        raise InputError("The posterior_predictive group lacks some observed variables.")
    rows, simulated = _at_some_rows(simulated, observed)
    low, high = np.quantile(simulated, INTERVAL, axis=0, method="inverted_cdf")
    return Fitted(
        groups.label(name), tuple(groups.places(len(observed))[rows].tolist()),
        numbers(observed[rows]), numbers(simulated.mean(0)), numbers(low), numbers(high),
        len(observed),
    )  # fmt: skip


def _rows(groups: Groups, found: Exhibits) -> NamedRows | None:
    """Every row that an exhibit refers to, if the likelihood's rows are the data's."""
    predictors, observed = groups.table()
    if found.psis and found.psis.count != len(observed):
        return None
    places = {*(found.fitted.places if found.fitted else ())}
    places.update(*(one.rows for one in (found.psis, found.shown) if one))
    return NamedRows.of(predictors, sorted(places), observed)


def replicates(name: str, simulated: Array, observed: Array) -> Replicates:
    """Of simulated data sets, one in each row. A tie counts half, as it must for counts."""
    some = simulated[text.spread(len(simulated), _MOST_REPLICATES)]
    (rows, simulated), exceedance = _at_some_rows(some, observed), {}
    for kind, statistic in _STATISTICS.items():
        theirs, own = statistic(simulated, axis=1), statistic(observed[rows])
        exceedance[kind] = float(
            np.where(np.isclose(theirs, own, 1e-12, 0), 0.5, theirs > own).mean()
        )
    examples = grid(simulated[text.spread(len(simulated), _EXAMPLES)])
    return Replicates(examples, exceedance, name, numbers(observed[rows]), len(observed))


def sensitivity(
    groups: Groups, parameters: Mapping[str, Array], shown: Collection[str]
) -> tuple[Sensitivity, ...]:
    """By ArviZ's power-scaling, the most sensitive first. No sensitive one is left unshown."""
    totals = {name: {"total": groups.total(name)} for name in ("log_prior", "log_likelihood")}
    prior, likelihood = (one["total"] for one in totals.values())
    varying = (name for name, v in parameters.items() if np.isfinite(v).all() and np.ptp(v))
    usable = [name for name in varying if not is_density(name)]
    if not (usable and np.isfinite(prior + likelihood).all() and groups.count >= psis.LEAST_DRAWS):
        raise InputError("There are too few usable draws.")
    if not np.ptp(prior):
        raise InputError("Every prior is flat, so there is none to scale.")
    # Single numbers, as scales are, and those that were asked for come before long vectors.
    first = [name for name in usable if name in shown or "[" not in name][:_MOST_SCALED]
    names = dict.fromkeys([*first, *(usable[j] for j in text.spread(len(usable), _MOST_SCALED))])
    each = (parameters[name][:, groups.kept] for name in names)
    values = np.stack([(v - v.mean()) / (v.std() or 1.0) for v in each], axis=-1)
    tree = from_dict({"posterior": {"value": values}, **totals})
    try:
        with warnings.catch_warnings(action="ignore"):
            sizes = [arviz_stats.psense(tree, group=g)["value"] for g in ("prior", "likelihood")]
    except ValueError as error:  # as when the unknowns are discrete, and the densities repeat
        raise InputError(f"ArviZ cannot reweight these draws: {error}.") from error
    found = sorted(map(Sensitivity, names, *map(numbers, sizes)), key=lambda one: -one.prior)
    found = _beyond_chance(found, prior, likelihood)
    return tuple(one for one in found if not shown or one.name in shown or one.prior >= SENSITIVE)


def _beyond_chance(found: list[Sensitivity], *log_densities: Array) -> list[Sensitivity]:
    """With thousands of unknowns the importance weights are so noisy that all seems sensitive."""
    of_prior, of_likelihood = (_BY_CHANCE * v.std() / math.sqrt(v.size) for v in log_densities)
    if SENSITIVE <= found[0].prior < of_prior:
        raise InputError(
            f"The log prior varies so much that chance alone gives sensitivities of up to "
            f"{of_prior:.2g} in these draws, and none is larger."
        )
    return [
        dataclasses.replace(one, likelihood=math.nan)
        if SENSITIVE <= one.likelihood < of_likelihood
        else one
        for one in found
        if not SENSITIVE <= one.prior < of_prior
    ]

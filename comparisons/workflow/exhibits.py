"""What a report shows of any model against its data."""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import arviz_stats
import numpy as np
import xarray as xr
from arviz_base import from_dict
from arviz_stats.base import array_stats

from analytic import InputError
from analytic.spec.arrays import Array
from comparisons import text
from comparisons.run import model_checks
from comparisons.run.figure_values import LooRank, Psis, Replicates, Sensitivity, numbers
from comparisons.run.gathering import gather
from comparisons.run.printable import Run
from comparisons.workflow.groups import Groups, response_of

_MOST_ROWS, _WORST_ROWS = 300, 20
_LEAST_DRAWS = 100


def added_to(
    run: Run, groups: Groups, scalars: Mapping[str, Array], others: Mapping[str, Groups]
) -> Run:
    """`scalars` are the parameters to show, and `others` further fits to rank this one among."""
    densities: dict[str, Any] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the report itself speaks of a high Pareto k
        warnings.simplefilter("ignore", FutureWarning)  # of ArviZ's own use of xarray
        found = gather(
            prior_predictive=partial(_replicates, groups, "prior_predictive"),
            posterior_predictive=partial(_replicates, groups, "posterior_predictive"),
            psis=partial(_psis, groups),
            sensitivity=partial(_sensitivity, groups, scalars, densities),
        )
        ranking = _ranking(others) if others else None
    absent = run.exhibits.absent | found.absent
    exhibits = dataclasses.replace(
        found, margins=run.exhibits.margins, ranking=ranking, absent=absent
    )
    for tree in run.draws.values() if found.sensitivity else ():
        tree["log_density"] = xr.Dataset(densities)
    return dataclasses.replace(run, exhibits=exhibits)


def _by_row(values: xr.DataArray) -> Array:
    """As (chain, draw, row)."""
    ordered = values.transpose("chain", "draw", ...).to_numpy().astype(float)
    return ordered.reshape(*ordered.shape[:2], -1)


def _replicates(groups: Groups, name: str) -> Replicates:
    response = response_of(groups, name)
    observed = groups["observed_data"][response].to_numpy().astype(float).ravel()
    simulated = np.concatenate(_by_row(groups[name][response]))
    if simulated.shape[1] != len(observed):
        raise InputError(f"The {name} group has {response} at other rows than the data's.")
    rows = np.flatnonzero(np.isfinite(observed))
    rows = rows[text.spread(len(rows), _MOST_ROWS)]
    simulated = simulated[np.ix_(text.spread(len(simulated), 400), rows)]
    if not (np.isfinite(simulated).all() and len(rows) > 1):
        raise InputError(f"{response} has a single value, or simulated ones that are not finite.")
    found = model_checks.replicates(simulated, observed[rows])
    return dataclasses.replace(
        found, name=response, observed=numbers(observed[rows]), rows=len(observed)
    )


def _pointwise(groups: Groups) -> tuple[str, Array]:
    name, values = next(iter(groups["log_likelihood"].data_vars.items()))
    pointwise = _by_row(values)
    if not np.isfinite(pointwise).all() or pointwise[..., 0].size < _LEAST_DRAWS:
        raise InputError("The log likelihood has too few draws, or values that are not finite.")
    if pointwise.shape[2] < 2:
        raise InputError(
            f"The likelihood of {name} is not a product over rows, so none can be left out."
        )
    return str(name), pointwise


def _loo(pointwise: Array) -> Any:
    """The draws' efficiency is taken from the likelihood itself."""
    tree = from_dict({"posterior": {"total": pointwise.sum(2)}, "log_likelihood": {"y": pointwise}})
    with np.errstate(all="ignore"):
        return arviz_stats.loo(tree, pointwise=True)


def _psis(groups: Groups) -> Psis:
    name, pointwise = _pointwise(groups)
    found = _loo(pointwise)
    k = found.pareto_k.to_numpy()
    rows = np.union1d(text.spread(len(k), _MOST_ROWS), np.argsort(k)[-_WORST_ROWS:]).astype(int)
    psis = Psis(
        name, len(k), float(found.elpd), float(found.se), float(found.p), float(found.good_k),
        int((~(k <= found.good_k)).sum()), tuple(rows.tolist()), numbers(k[rows]),
    )  # fmt: skip
    try:
        pit = _pit(groups, name, pointwise)
    except InputError as error:
        return dataclasses.replace(psis, no_pit=str(error))
    p_value = float(array_stats.uniformity_test(pit)[0])
    return dataclasses.replace(psis, pit=numbers(pit), pit_p_value=p_value)


def _pit(groups: Groups, name: str, pointwise: Array) -> Array:
    simulated, observed = groups["posterior_predictive"], groups["observed_data"]
    if (
        name not in simulated
        or name not in observed
        or _by_row(simulated[name]).shape != pointwise.shape
    ):
        raise InputError(
            f"It needs a prediction of {name} for each draw and row of the log likelihood."
        )
    rows = text.spread(pointwise.shape[2], _MOST_ROWS)
    tree = from_dict(
        {
            "posterior": {"total": pointwise.sum(2)},
            "log_likelihood": {"y": pointwise[..., rows]},
            "posterior_predictive": {"y": _by_row(simulated[name])[..., rows]},
            "observed_data": {"y": observed[name].to_numpy().astype(float).ravel()[rows]},
        }
    )
    with np.errstate(all="ignore"):
        return np.asarray(
            arviz_stats.loo_pit(tree, random_state=0)["y"].to_numpy().clip(1e-9, 1 - 1e-9)
        )


def _sensitivity(
    groups: Groups, scalars: Mapping[str, Array], kept: dict[str, Any]
) -> tuple[Sensitivity, ...]:
    """It fills `kept` with what the figure needs: the densities, and the most sensitive draws."""
    prior, likelihood = (
        sum((_by_row(values).sum(2) for values in groups[name].data_vars.values()), np.zeros(1))
        for name in ("log_prior", "log_likelihood")
    )
    names = [
        name for name, values in scalars.items() if np.isfinite(values).all() and np.ptp(values)
    ]
    if not (names and np.isfinite(prior + likelihood).all() and likelihood.size >= _LEAST_DRAWS):
        raise InputError("There are too few usable draws.")
    if not np.ptp(prior):
        raise InputError("Every prior is flat, so there is none to scale.")
    named = {names[j]: scalars[names[j]][:, groups.kept] for j in text.spread(len(names), 250)}
    found = model_checks.sensitivities(named, prior, likelihood)
    values = np.stack([named[one.name] for one in found[:2]], axis=-1)
    # Thinned, so not along the `draw` of the posterior.
    kept |= {"prior": (("chain", "kept"), prior), "likelihood": (("chain", "kept"), likelihood)}
    kept["value"] = ("chain", "kept", "sensitive"), values
    return found


def _ranking(fits: Mapping[str, Groups]) -> tuple[LooRank, ...]:
    """A ranking that was asked for is refused if it cannot be made."""
    found, first = {}, None
    for label, groups in fits.items():
        try:
            name, pointwise = _pointwise(groups)
        except InputError as error:
            raise InputError(f"Cannot rank {label}. {error}") from error
        data = groups.draws.other_groups.get("observed_data", xr.Dataset()).get(name)
        first = first or (label, pointwise.shape[2], data)
        is_other = data is not None and first[2] is not None and not np.array_equal(data, first[2])
        if pointwise.shape[2] != first[1] or is_other:
            raise InputError(
                f"{label} and {first[0]} are fits of different data, so LOO cannot rank them."
            )
        found[label] = _loo(pointwise)
    best = max(found.values(), key=lambda loo: loo.elpd)
    ranked = [
        LooRank(
            label, float(loo.elpd), float(loo.se), float(loo.elpd - best.elpd),
            math.sqrt(loo.elpd_i.size) * float((loo.elpd_i - best.elpd_i).std()),
            int((~(loo.pareto_k <= loo.good_k)).sum()),
        )
        for label, loo in found.items()
    ]  # fmt: skip
    return tuple(sorted(ranked, key=lambda one: -one.elpd))

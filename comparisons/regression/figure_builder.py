"""Compute what a report shows beside the verdict. No exhibit can cost the run its verdict."""

import dataclasses
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy
import xarray as xr

from analytic import InputError, Model, Posterior
from comparisons.judge.scores import Quantity
from comparisons.regression import criticism, quantities, surfaces
from comparisons.regression.selection import Sample
from comparisons.run.figure_values import BROKEN, Exhibits, Margin, Shown, numbers
from comparisons.run.results import Comparison

_MOST_ROWS, _WORST_ROWS = 300, 20
_MARGINS, _BINS = 6, 40


def of_prior(model: Model, seed: int) -> Exhibits:
    rng = np.random.default_rng(seed)
    shown = _shown(model, None, rng)
    return _gather(shown, prior_predictive=partial(criticism.prior_predictive, model, shown, rng))


def of_run(
    estimated: Posterior | None,
    full: Posterior,
    exact: Posterior,
    sample: Sample,
    result: Comparison,
    seed: int,
) -> tuple[Exhibits, xr.Dataset | None]:
    """The exhibits, and each draw's log prior and log likelihood if the draws are complete.

    `full` is the fit with hyperpriors, if any, and `exact` the one that `sample` was judged by.
    """
    if not exact.model.has_rows:
        return Exhibits(), None
    rng = np.random.default_rng(seed)
    shown = _shown(full.model, full, rng)
    found = _gather(
        shown,
        prior_predictive=partial(criticism.prior_predictive, full.model, shown, rng),
        hyperparameters=partial(surfaces.hyperparameters, estimated, full),
        margins=partial(_margins, sample, exact, result),
        posterior_predictive=partial(
            criticism.posterior_predictive, exact.model, sample, shown, rng
        ),
        leave_one_out=partial(criticism.leave_one_out, exact, sample, shown),
        sensitivity=partial(criticism.sensitivity, exact.model, sample),
    )
    return found, criticism.log_densities(exact.model, sample) if found.sensitivity else None


def _gather(shown: Shown, **recipes: Callable[[], Any]) -> Exhibits:
    found, absent = {}, {}
    for name, recipe in recipes.items():
        try:
            found[name] = recipe()
        except InputError as error:
            absent[name] = str(error)
        except Exception as error:  # noqa: BLE001  the report says so, and the verdict stands
            absent[name] = f"{BROKEN} ({type(error).__name__}: {error})."
            warnings.warn(f"{name}: {absent[name]}", RuntimeWarning, stacklevel=1)  # tests raise it
    return dataclasses.replace(Exhibits(shown, absent=absent), **found)


def _shown(model: Model, exact: Posterior | None, rng: np.random.Generator) -> Shown:
    data = model.rows
    rows = np.arange(len(data))
    if len(rows) > _MOST_ROWS:
        rows = np.sort(rng.choice(len(data), _MOST_ROWS, replace=False))
    unselected = len(rows)
    if exact is not None and unselected < len(data):
        misfit = np.abs(data.targets - data.design @ exact.mean) / data.relative_sd
        rows = np.append(rows, np.setdiff1d(np.argsort(misfit)[-_WORST_ROWS:], rows))
    return Shown(tuple(rows.tolist()), numbers(data.targets[rows]), unselected)


def _margins(sample: Sample, exact: Posterior, result: Comparison) -> tuple[Margin, ...]:
    """The free scales, and the other quantities that came nearest to their bounds."""
    severity: dict[str, float] = {}
    for check in result.checks:
        severity[check.quantity] = np.fmax(severity.get(check.quantity, 0.0), check.severity)
    candidates, parameters = (
        [r.quantity for r in result.moments],
        [r.name for r in result.health.rows],
    )
    is_in_parameters = all(c.is_joint or c.quantity in parameters for c in result.telling)
    if sample.columns and is_in_parameters:
        candidates = parameters
    chosen = sorted(
        candidates, key=lambda name: (not name.endswith("_sd"), -severity.get(name, 0))
    )[:_MARGINS]
    if not chosen:
        raise InputError("No quantity has enough usable draws.")
    mcse = {check.quantity: check.mcse for check in result.checks if check.statistic == "mean"}
    return tuple(
        _margin(q, mcse.get(q.name, np.nan))
        for q in quantities.margins(sample, exact)
        if q.name in chosen
    )


def _margin(quantity: Quantity, mcse: float) -> Margin:
    draws = quantity.draws
    levels = scipy.special.ndtr(np.array([-1, 1]) * (3.2 if quantity.exact.is_gaussian else 2.5))
    ends = np.append(quantity.exact.ppf(levels), np.quantile(draws, levels))
    edges = np.linspace(ends.min(), ends.max(), _BINS + 1)
    exact = np.diff(quantity.exact.cdf(edges)) / np.diff(edges)
    sampled = np.histogram(draws, edges)[0] / draws.size / np.diff(edges)
    lengths = np.unique(
        np.geomspace(min(10, draws.shape[1] // 2), draws.shape[1], 40).round().astype(int)
    )
    errors = quantity.scores().mean(0).cumsum()[lengths - 1] / lengths
    arrays = edges, exact, sampled, lengths * len(draws), errors
    bins, density, histogram, counts, running = map(numbers, arrays)
    return Margin(quantity.name, bins, density, histogram, counts, running, mcse)

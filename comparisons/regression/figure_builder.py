"""Compute what a regression's report shows beside the verdict."""

from functools import partial

import numpy as np
import xarray as xr

from analytic import Model, Posterior
from comparisons.regression import criticism, group_exhibits, quantities, surfaces
from comparisons.regression.selection import Sample
from comparisons.run import histograms
from comparisons.run.figure_values import Exhibits, Margin, ShownRows, numbers
from comparisons.run.gathering import gather
from comparisons.run.printable import Comparison

_MOST_ROWS, _WORST_ROWS = 300, 20


def of_prior(model: Model, seed: int) -> Exhibits:
    rng = np.random.default_rng(seed)
    shown = _shown(model, None, rng)
    return gather(shown, prior_predictive=partial(criticism.prior_predictive, model, shown, rng))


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
    found = gather(
        shown,
        prior_predictive=partial(criticism.prior_predictive, full.model, shown, rng),
        hyperparameters=partial(surfaces.hyperparameters, estimated, full),
        scales=partial(group_exhibits.scales, estimated, full),
        shrinkage=partial(group_exhibits.shrinkage, full),
        margins=partial(_margins, sample, exact, result),
        posterior_predictive=partial(
            criticism.posterior_predictive, exact.model, sample, shown, rng
        ),
        leave_one_out=partial(criticism.leave_one_out, exact, sample, shown),
        sensitivity=partial(criticism.sensitivity, exact.model, sample),
    )
    return found, criticism.log_densities(exact.model, sample) if found.sensitivity else None


def _shown(model: Model, exact: Posterior | None, rng: np.random.Generator) -> ShownRows:
    data = model.rows
    rows = np.arange(len(data))
    if len(rows) > _MOST_ROWS:
        rows = np.sort(rng.choice(len(data), _MOST_ROWS, replace=False))
    unselected = len(rows)
    if exact is not None and unselected < len(data):
        misfit = np.abs(data.targets - data.design @ exact.mean) / data.relative_sd
        rows = np.append(rows, np.setdiff1d(np.argsort(misfit)[-_WORST_ROWS:], rows))
    return ShownRows(tuple(rows.tolist()), numbers(data.targets[rows]), unselected)


def _margins(sample: Sample, exact: Posterior, result: Comparison) -> tuple[Margin, ...]:
    """The free scales, and the other quantities that came nearest to their bounds."""
    candidates = [r.quantity for r in result.moments]
    parameters = [r.name for r in result.health.rows]
    is_in_parameters = all(c.is_joint or c.quantity in parameters for c in result.telling)
    if sample.columns and is_in_parameters:
        candidates = parameters
    return histograms.of_worst(candidates, quantities.margins(sample, exact), result)

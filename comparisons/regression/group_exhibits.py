"""The values behind the figures of a model with groups."""

from collections import defaultdict

import numpy as np
import scipy

from analytic import InputError, Posterior
from analytic.spec.arrays import Array
from analytic.spec.blocks import NOISE, WEIGHT
from comparisons import text
from comparisons.run.figure_values import Effects, ScalePosterior, numbers
from comparisons.run.histograms import masses
from comparisons.verdicts import INTERVAL_AND_MEDIAN

_MOST_GROUPS, _MOST_LEVELS, _BINS = 4, 200, 60


def groups_of(exact: Posterior) -> list[str]:
    if found := [name for name in exact.model.scales if name not in (WEIGHT, NOISE)]:
        return found
    raise InputError("The model has no groups.")


def scales(estimated: Posterior | None, full: Posterior) -> tuple[ScalePosterior, ...]:
    """Each one's posterior, beside its estimate."""
    groups_of(full)
    names = [*(f"{name}_sd" for name in full.model.hyperpriors), *full.model.free_correlations]
    if not names:
        raise InputError("The scales are given as numbers, so they have no posterior.")
    estimates = estimated.scales | estimated.correlations if estimated else {}
    found = []
    for name in names:
        marginal = full.scale_marginal(name)
        estimate = estimates[name].mean if estimates else np.nan
        ends = np.append(marginal.ppf([0.002, 0.99]), estimate)
        edges = np.linspace(np.nanmin(ends), np.nanmax(ends), _BINS + 1)
        density = masses(marginal, edges) / np.diff(edges)
        quantiles = numbers(marginal.ppf(INTERVAL_AND_MEDIAN))
        found.append(ScalePosterior(name, numbers(edges), numbers(density), quantiles, estimate))
    return tuple(found)


def _alone(exact: Posterior) -> Array:
    """Each level's effects by least squares together, given all the other weights."""
    model, levels = exact.model, defaultdict(list)
    for name in groups_of(exact):
        for j in model.scaled_columns[name]:
            levels[model.names[j].rpartition("|")[2]].append(j)  # 1|g[a] and x|g[a] are one level
    design = scipy.sparse.csc_array(model.summary.design)
    pulls, found = (model.summary.targets - design @ exact.mean) @ design, exact.mean.copy()
    for size in {len(columns) for columns in levels.values()}:
        sets = np.array([columns for columns in levels.values() if len(columns) == size]).T
        gram = np.array([[(design[:, a] * design[:, b]).sum(0) for a in sets] for b in sets]).T
        lengths = np.sqrt(np.einsum("lii->li", gram)).clip(1e-150)
        inverse = np.linalg.pinv(gram / lengths[:, None] / lengths[..., None], rtol=1e-12)
        found[sets.T] += np.matvec(inverse, pulls[sets.T] / lengths) / lengths
    return found


def shrinkage(exact: Posterior) -> tuple[Effects, ...]:
    model, unpooled, found = exact.model, _alone(exact), []
    for name in groups_of(exact)[:_MOST_GROUPS]:
        columns = model.scaled_columns[name]
        columns = columns[model.summary.norms[columns] > 0]
        total, ranked = len(columns), columns[np.argsort(exact.mean[columns])]
        columns = np.sort(ranked[text.spread(total, _MOST_LEVELS)]) if total else columns
        levels = tuple(
            model.names[j].removeprefix(f"{name}[").removesuffix("]")
            if model.names[j].startswith(f"{name}[")
            else model.names[j]
            for j in columns
        )
        alone = unpooled[columns]
        if len(columns) and np.isfinite(alone).all():
            pooled, sd = exact.mean[columns], exact.sd[columns]
            found.append(Effects(name, levels, numbers(alone), numbers(pooled), numbers(sd), total))
    if not found:
        raise InputError("No group has effects with a posterior mean.")
    return tuple(found)

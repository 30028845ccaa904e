"""A sample of a few of a fit's scalars together, to draw under the pairs of a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.special

from analytic import Posterior
from analytic.spec.arrays import Array, Indices
from comparisons.judge.scores import normal_score
from comparisons.regression.sample import weight_name

_KNOTS = np.linspace(-3.3, 3.3, 23)  # normal scores, between which a quantile is interpolated


def of_scalars(
    exact: Posterior, names: Sequence[str], count: int, rng: np.random.Generator
) -> Array:
    """A column for each of these weights, sds and correlations."""
    nodes = exact.weight_nodes
    chosen = rng.choice(len(nodes.mass), count, p=nodes.mass)
    columns = {weight_name(name): j for j, name in enumerate(exact.model.names)}
    weights = {name: columns[name] for name in names if name in columns}
    found = dict(zip(weights, _weights_at(exact, [*weights.values()], chosen, rng), strict=True))
    for name in (name for name in names if name not in weights):
        # A grid's nodes would show as stripes, so each point keeps only its rank among them.
        order = np.lexsort([rng.random(count), nodes.sds[name.removesuffix("_sd")][chosen]])
        quantiles = exact.scale_marginal(name).ppf(scipy.special.ndtr(_KNOTS))
        found[name] = np.interp(normal_score((np.argsort(order) + 0.5) / count), _KNOTS, quantiles)
    return np.column_stack([found[name] for name in names])


def _weights_at(
    exact: Posterior, columns: list[int], nodes: Indices, rng: np.random.Generator
) -> Array:
    """A draw of a few weights at each of these nodes, from the variances of their pairs' sums."""
    if not (size := len(columns)):
        return np.empty((0, len(nodes)))
    units = np.nan_to_num(exact.sd[columns], nan=1.0, posinf=1.0)
    rows = np.zeros((size, len(exact.model.names)))
    rows[range(size), columns] = 1 / units
    sums = exact.predict((rows[:, None] + rows).reshape(size**2, -1), offset=0)
    mixtures: list[Any] = [*sums.marginals(noise=False)]
    means, variances = np.reshape(
        [[m.means[nodes] for m in mixtures], [m.sds[nodes] ** 2 for m in mixtures]],
        (2, size, size, -1),
    ).transpose(0, 3, 1, 2)
    mean, own = np.einsum("pii->pi", means) / 2, np.einsum("pii->pi", variances) / 4
    spreads, axes = np.linalg.eigh((variances - own[:, None] - own[..., None]) / 2)
    offsets = np.matvec(axes, np.sqrt(spreads.clip(0)) * rng.normal(size=mean.shape))
    return np.asarray(((mean + offsets) * units).T)

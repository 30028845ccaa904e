"""The checks of predictions given their own draw: their shape, point masses and independence.

A point mass needs no check of its own, as its draws have levels that are spread at random over it.
All are guards. The predictions' resolution is that of their margins.
"""

import math
from collections.abc import Iterator

import numpy as np

from analytic.spec.arrays import Array
from comparisons import text
from comparisons.judge.joint import largest
from comparisons.judge.scores import normal_score
from comparisons.judge.series import Series
from comparisons.matching.match import Match

SCALE = "own draw"
PARTS = {  # of a prediction's distribution, between these levels
    "lowest 5%": (0.0, 0.05),
    "lower half": (0.0, 0.5),
    "central 50%": (0.25, 0.75),
    "highest 5%": (0.95, 1.0),
}
_PICKED, _MOST_PARAMETERS = 2, 200


def series_of(match: Match) -> Iterator[Series]:
    if (levels := match.levels) is None:
        return
    labels = [element for name in levels.variables for element in match.elements(name)]
    yield from _of_shapes(levels.values, labels, text.joined(levels.variables))
    noise = normal_score(levels.values)
    twin = None if levels.twin is None else normal_score(levels.twin)
    if len(labels) > 1:
        yield from _of_pairs("noises", noise, twin, labels)
        yield from _of_pairs(
            "noise sizes", _size(noise), None if twin is None else _size(twin), labels
        )
    parameters = [one for one in match.scalars if one.variable.role != "predicted"]
    if chosen := [parameters[j] for j in text.spread(len(parameters), _MOST_PARAMETERS)]:
        ranks = np.stack([_standard_ranks(one.draws) for one in chosen], axis=-1)
        for statistic, values in (("noise with", noise), ("noise size with", _size(noise))):
            # The last column pools the points, since one fault usually shows a little in each.
            values = np.dstack([values, values.sum(-1) / math.sqrt(len(labels))])
            sums = np.tensordot(values, ranks, ([0, 1], [0, 1]))
            for place, share in largest(sums.ravel(), _PICKED):
                i, j = divmod(place, len(chosen))
                name = f"{[*labels, text.joined(levels.variables)][i]} × {chosen[j].name}"
                yield _guard(name, statistic, values[..., i] * ranks[..., j], stands_for=share)


def _of_shapes(levels: Array, labels: list[str], pooled: str) -> Iterator[Series]:
    """The share that falls in each part: of all points together, and of the worst single ones."""
    for statistic, (low, high) in PARTS.items():
        share, inside = high - low, ((low <= levels) & (levels <= high)).astype(float)
        sd = math.sqrt(share * (1 - share))
        values = inside.mean(-1) - share
        yield _guard(pooled, statistic, values, sd / math.sqrt(len(labels)), exact=share)
        for k, many in largest(inside.mean((0, 1)) - share, _PICKED) if len(labels) > 1 else ():
            yield _guard(labels[k], statistic, inside[..., k] - share, sd, many, share)


def _of_pairs(
    statistic: str, values: Array, twin: Array | None, labels: list[str]
) -> Iterator[Series]:
    """The largest products of two points, and the average of them all, less the twin's."""
    signed = [(1, values)] if twin is None else [(1, values), (-1, twin)]
    (first, second), sd = np.triu_indices(len(labels), 1), math.sqrt(len(signed))
    sums = sum(sign * np.tensordot(one, one, ([0, 1], [0, 1])) for sign, one in signed)
    for pair, share in largest(np.asarray(sums)[first, second], _PICKED):
        i, j = first[pair], second[pair]
        product = np.sum([sign * one[..., i] * one[..., j] for sign, one in signed], axis=0)
        yield _guard(f"{labels[i]} × {labels[j]}", statistic, product, sd, share)
    if len(first) > 1:
        every = np.sum([sign * (one.sum(-1) ** 2 - (one**2).sum(-1)) for sign, one in signed], 0)
        yield _guard(
            "one point × another", statistic, every / (2 * len(first)), sd / len(first) ** 0.5
        )


def _size(noise: Array) -> Array:
    return np.asarray((np.abs(noise) - math.sqrt(2 / math.pi)) / math.sqrt(1 - 2 / math.pi))


def _standard_ranks(draws: Array) -> Array:
    _, places, counts = np.unique(draws, return_inverse=True, return_counts=True)
    return np.asarray(((counts.cumsum() - counts / 2)[places] / draws.size - 0.5) * math.sqrt(12))


def _guard(
    name: str,
    statistic: str,
    values: Array,
    sd: float = 1.0,
    stands_for: float = 1.0,
    exact: float = 0.0,
) -> Series:
    return Series(
        name, statistic, SCALE, values, sd, is_guard=True, stands_for=stands_for, exact=exact
    )

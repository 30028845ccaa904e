"""The joint checks of the moves. A good kernel gives right margins back whatever their dependence.

All are guards. Each comes with the finding that says, if it differs, what drifted.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from analytic.spec.arrays import Array, Indices
from comparisons.draws.names import element_name
from comparisons.judge.joint import largest
from comparisons.judge.judgement import Finding
from comparisons.judge.series import Series
from comparisons.matching.match import Match
from comparisons.moves.drifts import Family, Scores
from comparisons.moves.margins import JOINT, Margins
from comparisons.moves.walkers import Walkers

_MOST_PAIRED = 1_000  # scalars
_PICKED = 3
_TIED = 0.99  # a thinner ridge is left to the whitened checks, which allow for rounding

type Explained = tuple[Series, Finding]
type Feature = Callable[[Array], Array]

_PRODUCTS: dict[str, tuple[Feature, Feature, str]] = {
    "correlation": (np.asarray, np.asarray, "{} with {}"),
    "sizes": (np.abs, np.abs, "the sizes of {} and {}"),
    "spread": (np.abs, np.asarray, "the size of {} with {}"),
}


@dataclass(frozen=True, eq=False)
class Together:
    margins: Margins
    match: Match

    def series(self) -> Iterator[Series]:
        return (series for series, _ in self._explained)

    @property
    def findings(self) -> dict[tuple[str, str], Finding]:
        """By quantity and statistic. They include the log density's, and the principal axes'."""
        margins, walkers = self.margins, self.margins.walkers
        found = {(one.quantity, one.statistic): finding for one, finding in self._explained}
        if walkers.space.density.size > 1:
            before, after = walkers.space.placed.heights, [s.heights for s in walkers.snapshots]
            means = float(before.mean()), float(np.mean(after))
            finding = Finding("ridge", "the mean log density", *means, is_drift=True)
            found[margins.heights.names[0], "mean"] = finding
        for family in margins.axes:
            for k, name in enumerate(family.names):
                scores = family.scores[k]
                found[name, "mean"] = _moment("mean", name, scores.before, scores.after)
        return found

    def unchecked(self) -> Iterator[str]:
        if self._unknowns[_MOST_PAIRED:]:
            yield f"single correlations, beyond those of {_MOST_PAIRED:,} of the unknowns"

    @cached_property
    def _unknowns(self) -> list[int]:
        """The scalars that do not follow from others, with those of small variables first."""
        variables = [scalar.variable for scalar in self.margins.scalars]
        found = [
            k
            for k in np.flatnonzero(self.margins.is_varying).tolist()
            if variables[k].role != "predicted" and variables[k].name not in self.match.recomputed
        ]
        return sorted(found, key=lambda k: math.prod(variables[k].shape))

    @cached_property
    def _explained(self) -> list[Explained]:
        chosen = self._unknowns[:_MOST_PAIRED]
        names = (self.margins.scalars[k].name for k in chosen)
        return [
            *_of_pairs(self.margins, chosen, [self.match.names.get(name, name) for name in names]),
            *_of_whitened(self.margins.walkers, [*self._coordinates()]),
        ]

    def _coordinates(self) -> Iterator[str]:
        """Their names. Under a simplex or the like, they are no elements of their variable."""
        density = self.margins.walkers.space.density
        for name, block in density.blocks.items():
            if len(block) != math.prod(shape := density.shapes[name]):
                yield from (f"coordinate {k + 1} of {name}" for k in range(len(block)))
            elif name in self.match.values:
                yield from self.match.elements(name)
            else:
                yield from (element_name(name, at) for at in np.ndindex(shape))


@np.errstate(all="ignore")
def _of_pairs(
    margins: Margins, chosen: Sequence[int], labels: Sequence[str]
) -> Iterator[Explained]:
    """Every pair's correlation is found, and those that changed most are measured in full."""
    scores, size = margins.scores[list(chosen)], len(chosen)
    names = [margins.scalars[k].name for k in chosen]
    for statistic, (one, other, words) in _PRODUCTS.items() if size > 1 else ():
        before, after = (
            _standard(one(rows)) @ _standard(other(rows)).T / rows.shape[1]
            for rows in (scores.before.reshape(size, -1), scores.after.reshape(size, -1))
        )
        changes = np.arctanh(before.clip(-_TIED, _TIED)) - np.arctanh(after.clip(-_TIED, _TIED))
        first, second = np.triu_indices(size, 1) if one is other else np.nonzero(1 - np.eye(size))
        for pair, share in largest(changes[first, second], _PICKED):
            i, j = first[pair], second[pair]
            if not changes[i, j] or scores.is_lumpy[[i, j]].all():
                continue
            products = _influence(scores[[i]], scores[[j]], one, other, float(before[i, j]))
            family = Family(
                [f"{names[i]} × {names[j]}"], statistic, JOINT, products, margins.walkers.starts
            )
            what = f"the correlation of {words.format(labels[i], labels[j])}"
            found = Finding(
                "correlation", what, float(before[i, j]), float(after[i, j]), is_drift=True
            )
            yield family.series(0, True, share), found


def _standard(rows: Array) -> Array:
    centred = rows - rows.mean(1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(1, keepdims=True), 1e-3))


def _influence(first: Scores, second: Scores, one: Feature, other: Feature, rho: float) -> Scores:
    """What each draw adds to a correlation. Unlike a product, it does not drift with an sd."""
    x, y = first.mapped(one), second.mapped(other)
    found = []
    for pair in (x.before, y.before), (x.after, y.after):
        a, b = (
            (values - draws.mean()) / max(draws.std(), 0.1)
            for values, draws in zip(pair, (x.before, y.before), strict=True)
        )
        found.append(a * b - rho * (a**2 + b**2) / 2)
    return Scores(found[0], found[1], first.is_lumpy | second.is_lumpy)


def _of_whitened(walkers: Walkers, labels: Sequence[str]) -> Iterator[Explained]:
    """Each half is whitened by the metric of the other, which has not been fitted to it."""
    is_continuous, placed = walkers.space.is_continuous, walkers.space.placed
    if is_continuous.sum() < 2:
        return

    def whiten(points: Array, found: np.ndarray) -> None:
        halves = zip(walkers.kernels, np.array_split(np.arange(points.shape[1]), 2), strict=True)
        for chain, (kernel, half) in itertools.product(range(len(points)), halves):
            found[:, chain, half] = kernel.metric.whitened(points[chain, half]).T[is_continuous]

    size, snapshots = is_continuous.sum(), walkers.snapshots
    before = np.empty((size, *placed.heights.shape), np.float32)
    after = np.empty((size, len(snapshots), *snapshots[0].heights.shape), np.float32)
    whiten(placed.points, before)
    for k, snapshot in enumerate(snapshots):
        whiten(snapshot.points, after[:, k])
    scores = Scores.into(before, after, [*before], [*np.moveaxis(after, 0, -1)])
    names = [f"the decorrelated {label}" for label in itertools.compress(labels, is_continuous)]
    for statistic, function in ("mean", np.asarray), ("sd", np.square):
        family = Family(names, statistic, "whitened", scores, walkers.starts, function)
        for k, share in family.most_drifted(_PICKED, ~scores.is_lumpy):
            found = _moment(statistic, names[k], scores.before[k], scores.after[k])
            yield family.series(k, True, share), found
    yield from _of_worst_directions(scores, walkers.starts)


def _of_worst_directions(scores: Scores, starts: Indices) -> Iterator[Explained]:
    """A fault may be spread thinly over every axis. The first halves pick, and the second test."""
    size, half, moved = len(scores.before), scores.before.shape[-1] // 2, len(starts) // 2
    before, after = scores.before[..., :half], scores.after[..., :moved]
    directions = [("most shifted", "mean", before.mean((1, 2)) - after.mean((1, 2, 3)))]
    if size <= _MOST_PAIRED:
        covariances = [np.cov(one.reshape(size, -1)) for one in (before, after)]
        axes = scipy.linalg.eigh(covariances[0] - covariances[1])[1]
        directions += [("narrowest", "sd", axes[:, 0]), ("widest", "sd", axes[:, -1])]
    for word, statistic, direction in directions:
        unit = (direction / (np.linalg.norm(direction) or 1)).astype(np.float32)
        late = [
            np.einsum("k,k...->...", unit, one)
            for one in (scores.before[..., -half:], scores.after[..., moved:])
        ]
        name, own = (
            f"the {word} combination of the unknowns",
            Scores.of(late[:1], [*late[1][..., None]]),
        )
        function = np.square if statistic == "sd" else np.asarray
        if not own.is_lumpy[0]:
            family = Family([name], statistic, "whitened", own, starts[:moved], function)
            yield family.series(0, is_guard=True), _moment(statistic, name, *late)


def _moment(statistic: str, name: str, before: Array, after: Array) -> Finding:
    values = (float(one.std() if statistic == "sd" else one.mean()) for one in (before, after))
    what = f"the {statistic} of {name}"
    return Finding(
        "combination", what, next(values), next(values), is_of_sd=statistic == "sd", is_drift=True
    )

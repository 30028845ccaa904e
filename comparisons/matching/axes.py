"""Put a variable's axes and elements in the model's order. Names and labels beat position."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from analytic.spec.arrays import Indices
from analytic.spec.errors import InputError, listed
from analytic.spec.labels import positions
from comparisons.draws.sheets import Positions, SavedArray
from comparisons.matching.variable import Variable


def places(name: str, saved: SavedArray, variable: Variable) -> Indices:
    """For each of the variable's elements, its place among those of `name` in the draws."""
    unnamed = [None] * max(len(variable.shape), len(saved.labels))
    ours = [j for j, size in enumerate(variable.shape) if size != 1]
    theirs = [j for j, axis in enumerate(saved.labels) if len(axis) != 1]
    labels, dims = variable.labels or unnamed, variable.dims or unnamed
    usual = [j for j in variable.saved_order or ours if j in ours]
    if len(theirs) == 1 < len(ours):
        return _of_joined_labels(name, saved.labels[theirs[0]], variable, usual)

    def agreement(pairs: dict[int, int]) -> tuple[int, int]:
        named = [dims[j] for j, k in pairs.items() if dims[j] == (saved.dims or unnamed)[k]]
        alike = [j for j, k in pairs.items() if _order(labels[j], saved.labels[k])]
        return sum(map(bool, named)), sum(not _is_numbered(labels[j] or ()) for j in alike)

    turns = (dict(zip(turn, theirs, strict=False)) for turn in itertools.permutations(usual))
    fitting = [
        pairs
        for pairs in turns
        if [variable.shape[j] for j in pairs] == [len(saved.labels[k]) for k in theirs]
    ]
    best = max(fitting if len(ours) == len(theirs) else (), key=agreement, default=None)
    if best is None or (list(best) not in (usual, ours) and not any(agreement(best))):
        raise _misshapen(name, saved.values.shape[1:], variable)
    orders = [_own_order(name, labels[j], saved.labels[best[j]]) for j in ours]
    found = np.arange(saved.size).reshape([len(saved.labels[k]) for k in theirs])
    return np.ravel(found.transpose([theirs.index(best[j]) for j in ours])[np.ix_(*orders)])


def is_in_order(ours: Sequence[str], theirs: list[str]) -> bool:
    """Whether these are other labels than ours, of which none says that it is out of its place."""
    if _order(ours, theirs) or _is_numbered(ours) or _is_numbered(theirs):
        return False
    return all(at in (None, place) for place, at in enumerate(positions(ours, theirs)))


def _misshapen(name: str, shape: tuple[int, ...], variable: Variable) -> InputError:
    return InputError(
        f"Each draw of {name!r} has the shape {shape}, but {variable.shape} is needed."
    )


def _is_numbered(labels: Sequence[str]) -> bool:
    return any(list(labels) == [str(i + first) for i in range(len(labels))] for first in (0, 1))


def _order(ours: Sequence[str] | None, theirs: list[str]) -> list[int] | None:
    """Where each of our labels is among theirs, however it is spelt, if all are."""
    found = [place for place in positions(ours or (), theirs) if place is not None]
    return found if len(found) == len(theirs) and not isinstance(theirs, Positions) else None


def _own_order(name: str, ours: Sequence[str] | None, theirs: list[str]) -> Sequence[int]:
    """By their labels where the model has the same, and by position where either has none."""
    if found := _order(ours, theirs):
        return found
    if not ours or _is_numbered(theirs) or _is_numbered(ours):
        return range(len(theirs))
    raise InputError(
        f"{name!r} is labelled {listed(theirs)} in the draws, but {listed(ours)} in the model. "
        "Relabel it or, to go by position, pass a plain array."
    )


def _of_joined_labels(
    name: str, theirs: list[str], variable: Variable, usual: list[int]
) -> Indices:
    """A table's columns, such as b[north, 2001], give each element's labels as one text."""
    labels = variable.labels or [None] * len(variable.shape)
    indices = list(np.ndindex(variable.shape))
    for turn in itertools.permutations(usual) if len(theirs) == math.prod(variable.shape) else ():
        ours = [
            ",".join(str((labels[j] or range(at[j] + 1))[at[j]]) for j in turn) for at in indices
        ]
        if found := _order(ours, theirs):
            return np.array(found)
    raise _misshapen(name, (len(theirs),), variable)

"""Anyone's draws behind one interface, with the axes in the order (chain, draw, …)."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from analytic.spec.arrays import Array, as_flag, as_floats
from analytic.spec.errors import InputError, listed, suggest
from analytic.spec.labels import positions
from comparisons.draws import chains, listing, sources
from comparisons.draws.layouts import Shapes
from comparisons.draws.names import element_name, split_name
from comparisons.draws.sheets import SavedArray


class Draws:
    """Wraps a DataTree, a Dataset, a DataFrame, a dict of arrays, or the paths of draw files.

    `shapes` names the variables that are to be checked, with the shape of one draw of each. That
    settles how bare arrays are laid out, and keeps a parameter from being taken for bookkeeping.
    """

    def __init__(
        self,
        source: Any,
        shapes: Shapes | None = None,
        *,
        independent: bool = False,
        at_new_rows: bool = False,
    ) -> None:
        shapes, independent = shapes or {}, as_flag(independent, "independent")
        each = sources.unpack(source, shapes)
        whole = dict.fromkeys((split_name(name)[0] for name in shapes), (-1,)) | dict(shapes)
        parts = [listing.of_source(saved, whole, at_new_rows) for saved in each]
        self._listing = listing.joined(parts, [saved.source for saved in each])
        self._chains = found = chains.arrange(self._listing, list(whole), independent)
        self._is_in_order = np.array_equal(found.rows.ravel(), np.arange(len(self._listing)))
        self.constants = each[0].constants
        self._trees = [saved.tree for saved in each if saved.tree is not None]
        self.grid: tuple[int, ...] = found.rows.shape  # chains, and the draws in each
        self.diverging = found.diverging
        self.independent = independent and not found.is_resampled
        self.remarks = (*(text for saved in each for text in saved.remarks), *found.remarks)
        self.unchecked = (*self._listing.unchecked, *found.unchecked)
        self.doubts = tuple(found.doubts)
        self.forecasts = self._listing.forecasts

    @property
    def names(self) -> list[str]:
        return [*self._listing.variables, *self._listing.apart]

    @property
    def scalar_names(self) -> list[str]:
        """Every numeric element of the posterior, under a name such as "beta[2]"."""
        variables = self._listing.variables
        return [
            element_name(name, labels)
            for name in self._listing.parameters
            if variables[name].values.dtype.kind in "fiub"
            for labels in itertools.product(*variables[name].labels)
        ]

    @cached_property
    def other_groups(self) -> dict[str, xr.Dataset]:
        """The groups that all of ArviZ's trees have, with their chains one after another."""
        found = {}
        for name in self._trees[0].children if self._trees else ():
            if all(name in tree.children for tree in self._trees):
                first, *rest = parts = [tree[name].to_dataset() for tree in self._trees]
                if rest and "chain" in first.dims:
                    first = xr.concat(parts, "chain", join="inner").drop_vars(
                        "chain", errors="ignore"
                    )
                found[name] = first
        return found

    def __contains__(self, name: str) -> bool:
        return name in self._listing.apart or self._find(name) is not None

    def size(self, name: str) -> int | None:
        """The number of values in one draw of a variable, if it is there."""
        found = self._find(name)
        return None if found is None else found.size

    def take(self, name: str, shape: tuple[int, ...], labels: Sequence[str] = ()) -> Array:
        """The draws of a variable of this shape. If it has these labels, in their order."""
        found, grid = self._find(name), self._chains.rows.shape
        if found is None and name in self._listing.apart:
            raise InputError(
                f"{name!r} {self._listing.apart[name]}, but the others have {grid[0]} × {grid[1]} "
                "draws. They must come from the same run."
            )
        if found is None:
            raise InputError(f"The draws have no variable {name!r}. {suggest(name, self.names)}")
        own = found.values.shape[1:]
        if [size for size in own if size != 1] != [size for size in shape if size != 1]:
            raise InputError(f"Each draw of {name!r} has the shape {own}, but {shape} is needed.")
        values = self._arranged(as_floats(found.values, name)).reshape(*grid, *shape)
        if len(labels) < 2:
            return values
        return values[..., _order(name, max(found.labels, key=len), labels)]

    def take_labelled(
        self, name: str, shape: tuple[int, ...], labels: Sequence[Sequence[str] | None]
    ) -> tuple[Array, list[str]]:
        """The draws with their axes and elements in the order of these labels, and their names."""
        found = self._find(name)
        sizes = [size for size in shape if size != 1]
        theirs = [axis for axis in found.labels if len(axis) != 1] if found else []
        if found is None or sorted(map(len, theirs)) != sorted(sizes):
            self.take(name, shape)  # which says what is wrong
        ours = [axis or [] for axis, size in zip(labels, shape, strict=True) if size != 1]
        turn = _turn(name, theirs, ours, sizes)
        orders = [_own_order(name, theirs[at], axis) for at, axis in zip(turn, ours, strict=True)]
        own_shape = tuple(map(len, theirs))
        places = np.arange(np.prod(sizes, dtype=int)).reshape(own_shape).transpose(turn)
        places = np.ravel(places[np.ix_(*orders)])
        values, names = self.take(name, own_shape), self.element_names(name)
        flat = values.reshape(*values.shape[:2], -1)[..., places]
        return flat.reshape(*values.shape[:2], *shape), [names[place] for place in places]

    def element_names(self, name: str, labels: Sequence[str] = ()) -> list[str]:
        """What the draws call each value that `take` gives, in the same order."""
        found = self._find(name)
        assert found is not None
        names = [element_name(name, index) for index in itertools.product(*found.labels)]
        if len(labels) < 2:
            return names
        return [names[place] for place in _order(name, max(found.labels, key=len), labels)]

    def scalars(self) -> dict[str, Array]:
        """The draws of each of `scalar_names`."""
        variables = (self._listing.variables[name] for name in self._listing.parameters)
        columns = (
            self._arranged(column.astype(float, copy=False))
            for variable in variables
            if variable.values.dtype.kind in "fiub"
            for column in variable.values.reshape(len(variable.values), variable.size).T
        )
        return dict(zip(self.scalar_names, columns, strict=True))

    def statistics(self) -> xr.Dataset:
        """The sampler's statistics that a report uses, of those that were recorded."""
        energy = self._listing.marks.get("energy")
        found = {"energy": None if energy is None else self._arranged(energy)}
        found["diverging"] = self.diverging
        return xr.Dataset({n: (("chain", "draw"), v) for n, v in found.items() if v is not None})

    def _arranged(self, values: np.ndarray) -> np.ndarray:
        rows = self._chains.rows
        return values.reshape(*rows.shape, *values.shape[1:]) if self._is_in_order else values[rows]

    def _find(self, name: str) -> SavedArray | None:
        variables = self._listing.variables
        for spelt in (name, name.replace("÷", "/")):  # either sign may stand for a slash
            if spelt in variables:
                return variables[spelt]
        base, labels = split_name(name)
        whole = variables.get(base)
        if whole is not None and len(labels) == 1 < len(whole.labels):
            labels = tuple(labels[0].split(","))
        if whole is None or len(labels) != len(whole.labels):
            return None
        if any(label not in axis for label, axis in zip(labels, whole.labels, strict=True)):
            return None
        index: Any = (slice(None), *map(list.index, whole.labels, labels))
        return SavedArray(whole.values[index], ())


def _order(name: str, theirs: list[str], ours: Sequence[str]) -> list[int]:
    """Match labels, such as (Intercept) to Intercept. Else go by position, if none objects."""
    found = positions(ours, theirs)
    if None not in found:
        return [place for place in found if place is not None]
    if any(at not in (None, place) and not ours[place].isdigit() for place, at in enumerate(found)):
        raise InputError(
            f"{name!r} is labelled {listed(theirs)}, but the model's columns are {listed(ours)}. "
            "Relabel it, or map each column singly with --var."
        )
    return list(range(len(ours)))


def _turn(
    name: str, theirs: Sequence[list[str]], ours: Sequence[Sequence[str]], sizes: list[int]
) -> tuple[int, ...]:
    """Which of their axes is each of ours. Only labels can show that they were transposed."""
    fitting = [
        turn
        for turn in itertools.permutations(range(len(theirs)))
        if [len(theirs[at]) for at in turn] == sizes
    ]

    def matches(turn: tuple[int, ...]) -> int:
        pairs = zip(turn, ours, strict=True)
        return sum(not _is_numbered(axis) and set(theirs[at]) == set(axis) for at, axis in pairs)

    best = max(fitting, key=matches)
    if not matches(best) and list(map(len, theirs)) != sizes:
        found = tuple(map(len, theirs))
        raise InputError(
            f"Each draw of {name!r} has the shape {found}, but {tuple(sizes)} is needed."
        )
    return best


def _is_numbered(labels: Sequence[str]) -> bool:
    return any(list(labels) == [str(i + first) for i in range(len(labels))] for first in (0, 1))


def _own_order(name: str, theirs: list[str], ours: Sequence[str]) -> list[int]:
    """By their labels where the model has the same, and by position where either has none."""
    found = [place for place in positions(ours, theirs) if place is not None]
    if len(found) == len(theirs):
        return found
    if not ours or _is_numbered(theirs) or _is_numbered(ours):
        return list(range(len(theirs)))
    raise InputError(
        f"{name!r} is labelled {listed(theirs)} in the draws, but {listed(ours)} in the model."
    )

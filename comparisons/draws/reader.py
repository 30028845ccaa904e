"""Anyone's draws behind one interface, with the axes in the order (chain, draw, …)."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from analytic.spec.arrays import Array, as_flag, as_floats
from analytic.spec.errors import InputError, listed, suggest
from analytic.spec.labels import positions
from comparisons.draws import chains, files, listing
from comparisons.draws.layouts import Shapes
from comparisons.draws.names import element_name, split_name
from comparisons.draws.sheets import Variable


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
        sources = files.unpack(source, shapes)
        whole = dict.fromkeys((split_name(name)[0] for name in shapes), (-1,)) | dict(shapes)
        parts = [listing.of_source(saved, whole, at_new_rows) for saved in sources]
        self._listing = listing.joined(parts, [saved.source for saved in sources])
        self._chains = found = chains.arrange(self._listing, list(whole), independent)
        self._is_in_order = np.array_equal(found.rows.ravel(), np.arange(len(self._listing)))
        self.constants = sources[0].constants
        self.diverging = found.diverging
        self.independent = independent and not found.is_resampled
        self.remarks = (*(text for saved in sources for text in saved.remarks), *found.remarks)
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

    def _find(self, name: str) -> Variable | None:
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
        return Variable(whole.values[index], ())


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

"""Anyone's draws behind one interface, with the axes in the order (chain, draw, …)."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from analytic.spec.arrays import Array, as_floats
from analytic.spec.errors import InputError, listed, suggest
from comparisons.reading import draw_files
from comparisons.reading.names import element_name, gather, split_name
from comparisons.reading.tables import Table

_GROUPS = ("posterior", "posterior_predictive", "predictions")


class Draws:
    """Wraps a DataTree, a Dataset, a DataFrame, a dict of arrays, or the paths of draw files."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, str | os.PathLike):
            source = [source]
        if isinstance(source, list | tuple) and all(
            isinstance(p, str | os.PathLike) for p in source
        ):
            source = draw_files.read_draws(source)
        elif isinstance(source, pd.DataFrame):
            source = draw_files.from_table(Table.of(source))
        elif isinstance(source, xr.Dataset):
            source = xr.DataTree.from_dict({"posterior": source})
        self.tree = source if isinstance(source, xr.DataTree) else xr.DataTree()
        self._shape: tuple[int, ...] | None = None
        self._variables: dict[str, Any] = {}
        if isinstance(source, xr.DataTree):
            self._variables = _variables_of(source)
        elif isinstance(source, Mapping):
            arrays = {str(name): values for name, values in source.items()}
            elements = {n: _by_shape(n, v, ()) for n, v in arrays.items() if split_name(n)[1]}
            self._variables = arrays | gather(elements)
        else:
            raise InputError(
                "Draws must be a DataTree, a dict of arrays or the paths of files, not a "
                f"{type(source).__name__}. Name a bare array, as in {{'weights': array}}."
            )

    @property
    def names(self) -> list[str]:
        return list(self._variables)

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def size(self, name: str) -> int | None:
        """The number of values in one draw, if the variable's axes are named."""
        found = self._find(name)
        return math.prod(found.shape[2:]) if isinstance(found, xr.DataArray) else None

    def take(self, name: str, shape: tuple[int, ...], labels: Sequence[str] = ()) -> Array:
        """The draws of a variable of this shape. If it has these labels, in their order."""
        found = self._find(name)
        if found is None:
            raise InputError(f"The draws have no variable {name!r}. {suggest(name, self.names)}")
        if isinstance(found, xr.DataArray):
            values = _by_axes(name, found, shape, labels)
        else:
            values = _by_shape(name, found, shape)
        if values.size == 0:
            raise InputError(f"There are no draws of {name!r}.")
        self._shape = self._shape or values.shape[:2]
        if values.shape[:2] != self._shape:
            raise InputError(
                f"{name!r} has {values.shape[0]} × {values.shape[1]} draws, but the others "
                f"have {self._shape[0]} × {self._shape[1]}. They must come from the same run."
            )
        return values

    def scalars(self) -> dict[str, Array]:
        """Every numeric element of a tree's posterior, under a name such as "beta[2]"."""
        found: dict[str, Array] = {}
        for name, variable in self._variables.items():
            if not isinstance(variable, xr.DataArray):
                shape = np.shape(variable)[2:]
                variable = xr.DataArray(self.take(name, shape))
            elif "posterior" in self.tree.children and name not in self.tree["posterior"]:
                continue
            if variable.dtype.kind in "fiub":
                values = as_floats(variable, name)
                axes = [variable[dim].to_numpy() for dim in variable.dims[2:]]
                for index in np.ndindex(values.shape[2:]):
                    labels = [axis[i] for axis, i in zip(axes, index, strict=True)]
                    found[element_name(name, labels)] = values[(..., *index)]
        return found

    def constant(self, name: str) -> Array | None:
        group: Any = self.tree.children.get("constant_data", {})
        return as_floats(group[name], name) if name in group else None

    @property
    def diverging(self) -> np.ndarray | None:
        statistics: Any = self.tree.children.get("sample_stats", {})
        for name in draw_files.DIVERGENCE_NAMES:
            if name in statistics:
                return np.asarray(statistics[name].transpose("chain", "draw"), dtype=bool)
        named = [name for name in draw_files.DIVERGENCE_NAMES if name in self]
        return self.take(named[0], ()).astype(bool) if named else None

    def statistics(self) -> xr.Dataset:
        """The sampler's statistics that a report uses, of those that were recorded."""
        group: Any = self.tree.children.get("sample_stats", {})
        energy = group["energy"].transpose("chain", "draw") if "energy" in group else None
        found = {"energy": energy, "diverging": self.diverging}
        return xr.Dataset(
            {n: (("chain", "draw"), np.asarray(v)) for n, v in found.items() if v is not None}
        )

    def _find(self, name: str) -> Any:
        if name in self._variables:
            return self._variables[name]
        base, labels = split_name(name)
        whole = self._variables.get(base)
        if not isinstance(whole, xr.DataArray) or len(labels) != whole.ndim - 2:
            return None
        axes = {dim: [str(label) for label in whole[dim].to_numpy()] for dim in whole.dims[2:]}
        if any(label not in axis for label, axis in zip(labels, axes.values(), strict=True)):
            return None
        return whole.isel({d: axes[d].index(label) for d, label in zip(axes, labels, strict=True)})


def _variables_of(tree: xr.DataTree) -> dict[str, xr.DataArray]:
    groups = [tree[group] for group in reversed(_GROUPS) if group in tree.children] or [tree]
    found = {
        str(name): variable.transpose("chain", "draw", ...)
        for group in groups
        for name, variable in group.data_vars.items()
        if {"chain", "draw"} <= set(variable.dims)
    }
    if not found:
        raise InputError("The draws have no posterior variable with the dimensions chain and draw.")
    return found


def _by_axes(
    name: str, variable: xr.DataArray, shape: tuple[int, ...], labels: Sequence[str]
) -> Array:
    own = variable.shape[2:]
    if [size for size in own if size != 1] != [size for size in shape if size != 1]:
        raise InputError(f"Each draw of {name!r} has the shape {own}, but {shape} is needed.")
    values = as_floats(variable, name).reshape(*variable.shape[:2], *shape)
    theirs = [str(label) for label in variable[variable.dims[-1]].to_numpy()] if own else []
    return values[..., _order(name, theirs, labels)] if labels and own else values


def _order(name: str, theirs: list[str], ours: Sequence[str]) -> list[int]:
    """Match labels, such as (Intercept) to Intercept. Else go by position, if none objects."""
    if sorted(theirs) == sorted(ours):
        return [theirs.index(label) for label in ours]
    given, wanted = ([label.strip("()").casefold() for label in side] for side in (theirs, ours))
    if sorted(given) == sorted(wanted) and len(set(given)) == len(given):
        return [given.index(label) for label in wanted]
    if any(a != b and a in wanted and not a.isdigit() for a, b in zip(given, wanted, strict=True)):
        raise InputError(
            f"{name!r} is labelled {listed(theirs)}, but the model's columns are {listed(ours)}. "
            "Relabel it, or map each column singly with --var."
        )
    return list(range(len(ours)))


def _by_shape(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    """Read a bare array as (chain, draw, …) or, for one chain, (draw, …), but never guess."""
    values = as_floats(given, name)
    if math.prod(shape) == 1 and values.ndim > 1 and values.shape[-1] == 1:
        values = values[..., 0]
    own = () if math.prod(shape) == 1 else shape
    leading = values.shape[: max(values.ndim - len(own), 0)]
    layout = f"({', '.join(['chain', 'draw', *map(str, own)])})"
    if values.shape[len(leading) :] != own or len(leading) not in (1, 2):
        raise InputError(f"{name!r} has the shape {values.shape}, but {layout} is needed.")
    swapped = leading == own if len(leading) == 1 else leading[0] >= leading[1] > 1
    if swapped:
        raise InputError(
            f"The shape {values.shape} of {name!r} is ambiguous: it fits two readings of its axes. "
            f"Pass {layout} with more draws than chains, or a DataTree, whose axes have names."
        )
    return values.reshape(*(1, *leading)[-2:], *shape)

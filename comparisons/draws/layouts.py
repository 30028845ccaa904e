"""Work out how unlabelled draws are laid out, from their shapes and their autocorrelation."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from analytic.spec.arrays import Array, as_floats
from analytic.spec.errors import InputError
from comparisons.draws import sheets
from comparisons.draws.names import gather, split_name
from comparisons.draws.sheets import SavedArray, Sheet, Source

type Shapes = Mapping[str, tuple[int, ...]]

_CLEAR = 6  # standard errors of an autocorrelation
_MOST_WALKERS = 10_000
_FEWEST_STEPS = 8  # a shorter axis that is autocorrelated holds chains with one seed


@dataclass(frozen=True)
class Layout:
    """The axes over which arrays list their draws."""

    sizes: tuple[int, ...]  # (chains, draws) or (draws,), as they are stored
    is_swapped: bool = False  # (draw, chain), as emcee has it
    is_last: bool = False  # the draws are the last axis, as PyStan has it

    @property
    def grid(self) -> tuple[int, ...]:
        return self.sizes[::-1] if self.is_swapped else (1, *self.sizes)[-2:]

    def listed(self, values: np.ndarray) -> np.ndarray | None:
        """The values with one draw in each row, or None if they have another layout."""
        count = math.prod(self.sizes)
        if self.is_last and values.shape[-1:] == (count,):
            return np.moveaxis(values, -1, 0)
        if values.shape[:2] == self.sizes and self.is_swapped:
            return values.swapaxes(0, 1).reshape(count, *values.shape[2:])
        if values.shape[:2] == self.grid:
            return values.reshape(count, *values.shape[2:])
        return values if self.grid[0] == 1 and values.shape[:1] == (count,) else None


def from_arrays(given: Mapping[Any, Any], shapes: Shapes, source: str) -> Source:
    """A dict of arrays, or of such dicts by group. `shapes` has that of one draw, where known."""
    named = {str(name).removeprefix("/"): value for name, value in given.items()}
    nested = {n: v for n, v in named.items() if isinstance(v, Mapping) and n in sheets.GROUPS}
    members = {name: {str(n): v for n, v in group.items()} for name, group in nested.items()}
    rest = {n: v for n, v in named.items() if not (isinstance(v, Mapping) and _is_group(n))}
    members["posterior"] = members.get("posterior", {}) | _flattened(rest)
    arrays = {g: {n: _labelled(v) for n, v in group.items()} for g, group in members.items()}
    variables = {n: v for g in sheets.VARIABLE_GROUPS for n, v in arrays.get(g, {}).items()}
    if not variables:
        raise InputError(f"{source} holds no draws.")
    others = {n: list(v) for n, v in named.items() if n not in rest and n not in nested}
    if all(_has_places(array) for group in arrays.values() for array in group.values()):
        datasets = {g: xr.Dataset(_aligned(group)) for g, group in arrays.items()}
        groups = {g: sheets.from_dataset(d) for g, d in datasets.items() if d}
        return Source(source, groups, passed_over=others)

    layout = _layout_of(variables, shapes)
    places = None if layout.grid[0] == 1 else sheets.grid_places(*map(np.arange, layout.grid))
    groups = {}
    strays: dict[str, np.ndarray] = {}
    for group, own in arrays.items():
        found = {name: _listed(array, layout) for name, array in own.items()}
        groups[group] = Sheet(gather({n: v for n, v in found.items() if v is not None}), places)
        strays |= {name: _values(own[name]) for name, fitted in found.items() if fitted is None}
    remarks = ("The arrays were read as (draw, chain, …).",) if layout.is_swapped else ()
    groups = {name: sheet for name, sheet in groups.items() if sheet.variables}
    return Source(source, groups, remarks=remarks, strays=strays, passed_over=others)


def _is_group(name: str) -> bool:
    return name in sheets.GROUPS or bool(re.fullmatch(sheets.OTHER_GROUPS, name))


def _flattened(given: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Inner dicts' arrays get names such as "info/diverging"."""
    flat: dict[str, Any] = {}
    for name, value in given.items():
        is_dict = isinstance(value, Mapping)
        flat |= _flattened(value, f"{prefix}{name}/") if is_dict else {f"{prefix}{name}": value}
    return flat


def _labelled(value: Any) -> Any:
    return xr.DataArray(value) if isinstance(value, pd.Series | pd.DataFrame) else value


def _has_places(array: Any) -> bool:
    return isinstance(array, xr.DataArray) and sheets.place_names(array)[1] is not None


def _aligned(arrays: dict[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    """The arrays on the draws that all have. Their other axes are kept apart, by name."""
    apart = []
    for index, array in enumerate(arrays.values()):
        shared = {array[name].dims[0] for name in sheets.place_names(array) if name is not None}
        own = set(array.dims) - shared
        apart.append(array.rename({dim: f"{dim}{sheets.APART}{index}" for dim in own}))
    try:
        return dict(zip(arrays, xr.align(*apart, join="inner"), strict=True))
    except ValueError as error:
        raise InputError(f"The arrays are not draws of one run: {error}") from error


def _values(array: Any) -> np.ndarray:
    if isinstance(array, np.ma.MaskedArray):
        return as_floats(array, "The draws")
    try:
        return np.asarray(array)
    except ValueError as error:
        raise InputError(
            "The draws are lists of different lengths. Cut the chains to one length, or pass a "
            "DataFrame with a chain column."
        ) from error


def _listed(array: Any, layout: Layout) -> SavedArray | None:
    if _has_places(array):
        [variable] = sheets.from_dataset(array.to_dataset(name="only")).variables.values()
        return variable if len(variable.values) == math.prod(layout.sizes) else None
    values = layout.listed(_values(array))
    if values is None:
        return None
    if isinstance(array, xr.DataArray) and not layout.is_last:
        return SavedArray.labelled(values, array)
    return SavedArray.numbered(values)


def _layout_of(arrays: Mapping[str, Any], shapes: Shapes) -> Layout:
    """By the first array that has named axes or a known shape; failing that, by the largest."""
    for array in filter(_has_places, arrays.values()):
        axes = {array[n].dims[0]: None for n in sheets.place_names(array) if n is not None}
        return Layout(tuple(array.sizes[axis] for axis in axes))
    known = {**shapes, **{name: () for name in arrays if split_name(name)[1]}}
    for name, shape in known.items():
        if name in arrays:
            return _fitting(name, as_floats(arrays[name], name), shape)
    values = max(map(_values, arrays.values()), key=np.size)
    if values.ndim == 0:
        raise InputError("The draws must be arrays, and not single values.")
    has_chains = values.ndim > 1 and values.shape[0] <= values.shape[1]
    if has_chains or values.ndim < 3 or values.dtype.kind not in "fiub":
        return Layout(values.shape[: 1 + has_chains])
    return Layout(values.shape[:2], _runs_down(values.astype(float)))


def _fitting(name: str, values: Array, shape: tuple[int, ...]) -> Layout:
    own = tuple(size for size in shape if size != 1)
    if math.prod(shape) == 1 and values.ndim > 1 and values.shape[-1] == 1:
        values = values[..., 0]
    own = shape if values.shape[-len(shape) :] == shape and own else own
    leading = values.shape[: max(values.ndim - len(own), 0)]
    needed = f"({', '.join(['chain', 'draw', *map(str, own)])})"
    if values.shape[len(leading) :] != own or len(leading) not in (1, 2):
        if own and values.shape[:-1] == own:
            return Layout(values.shape[-1:], is_last=True)
        raise InputError(f"{name!r} has the shape {values.shape}, but {needed} is needed.")
    if leading == own and len(own) == 1:
        raise InputError(
            f"The shape {values.shape} of {name!r} is ambiguous: it fits two readings of its axes. "
            f"Pass {needed}, or a DataTree, whose axes have names."
        )
    return Layout(leading, len(leading) == 2 and min(leading) > 1 and _runs_down(values))


def _runs_down(values: Array) -> bool:
    """Whether the chains run down the first axis: draws follow each other, and chains do not.

    If neither axis is autocorrelated the reading matters little, and the longer holds the draws.
    """
    rows, columns = values.shape[:2]
    if values.size == 0:
        return False
    scores = _rank_scores(values.reshape(rows, columns, -1)[..., :5].transpose(2, 0, 1))
    down = np.abs((scores[:, 1:] * scores[:, :-1]).mean((1, 2))).max()
    across = np.abs((scores[:, :, 1:] * scores[:, :, :-1]).mean((1, 2))).max()
    if min(rows, columns) < _FEWEST_STEPS or abs(down - across) < _CLEAR / math.sqrt(
        rows * columns
    ):
        return bool(rows > columns)
    return bool(down > across)


def interleaved_chains(columns: Sequence[np.ndarray]) -> int:
    """How many chains take turns in this one list, as emcee's flat=True and PyStan leave them.

    Then a draw resembles the one a whole turn later far more than any in between. Read as one
    chain, they would look independent, and their Monte Carlo error far too small.
    """
    count = len(columns[0]) if columns else 0
    most = min(count // 8, _MOST_WALKERS)
    if most < 2:
        return 1
    spectra = np.fft.rfft(_rank_scores(np.array(columns, dtype=float)), 2 * count)
    by_lag = np.abs(np.fft.irfft(np.abs(spectra) ** 2)[:, 1 : most + 1]) / count
    spikes = (by_lag[:, 1:] - 2 * np.maximum.accumulate(by_lag, axis=1)[:, :-1]).max(0)
    return int(spikes.argmax()) + 2 if spikes.max() > _CLEAR / math.sqrt(count) else 1


def _rank_scores(series: Array) -> Array:
    """Standardised ranks of each series along the first axis, and then their folded copies."""
    flat = np.nan_to_num(series.reshape(len(series), -1))
    ranks = scipy.stats.rankdata(flat, axis=1) - (flat.shape[1] + 1) / 2
    both = np.vstack([ranks, np.abs(ranks) - np.abs(ranks).mean(1, keepdims=True)])
    scores = both / np.maximum(both.std(1, keepdims=True), 1e-9)
    return np.asarray(scores.reshape(-1, *series.shape[1:]))

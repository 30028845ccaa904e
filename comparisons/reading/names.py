"""Element names such as beta[2], beta.2 and Sigma[1,2], and the arrays that they spell out."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from analytic.spec.errors import InputError

_ELEMENT = re.compile(r"(?P<base>[^\[]+?)(?:\[(?P<bracketed>.+)\]|\.(?P<dotted>\d+(?:\.\d+)*)\.?)")


def element_name(base: str, labels: Sequence[object]) -> str:
    return f"{base}[{','.join(map(str, labels))}]" if labels else base


def split_name(name: str) -> tuple[str, tuple[str, ...]]:
    match = _ELEMENT.fullmatch(name)
    if match is None:
        return name, ()
    inside = match["bracketed"] or match["dotted"]
    numbered = re.fullmatch(r"[\d,. ]+", inside)
    return match["base"], tuple(re.findall(r"\d+", inside)) if numbered else (inside,)


def gather(columns: Mapping[str, np.ndarray]) -> dict[str, xr.DataArray]:
    """Join columns of shape (chain, draw) into arrays. Those that leave gaps stay apart."""
    families: dict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for name in columns:
        base, labels = split_name(name)
        if labels in families[base]:
            raise InputError(
                f"The draws name one element twice: {families[base][labels]!r}, {name!r}."
            )
        families[base][labels] = name

    variables: dict[str, xr.DataArray] = {}
    for base, members in families.items():
        axes = _axes(list(members))
        if (
            axes is None
            or base in ("chain", "draw")
            or len({columns[name].shape for name in members.values()}) > 1
        ):
            variables |= {
                n: xr.DataArray(columns[n], dims=("chain", "draw")) for n in members.values()
            }
            continue
        stacked = np.stack([columns[members[index]] for index in itertools.product(*axes)], axis=-1)
        coords = {f"{base}_dim_{position}": axis for position, axis in enumerate(axes)}
        values = stacked.reshape(*stacked.shape[:2], *map(len, axes))
        variables[base] = xr.DataArray(values, coords, dims=("chain", "draw", *coords))
    return variables


def _axes(indices: list[tuple[str, ...]]) -> list[list[str]] | None:
    """Each axis's labels, numbers in numerical order, if the indices fill a whole block."""
    if len({len(index) for index in indices}) > 1:
        return None
    axes = [list(dict.fromkeys(labels)) for labels in zip(*indices, strict=True)]
    for axis in axes:
        if all(label.isdecimal() for label in axis):
            axis.sort(key=int)
            if int(axis[-1]) - int(axis[0]) != len(axis) - 1:
                return None
    return axes if np.prod([len(axis) for axis in axes]) == len(indices) else None

"""Element names such as beta[2], beta.2 and Sigma[1,2], and the arrays that they spell out."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from analytic.spec.errors import InputError
from comparisons.draws.sheets import SavedArray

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


def as_names(given: object) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not (
        isinstance(names, Collection) and len(names) and all(isinstance(n, str) for n in names)
    ):
        raise InputError(f"Give the variables as a list of their names, not as {given!r}.")
    return list(names)


def gather(given: Mapping[str, SavedArray]) -> dict[str, SavedArray]:
    """Join single elements into arrays. Those that leave gaps stay apart."""
    families: dict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for name, variable in given.items():
        base, labels = split_name(name) if variable.size == 1 else (name, ())
        if labels in families[base]:
            raise InputError(
                f"The draws name one element twice: {families[base][labels]!r}, {name!r}."
            )
        families[base][labels] = name

    variables: dict[str, SavedArray] = {}
    for base, members in families.items():
        if not (axes := _axes(list(members))):
            variables |= {name: given[name] for name in members.values()}
            continue
        columns = [given[members[index]].values.ravel() for index in itertools.product(*axes)]
        values = np.stack(columns, axis=-1).reshape(len(columns[0]), *map(len, axes))
        variables[base] = SavedArray(values, tuple(axes))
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

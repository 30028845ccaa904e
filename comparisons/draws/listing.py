"""Join a source's groups, and then its files, into one list of draws with their bookkeeping."""

import dataclasses
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from analytic.spec.errors import InputError
from comparisons import text
from comparisons.draws import bookkeeping
from comparisons.draws.layouts import Shapes
from comparisons.draws.sheets import VARIABLE_GROUPS, SavedArray, Sheet, Source


@dataclass(frozen=True, eq=False)
class Listing:
    variables: dict[str, SavedArray]
    marks: dict[str, np.ndarray]  # as `bookkeeping.take_marks` gives them
    parameters: list[str]  # the variables that are no predictions
    groups: dict[str, str]  # the group that each variable was taken from
    apart: dict[str, str] = field(default_factory=dict)  # what the others are, that fit no draw
    stray_divergences: int = 0  # recorded, but not on a listed draw
    unchecked: tuple[str, ...] = ()
    passed_over: tuple[str, ...] = ()  # in words, the variables that were not loaded

    def __len__(self) -> int:
        return len(next(iter(self.variables.values())).values)


def of_source(saved: Source, shapes: Shapes, known: Collection[str], at_new_rows: bool) -> Listing:
    """The draws that the posterior shares with every group that holds something in `shapes`.

    The `known` names are the model's own, and so are no bookkeeping.
    """
    groups = {
        name: dataclasses.replace(s, variables=dict(s.variables))
        for name, s in saved.groups.items()
    }
    marks = {
        name: bookkeeping.take_marks(dict(sheet.beside), known, name == "sample_stats")
        | bookkeeping.take_marks(sheet.variables, known, name == "sample_stats")
        for name, sheet in groups.items()
    }
    homes = _homes(groups, shapes, at_new_rows)
    if not homes:
        raise InputError(f"{saved.source} has no variable of numbers with draws along a chain.")
    first = next(group for group in VARIABLE_GROUPS if group in groups and groups[group].variables)
    main = groups[first]
    rows = {name: _rows_of(main, saved.groups[name]) for name in groups}
    kept = np.ones(len(main), dtype=bool)
    for group in {group for name, (group, _) in homes.items() if name in shapes}:
        kept &= rows[group] >= 0
    if not kept.any():
        raise InputError(f"The groups of {saved.source} have no draw in common, by their labels.")

    variables, apart = {}, {n: f"has the shape {v.shape}" for n, v in saved.strays.items()}
    for name, (group, variable) in homes.items():
        if (rows[group][kept] < 0).any():
            apart[name] = f"has only {len(variable.values):,} draws"
        elif group == first and kept.all():
            variables[name] = variable
        else:
            variables[name] = variable._replace(values=variable.values[rows[group][kept]])
    found = dict(zip(("chain", "draw"), main.places or (), strict=False))
    found, unchecked = {role: values[kept] for role, values in found.items()}, []
    if not kept.all():
        unchecked.append(f"the {(~kept).sum():,} draws that have no predictions")
    strays = 0
    for group, own in marks.items():
        unchecked += _place_marks(found, own, rows[group][kept])
        if "diverging" in own:
            lost = own["diverging"] & ~own.get("warmup", _before(main, groups[group]))
            lost[rows[group][kept & (rows[group] >= 0)]] = False
            strays += int(lost.sum())
    # A total that repeats the flags must not count twice.
    flagged = strays + int(np.sum(found.get("diverging", 0)))
    strays += max(_unplaced_divergences(saved, known) - flagged, 0)
    parameters = [name for name in main.variables if name in variables]
    left = tuple(_left_behind(saved, groups, homes))
    where = {name: group for name, (group, _) in homes.items()}
    return Listing(variables, found, parameters, where, apart, strays, tuple(unchecked), left)


def _left_behind(
    saved: Source, groups: dict[str, Sheet], homes: dict[str, tuple[str, SavedArray]]
) -> Iterator[str]:
    """The variables of other groups, and second copies of a variable that differ from the first."""
    left = {group: list(names) for group, names in saved.passed_over.items()}
    for group in filter(groups.__contains__, VARIABLE_GROUPS):
        for name, own in groups[group].variables.items():
            home, first = homes.get(f"{group}/{name}", homes[name])
            if home != group and not np.array_equal(first.values, own.values):
                left.setdefault(group, []).append(name)
    for group, names in left.items():
        if names and group != "sample_stats" and not re.fullmatch(r"warmup_\w+|\w+_data", group):
            yield f"{text.joined(dict.fromkeys(names))} in {group}"


def _homes(
    groups: dict[str, Sheet], shapes: Shapes, at_new_rows: bool
) -> dict[str, tuple[str, SavedArray]]:
    """PyMC gives a variable one name in `posterior_predictive` and in `predictions`.

    The one of the expected size is meant; if both are, `predictions` holds the new rows.
    """
    order = ["posterior", *VARIABLE_GROUPS[1:][:: -1 if at_new_rows else 1]]
    homes: dict[str, tuple[str, SavedArray]] = {}
    for group in filter(groups.__contains__, order):
        for name, variable in groups[group].variables.items():
            size = np.prod(shapes.get(name, -1))
            if name not in homes or homes[name][1].size != size == variable.size:
                homes[name] = group, variable
            if f"{group}/{name}" in shapes:
                homes[f"{group}/{name}"] = group, variable
    return homes


def _rows_of(main: Sheet, other: Sheet) -> np.ndarray:
    """For each of the main sheet's draws, its row in the other, or −1."""
    if main.places is None or other.places is None:
        return np.arange(len(main))
    if all(map(np.array_equal, main.places, other.places)):
        return np.arange(len(main))
    theirs = pd.MultiIndex.from_arrays(other.places)
    if not theirs.is_unique:
        return np.full(len(main), -1)
    return np.asarray(theirs.get_indexer(pd.MultiIndex.from_arrays(main.places)))


def _before(main: Sheet, other: Sheet) -> np.ndarray | np.bool_:
    """The other sheet's draws that were cut from the main one as burn-in, or with their chain."""
    if main.places is None or other.places is None or other.places[1].dtype.kind not in "fiu":
        return np.False_
    chains = np.unique(main.places[0])
    # Chains numbered from 0 may have been renumbered, and then their labels match nothing.
    is_renumbered = np.array_equal(chains, np.arange(len(chains)))
    left_out = ~np.isin(other.places[0], chains) & (not is_renumbered)
    return np.asarray(left_out | (other.places[1] < main.places[1].min()))


def _place_marks(
    found: dict[str, np.ndarray], own: dict[str, np.ndarray], rows: np.ndarray
) -> list[str]:
    """Add a group's bookkeeping to `found`, and return what stays unknown."""
    missing, unknown = rows < 0, []
    for role, values in own.items():
        if values.dtype == bool and role in ("diverging", "warmup"):
            found[role] = found.get(role, False) | (values[rows] & ~missing)
            if missing.any() and role == "diverging":
                unknown.append(f"whether {missing.sum():,} draws without statistics diverged")
        elif not missing.any():
            found.setdefault(role, values[rows])
        elif role == "log_weight":
            raise InputError(f"{missing.sum():,} of the draws have no importance weight.")
    return unknown


def _unplaced_divergences(saved: Source, known: Collection[str]) -> int:
    totals = {name: v for sheet in saved.groups.values() for name, v in sheet.totals.items()}
    counts = [0]
    for name, values in (totals | saved.strays).items():
        if name in known or (name in totals and "diverg" not in name.casefold()):
            continue
        marks = bookkeeping.take_marks({name: SavedArray(np.ravel(values), ())}, (), False)
        if values.size > 1 and marks.keys() & {"warmup", "log_weight"}:
            raise InputError(
                f"{name!r} does not have one value for each of the other arrays' draws."
            )
        if "diverging" in marks:
            counts.append(
                int(np.sum(values.astype(float) if values.ndim < 2 else marks["diverging"]))
            )
    return max(counts)


def joined(parts: Sequence[Listing], sources: Sequence[str]) -> Listing:
    """Each part adds its chains."""
    first = parts[0]
    if len(parts) == 1:
        return first

    def layout(part: Listing) -> object:
        return {n: v.labels for n, v in part.variables.items()}, part.marks.keys()

    for part, source in zip(parts, sources, strict=True):
        if layout(part) != layout(first):
            raise InputError(
                f"{source} and {sources[0]} differ in their variables, so they are not chains of "
                "one run."
            )
    variables = {
        name: variable._replace(values=np.concatenate([p.variables[name].values for p in parts]))
        for name, variable in first.variables.items()
    }
    marks = {role: np.concatenate([part.marks[role] for part in parts]) for role in first.marks}
    files = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    marks["chain"] = pd.factorize(pd.MultiIndex.from_arrays([files, marks.get("chain", files)]))[0]
    return dataclasses.replace(
        first,
        variables=variables,
        marks=marks,
        stray_divergences=sum(part.stray_divergences for part in parts),
        unchecked=tuple(dict.fromkeys(one for part in parts for one in part.unchecked)),
    )

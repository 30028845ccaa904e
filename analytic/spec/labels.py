"""Match the labels of users' columns to a model's, however each tool spells them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from analytic.spec.errors import InputError, listed

# C(g)[T.b] is formulaic's name for what R calls factor(g)b or gb, and Bambi g[b].
_DECORATION = re.compile(r"\b(?:c|factor)\(|\[t\.|^x\.(?=intercept)|[\s()\[\]`]|\.$")


def labels_of(table: Any) -> tuple[str, ...] | None:
    """The labels of a data frame, an xarray array or a list of Series, unless positions."""
    columns = getattr(table, "columns", None)
    if isinstance(table, list | tuple) and table and hasattr(table[0], "keys"):
        columns = list(table[0].keys())
        if any(list(getattr(row, "keys", tuple)()) != columns for row in table):
            raise InputError("The rows differ in their labels. Make one DataFrame of them.")
    if columns is None and len(getattr(table, "dims", ())) == 2:
        columns = table[table.dims[1]].to_numpy()
    labels = () if columns is None else tuple(map(str, columns))
    return None if labels == tuple(map(str, range(len(labels)))) else labels


def require_upright(table: Any, names: Sequence[str], what: str) -> None:
    """Refuse a square table whose rows, and not its columns, are labelled with these names."""
    rows = labels_of(table.T) if hasattr(table, "T") else None
    if (
        rows
        and None not in positions(names, rows)
        and None in positions(names, labels_of(table) or ())
    ):
        raise InputError(f"{what} has the model's columns as its rows. Transpose it.")


def plain(label: str) -> str:
    """The label without what tools disagree on: letter case, brackets and spaces."""
    return _DECORATION.sub("", unicodedata.normalize("NFC", label).casefold())


def positions(wanted: Sequence[str], given: Sequence[str]) -> list[int | None]:
    """Where each wanted label is among the given ones: as it is or else, if unique, in plain."""
    found: list[int | None] = [None] * len(wanted)
    for key in (str, plain):
        taken = set(found)
        missing = {place: key(wanted[place]) for place, at in enumerate(found) if at is None}
        free = {place: key(label) for place, label in enumerate(given) if place not in taken}
        wanted_times, given_times = Counter(missing.values()), Counter(free.values())
        by_key = {label: place for place, label in free.items()}
        for place, label in missing.items():
            if wanted_times[label] == given_times[label] == 1:
                found[place] = by_key[label]
    return found


def column_order(given: Sequence[str], what: str, *spellings: Sequence[str]) -> list[int]:
    """The order that puts the given columns under the first of the spellings that they all fit."""
    attempts = [positions(wanted, given) for wanted in spellings]
    for found in attempts:
        if None not in found:
            return [place for place in found if place is not None]
    missing = [name for name, place in zip(spellings[0], attempts[0], strict=True) if place is None]
    raise InputError(
        f"{what} has the labels {listed(given)}, and none of them is {listed(missing)}. Rename "
        "the columns or, to go by position, pass a plain array."
    )


def require_aligned(design: Any, values: Any, what: str) -> None:
    """Refuse a pandas Series that has the design's row labels in another order."""
    ours, theirs = (getattr(table, "index", None) for table in (design, values))
    if not (hasattr(ours, "equals") and hasattr(theirs, "equals")):
        return
    if not ours.equals(theirs) and ours.isin(theirs).all():  # type: ignore[union-attr]
        raise InputError(
            f"{what} has the design's row labels in another order. Align it with "
            ".loc[design.index] or, to go by position, pass a plain array."
        )

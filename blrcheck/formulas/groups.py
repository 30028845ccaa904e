"""A group term's columns: one for each level and each effect that varies by level."""

import dataclasses
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analytic import InputError
from analytic.spec.arrays import Array
from analytic.spec.errors import listed, suggest
from blrcheck.formulas.group_text import GroupTerm
from comparisons.tables.table import Table

NEW_LEVEL = "any new level"


@dataclass(frozen=True, eq=False)
class Grouping:
    term: GroupTerm
    levels: list[tuple[str, ...]]
    scales: list[str]  # the name of each effect's
    has_spare: bool = False  # a last level, with no rows, stands for every new one

    @property
    def width(self) -> int:
        return len(self.levels) + self.has_spare

    def columns(self, scale: str) -> tuple[str, ...]:
        labels = [":".join(level) for level in self.levels] + [NEW_LEVEL] * self.has_spare
        return tuple(f"{scale}[{label}]" for label in labels)

    def codes(self, labels: pd.DataFrame) -> np.ndarray:
        """Each row's level, or −1 for a new one."""
        places = {level: place for place, level in enumerate(self.levels)}
        present, codes = levels_of(self.term, labels)
        return np.take([places.get(level, -1) for level in present], codes)

    def fill(self, block: Array, effects: Array, codes: np.ndarray) -> None:
        """Write the effects (N × k) into a block of zeros (N × k levels)."""
        for place, values in enumerate(effects.T):
            block[np.arange(len(block)), place * self.width + codes % self.width] = values


def labels_in(table: Table, terms: Sequence[GroupTerm]) -> pd.DataFrame:
    """The grouping columns, as categories. 1 and 1.0 are one label."""
    found = {}
    for name in dict.fromkeys(factor for term in terms for factor in term.factors):
        labels = table.labels(name)
        spelt = labels.dtype.categories.tolist()
        whole = {label: re.sub(r"^(-?\d+)\.0+$", r"\1", label) for label in spelt}
        if list(whole.values()) != spelt:
            kind = pd.CategoricalDtype(list(dict.fromkeys(whole.values())))
            labels = labels.astype(object).map(whole).astype(kind)
        found[name] = labels
    return pd.DataFrame(found, table.index)


def levels_of(term: GroupTerm, labels: pd.DataFrame) -> tuple[list[tuple[str, ...]], np.ndarray]:
    """The combinations of labels that occur, in order, and each row's place among them."""
    factors, places = [labels[name].array for name in term.factors], np.zeros(len(labels), int)
    for factor in factors:
        joined = places * len(factor.categories) + factor.codes
        _, first, places = np.unique(joined, return_index=True, return_inverse=True)
    spelt = (np.array(one.categories.tolist(), dtype=object)[one.codes[first]] for one in factors)
    return list(zip(*spelt, strict=True)), places


def of_terms(
    terms: Sequence[GroupTerm], specs: Sequence[Any], labels: pd.DataFrame
) -> list[Grouping]:
    """A lone intercept's scale has its group's name, and any other is called as in "x|g"."""
    effects = Counter(
        t.name for t, spec in zip(terms, specs, strict=True) for _ in spec.column_names
    )
    found = []
    for term, spec in zip(terms, specs, strict=True):
        levels = levels_of(term, labels)[0]
        if len(levels) < 2:
            raise InputError(
                f"The group {term.name!r} has the one level {':'.join(levels[0])!r}, so it "
                "has no spread to learn. Leave it out."
            )
        if not spec.column_names:
            raise InputError(f"Nothing varies by {term.name!r} in ({term.effects} | {term.name}).")
        scales = [
            f"{'1' if effect == 'Intercept' else effect}|{term.name}"
            for effect in spec.column_names
        ]
        is_lone = scales == [f"1|{term.name}"] and effects[term.name] == 1
        if is_lone and term.name not in ("weight", "noise"):
            scales = [term.name]
        scales = [scale.replace("/", "÷").replace("::", ":") for scale in scales]
        found.append(Grouping(term, levels, scales))
    counts = Counter(scale for one in found for scale in one.scales)
    if twice := [scale for scale, times in counts.items() if times > 1]:
        raise InputError(
            f"The formula has {listed(twice)} twice. (x | g) has an intercept already; "
            "(0 + x | g) has none."
        )
    return found


def with_spares(groupings: Sequence[Grouping], labels: pd.DataFrame) -> list[Grouping]:
    return [
        dataclasses.replace(one, has_spare=one.has_spare or bool((one.codes(labels) < 0).any()))
        for one in groupings
    ]


def by_name(
    given: Mapping[str, Any], known: Mapping[str, Sequence[str]], what: str
) -> dict[str, Any]:
    """Each target's value. `known` has the names that reach it, the most specific first."""

    def plain(name: object) -> str:
        return "".join(str(name).replace("`", "").split())

    names = [name for ways in known.values() for name in ways]
    spellings, stated = {plain(name) for name in ("*", *names)}, {}
    for name, value in given.items():
        like = [one for one in spellings if one.casefold() == plain(name).casefold()]
        if plain(name) not in like and len(like) != 1:
            remedy = suggest(name, names) if names else "Add a term such as (1 + x | g)."
            raise InputError(f"The formula has no {what} {name!r}. {remedy}")
        stated[plain(name) if plain(name) in like else like[0]] = value
    return {
        target: next((stated[plain(way)] for way in (*ways, "*") if plain(way) in stated), None)
        for target, ways in known.items()
    }


def ways_to_name(groupings: Sequence[Grouping]) -> dict[str, list[str]]:
    return {
        scale: [scale if "|" in scale else f"1|{scale}", one.term.name]
        for one in groupings
        for scale in one.scales
    }


def correlations(
    groupings: Sequence[Grouping], given: Mapping[str, Any]
) -> dict[tuple[str, ...], Any]:
    paired = {
        str(i): one for i, one in enumerate(groupings) if one.term.is_correlated and one.scales[1:]
    }
    stated = by_name(
        given, {key: [one.term.name] for key, one in paired.items()}, "correlated group"
    )
    return {tuple(one.scales): stated[key] for key, one in paired.items()}

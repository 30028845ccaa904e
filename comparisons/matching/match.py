"""A model's variables, as one set of draws holds them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from analytic.spec.arrays import Array
from comparisons.draws.names import element_name
from comparisons.draws.reader import Draws
from comparisons.matching.variable import Variable


class Origin(NamedTuple):
    """Where a variable is in the draws."""

    key: str  # which of its forms they hold
    elements: Sequence[str]  # what they call each of its elements, in the model's order


class Scalar(NamedTuple):
    name: str
    draws: Array  # (chain, draw)
    variable: Variable


class Levels(NamedTuple):
    """Where each prediction falls in its distribution given its own draw: uniform, if it is right.

    `twin` has those of right predictions, for a model whose noise may not be independent.
    """

    variables: Sequence[str]
    values: Array  # (chain, draw, element), between 0 and 1
    twin: Array | None = None


@dataclass(frozen=True, eq=False)
class Match:
    draws: Draws
    variables: Mapping[str, Variable]  # all of the model's
    values: Mapping[str, Array]  # those that are to be checked, as (chain, draw, …)
    origins: Mapping[str, Origin] = field(default_factory=dict)  # none for what we derived
    unchecked: tuple[str, ...] = ()  # what was not read, and the unknowns that were not found
    preface: tuple[str, ...] = ()  # what a reader must know before any verdict
    recomputed: tuple[str, ...] = ()  # the variables that follow from others among the values
    contradictions: tuple[str, ...] = ()  # sentences on those whose draws do not
    levels: Levels | None = None  # of the predictions, if all that they depend on was saved

    def with_values(self, values: Mapping[str, Array]) -> "Match":
        return dataclasses.replace(self, values=values)

    def elements(self, name: str) -> Sequence[str]:
        """What checks call each element of a variable."""
        variable, origin = self.variables[name], self.origins.get(name)
        if origin and not variable.elements and origin.key == name:
            return origin.elements
        return variable.elements or [element_name(name, at) for at in np.ndindex(variable.shape)]

    def flat(self, *names: str) -> Array:
        """These variables' elements side by side, as (chain, draw, element)."""
        parts = [self.values[name].reshape(*self.draws.grid, -1) for name in names]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    @cached_property
    def scalars(self) -> list[Scalar]:
        return [
            Scalar(element, draws, self.variables[name])
            for name in self.values
            for element, draws in zip(
                self.elements(name), np.moveaxis(self.flat(name), -1, 0), strict=True
            )
        ]

    @cached_property
    def names(self) -> dict[str, str]:
        """The draws' name for each element that checks call otherwise."""
        return {
            ours: theirs
            for name, origin in self.origins.items()
            for ours, theirs in zip(self.variables[name].elements, origin.elements, strict=False)
            if ours != theirs
        }

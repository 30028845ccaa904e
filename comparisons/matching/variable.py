"""One of a model's variables, with all that helps to find it among draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from analytic.spec.arrays import Array

type Role = Literal["unknown", "derived", "predicted"]


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    shape: tuple[int, ...] = ()
    role: Role = "unknown"
    is_needed: bool = False  # draws that lack it are refused, unless `only` leaves it out
    is_saved: bool = True  # False if its own library leaves it out, and saves what it gives
    dims: Sequence[str | None] = ()
    labels: Sequence[Sequence[str] | None] = ()  # along each axis
    saved_order: tuple[int, ...] = ()  # of the axes, if its own library saves them in another
    # The names that it may be saved under, such as a scale's as a variance, with the map from each.
    forms: Mapping[str, Callable[[Array], Array]] = field(default_factory=dict)
    vector: str | None = None  # a scalar may be saved as one element of this, as a weight is
    follows_from: str | None = None  # it need not be saved, if that is checked too
    elements: Sequence[str] = ()  # what checks call its elements, if not what the draws do

    @property
    def keys(self) -> list[str]:
        """The names by which `var` and `only` know it."""
        return list(self.forms) or [self.name]

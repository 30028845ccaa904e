"""What is known of one variable: its margins and, for some families, its joint law."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analytic.spec.arrays import Array
from comparisons.judge.joint import AtNodes
from comparisons.judge.reference import Reference
from comparisons.matching.digits import rounding

_LEAST_DIGITS = 1e-5  # relative; they may have been computed from others that had fewer


@dataclass(frozen=True)
class Constraint:
    """What every draw obeys, and no single margin shows."""

    broken: str  # ends "… has 3 draws that"
    is_broken: Callable[[Array, Array], np.ndarray]  # of the draws, and each number's rounding

    def count(self, values: Array) -> int:
        """How many of the finite draws, of shape (chain, draw, …), break it."""
        draws = values[np.isfinite(values).reshape(*values.shape[:2], -1).all(-1)]
        return int(self.is_broken(draws, _LEAST_DIGITS * np.abs(draws) + rounding(draws)).sum())


@dataclass(frozen=True, eq=False)
class Law:
    """The exact distribution of one variable, which may be an array."""

    shape: tuple[int, ...]
    margins: Sequence[Reference]  # of its elements
    whiten: Callable[[Array], Array] | None = None  # takes correct draws to Normal(0, I)
    root: Array | None = None  # the linear map that undoes `whiten`, if there is one
    given: Sequence[int] = ()  # the elements that `whiten` conditions on, and leaves out
    constraint: Constraint | None = None
    can_whiten: Callable[[Array], bool] = lambda _: True  # whether draws have the digits for it
    is_circular: bool = False
    cov: Array | None = None  # of a joint law's last so many elements; NaN if it has none
    # For a law that rests on a quadrature, these are as in `Whitened`.
    given_at_nodes: AtNodes | None = None
    at_nodes: AtNodes | None = None
    error: float = 0.0
    description: str = ""
    rvs: Callable[..., Any] | None = None  # SciPy's own sampler of a joint law, for pictures alone

    def for_draws(self, values: Array) -> "Law":
        return self if self.can_whiten(values) else replace(self, whiten=None)

    def onto_support(self, values: Array) -> Array:
        """Angles a whole turn apart are one angle, and samplers differ in which turn they use."""
        if not self.is_circular:
            return values
        low, high = np.reshape(np.transpose([m.support() for m in self.margins]), (2, *self.shape))
        with np.errstate(invalid="ignore"):
            return np.asarray(low + (values - low) % (high - low))

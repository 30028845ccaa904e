"""A problem as its user holds it: a density to sample, and a verdict on the draws."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import comparisons
from analytic.spec.arrays import Array, as_count, as_floats
from analytic.spec.errors import InputError
from comparisons.problems.definition import Definition
from comparisons.verdicts import TOLERANCE

if TYPE_CHECKING:
    from comparisons.run.printable import Comparison


@dataclass(frozen=True, eq=False)
class Problem:
    """A density over x, which is unconstrained and has `dim` coordinates, and its exact answer."""

    name: str
    tests: str
    source: str
    definition: Definition = field(repr=False)
    calls: Counter[str] = field(default_factory=Counter, repr=False)  # points, for the score

    @cached_property
    def coordinates(self) -> tuple[str, ...]:
        """What each coordinate of x is, such as "log tau"."""
        return tuple(name for one in self.definition.variables for name in one.coordinates)

    @property
    def dim(self) -> int:
        return len(self.coordinates)

    @np.errstate(all="ignore")
    def log_density(self, x: ArrayLike) -> Any:
        """At x of shape (…, dim). Far out, or where x is not finite, it is −∞ or NaN."""
        heights = self.definition.log_density(self._points(x, "densities"))
        return np.where(np.isposinf(heights), np.nan, heights)[()]

    @np.errstate(all="ignore")
    def gradient(self, x: ArrayLike) -> Array:
        """Of `log_density`, in the shape of x."""
        return self.definition.gradient(self._points(x, "gradients"))

    def start(self, seed: Any = 0, count: int | None = None) -> Array:
        """A dispersed starting point, of shape (dim,), or `count` of them, as (count, dim)."""
        try:
            rng = np.random.default_rng(seed)
        except (TypeError, ValueError) as error:
            raise InputError(f"Cannot use {seed!r} as a seed: {error}.") from error
        shape = (self.dim,) if count is None else (as_count(count, "count"), self.dim)
        return np.asarray(self.definition.reach * rng.uniform(-1, 1, shape))

    def pymc(self) -> Any:
        """A new `pm.Model` with the same density. Its value variables, joined in order, are x."""
        import pymc as pm  # noqa: PLC0415  nothing else here needs it

        with pm.Model(model=None) as model:
            self.definition.declare(pm)
        return model

    def check(
        self, draws: Any, *, tolerance: float = TOLERANCE, independent: bool = False
    ) -> "Comparison":
        """Judge draws of x, as (chain, draw, dim), or the variables' draws from `pymc()`.

        `tolerance` and `independent` are those of `comparisons.check`.
        """
        return comparisons.check(draws, self, tolerance=tolerance, independent=independent)

    def _points(self, x: ArrayLike, purpose: str) -> Array:
        points = x if type(x) is np.ndarray and x.dtype == float else as_floats(x, "x")
        if points.shape[-1:] != (self.dim,):
            raise InputError(
                f"The problem {self.name!r} has {self.dim} coordinates, so x must have the shape "
                f"(…, {self.dim}), and not {points.shape}."
            )
        self.calls[purpose] += points.size // self.dim
        return points

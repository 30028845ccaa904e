"""Correlations between blocks whose columns pair up level by level, such as intercepts and slopes.

A free correlation matrix is built from partial correlations, each of which may be anything in
(−1, 1). Under LKJ they are independent and Beta (Lewandowski, Kurowicka and Joe, 2009).
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analytic.spec.arrays import Array, as_floats, as_number
from analytic.spec.errors import InputError, listed
from analytic.spec.scales import DefaultPrior, Estimate, instance_of


@dataclass(frozen=True)
class LKJ:
    """A hyperprior for correlations: density ∝ det(R)^(eta − 1). Over 1, it favours weak ones."""

    eta: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "eta", as_number(self.eta, "LKJ's eta"))

    def __str__(self) -> str:
        return f"LKJ(eta={self.eta:g})"


DEFAULT_LKJ = LKJ(2)


@dataclass(frozen=True)
class Correlated:
    """At each level, the weights of these k blocks are jointly normal."""

    scales: tuple[str, ...]
    prior: LKJ | Estimate | tuple[float, ...]  # or each pair's fixed correlation

    @classmethod
    def stated(cls, scales: tuple[str, ...], given: object) -> "Correlated":
        prior = Estimate() if given is None else instance_of(given)
        if isinstance(prior, LKJ | Estimate | DefaultPrior):
            return cls(scales, DEFAULT_LKJ if isinstance(prior, DefaultPrior) else prior)
        what, pairs = f"The correlation of {listed(scales)}", math.comb(len(scales), 2)
        values = as_floats(prior, what).ravel()  # type: ignore[arg-type]
        if len(values) not in (1, pairs):
            raise InputError(f"{what} needs one number, or one for each of the {pairs} pairs.")
        found = cls(scales, tuple(np.broadcast_to(values, pairs).tolist()))
        if not (np.abs(values) < 1).all() or np.linalg.eigvalsh(found.matrix(found.fixed))[0] <= 0:
            raise InputError(f"{what} must be strictly between −1 and 1, and possible together.")
        return found

    @cached_property
    def pairs(self) -> dict[str, tuple[int, int]]:
        """Each correlation's name, with the positions of its two blocks."""
        positions = itertools.combinations(range(len(self.scales)), 2)
        return {f"corr({self.scales[i]}, {self.scales[j]})": (i, j) for i, j in positions}

    @property
    def fixed(self) -> dict[str, float]:
        return (
            dict(zip(self.pairs, self.prior, strict=True)) if isinstance(self.prior, tuple) else {}
        )

    def at(self, values: Mapping[str, float]) -> "Correlated":
        return Correlated(self.scales, tuple(float(values[name]) for name in self.pairs))

    def replacing(self, kind: type, prior: LKJ | Estimate) -> "Correlated":
        """With this prior instead, if its own is of this kind."""
        return Correlated(self.scales, prior) if isinstance(self.prior, kind) else self

    def matrix(self, values: Mapping[str, Any]) -> Array:
        """From each correlation by its name. Arrays of them give an array of matrices."""
        shape, size = np.shape(values[next(iter(self.pairs))]), len(self.scales)
        found = np.ones((*shape, size, size))
        for name, (i, j) in self.pairs.items():
            found[..., i, j] = found[..., j, i] = values[name]
        return found

    def root(self, values: Mapping[str, Any]) -> Array:
        """The triangular root of one level's covariance. NumPy's refuses a correlation of 1."""
        rest = self.matrix(values)
        root = np.zeros_like(rest)
        for j in range(len(self.scales)):
            pivot = rest[..., j, j, None]
            column = np.where(pivot > 1e-15, rest[..., j:, j] / np.sqrt(pivot.clip(1e-15)), 0.0)
            root[..., j:, j] = column
            rest = rest - root[..., :, j, None] * root[..., None, :, j]
        sds = np.stack(np.broadcast_arrays(*(values[name] for name in self.scales)), axis=-1)
        return np.asarray(sds[..., None] * root)

    def of_partials(self, partials: Any, rests: Any = None) -> dict[str, Any]:
        """The correlations, from a partial one for each pair. `rests` are their √(1 − partial²)."""
        rests = np.sqrt(1 - np.square(partials)) if rests is None else rests
        size, pairs = len(self.scales), list(self.pairs.values())
        rows: list[list[Any]] = [[] for _ in range(size)]
        left: list[Any] = [1.0] * size
        for place, (_, j) in enumerate(pairs):
            rows[j].append(left[j] * partials[place])
            left[j] = left[j] * rests[place]
        return {
            name: sum(a * b for a, b in zip([*rows[i], left[i]], rows[j], strict=False))
            for name, (i, j) in self.pairs.items()
        }

    def partials(self, values: Mapping[str, float]) -> Array:
        """What `of_partials` undoes. One that is undefined, beside a partial of ±1, is 0."""
        root = self.root({**values, **dict.fromkeys(self.scales, 1.0)})
        return np.array(
            [root[j, i] / (np.linalg.norm(root[j, i:]) or 1.0) for i, j in self.pairs.values()]
        )

    @property
    def beta_shapes(self) -> Array:
        """Under LKJ, each (partial + 1) / 2 is Beta(b, b), with these b."""
        assert isinstance(self.prior, LKJ)
        given = np.array([i for i, _ in self.pairs.values()])
        return np.asarray(self.prior.eta + (len(self.scales) - 2 - given) / 2)

    def __str__(self) -> str:
        if isinstance(self.prior, tuple):
            return "= " + ", ".join(f"{value:.4g}" for value in self.prior)
        return f"~ {self.prior}" if isinstance(self.prior, LKJ) else "estimated"

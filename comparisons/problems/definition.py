"""A distribution, stated three times and independently: in NumPy, in PyMC, and by its answer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy

from analytic.spec.arrays import Array

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Unknown:
    """One of the PyMC model's, and so some of x's coordinates, which are in the same order."""

    name: str
    shape: tuple[int, ...] = ()
    transform: Literal["log", "logit"] | None = None  # PyMC's own, from its values to x

    @property
    def free_name(self) -> str:
        return f"{self.transform} {self.name}" if self.transform else self.name

    @property
    def coordinates(self) -> list[str]:
        name = self.free_name
        return [f"{name}[{j}]" for j in range(*self.shape)] if self.shape else [name]

    @property
    def forms(self) -> dict[str, Callable[[Array], Array]]:
        """The names that its draws may have, each with the map to its values."""
        back = {None: np.asarray, "log": np.exp, "logit": scipy.special.expit}[self.transform]
        return {
            self.free_name: np.errstate(over="ignore")(lambda x: back(x)),
            self.name: np.asarray,
        }


class Definition(ABC):
    """Each function takes x of shape (…, dim). The density is PyMC's, with its constants."""

    variables: tuple[Unknown, ...]
    reach: Array | float = 2.0  # starting points are uniform within ± this, as Stan's are within 2
    modes: int | None = None  # how many it has, if that is known
    centred: Sequence[tuple[str, str]] = ()  # each variable that is centred on a scale, and that

    @property
    def derived(
        self,
    ) -> Mapping[str, tuple[tuple[int, ...], Callable[[Mapping[str, Array]], Array]]]:
        """Each deterministic's shape, and how it follows from the variables' draws."""
        return {}

    def parted(self, x: Any) -> dict[str, Any]:
        """x as the values of the PyMC model's `value_vars`, in order."""
        sizes = [len(one.coordinates) for one in self.variables]
        return {
            one.free_name: x[..., end - size : end].reshape((*x.shape[:-1], *one.shape))
            for one, size, end in zip(self.variables, sizes, np.cumsum(sizes), strict=True)
        }

    @abstractmethod
    def log_density(self, x: Array) -> Array: ...

    @abstractmethod
    def gradient(self, x: Array) -> Array: ...

    @abstractmethod
    def declare(self, pm: Any) -> None:
        """Add the variables to the open model. PyMC is passed in, so that nothing else loads it."""

    @abstractmethod
    def answer(self) -> Mapping[Any, Any]:
        """As `check` takes SciPy's distributions. A `Law` may cover several whole variables."""


def log_normal(standard: Array, log_sd: Array | float = 0.0) -> Array:
    """The log density of independent normals along the last axis, from their standard scores."""
    return np.asarray((-(standard**2) / 2 - log_sd - LOG_ROOT_TWO_PI).sum(-1))


def joined(*parts: Array) -> Array:
    return np.concatenate(parts, axis=-1)

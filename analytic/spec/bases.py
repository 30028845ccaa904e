"""Basis functions of one input. None of them adds a constant column."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic.spec.arrays import Array, as_count, as_number, as_vector
from analytic.spec.errors import InputError
from analytic.spec.limits import MAX_COLUMNS, MAX_NUMBERS, require_within


@dataclass(frozen=True)
class PolynomialBasis:
    degree: int

    def __call__(self, x: ArrayLike) -> Array:
        with np.errstate(over="ignore"):  # the model refuses what overflows, and names the row
            return _as_column(x, self.degree) ** np.arange(1, self.degree + 1)


@dataclass(frozen=True)
class LocalBasis:
    shape: Literal["gaussian", "sigmoid"]
    centres: tuple[float, ...]
    width: float

    def __call__(self, x: ArrayLike) -> Array:
        distance = (_as_column(x, len(self.centres)) - np.array(self.centres)) / self.width
        if self.shape == "gaussian":
            return np.asarray(np.exp(-(distance**2) / 2))
        return np.asarray(scipy.special.expit(distance))


def polynomial(degree: int) -> PolynomialBasis:
    """The powers x, x², …, x^degree (PRML 1.1), as a function from N inputs to N × degree.

    Degree 0 gives no columns, which leaves the constant alone.
    """
    return PolynomialBasis(_size(degree, "The polynomial's degree", least=0))


def gaussian(x: ArrayLike, count: int, width: float | None = None) -> LocalBasis:
    """Bumps exp(−(x − centre)² / (2 width²)) (PRML 3.4), as a function from inputs to a design.

    The centres are spaced evenly over the range of the training inputs `x`, and the width is their
    spacing unless one is given.
    """
    return _spanning("gaussian", x, count, width)


def sigmoid(x: ArrayLike, count: int, width: float | None = None) -> LocalBasis:
    """Logistic steps in (x − centre) / width (PRML 3.5), as a function from inputs to a design.

    That takes N inputs, and gives N × count. The steps are placed as `gaussian` places its bumps.
    """
    return _spanning("sigmoid", x, count, width)


def _spanning(
    shape: Literal["gaussian", "sigmoid"], x: ArrayLike, count: int, width: float | None
) -> LocalBasis:
    count = _size(count, f"The number of {shape} basis functions")
    inputs = as_vector(x, "The basis's input")
    if len(inputs) == 0 or (width is None and inputs.min() == inputs.max()):
        raise InputError(f"A {shape} basis needs two different inputs to span, or a given width.")
    low, high = inputs.min(), inputs.max()
    centres = np.linspace(low, high, count) if count > 1 else np.array([(low + high) / 2])
    width = (high - low) / max(count - 1, 1) if width is None else width
    return LocalBasis(shape, tuple(centres.tolist()), as_number(width, "The basis's width"))


def _size(count: int, what: str, least: int = 1) -> int:
    require_within(as_count(count, what, least), MAX_COLUMNS, "basis functions", "Use fewer.")
    return int(count)


def _as_column(x: ArrayLike, columns: int) -> Array:
    inputs = as_vector(x, "The basis's input")
    require_within(len(inputs) * columns, MAX_NUMBERS, "numbers in the design", "Work in chunks.")
    return inputs[:, None]

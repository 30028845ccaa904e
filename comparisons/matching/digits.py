"""How finely draws were saved: in double or single precision, or as text with a few digits."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec.arrays import Array

DOUBLE, SINGLE = 1e-15, 6e-8  # relative errors of rounding
_SAMPLE = 200


@dataclass(frozen=True)
class Precision:
    digits: int = 15  # significant ones
    places: float = math.inf  # after the decimal point
    is_single: bool = False
    whole: float = 0.0  # a value may be what is left of this, and so have its rounding

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, values: Array) -> "Precision":
        some = values.flat[:: values.size // (10 * _SAMPLE) + 1]
        some = np.unique(np.abs(some[np.isfinite(some) & (some != 0)]))
        some = some[:: len(some) // _SAMPLE + 1]
        if not len(some) or (some[-1] < 1e4 and (some % 1 == 0).all()):
            return cls()  # counts are exact
        written = [Decimal(f"{value:.15g}").normalize().as_tuple() for value in some.tolist()]
        digits = max(3, *(len(one.digits) for one in written))
        places = max(2, *(-int(one.exponent) for one in written))
        # Text with up to nine digits may be that of single precision.
        is_single = digits <= 9 or np.allclose(some.astype(np.float32), some, 1e-14, 0)
        return cls(digits, places if digits < 15 else math.inf, is_single)

    @np.errstate(all="ignore")
    def rounding(self, values: ArrayLike) -> Array:
        """How far each value may lie from what was saved as it. A 0 may be an underflow."""
        sizes = np.abs(np.asarray(values, dtype=float))
        relative, least = (SINGLE, 1e-36) if self.is_single else (DOUBLE, 1e-300)
        binary = relative * np.maximum(sizes, self.whole) + least
        if self.digits == 15:
            return binary
        last_digit = np.maximum(np.floor(np.log10(sizes)) + 1 - self.digits, -self.places)
        return np.asarray(np.maximum(binary, 10.0**last_digit / 2))


def rounding(values: Array) -> Array:
    return Precision.of(values).rounding(values)


def are_all_kept(values: Array) -> bool:
    return Precision.of(values) == Precision()

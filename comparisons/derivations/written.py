"""Numbers as someone wrote them down, with how far their rounding may have moved each."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, Self

import numpy as np

from analytic import InputError
from analytic.spec.arrays import Array

NEAR = 0.01  # in sds: the coarsest agreement that may pass
FULL_PRECISION = 1e-7  # in sds: what any right computation in floats keeps on easy data
_FULL = 13  # significant digits that only a program writes
_MISSING = ("na", "null", "none")


@dataclass(frozen=True, eq=False)
class WrittenNumbers:
    """`own` is half a unit of each number's last digit.

    Writers drop trailing zeros, so 1.2 beside 1.142857 may well mean 1.200000. `shared` is that
    finer reading, by the most digits that any of the numbers has.
    """

    values: Array
    own: Array
    shared: Array
    is_text: bool  # False for floats, whose digits can only be guessed at
    epsilon: float  # of the arithmetic that made them

    @property
    def is_full(self) -> bool:
        return not self.own.any()

    @classmethod
    def of(cls, given: Any, what: str) -> Self:
        try:
            array = np.asarray(np.ma.filled(given, np.nan) if np.ma.is_masked(given) else given)
        except ValueError as error:
            raise InputError(f"The rows of {what} differ in length.") from error
        is_text = any(isinstance(item, str | Decimal) for item in array.flat)
        decimals = [_decimal(item, what) for item in array.flat]
        values = np.array([float(number) for number in decimals]).reshape(array.shape)
        own, shared = (np.reshape(half, array.shape) for half in _half_units(decimals))
        epsilon = np.finfo(np.float32 if _is_single(values, decimals) else float).eps
        return cls(values, own, shared, is_text, float(epsilon))

    def arranged(self, shape: tuple[int, ...], index: Any) -> Self:
        values, own, shared = (
            a.reshape(shape)[index] for a in (self.values, self.own, self.shared)
        )
        return type(self)(values, own, shared, self.is_text, self.epsilon)


def _decimal(item: object, what: str) -> Decimal:
    if item is None or (isinstance(item, str) and item.strip().casefold() in _MISSING):
        return Decimal("NaN")
    if isinstance(item, numbers.Real) and not isinstance(item, bool):
        return _stripped(Decimal(repr(float(item))))
    if isinstance(item, Mapping):
        raise InputError(f"{what} must be a plain list of numbers, with no labels.")
    try:
        number = Decimal(str(item).replace("−", "-"))
    except InvalidOperation as error:
        remedy = " Write a decimal point, and no thousands mark." * ("," in str(item))
        raise InputError(f"{what} must be numbers, but holds {str(item)!r}.{remedy}") from error
    if number.is_snan():
        raise InputError(f"{what} must be numbers, but holds {str(item)!r}.")
    return _stripped(number) if number.as_tuple().exponent == 0 else number


def _stripped(number: Decimal) -> Decimal:
    """Without its last zeros, which may only fill places. A whole number keeps three digits."""
    bare = number.normalize()
    if not bare.is_finite() or int(bare.as_tuple().exponent) <= 0:
        return bare
    kept = min(int(bare.as_tuple().exponent), max(0, bare.adjusted() - 2))
    return bare.quantize(Decimal(1).scaleb(kept))


def _is_single(values: Array, decimals: list[Decimal]) -> bool:
    """Whether they are single-precision floats: exactly, or in the fewest digits that give them."""
    with np.errstate(over="ignore"):
        singles = values.astype(np.float32)
    most_digits = max((len(number.as_tuple().digits) for number in decimals), default=0)
    as_written = singles.astype(str).astype(float) if most_digits < 10 else singles
    return most_digits >= 8 and bool((as_written == values).all())


def _half_units(decimals: list[Decimal]) -> tuple[list[float], list[float]]:
    """A writer kept so many decimals, or so many significant digits. `shared` allows for either."""
    shapes = [n.as_tuple() if n.is_finite() else Decimal(0).as_tuple() for n in decimals]
    lasts = [int(shape.exponent) for shape in shapes]
    telling = [i for i, shape in enumerate(shapes) if any(shape.digits) or lasts[i]]
    most_digits = max((len(shapes[i].digits) for i in telling), default=_FULL)
    if not telling:  # bare zeros show no digit, so any number of them may have been rounded away
        return [0.5] * len(decimals), [0.5] * len(decimals)
    if most_digits >= _FULL:
        return [0.0] * len(decimals), [0.0] * len(decimals)
    finest = min(lasts[i] for i in telling)
    shared = [
        max(finest, last + len(shape.digits) - most_digits) if any(shape.digits) else finest
        for shape, last in zip(shapes, lasts, strict=True)
    ]
    own = [lasts[i] if any(shape.digits) else shared[i] for i, shape in enumerate(shapes)]
    return [10.0 ** min(e, 300) / 2 for e in own], [10.0 ** min(e, 300) / 2 for e in shared]

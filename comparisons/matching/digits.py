"""How finely draws were saved: in double or single precision, or as text with a few digits."""

from decimal import Decimal

import numpy as np

from analytic.spec.arrays import Array

DOUBLE, SINGLE = 1e-15, 6e-8  # relative errors of rounding
_SAMPLE = 200


@np.errstate(all="ignore")
def precision(values: Array) -> tuple[float, float]:
    """The relative and the absolute error that saving them may have left."""
    some = values.flat[:: values.size // (10 * _SAMPLE) + 1]
    some = np.unique(np.abs(some[np.isfinite(some) & (some != 0)]))
    some = some[:: len(some) // _SAMPLE + 1]
    if not len(some) or (some[-1] < 1e4 and (some % 1 == 0).all()):
        return DOUBLE, 0.0  # counts are exact
    written = [Decimal(f"{value:.15g}").normalize().as_tuple() for value in some.tolist()]
    digits = max(3, *(len(one.digits) for one in written))
    places = max(2, *(-int(one.exponent) for one in written))
    # Text with up to nine digits may be that of single precision.
    is_single = digits <= 9 or np.allclose(some.astype(np.float32), some, 1e-14, 0)
    relative = max(5 * 10.0**-digits, SINGLE if is_single else DOUBLE)
    return relative, 10.0**-places / 2 if digits < 15 else 0.0


def rounding(values: Array) -> Array:
    """How far each value may lie from the number that was saved as it."""
    relative, absolute = precision(values)
    return np.asarray(np.maximum(relative * np.abs(values), absolute))

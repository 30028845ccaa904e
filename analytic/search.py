"""Find every peak of a smooth function of a log scale: scan, then zoom in."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analytic.spec.arrays import Array

type Curve = Callable[[Array], Array]
type Surface = Callable[[Array, Array], Array]

_ZOOM = 8
_OFFSETS = np.arange(-_ZOOM - 2, _ZOOM + 3)
_STENCIL = np.arange(-2, 3)
# From five heights to the coefficients of their quartic's derivative.
_QUARTIC_SLOPE = np.polynomial.polynomial.polyder(
    np.linalg.inv(np.vander(_STENCIL, increasing=True))
)


@dataclass(frozen=True)
class Peak:
    position: float
    height: float
    end: int = 0  # −1 or +1 if the curve is still rising at that end of the scan


def scan(span: tuple[float, float], step: float) -> Array:
    return span[0] + step * np.arange(math.ceil((span[1] - span[0]) / step) + 1)


def rounding(height: float) -> float:
    """Differences in a log density below this may be only rounding."""
    return 1e-12 * (100 + abs(height))


def peaks(curve: Curve, grid: Array) -> list[Peak]:
    """The local maxima, in order along the grid. A level curve has none."""
    heights = curve(grid)
    steps = np.diff(heights)
    real = np.flatnonzero(np.abs(steps) > rounding(heights.max()))
    if len(real) == 0:
        return []
    rising = steps[real] > 0
    tops = [
        real[turn] + np.argmax(heights[real[turn] : real[turn + 1] + 1])
        for turn in np.flatnonzero(rising[:-1] & ~rising[1:])
    ]
    found = [] if rising[0] else [Peak(grid[0], heights[0], end=-1)]
    if tops:
        positions = _refine(curve, grid[tops], grid[1] - grid[0])
        found += map(Peak, positions, curve(positions))
    return [*found, Peak(grid[-1], heights[-1], end=1)] if rising[-1] else found


def ridge(surface: Surface, outer: Array, inner_grid: Array) -> Array:
    """For each value of the surface's first argument, the best value of its second."""
    column = outer.reshape(-1, 1)
    best = inner_grid[np.argmax(surface(column, inner_grid), axis=1)]
    refined = _refine(lambda inner: surface(column, inner), best, inner_grid[1] - inner_grid[0])
    return np.clip(refined, inner_grid[0], inner_grid[-1]).reshape(outer.shape)


def _refine(curve: Curve, centres: Array, step: float) -> Array:
    """Zoom twice, then take the top of a quartic: comparing heights alone gives half the digits."""
    each = np.arange(len(centres))
    for _ in range(2):
        step /= _ZOOM
        grid = centres[:, None] + step * _OFFSETS
        heights = curve(grid)
        best = np.argmax(heights[:, 2:-2], axis=1) + 2
        centres = grid[each, best]
    near = heights[each[:, None], best[:, None] + _STENCIL]
    with np.errstate(all="ignore"):
        slope = _QUARTIC_SLOPE @ (near - near[:, 2:3]).T
        c0, _, c2, c3 = slope / -slope[1]
        shift = c0
        for _ in range(2):
            shift = c0 + shift * shift * (c2 + c3 * shift)
    return centres + step * np.where((slope[1] < 0) & (np.abs(shift) <= 1), shift, 0.0)

"""Newton's method from several starts in step, so that they share NumPy's cost for each call."""

from collections.abc import Callable

import numpy as np

from analytic.spec.arrays import Array

_FLATTEST = 1e-9  # a curvature
_GAIN = 1e-7  # a step that promises less is the last; the one after it would gain its square
_MOST_STEPS = 200

type Expansion = Callable[[Array], tuple[Array, Array, Array]]  # heights, gradients, Hessians


def climb(expand: Expansion, starts: Array) -> Array:
    """The maxima that the starts lead to. Those that join a higher one's hill are left out."""
    points, reach = starts.copy(), np.full(len(starts), 1.5)
    heights, slopes, hessians = expand(points)
    is_kept, is_done = np.isfinite(heights), np.zeros(len(points), dtype=bool)
    for _ in range(_MOST_STEPS):
        curvatures, axes = np.linalg.eigh(-np.nan_to_num(hessians))
        along = np.vecmat(np.nan_to_num(slopes), axes)
        lengths = along / np.maximum(np.abs(curvatures), _FLATTEST)
        # At a saddle, as an sd of 0 can be, the slope alone would never leave.
        lengths = np.where(curvatures < -1e-6, np.copysign(np.inf, along), lengths)
        lengths = lengths.clip(-reach[:, None], reach[:, None])
        steps, gains = np.matvec(axes, lengths), np.vecdot(along, lengths)
        is_peaked = curvatures[:, 0] > -1e-6
        is_last = ~is_done & (((gains < _GAIN) & is_peaked) | (reach < 1e-9))
        points[is_last] += steps[is_last] * (np.abs(steps[is_last]) < 1e-2).all(1, keepdims=True)
        is_done |= is_last
        best = int(np.argmax(np.where(is_kept, heights, -np.inf)))
        if is_peaked[best] and gains[best] < 1:
            squares = ((points - points[best]) @ axes[best]) ** 2 @ np.maximum(curvatures[best], 1)
            is_kept &= (squares > 1) | (np.arange(len(points)) == best)
        if not len(moving := np.flatnonzero(is_kept & ~is_done)):
            break
        tried = points[moving] + steps[moving]
        found = expand(tried)
        is_better = found[0] > heights[moving]
        longest = np.abs(lengths[moving]).max(1)
        reach[moving] = np.where(is_better, np.maximum(reach[moving], 1.5 * longest), longest / 4)
        for held, new in zip((points, heights, slopes, hessians), (tried, *found), strict=True):
            held[moving[is_better]] = new[is_better]
    return points[is_kept]

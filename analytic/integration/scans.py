"""Evidence that a search for modes is complete: scans along each unknown that resolve every peak.

Climbing finds the hills that have wide feet. A frequency's aliases and a narrow spike have none, so
lines through θ are scanned, and their points are doubled wherever the density turns too quickly.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from analytic.integration import modes
from analytic.integration.modes import Mode
from analytic.integration.proposal import sobol_net
from analytic.solvers.conditional import Conditional
from analytic.spec.arrays import Array, Indices

_CLOSE = 4  # points from one turn of the density to the next, up to which it is not resolved
_ROUGH = 8  # peaks on a line
_LINES = 16  # along a rough unknown, for each few peaks of the others
_FINEST = 1e-9  # of the scan's range; a turn that is closer is a jump


class TooRough(Exception):
    """The scan along the unknowns at these positions would take more points than it is allowed."""


@dataclass(frozen=True, eq=False)
class _Line:
    levels: Array  # in (0, 1), in order
    points: Array
    heights: Array
    peaks: Indices

    @property
    def highest(self) -> Array:
        return np.asarray(self.levels[self.peaks[np.argsort(-self.heights[self.peaks])[:5]]])


class Scan:
    """Its points lie evenly among the quantiles of `spread`, a sample (K × D) of likely values.

    It takes about `usual` points if the density is smooth, and at most `most`.
    """

    def __init__(
        self,
        conditional: Conditional,
        spread: Array,
        usual: int,
        most: int,
        rng: np.random.Generator,
    ) -> None:
        self._conditional, self._usual, self._left, self._rng = conditional, usual, most, rng
        self._knots = np.quantile(spread, np.linspace(0, 1, 33), axis=0)
        self._size = spread.shape[1]

    def modes(self, known: list[Mode]) -> list[Mode]:
        """Those that are known, and all that the scans lead to."""
        each = int(np.clip(self._usual / self._size / 4, 32, 4096))
        bases = [known[0].centre, *self._bases(self._size > 1)]
        lines = [
            [self._resolved(b, axis, self._even(each)) for b in bases] for axis in range(self._size)
        ]
        roughest = [max(own, key=lambda line: len(line.peaks)) for own in lines]
        every, counts = (
            [line for own in lines for line in own],
            [len(one.peaks) for one in roughest],
        )
        if self._size > 1 and max(counts) >= _ROUGH:
            axis = int(np.argmax(counts))
            others = {
                j: counts[j]
                for j, line in enumerate(roughest)
                if j != axis and counts[j] >= _ROUGH and self._has_traps(line, known)
            }
            every += self._beside(roughest[axis], axis, others)
        elif self._size == 2:  # a spike can lie off both lines
            side = max(math.isqrt(self._usual), 8)
            every += [self._line(base, 0, self._even(side)) for base in self._bases(side)]
        starts, heights, bends = np.hsplit(np.vstack(list(map(_peaks_of, every))), [-2, -1])
        for order in (heights, bends):
            known = modes.search(self._conditional, starts[np.argsort(-order[:, 0])], known, 12)
        return known

    def _has_traps(self, line: _Line, known: list[Mode]) -> bool:
        """Whether a climb from one of its peaks comes to rest elsewhere than at a known mode.

        At a small scale, a Student-t likelihood has a peak for each row, but none holds a climb.
        """
        for start in line.points[self._rng.permutation(line.peaks)[:_ROUGH]]:
            top = modes.climb(self._conditional, start, known[0].root)[0]
            is_level = np.linalg.norm(self._conditional.gradient(top) @ known[0].root) < 1
            if is_level and not any(mode.distance(top) < 1 for mode in known):
                return True
        return False

    def _beside(self, first: _Line, axis: int, others: dict[int, int]) -> Iterator[_Line]:
        """More lines along the roughest unknown, unless the others do not change its best peaks.

        `others` has the count of peaks along each of the other rough unknowns.
        """
        needed = _LINES * math.prod(others.values())
        step = 2 * _CLOSE * np.median(np.diff(first.levels))
        if others and needed * len(first.levels) > self._left:
            raise TooRough(sorted([axis, *others]))
        is_steady = not others
        for turn, base in enumerate(self._bases(needed), start=1):
            yield (line := self._line(base, axis, first.levels))
            gaps = np.abs(line.highest[:2, None] - first.highest).min(1, initial=np.inf)
            is_steady &= bool(len(gaps) and gaps.max() < step)
            if is_steady and turn == 2:
                return

    def _resolved(self, base: Array, axis: int, levels: Array) -> _Line:
        heights = self._heights(base, axis, levels)
        while True:
            turns, is_coarse = _turns(heights)[0], np.zeros(len(levels) - 1, dtype=bool)
            is_coarse[turns[:-1][np.diff(turns) <= _CLOSE]] = True
            is_coarse = scipy.ndimage.maximum_filter1d(is_coarse, 4 * _CLOSE + 1)
            if not len(cells := np.flatnonzero(is_coarse & (np.diff(levels) > _FINEST))):
                return self._line(base, axis, levels, heights)
            new = levels[cells] + np.diff(levels)[cells] * self._rng.uniform(0.4, 0.6, len(cells))
            heights = np.insert(heights, cells + 1, self._heights(base, axis, new))
            levels = np.insert(levels, cells + 1, new)

    def _line(self, base: Array, axis: int, levels: Array, heights: Array | None = None) -> _Line:
        heights = self._heights(base, axis, levels) if heights is None else heights
        turns, is_peak = _turns(heights)
        return _Line(levels, self._points(base, axis, levels), heights, turns[is_peak])

    def _heights(self, base: Array, axis: int, levels: Array) -> Array:
        self._left -= len(levels)
        if self._left < 0:
            raise TooRough([axis])
        found = self._conditional.log_joint(self._points(base, axis, levels))
        return np.nan_to_num(found, nan=-1e300, neginf=-1e300)

    def _points(self, base: Array, axis: int, levels: Array) -> Array:
        points = np.tile(base, (len(levels), 1))
        points[:, axis] = self._at(axis, levels)
        return points

    def _at(self, axis: int, levels: Array) -> Array:
        return np.interp(levels, np.linspace(0, 1, len(self._knots)), self._knots[:, axis])

    def _bases(self, count: int) -> Array:
        net = sobol_net(self._size, max(count, 1), self._rng)[:count]
        return np.column_stack([self._at(axis, levels) for axis, levels in enumerate(net.T)])

    def _even(self, count: int) -> Array:
        """Not quite evenly, or a wave could keep step with the points and look smooth."""
        return (np.arange(count) + self._rng.uniform(0.2, 0.8, count)) / count


def _turns(heights: Array) -> tuple[Indices, np.ndarray]:
    """Where the line turns by more than rounding, and whether each turn is a peak."""
    steps = np.diff(heights)
    is_known = np.minimum(heights[1:], heights[:-1]) > -1e300
    real = np.flatnonzero(is_known & (np.abs(steps) > 0.01 + 1e-6 * np.abs(heights[1:])))
    is_rising = steps[real] > 0
    changes = np.flatnonzero(is_rising[:-1] != is_rising[1:])
    return real[changes] + 1, is_rising[changes]


def _peaks_of(line: _Line) -> Array:
    """A row for each: its point, its height, and how sharp it is. Any climb finds a lone one."""
    at = line.peaks if line.peaks[1:].size else line.peaks[:0]
    drops = 2 * line.heights[at] - line.heights[at - 1] - line.heights[at + 1]
    bends = drops / (line.levels[at + 1] - line.levels[at - 1]) ** 2
    return np.column_stack([line.points[at], line.heights[at], bends])

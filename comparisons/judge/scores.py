"""Map draws through their exact distribution, so that correct ones become standard normal.

A raw variance check fires far too often on heavy tails. Normal scores have none.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import scipy
from scipy.interpolate import PchipInterpolator

from analytic.spec.arrays import Array
from comparisons.judge.reference import Reference
from comparisons.matching.digits import Precision

_FARTHEST = 8.0  # a CDF in floating point says nothing beyond this score
_OUTLIER_CHANCE = 1e-7  # for one quantity in a correct run
_LUMP = 1e-3  # of the exact mass
_NEGLIGIBLE = 0.01  # of the draws' own spread


@dataclass(frozen=True, eq=False)
class Quantity:
    """One scalar's draws, of shape (chain, draw), and its exact distribution."""

    name: str
    draws: Array = field(repr=False)
    exact: Reference
    is_parameter: bool = True  # False for what is computed from the parameters
    seed: tuple[int, ...] = (0,)  # to randomise the scores of tied draws

    @property
    def scale(self) -> str:
        return "raw values" if self.exact.is_gaussian else "normal scores"

    @cached_property
    def moments(self) -> tuple[float, float]:
        return float(self.exact.mean()), float(self.exact.std())

    @cached_property
    def ends(self) -> tuple[float, float]:
        return float(self.draws.min()), float(self.draws.max())

    @cached_property
    def unvisited(self) -> tuple[float, float]:
        """The exact mass below the least draw, and above the greatest, beyond their rounding."""
        (low, high), (down, up) = self.ends, self._precision.rounding(self.ends)
        with np.errstate(over="ignore"):
            below = self.exact.cdf(low - (0.5 if self.exact.is_discrete else down))
            return float(below), float(self.exact.sf(high + up))

    @property
    def widest_gap(self) -> tuple[float, float, float]:
        """The most exact mass between two draws that rounding does not explain, and those two."""
        values = np.sort(self.draws, axis=None)
        widest = np.argmax(np.diff(scipy.special.ndtr(np.sort(self.scores, axis=None))))
        sides, step = values[widest : widest + 2], np.diff(np.unique(values)).min()
        inner = sides + np.maximum(self._precision.rounding(sides), step / 2) * [1, -1]
        return max(np.diff(self.exact.cdf(inner)).item(), 0.0), sides[0].item(), sides[1].item()

    def impossible(self) -> Array:
        """The draws that the exact distribution could never give."""
        draws, (mean, sd) = self.draws, self.moments
        if self.exact.is_discrete and sd != 0:
            return np.extract(np.isneginf(cast(Any, self.exact).logpmf(draws)), draws)
        low, high = (mean, mean) if sd == 0 else self.exact.support()
        outside = np.extract((draws < low) | (draws > high), draws)
        gaps = np.maximum(low - outside, outside - high)
        return np.extract(gaps > self._precision.rounding(outside), outside)

    def outlier(self) -> float | None:
        """A draw so far out that no run of this length should hold it. Scores would blunt it."""
        (low, high), (up, down) = self.ends, self._precision.rounding(self.ends)
        with np.errstate(over="ignore"):
            below = self.exact.cdf(low + up)
            above = self.exact.sf(high - (0.5 if self.exact.is_discrete else down))
        if min(below, above) * self.draws.size < _OUTLIER_CHANCE:
            return low if below < above else high
        return None

    @property
    def is_bulk_in_place(self) -> bool:
        """Whether all but a few draws lie where the exact distribution has its mass."""
        low, high = np.quantile(self.draws, [0.02, 0.98])
        return bool(min(self.exact.cdf(low), 1 - self.exact.cdf(np.nextafter(high, low))) > 1e-4)

    @cached_property
    def scores(self) -> Array:
        draws, exact = self.draws, self.exact
        if exact.is_gaussian:
            return np.clip((draws - self.moments[0]) / self.moments[1], -1e50, 1e50)
        if not exact.is_discrete and not self._is_lumpy:
            return _tabulated(exact, draws) if exact.is_costly else normal_score(exact.cdf(draws))
        # Each draw gets a random place within the mass that it stands for. Those that only rounding
        # keeps from a bound all stand for the same.
        for bound in () if exact.is_discrete else filter(math.isfinite, exact.support()):
            draws = np.where(np.abs(draws - bound) < self._precision.rounding(bound), bound, draws)
        values, places = np.unique(draws, return_inverse=True)
        below, within = (mass[places] for mass in self._cells(values))
        return normal_score(below + np.random.default_rng(self.seed).random(draws.shape) * within)

    @property
    def unrounded(self) -> Array:
        """The draws, spread out again if much of their distribution has rounded to one value."""
        if self.exact.is_gaussian or not self._is_lumpy:
            return self.draws
        return np.asarray(self.exact.ppf(scipy.special.ndtr(self.scores)))

    @cached_property
    def grain(self) -> float:
        """How far rounding may have moved a typical draw, in sds of the exact bulk."""
        low, middle, high = np.quantile(self.draws, [0.25, 0.5, 0.75])
        # Values as round as these do not show it by their digits, but the exact law is continuous.
        steps = (10.0**-k for k in (0, 1) if (self.draws.round(k) == self.draws).all())
        moved = max(float(self._precision.rounding(middle)), next(steps, 0) / 2)
        if self.exact.is_discrete or moved < _NEGLIGIBLE * (high - low):
            return 0.0
        width = np.diff(self.exact.ppf(scipy.special.ndtr([-2.5, 2.5]))).item() / 5
        return moved / float(np.fmin(self.moments[1], width or math.inf))

    @property
    def blur(self) -> float:
        """The sd of the draws' rounding errors, over that of their bulk."""
        quartiles = np.quantile(self.draws, [0.25, 0.75])
        if self.exact.is_discrete or not (width := np.ptp(quartiles)):
            return 0.0
        return float(self._precision.rounding(quartiles).max() / math.sqrt(3) / (width / 1.35))

    @cached_property
    def _precision(self) -> Precision:
        """A share of exactly 0 may be 1 less the others, as in NumPy's sparse Dirichlet draws."""
        high = self.exact.support()[1] if self.ends[0] == 0 else math.inf
        return replace(Precision.of(self.draws), whole=float(high) if math.isfinite(high) else 0.0)

    @cached_property
    def _is_lumpy(self) -> bool:
        """Whether a draw may stand for much mass, as at a point mass or against a bound."""
        some = self.draws.flat[:: self.draws.size // (4 if self.exact.is_costly else 200) + 1]
        return bool(self._cells(np.union1d(some, self.ends))[1].max() > _LUMP)

    def _cells(self, values: Array) -> tuple[Array, Array]:
        """For sorted values: the exact mass below all that is saved as each, and the mass of it."""
        if self.exact.is_discrete:
            within = cast(Any, self.exact).pmf(values)
            return self.exact.cdf(values) - within, within
        steps, halfway = self._precision.rounding(values), values[:-1] / 2 + values[1:] / 2
        edges = np.where(halfway < values[1:], halfway, values[:-1])  # so that no two overlap
        below = np.asarray(self.exact.cdf(np.fmax(values - steps, np.append(-np.inf, edges))))
        return below, self.exact.cdf(np.fmin(values + steps, np.append(edges, np.inf))) - below


def normal_score(probability: Array) -> Array:
    return np.asarray(
        np.clip(scipy.special.ndtri(np.clip(probability, 0, 1)), -_FARTHEST, _FARTHEST)
    )


def _tabulated(exact: Reference, draws: Array) -> Array:
    """A mixture's CDF is costly, so interpolate it, adding knots until it is good to MCSE / 10."""
    tolerance = 0.05 / math.sqrt(draws.size)  # allows for an ESS of four times the draws
    levels = scipy.special.ndtr(np.linspace(-4.5, 4.5, 19))
    knots = np.unique(np.quantile(draws.ravel()[:: draws.size // 2000 + 1], levels))
    knots = np.union1d(knots, [draws.min(), draws.max()])
    scores = normal_score(exact.cdf(knots))
    if len(knots) == 1:
        return np.full(draws.shape, scores[0])
    # Two probes in each interval, since the error may happen to change sign at one.
    open_intervals = np.arange(len(knots) - 1)
    for _ in range(40):
        starts, widths = knots[open_intervals], np.diff(knots)[open_intervals]
        probes = np.setdiff1d([starts + widths / 3, starts + 2 * widths / 3], knots)
        if len(probes) == 0:
            break
        found = normal_score(exact.cdf(probes))
        # Few draws lie far out, so an error there matters less.
        slack = np.maximum(1, np.exp(found**2 / 2) / 1e4)
        wrong = probes[np.abs(PchipInterpolator(knots, scores)(probes) - found) > tolerance * slack]
        order = np.argsort(np.append(knots, probes))
        knots, scores = np.append(knots, probes)[order], np.append(scores, found)[order]
        places = np.searchsorted(knots, wrong)
        open_intervals = np.union1d(places - 1, places)
    return np.asarray(PchipInterpolator(knots, scores)(draws))

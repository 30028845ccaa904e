"""Map draws through their exact distribution, so that correct ones become standard normal.

A raw variance check fires far too often on heavy tails. Normal scores have none.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np
import scipy
from scipy.interpolate import PchipInterpolator

from analytic.spec.arrays import Array
from comparisons.judge.reference import Reference

_FARTHEST = 8.0  # a CDF in floating point says nothing beyond this score
_OUTLIER_CHANCE = 1e-7  # for one quantity in a correct run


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

    def impossible(self) -> Array:
        """The draws that the exact distribution could never give."""
        draws, (mean, sd) = self.draws, self.moments
        if sd == 0:
            return np.extract(draws != mean, draws)
        if self.exact.is_discrete:
            return np.extract(np.isneginf(cast(Any, self.exact).logpmf(draws)), draws)
        low, high = self.exact.support()
        return np.extract((draws < low) | (draws > high), draws)

    def outlier(self) -> float | None:
        """A draw so far out that no run of this length should hold it. Scores would blunt it."""
        low, high = self.draws.min(), self.draws.max()
        with np.errstate(over="ignore"):
            below = self.exact.cdf(self._unrounded(low, 1))
            above = self.exact.sf(self._unrounded(high, -1))
        if min(below, above) * self.draws.size < _OUTLIER_CHANCE:
            return float(low if below < above else high)
        return None

    @property
    def is_bulk_in_place(self) -> bool:
        """Whether all but a few draws lie where the exact distribution has its mass."""
        low, high = np.quantile(self.draws, [0.02, 0.98])
        return bool(min(self.exact.cdf(low), 1 - self.exact.cdf(np.nextafter(high, low))) > 1e-4)

    def scores(self) -> Array:
        draws, exact = self.draws, self.exact
        if self.exact.is_gaussian:
            return np.clip((draws - self.moments[0]) / self.moments[1], -1e50, 1e50)
        if exact.is_costly:
            return _tabulated(exact, draws)
        share = np.random.default_rng(self.seed).random(draws.shape)
        if exact.is_discrete:
            return normal_score(exact.cdf(draws) - share * cast(Any, exact).pmf(draws))
        # A density that is high at an end of its support has draws that round onto that end.
        below = np.array(exact.cdf(draws))
        for end, inwards in zip(exact.support(), (1, -1), strict=True):
            if (tied := draws == end).any():
                below[tied] += share[tied] * (
                    exact.cdf(self._unrounded(end, inwards)) - below[tied]
                )
        return normal_score(below)

    def _unrounded(self, value: float, inwards: int) -> float:
        """The innermost number that a draw of this value may have been, before it was saved."""
        step = 0.0
        if value in self.exact.support() and not self.exact.is_discrete:
            near = np.unique(self.draws)[::inwards][:20]
            places = [k for k in range(1, 13) if (near.round(k) == near).all()]
            if places:
                step = 10.0 ** -places[0] / 2
            elif (near.astype(np.float32) == near).all():
                step = float(np.spacing(np.float32(abs(value))))
        return float(np.nextafter(value + inwards * step, inwards * np.inf))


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

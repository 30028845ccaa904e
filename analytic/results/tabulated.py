"""A scalar's distribution, from its weighted values on Sobol nodes.

The table is the values' own CDF, smoothed. So its error is that of an average of a smooth function
of the value, the normal score, which the scrambles measure.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic.integration.sobol import error_of
from analytic.results.marginals import Marginal
from analytic.spec.arrays import Array

_PER_SD = 16
_SCORES = np.arange(-5 * _PER_SD, 5 * _PER_SD + 1) / _PER_SD
_TAIL = 2  # the score at which one begins
_UNSEEN = 1e-6  # the chance that is left for values which no point has
_ROUGHEST = 0.05  # in sds; a continuous table with more has met values that repeat


@dataclass(frozen=True, eq=False)
class _FromValues:
    moments: tuple[float, float]
    error: float
    is_gaussian = is_costly = False

    def mean(self) -> float:
        return self.moments[0]

    def std(self) -> float:
        return self.moments[1]

    def support(self) -> tuple[float, float]:
        return -math.inf, math.inf


@dataclass(frozen=True, eq=False)
class ScoreTable(_FromValues):
    """Normal scores at `places`, which are values after `tamed`."""

    centre: float
    width: float
    places: Array
    scores: Array
    is_discrete = False

    def tamed(self, x: ArrayLike) -> Array:
        """Smoothly standardised, with heavy tails drawn in."""
        return np.asarray(np.arcsinh(np.subtract(x, self.centre) / self.width))

    def score(self, x: ArrayLike) -> Array:
        """Past the table the tails fall as a power, so that no right draw is called an outlier."""
        place = self.tamed(x)
        found, span = np.interp(place, self.places, self.scores), min(_PER_SD, len(self.places) - 1)
        for side in (-1, 1):
            scores, places = side * self.scores[::side], side * self.places[::side]
            slopes = (scores[span:] - scores[:-span]) / (places[span:] - places[:-span])
            # The tail's gentlest slope, since at its very end a few nodes may bunch together.
            slope = slopes[scores[:-span] >= _TAIL].min(initial=slopes[-1])
            beyond = np.maximum(scores[-1] * slope * (side * place - places[-1]), 0)
            found = np.sign(found) * np.sqrt(found**2 + 2 * beyond)
        return np.asarray(found)

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(scipy.special.ndtr(self.score(x)))

    def sf(self, x: ArrayLike) -> Array:
        return np.asarray(scipy.special.ndtr(-self.score(x)))

    def ppf(self, probability: ArrayLike) -> Array:
        place = np.interp(scipy.special.ndtri(probability), self.scores, self.places)
        return np.asarray(self.centre + self.width * np.sinh(place))


@dataclass(frozen=True, eq=False)
class Counts(_FromValues):
    values: Array
    totals: Array  # the probability below the first of `values`, and up to each
    is_discrete = True

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(self.totals[np.searchsorted(self.values, np.asarray(x), "right")])

    def sf(self, x: ArrayLike) -> Array:
        return 1 - self.cdf(x)

    def pmf(self, x: ArrayLike) -> Array:
        return self.cdf(x) - self.cdf(np.subtract(x, 0.5))

    def logpmf(self, x: ArrayLike) -> Array:
        return np.where(np.mod(x, 1) == 0, np.log(self.pmf(x) + _UNSEEN), -np.inf)

    def ppf(self, probability: ArrayLike) -> Array:
        places = np.searchsorted(self.totals[1:], np.asarray(probability))
        return np.asarray(self.values[np.minimum(places, len(self.values) - 1)])


@dataclass(frozen=True, eq=False, repr=False)
class HyperMarginal(Marginal):
    """Of a correlation (`power` 0), tabled by its atanh, or of an sd to a power, by its log."""

    table: ScoreTable
    power: int
    bounds: tuple[float, float]
    moments: tuple[float, float]
    error: float
    is_costly = False

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(scipy.special.ndtr(self._score(x)))

    def sf(self, x: ArrayLike) -> Array:
        return np.asarray(scipy.special.ndtr(-self._score(x)))

    def pdf(self, x: ArrayLike) -> Array:
        """Averaged over a tenth of an sd, since the table is only as smooth as its nodes."""
        score = self._score(x).clip(-4, 4)
        ends = scipy.special.ndtr(np.array([score - 0.05, score + 0.05]))
        density = np.diff(ends, axis=0)[0] / np.diff(self.ppf(ends), axis=0)[0].clip(1e-300)
        return np.where(np.abs(self._score(x)) < 4, density, 0.0)

    def ppf(self, probability: ArrayLike) -> Array:
        wanted = np.asarray(probability, dtype=float)
        free = self.table.ppf(1 - wanted if self.power < 0 else wanted)
        inside = np.exp(self.power * free) if self.power else np.tanh(free)
        return np.select([wanted == 0, wanted == 1], self.bounds, inside)

    def mean(self) -> float:
        return self.moments[0]

    def std(self) -> float:
        return self.moments[1]

    def support(self) -> tuple[float, float]:
        return self.bounds

    def _score(self, x: ArrayLike) -> Array:
        values = np.asarray(x, dtype=float)
        if self.power:
            free = np.log(values.clip(1e-300, 1e300)) / self.power
        else:
            free = np.arctanh(values.clip(-1 + 1e-15, 1 - 1e-15))
        # The nodes can miss a thin shelf of mass, as at an sd of 0, so far tails fall only slowly.
        most = -scipy.special.ndtri(_UNSEEN * np.exp(-np.abs(free - self.table.centre)))
        score = self.table.score(free).clip(-most, most) * (-1 if self.power < 0 else 1)
        return np.select(
            [values < self.bounds[0], values > self.bounds[1]], [-np.inf, np.inf], score
        )


@np.errstate(all="ignore")
def of_values(
    values: Array, mass: Array, moments: tuple[float, float] | None = None, doubt: float = 0.0
) -> ScoreTable | Counts | None:
    """None if the values are constant or undefined, or if some repeat and they are no counts."""
    is_kept = np.isfinite(values) & (mass > 0)
    if mass @ ~is_kept > 1e-9 or (moments and moments[1] == 0):
        return None
    order = np.flatnonzero(is_kept)[np.argsort(values[is_kept])]
    ordered, totals = values[order], np.cumsum(mass[order])
    values = np.where(is_kept, values, ordered[0])
    if moments is None:
        moments = float(mean := mass @ values), math.sqrt(mass @ (values - mean) ** 2)
    if ordered[0] == ordered[-1]:
        return None
    found: ScoreTable | Counts | None
    if (ordered % 1 == 0).all():
        is_last = np.append(np.diff(ordered) > 0, True)
        steps = _UNSEEN / 2 + (1 - _UNSEEN) * np.append(0, totals[is_last])
        found = Counts(moments, 0.0, ordered[is_last], steps)
        shares = np.random.default_rng(0).random(len(values))
        scores = scipy.special.ndtri(found.cdf(values) - shares * found.pmf(values))
    elif found := _table(ordered, totals - mass[order] / 2, moments):
        scores = found.score(values)
    else:
        return None
    statistics = shape_statistics(scores)
    error = float(np.hypot(error_of(mass, statistics), mass @ statistics).max()) + doubt
    return replace(found, error=error) if error < _ROUGHEST else None


def shape_statistics(scores: Array) -> Array:
    """What the judge averages, in columns. Each has the mean 0 for standard normal scores."""
    waves = np.sin(2 * scores), np.cos(2 * scores) - math.exp(-2)
    return np.column_stack([scores, (scores**2 - 1) / 2, *waves])


def _table(ordered: Array, levels: Array, moments: tuple[float, float]) -> ScoreTable | None:
    wanted = scipy.special.ndtr(_SCORES)
    knots = np.interp(wanted, levels, ordered)
    low, centre, high = knots[np.isin(_SCORES, (-1, 0, 1))]
    places = np.arcsinh((knots - centre) / (high - low))
    is_kept = (levels[0] < wanted) & (wanted < levels[-1]) & (np.diff(places, prepend=-np.inf) > 0)
    if not (high > low and is_kept[np.abs(_SCORES) < 2].all()):
        return None
    return ScoreTable(moments, 0.0, centre, high - low, places[is_kept], _SCORES[is_kept])

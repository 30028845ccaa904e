"""A second, more cautious ESS, which a difference must survive to be a failure.

ArviZ's ESS reads only one series, in the order that it is given. Each sign here shows a slowness
that it can miss.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy

from analytic.spec.arrays import Array
from comparisons import text
from comparisons.judge.diagnostics import effective_size
from comparisons.judge.judgement import Check
from comparisons.judge.scores import normal_score
from comparisons.matching.digits import Precision
from comparisons.matching.match import Match

_CLEAR = 4.0  # standard errors of an autocorrelation
_MOST_REPEATS = 0.2  # of the distinct draws, that may turn up in several places
_SHUFFLED_ESS = 100  # the least that shuffled draws are taken to be worth
_SLOWEST = 5
_SLOW = 5  # draws for each effective one
_HEAVY = 4.0  # the reach of the outer 0.5% over that of the outer 16%, which is 2.6 for a normal
_UNVISITED = 25.0  # effective draws' worth of mass, in both tails together
_TAILS = 0.005, 0.995
_SPARE = 2.0  # a slow variable's own ESS is too high as well, and a tail's is always somewhat lower


class Caution:
    def __init__(self, match: Match, tolerance: float) -> None:
        self._match, self._tolerance = match, tolerance

    def doubt(self, check: Check, values: Array, source: Array) -> str:
        """Why a check that differs may be chance after all, or "" if it stands.

        Its series has these `values`, and is made from `source`.
        """
        is_slight = check.resolution is None or abs(check.error) < self._tolerance
        if self._disorder and is_slight and check.severity**2 * _SHUFFLED_ESS < check.ess:
            return self._disorder
        estimates = () if self._match.draws.independent else self._estimates(check, values, source)
        return next((why for ess, why in estimates if check.severity**2 * ess < check.ess), "")

    def _estimates(self, check: Check, values: Array, source: Array) -> Iterator[tuple[float, str]]:
        ess = check.ess
        standard = (values - values.mean()) / (values.std() or 1.0)
        for name, features, own in self._slow:
            late = features[:, -values.shape[1] :]  # some series are of the second halves alone
            explained = ((np.tensordot(standard, late, 2) / values.size) ** 2).sum()
            if own < ess / 3:
                why = f"It moves with {name}, which has only {own:.0f} effective draws."
                yield 1 / (1 / ess + _SPARE * explained / own), why
        for pieces in (1, 2) if len(values) > 1 else (4, 8):
            means = np.ravel([part.mean(1) for part in np.array_split(standard, pieces, axis=1)])
            excess, degrees = means.var(ddof=1) / len(means) * ess, len(means) - 1
            if excess > scipy.special.chdtri(degrees, 0.05) / degrees:
                yield ess / excess, "The chains, or their parts, lie too far apart for their ESS."
        low, high = np.quantile(source, _TAILS)
        for side in (side for side in (source <= low, source >= high) if not side.all()):
            yield _SPARE * effective_size(1.0 * side), "The chains linger in its tails."
        if ess < values.size / _SLOW and self._has_heavy_tails:
            # In MCSEs, the most that the series could be moved by a tail that is yet to be visited.
            leeway = _UNVISITED / math.sqrt(ess) * np.quantile(np.abs(standard), 0.999)
            why = "Slow chains reach far into heavy tails too seldom for a run of this length."
            yield ess / (1 + leeway / check.critical) ** 2, why

    @cached_property
    def _has_heavy_tails(self) -> bool:
        levels = [[_TAILS[0], 0.16], [_TAILS[1], 0.84]]
        reaches = (np.abs(np.quantile(v, levels) - np.median(v)) for v in self._parameters.values())
        return any(far > _HEAVY * near > 0 for sides in reaches for far, near in sides)

    @cached_property
    def _parameters(self) -> dict[str, Array]:
        """All in the draws that vary, checked or not."""
        every = self._match.draws.scalars().items()
        return {name: v for name, v in every if np.isfinite(v).all() and v.min() < v.max()}

    @cached_property
    def _slow(self) -> list[tuple[str, Array, float]]:
        """The slowest of those: each one's name, its normal scores and their size, and its ESS."""
        every, found = self._parameters, []
        for name in sorted(every, key=lambda name: -_autocorrelation(every[name]))[:_SLOWEST]:
            ranks = scipy.stats.rankdata(every[name]).reshape(every[name].shape)
            scores = normal_score((ranks - 0.5) / ranks.size)
            features = np.stack([scores, (scores**2 - 1) / math.sqrt(2)], axis=-1)
            found.append((name, features, effective_size(scores)))
        return found

    @cached_property
    def _disorder(self) -> str:
        """A sign that the draws are not in the order in which they were made."""
        draws, every = self._match.draws, list(self._parameters.values())
        if not (some := [every[j] for j in text.spread(len(every), 10)]):
            return ""
        # Rounding and counting repeat values too, so only whole draws with many digits can tell.
        if any(Precision.of(one).digits >= 6 and (one % 1).any() for one in some):
            rows = np.stack(some, axis=-1).reshape(-1, len(some))
            runs = rows[np.append(True, (np.diff(rows, axis=0) != 0).any(1))]
            if np.mean(np.unique(runs, axis=0, return_counts=True)[1] > 1) > _MOST_REPEATS:
                return (
                    "Draws repeat, and not one after another, so they were shuffled or resampled "
                    "and may be worth far fewer. Give them in the sampler's order."
                )
        if draws.grid[0] > 1 or draws.is_declared_independent:
            return ""
        ranks = (scipy.stats.rankdata(one, axis=1) for one in some)
        if max(abs(_autocorrelation(one)) for one in ranks) > _CLEAR / math.sqrt(draws.grid[1]):
            return ""
        return (
            "The draws are one list with no autocorrelation, so they may be shuffled chains, which "
            "are worth far fewer. Give them in the sampler's order or, if they are independent, "
            "say so with --independent (independent=True in Python)."
        )


def _autocorrelation(values: Array) -> float:
    centred = values - values.mean()
    centred /= np.abs(centred).max()
    return float((centred[:, 1:] * centred[:, :-1]).mean() / centred.var())

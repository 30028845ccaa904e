"""One scalar's draws beside its moved draws, in the user's units. This never changes a verdict."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.spec.arrays import Array
from comparisons.judge.coverage import Hole
from comparisons.judge.diagnostics import effective_size
from comparisons.judge.judgement import Check, Finding, Kind, RawMoments
from comparisons.verdicts import INTERVAL_AND_MEDIAN

_QUANTILES = np.array(INTERVAL_AND_MEDIAN)
_LEVELS = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98])
_HEAVY = 0.55  # an sd over the width of the central 89%, which is 0.31 for a normal
_FEW = 5  # draws: a hole that is due fewer cannot matter


@dataclass(frozen=True, eq=False)
class Contrast:
    name: str
    draws: Array  # (chain, draw)
    scores: Array
    moved: Array  # (snapshot, chain, walker)

    def moments(self, errors: Mapping[str, float]) -> RawMoments:
        """`errors` are those of its checks, by their statistics."""
        (low, _, high), (moved_low, _, moved_high) = self._quantiles.tolist()
        sd = float(self.draws.std(ddof=1))
        return RawMoments(
            self.name, float(self.moved.mean()), float(self.moved.std()), float(self.draws.mean()),
            sd, sd * errors.get("mean", math.nan), sd * errors.get("sd", math.nan),
            low, high, moved_low, moved_high, float(sum(side.mean() for side in self._beyond)),
        )  # fmt: skip

    def holes(self) -> Iterator[Hole]:
        """Each tail that the moves enter and the draws do not. A few walkers could be chance."""
        sides = (-math.inf, float(self.draws.min())), (float(self.draws.max()), math.inf)
        for ends, beyond in zip(sides, self._beyond, strict=True):
            if beyond.any():
                shares = beyond.mean(0)
                mass = float(shares.mean() - 2 * shares.std() / shares.size**0.5)
                if mass * self.draws.size > _FEW:
                    ess, spread_ess = map(effective_size, (self.scores, self.scores**2))
                    yield Hole(self.name, mass, *ends, min(ess, self.draws.size), spread_ess)

    def findings(self, label: str, checks: Mapping[str, Check]) -> list[Finding]:
        """Its moments, or under heavy tails its quantiles; and else its shape."""
        (low, middle, high), both = self._quantiles.T, (self.draws, self.moved)
        sds = np.array([one.std() for one in both])
        measures: dict[Kind, tuple[str, Array]] = {
            "mean": ("mean", np.array([one.mean() for one in both])),
            "sd": ("sd", sds),
        }
        if (sds > _HEAVY * (high - low)).any() and (high > low).all():
            measures = {"mean": ("median", middle), "sd": ("width of the central 89%", high - low)}
        found = []
        for kind, (what, (before, after)) in measures.items():
            check = checks.get(kind)
            if not (check and check.differs and (before - after) * check.error > 0):
                continue
            # A shift alone widens the spread about the draws' own mean, which is what was checked.
            is_shift = checks["mean"].differs and abs(before - after) < 2 * check.mcse * after
            if kind == "mean" or not is_shift:
                values = float(before), float(after)
                found.append(Finding(kind, f"the {what} of {label}", *values, label, is_drift=True))
        return found or [self._of_shape(label)]

    def _of_shape(self, label: str) -> Finding:
        """The quantile at which the share of the draws changes most."""
        quantiles = np.quantile(np.append(self.draws, self.moved), _LEVELS, method="nearest")
        gaps = np.diff(np.unique(quantiles)).min(initial=np.ptp(quantiles) or 1.0)
        cuts = quantiles.round(max(0, 2 - math.floor(math.log10(gaps))))
        before, after = (
            np.array([(one <= cut).mean() for cut in cuts]) for one in (self.draws, self.moved)
        )
        k = np.argmax(np.abs(np.arcsin(np.sqrt(before)) - np.arcsin(np.sqrt(after))))
        what = f"the share of {label} up to {cuts[k]:.15g}"
        return Finding("shape", what, float(before[k]), float(after[k]), label, is_drift=True)

    @cached_property
    def _quantiles(self) -> Array:
        ordered = (np.sort(one, axis=None) for one in (self.draws, self.moved))
        return np.array(
            [np.interp(_QUANTILES * (len(one) - 1), np.arange(len(one)), one) for one in ordered]
        )

    @cached_property
    def _beyond(self) -> tuple[np.ndarray, np.ndarray]:
        """Beyond what the rounding of a point mass could explain, too."""
        low, high = self.draws.min(), self.draws.max()
        slack = 1e-4 * (high - low)
        return self.moved < low - slack, self.moved > high + slack

"""The moves cannot weigh modes that they do not cross, so any such mode forbids a pass."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from analytic.spec.arrays import Array, Indices, in_parts
from comparisons import text
from comparisons.moves import scouts
from comparisons.moves.drifts import Family
from comparisons.moves.margins import Margins
from comparisons.verdicts import INTERVAL

_SURE = 0.012  # of the walkers: a smaller group may only be slow to leave a tail, as a scout shows
_MOST_STRAYS = 8
_FOUND = 3  # scouts, since one or two may have started at the draws' own value
_ADVICE = (
    "That is another mode, or a neck, and the moves cannot weigh it. If modes only swap labels or "
    "signs, rule out all but one, as by an ordering. Otherwise weigh them, as pm.sample_smc does. "
    "For a neck, use a non-centred form."
)


class Cut(NamedTuple):
    """A value of a quantity that no walker has crossed."""

    size: float  # the share of the walkers on its smaller side
    name: str
    is_low: bool  # that side is
    stray: int  # a walker there


@dataclass(frozen=True, eq=False)
class Weighing:
    margins: Margins
    names: Mapping[str, str]  # the user's for ours
    rng: np.random.Generator

    def doubts(self) -> Iterator[str]:
        if self._cuts and (cut := self._cuts[0]).size > _SURE:
            yield (
                f"The draws sit in parts that the moves never join: in "
                f"{text.share(cut.size)} of them, {self.names.get(cut.name, cut.name)} stays "
                f"{'below' if cut.is_low else 'above'} all the rest. {_ADVICE}"
            )
        elif (point := self.scouting.elsewhere) is not None:
            scalar, value = self.margins.most_apart(point)
            low, high = (text.digits(end, 3) for end in np.quantile(scalar.draws, INTERVAL))
            yield (
                "There may be mass apart from the draws. A scout settled where "
                f"{self.names.get(scalar.name, scalar.name)} is about {text.digits(value, 3)}, "
                f"while the central 89% of its draws is {low} to {high}. {_ADVICE}"
            )
        elif locked := self._locked():
            yield (
                f"Neither the draws nor the moves ever change {text.joined(locked)}, so they "
                "cannot tell a value that is certain from one at which both are stuck."
            )

    def _locked(self) -> list[str]:
        """Whole unknowns that never change. A discrete one is certain if scouts find its value."""
        margins, density = self.margins, self.margins.walkers.space.density
        still = {one.variable.name for one in margins.scalars if one.variable.role == "unknown"}
        still -= {
            one.variable.name for one in itertools.compress(margins.scalars, margins.is_varying)
        }
        still = {name for name in still if len(density.blocks.get(name, [0]))}
        return sorted(still - {*density.discrete} if self.scouting.returned >= _FOUND else still)

    @cached_property
    def scouting(self) -> scouts.Scouting:
        walkers = self.margins.walkers
        points: Array = walkers.snapshots[-1].points.reshape(walkers.count, -1)
        strays = [*dict.fromkeys(cut.stray for cut in self._cuts)][:_MOST_STRAYS]
        return scouts.scouted(walkers, points[strays], self.rng)

    @cached_property
    def _cuts(self) -> list[Cut]:
        """The largest first."""
        means, tested = self.margins.resolved[0]
        found = [*_cuts_of(means, np.flatnonzero(tested))]
        for family in (self.margins.heights, *self.margins.axes):
            found += _cuts_of(family, np.arange(len(family.names)))
        return sorted(found, reverse=True)


def _cuts_of(family: Family, places: Indices) -> Iterator[Cut]:
    """Each walker has spanned an interval. At a cut, as many have ended as have begun."""
    for chosen in (places[part] for part in in_parts(len(places), family.scores.before[0].size)):
        scores = family.scores[chosen]
        first = scores.before[:, :, family.starts].reshape(len(chosen), -1)
        lows = np.minimum(first, scores.after.min(1).reshape(first.shape))
        highs = np.maximum(first, scores.after.max(1).reshape(first.shape))
        is_cut = np.sort(highs)[:, :-1] < np.sort(lows)[:, 1:]
        below = np.arange(1, count := first.shape[1]) / count
        # Many cuts are no modes: they are walkers that do not move, which the resolution shows.
        for k in np.flatnonzero(is_cut.any(1) & (is_cut.sum(1) < math.sqrt(count))):
            share = float(below[np.argmax(is_cut[k] * np.minimum(below, 1 - below))])
            stray = int(np.argmin(highs[k]) if share < 0.5 else np.argmax(lows[k]))
            yield Cut(min(share, 1 - share), family.names[chosen[k]], share < 0.5, stray)

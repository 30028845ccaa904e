"""The posterior of a fit's scales and correlations, whichever way each was treated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from analytic.integration.nodes import Nodes
from analytic.integration.tails import Tails
from analytic.results import tabulated
from analytic.results.marginals import Marginal, ScaleMarginal
from analytic.results.tabulated import HyperMarginal, ScoreTable
from analytic.solvers.frame import Frame
from analytic.spec.correlations import Correlated
from analytic.spec.errors import InputError
from analytic.spec.scales import POWERS, Fixed, Hyperprior, Scale

_ROUGHEST = 0.03  # in sds: a moment with a larger error is withheld


@dataclass(frozen=True)
class ScaleMoments:
    mean: float
    sd: float  # 0 unless it is integrated out


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    scales: dict[str, Scale]  # with the estimates fixed
    terms: Sequence[Correlated]  # likewise
    frame: Frame
    nodes: Nodes
    _tables: dict[str, ScoreTable] = field(default_factory=dict)

    @cached_property
    def tails(self) -> Tails:
        return Tails(self.frame, self.scales)

    def of_scale(self, which: str, on: str) -> ScaleMoments:
        scale, power = self.scales[which], POWERS[on]
        if isinstance(scale, Fixed):
            value = scale.value if scale.on == on else scale.sd**power if scale.sd else math.inf
            return ScaleMoments(value, 0.0)
        if which in self.nodes.axes:
            marginal = self.scale_marginal(which, on)
            return ScaleMoments(marginal.mean(), marginal.std())
        mean, sd = self._averaged(self.nodes.sds[which] ** power)
        return ScaleMoments(self._vetted(mean, which, power), self._vetted(sd, which, 2 * power))

    def of_correlation(self, name: str) -> ScaleMoments:
        for term in self.terms:
            if name in term.fixed:
                return ScaleMoments(term.fixed[name], 0.0)
        return ScaleMoments(*self._averaged(self.nodes.sds[name]))

    def scale_marginal(self, which: str, on: str, error: float = 0.0) -> Marginal:
        scale, power = self.scales[which], POWERS[on]
        if not isinstance(scale, Hyperprior):
            raise InputError(f"The {which} scale has no distribution, since it has no hyperprior.")
        if which in self.nodes.axes:
            return ScaleMarginal(
                *self.nodes.axes[which], power, partial(self.tails.has_moment, which), error
            )
        low, high = sorted(math.exp(power * end) for end in scale.log_sd_bounds)
        table, moments = self._table(which, np.log(self.nodes.sds[which])), self.of_scale(which, on)
        bounds = low * (1 - 1e-12), high * (1 + 1e-12)
        return HyperMarginal(table, power, bounds, (moments.mean, moments.sd), error + table.error)

    def correlation_marginal(self, name: str, error: float = 0.0) -> Marginal:
        if any(name in term.fixed for term in self.terms):
            raise InputError(f"{name} has no distribution, since it has no hyperprior.")
        table = self._table(name, np.arctanh(self.nodes.sds[name].clip(-1 + 1e-15, 1 - 1e-15)))
        moments = self.of_correlation(name)
        return HyperMarginal(table, 0, (-1.0, 1.0), (moments.mean, moments.sd), error + table.error)

    def _vetted(self, moment: float, which: str, power: int) -> float:
        """A moment that only just exists lies too far out for the nodes."""
        if self.tails.has_moment(which, power + math.copysign(0.5, power)):
            return moment
        return math.nan if self.tails.has_moment(which, power) else math.inf

    def _table(self, name: str, free: np.ndarray) -> ScoreTable:
        if name not in self._tables:
            if not isinstance(table := tabulated.of_values(free, self.nodes.mass), ScoreTable):
                raise InputError(f"The distribution of {name} could not be tabulated.")
            self._tables[name] = table
        return self._tables[name]

    @np.errstate(all="ignore")
    def _averaged(self, values: np.ndarray) -> tuple[float, float]:
        mean = float(self.nodes.mass @ values)
        sd = math.sqrt(self.nodes.mass @ (values - mean) ** 2)
        errors = self.nodes.error_of(
            np.column_stack([values / abs(mean or 1), ((values - mean) / sd) ** 2 / 2])
        )
        has_mean = values.min() < 0 or errors[0] < _ROUGHEST  # a relative error needs one sign
        return (mean if has_mean else math.nan), (sd if errors[1] < _ROUGHEST else math.nan)

"""Measure a series against its Monte Carlo error."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from analytic.spec.arrays import Array
from comparisons.judge.caution import Caution
from comparisons.judge.diagnostics import effective_size, mean_error
from comparisons.judge.judgement import Check, RawMoments
from comparisons.judge.scores import Quantity
from comparisons.judge.series import Series
from comparisons.verdicts import INTERVAL

# The MCSE is itself an estimate, so bounds are Student's. ArviZ sums the autocorrelations over a
# window some five times the correlation time, which leaves about ESS / 5 degrees of freedom.
_DRAWS_PER_DEGREE = 5
_SUSPECT = 3.0, 100.0  # below this z nothing differs, and above it no caution could help


@dataclass(frozen=True, eq=False)
class Measurement:
    labels: tuple[str, str, str]
    error: float
    mcse: float
    ess: float
    degrees: float
    is_guard: bool
    stands_for: float
    exact: float
    chain_distances: Array  # in exact sds, and signed
    own_error: float = math.nan  # the part of the MCSE that more draws would lessen
    suspect: tuple[Array, Array] | None = None  # its values and their source, if it may differ

    @property
    def reference_error(self) -> float:
        return math.sqrt(max(self.mcse**2 - self.own_error**2, 0.0))

    def check(self, level: float) -> Check:
        """The check whose chance of a false alarm is `level`."""
        critical = -float(scipy.special.stdtrit(self.degrees, level / self.stands_for / 2))
        resolution = None if self.is_guard else critical * self.mcse
        return Check(
            *self.labels, self.error, self.mcse, self.ess, critical, resolution, self.exact
        )

    def doubt(self, check: Check, caution: Caution) -> str:
        """Why its check, which differs, may be chance after all."""
        return caution.doubt(check, *self.suspect) if self.suspect else ""

    def is_far_off(self, level: float) -> bool:
        """Whether all chains are off on one side, even if each is worth a single draw."""
        distances = self.chain_distances
        bound = max(1.5, -scipy.special.ndtri((level / 2) ** (1 / len(distances))))
        return bool((distances > bound).all() or (distances < -bound).all())


def measure(series: Series, independent: bool, reference_error: float = 0.0) -> Measurement:
    """The MCSE is ArviZ's, sd / √ESS, but with an sd no smaller than the exact one.

    A skewed series that happens to fall short also looks steady, and would otherwise cry wolf.
    """
    values, labels = series.values, (series.quantity, series.statistic, series.scale)
    if not np.isfinite(values).all():
        return Measurement(
            labels, math.nan, math.nan, math.nan, math.nan, series.is_guard, 1.0, 0.0, np.zeros(1)
        )
    if series.statistic == "sd":
        distances = values.std(1)  # a slow chain looks narrow, so only a wide one is far off
        values = (values - values.mean()) ** 2
        variance = max(float(values.mean()), 1e-300)
        error, sd = math.log(variance) / 2, max(float((values / variance).std()), math.sqrt(2)) / 2
    else:
        distances = values.mean(1) * (series.statistic == "mean")
        error = float(values.mean()) * series.unit
        sd = max(float(values.std(ddof=1)), series.sd) * series.unit
    ess = values.size if independent else effective_size(values)
    degrees = max(1.0, ess - 1 if independent else min(ess, values.size) / _DRAWS_PER_DEGREE)
    mcse = math.hypot(sd / math.sqrt(ess), max(reference_error, series.reference_error))
    error, mcse = error / series.sensitivity, mcse / series.sensitivity
    source = series.values if series.source is None else series.source
    suspect = (values, source) if _SUSPECT[0] * mcse < abs(error) < _SUSPECT[1] * mcse else None
    return Measurement(
        labels, error, mcse, ess, degrees, series.is_guard, series.stands_for, series.exact,
        distances, sd / math.sqrt(ess), suspect,
    )  # fmt: skip


def raw_moments(quantity: Quantity, independent: bool) -> RawMoments:
    """ArviZ's MCSEs of the mean and the sd, taken on standardised draws."""
    mean, sd = float(quantity.draws.mean()), float(quantity.draws.std(ddof=1))
    standard = (quantity.draws - mean) / (sd or 1.0)
    mcse_mean, mcse_variance = (mean_error(v, independent) for v in (standard, standard**2))
    low, high = np.quantile(quantity.draws, INTERVAL).tolist()
    exact_low, exact_high = _exact_interval(quantity)
    return RawMoments(
        quantity.name, *quantity.moments, mean, sd, sd * mcse_mean, sd * mcse_variance / 2,
        low, high, exact_low, exact_high, sum(quantity.unvisited),
    )  # fmt: skip


def _exact_interval(quantity: Quantity) -> list[float]:
    """A costly quantile is read off the draws' own scores, if they lie closely around it."""
    wanted = scipy.special.ndtri(INTERVAL)
    if quantity.exact.is_costly and not quantity.exact.is_gaussian:
        scores = np.sort(quantity.scores, axis=None)
        around = np.searchsorted(scores, wanted[:, None] + [-0.02, 0, 0.02])
        if np.diff(around).all():
            return list(map(float, np.interp(wanted, scores, np.sort(quantity.draws, axis=None))))
    return list(map(float, quantity.exact.ppf(INTERVAL)))

"""What a score measures. Errors are those of the judge's checks, in exact sds."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

import scipy

from comparisons.run.figure_values import Margin
from comparisons.verdicts import Verdict, worst

_CHANCE = 0.001  # that an honest ESS is called too high
_FIGURES = (
    "verdict", "error", "error_per_gradient", "error_per_second", "implied_ess", "claimed_ess",
    "overclaims", "gradients", "densities", "seconds", "compile_seconds", "fault",
)  # fmt: skip


@dataclass(frozen=True)
class Trial:
    """One seed's run."""

    seed: int
    verdict: Verdict
    opening: tuple[str, ...]
    error: float  # the largest of any check; NaN if the draws were not fit to be measured
    worst: str  # which check that is
    resolution: float | None
    divergences: int | None
    rhat: float  # the largest
    implied_ess: float
    claimed_ess: float
    seconds: float
    gradients: int | None
    densities: int | None  # for a sampler that takes no gradient


@dataclass(frozen=True)
class Cell:
    """One sampler on one problem. After a `fault`, it has `trials` only if one failed."""

    problem: str
    sampler: str
    trials: tuple[Trial, ...] = ()
    fault: str | None = None
    compile_seconds: float | None = None
    margins: tuple[Margin, ...] = ()  # of the featured trial

    @property
    def verdict(self) -> Verdict | None:
        """The worst of the seeds'."""
        return worst(trial.verdict for trial in self.trials) if self.trials else None

    @property
    def figures(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in _FIGURES}

    @property
    def featured(self) -> Trial:
        """Of the trials with that verdict, the one with the largest error."""
        alike = (trial for trial in self.trials if trial.verdict == self.verdict)
        return max(alike, key=lambda trial: math.inf if math.isnan(trial.error) else trial.error)

    @property
    def opening(self) -> list[str]:
        """What happened, in plain sentences."""
        if not self.trials:
            return [f"The sampler {self.fault}."]
        lie = (
            f"The diagnostics claim an ESS of {self.claimed_ess:,.0f}, but the true errors are "
            f"those of {count(self.implied_ess)} independent draws."
        )
        said = [*self.featured.opening, *[lie] * self.overclaims]
        if self._distinct < len(self.trials) and not math.isnan(self.error):
            said.append("Some seeds gave the very same draws. Make the sampler use its seed.")
        return [*said, *[f"On a later seed, the sampler {self.fault}."] * bool(self.fault)]

    @property
    def error(self) -> float:
        """The worst true error of a run, as the median over the seeds."""
        return _median(trial.error for trial in self.trials)

    @property
    def seconds(self) -> float:
        return _median(trial.seconds for trial in self.trials)

    @property
    def gradients(self) -> float:
        return _median(trial.gradients for trial in self.trials)

    @property
    def densities(self) -> float:
        return _median(trial.densities for trial in self.trials)

    @property
    def error_per_gradient(self) -> float:
        """error × √gradients. A right sampler's error falls as 1 / √work, and this stays put."""
        return self.error * math.sqrt(self.gradients)

    @property
    def error_per_second(self) -> float:
        """error × √seconds: the error that one second of sampling would leave."""
        return self.error * math.sqrt(self.seconds)

    @property
    def implied_ess(self) -> float:
        """How many independent draws would have the same mean squared error."""
        return _pooled(trial.implied_ess for trial in self.trials)

    @property
    def claimed_ess(self) -> float:
        """ArviZ's ESS of the same statistics, averaged in the same way."""
        return _pooled(trial.claimed_ess for trial in self.trials)

    @property
    def overclaims(self) -> bool:
        """Whether the two differ beyond chance, even if each run's errors are all one error."""
        seeds = max(self._distinct, 1)
        bound = scipy.special.chdtri(seeds, _CHANCE) / seeds
        return bool(self.claimed_ess > bound * self.implied_ess)

    @property
    def _distinct(self) -> int:
        return len({trial.error for trial in self.trials})


def count(value: float) -> str:
    """An ESS, or any other amount that may be tiny or huge."""
    return "" if math.isnan(value) else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _median(values: Iterable[float | None]) -> float:
    known = [math.nan if value is None else value for value in values]
    return math.nan if not known or any(map(math.isnan, known)) else statistics.median(known)


def _pooled(sizes: Iterable[float]) -> float:
    """Variances average, and so these have a harmonic mean."""
    variances = [1 / size if size else math.inf for size in sizes]
    return len(variances) / sum(variances) if variances else math.nan

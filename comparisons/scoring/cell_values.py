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
    "verdict", "failed_seeds", "error", "error_per_gradient", "error_per_second", "implied_ess",
    "claimed_ess", "overclaims", "gradients", "densities", "seconds", "compile_seconds", "fault",
)  # fmt: skip


@dataclass(frozen=True)
class Trial:
    """One seed's run."""

    seed: int
    verdict: Verdict
    opening: tuple[str, ...]
    error: float  # the largest of any mean or sd; NaN if the draws were not fit to be measured
    worst: str  # which that is
    error_of_any_check: float  # correlations among them
    is_by_chance: bool  # nothing shows the error to be more than Monte Carlo error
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
        """Of the trials with that verdict, the one with the median error. The cell shows it."""
        alike = [trial for trial in self.trials if trial.verdict == self.verdict]
        alike.sort(key=lambda trial: math.inf if math.isnan(trial.error) else trial.error)
        return alike[len(alike) // 2]

    @property
    def failed_seeds(self) -> int:
        return sum(trial.verdict == "fail" for trial in self.trials)

    @property
    def tally(self) -> str:
        """The verdict and, unless that is a pass, how many of the seeds had it."""
        if self.verdict in (None, "pass"):
            return self.verdict or "lost"
        alike = sum(trial.verdict == self.verdict for trial in self.trials)
        return f"{self.verdict} {alike}/{len(self.trials)}"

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
        if len(self.trials) > 1 and self.verdict != "pass":
            alike = sum(trial.verdict == self.verdict for trial in self.trials)
            outcome = "failed" if self.verdict == "fail" else "came out inconclusive"
            said.append(
                f"Of {len(self.trials)} seeds, {alike} {outcome}. "
                f"All this is of seed {self.featured.seed}."
            )
        if self._distinct < len(self.trials) and not math.isnan(self.error):
            said.append("Some seeds gave the very same draws. Make the sampler use its seed.")
        return [*said, *[f"On a later seed, the sampler {self.fault}."] * bool(self.fault)]

    @property
    def error(self) -> float:
        """The worst true error of the featured run."""
        return self.featured.error if self.trials else math.nan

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
        return self._chance_error * math.sqrt(self.gradients)

    @property
    def error_per_second(self) -> float:
        """error × √seconds: the error that one second of sampling would leave."""
        return self._chance_error * math.sqrt(self.seconds)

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
    def _chance_error(self) -> float:
        """A bias does not fall with more work, so it has no cost."""
        is_by_chance = all(trial.is_by_chance for trial in self.trials) and not self.overclaims
        return self.error if is_by_chance else math.nan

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

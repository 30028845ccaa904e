"""What the judge returns: a verdict that carries its evidence."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from comparisons.diagnostics import Health

type Verdict = Literal["pass", "fail", "inconclusive"]

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=["pass", "inconclusive", "fail"].index)


@dataclass(frozen=True)
class Check:
    """One statistic's sampled minus exact value, as a fraction of the exact sd on `scale`."""

    quantity: str
    statistic: str
    scale: str
    error: float
    mcse: float
    ess: float
    critical: float  # the bound on |error| / mcse
    resolution: float | None  # None for a guard, which can fail a run but claims no precision

    @property
    def z(self) -> float:
        return self.error / self.mcse

    @property
    def is_computed(self) -> bool:
        """A check that is not made of finite numbers neither agrees nor differs."""
        return all(map(math.isfinite, (self.error, self.mcse, self.critical)))

    @property
    def severity(self) -> float:
        """Above 1, the check differs."""
        return abs(self.z) / self.critical

    @property
    def differs(self) -> bool:
        return self.is_computed and self.severity > 1

    @property
    def agrees(self) -> bool:
        return self.is_computed and self.severity <= 1


@dataclass(frozen=True)
class RawMoments:
    """A quantity in its own units. An exact moment that does not exist is NaN or infinite."""

    quantity: str
    exact_mean: float
    exact_sd: float
    sampled_mean: float
    sampled_sd: float
    mcse_mean: float
    mcse_sd: float


@dataclass(frozen=True)
class Mistake:
    name: str
    description: str


@dataclass(frozen=True)
class Diagnosis:
    """The usual mistakes, tried against draws that failed."""

    explains: tuple[Mistake, ...]
    hidden: tuple[Mistake, ...]  # these data could not reveal them
    untried: tuple[Mistake, ...]  # they have no exact answer here

    def sentences(self) -> list[str]:
        said = [f"Likely mistake: {mistake.description}." for mistake in self.explains]
        said = said or ["None of the usual mistakes explains these draws."]
        for lead, mistakes in (
            ("These data could not reveal", self.hidden),
            ("Not tried, for want of an exact answer", self.untried),
        ):
            if mistakes:
                said.append(f"{lead}: {'; '.join(m.description for m in mistakes)}.")
        return said


@dataclass(frozen=True, repr=False)
class Comparison:
    """One set of draws, judged against one exact answer."""

    name: str
    verdict: Verdict
    reasons: tuple[str, ...]
    tolerance: float
    checks: tuple[Check, ...]
    moments: tuple[RawMoments, ...]
    health: Health
    unchecked: tuple[str, ...] = ()
    diagnosis: Diagnosis | None = None
    form: str | None = None  # of the PyMC model, when it is ours
    remarks: tuple[str, ...] = ()  # on how the draws were read

    @property
    def exit_code(self) -> int:
        """0 for a pass, 1 for a fail and 3 for inconclusive, as on the command line."""
        return EXIT_CODES[self.verdict]

    @property
    def coarsest(self) -> Check | None:
        """The check with the largest resolution."""
        resolved = (check for check in self.checks if check.resolution and check.is_computed)
        return max(resolved, key=lambda check: check.resolution or 0.0, default=None)

    @property
    def resolution(self) -> float | None:
        """The error in a mean or an sd, in exact sds, that every check would flag half the time."""
        return self.coarsest.resolution if self.coarsest else None

    @property
    def differing(self) -> list[Check]:
        """The checks beyond their bounds, the worst first."""
        return sorted((c for c in self.checks if c.differs), key=lambda c: -c.severity)

    @property
    def notes(self) -> list[str]:
        """The reasons, the likely mistake and what went unchecked, in sentences."""
        left = [f"Not checked: {', '.join(self.unchecked)}."] if self.unchecked else []
        mistakes = self.diagnosis.sentences() if self.diagnosis else []
        return [*self.reasons, *mistakes, *self.remarks, *left]

    def headline(self) -> str:
        facts = [
            f"{len(self.checks)} checks",
            f"{self.health.chains} × {self.health.draws:,} draws",
        ]
        if self.coarsest:
            facts.insert(0, f"resolution {self.resolution:.3f} sd ({self.coarsest.scale})")
        return f"{self.name}: {self.verdict}, " + ", ".join([*facts, *filter(None, [self.form])])

    def table(self, most: int = 20) -> list[str]:
        """The checks that differ, as lines of text."""
        shown = self.differing[:most]
        if not shown:
            return []
        width = max(len("quantity"), *(len(check.quantity) for check in shown))
        lines = [
            f"{'quantity':<{width}}  {'statistic':<11} {'error/sd':>9} {'z':>8} {'bound':>6}  scale"
        ]
        lines += [
            f"{c.quantity:<{width}}  {c.statistic:<11} {c.error:>+9.3g} {c.z:>+8.3g} "
            f"{c.critical:>6.1f}  {c.scale}"
            for c in shown
        ]
        rest = len(self.differing) - len(shown)
        return [*lines, f"and {rest} more"] if rest else lines

    def __repr__(self) -> str:
        return "\n".join([self.headline(), *self.notes, *self.table()])

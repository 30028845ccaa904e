"""What the judge returns: a verdict that carries its evidence."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple, Self

from comparisons.judge.diagnostics import Health, Trouble
from comparisons.text import apart
from comparisons.verdicts import EXIT_CODES, Verdict

type Kind = Literal["mean", "sd", "shape", "correlation", "combination", "ridge"]
type Method = Literal["exact", "moves"]


class Words(NamedTuple):
    """What a method holds the draws against."""

    adjective: str
    whole: str


WORDS = {
    "exact": Words("exact", "the exact posterior"),
    "moves": Words("moved", "the moved sample"),
}
_FORMS: dict[str | None, str] = {
    "textbook": " of the model as written",
    "whitened": " in decorrelated variables",
}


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
    exact: float = 0.0  # the statistic's exact value, for a product of two

    @property
    def z(self) -> float:
        return self.error / self.mcse

    @property
    def is_computed(self) -> bool:
        """A check that is not made of finite numbers neither agrees nor differs."""
        return all(map(math.isfinite, (self.error, self.mcse, self.critical)))

    @property
    def is_joint(self) -> bool:
        """Whether it is of several variables together."""
        scales, statistics = ("whitened", "joint scores", "own draw"), ("correlation", "E step")
        return self.scale in scales or self.statistic in statistics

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
    """A quantity in its own units. An exact moment that does not exist is NaN or infinite.

    Under the moves, the exact values are those of the moved draws.
    """

    quantity: str
    exact_mean: float
    exact_sd: float
    sampled_mean: float
    sampled_sd: float
    mcse_mean: float
    mcse_sd: float
    # The central 89% of the draws, and of the exact distribution.
    low: float = math.nan
    high: float = math.nan
    exact_low: float = math.nan
    exact_high: float = math.nan
    unvisited: float = math.nan  # the exact mass beyond the least draw and the greatest


@dataclass(frozen=True)
class Finding:
    """One thing that differs, in the user's names and units."""

    kind: Kind
    what: str  # such as "the mean of slope"
    sampled: float
    exact: float
    subject: str = ""  # the variables that it is about
    derived: int = 0  # if it is no parameter: how many such values differ
    is_of_sd: bool = False  # for a combination: whether its sd is off, and not its mean
    is_drift: bool = False  # `exact` is only where the moves took it

    @property
    def direction(self) -> str:
        if self.is_drift:
            return "drifted down" if self.sampled > self.exact else "drifted up"
        if self.kind == "correlation":
            if self.sampled * self.exact < 0 and min(abs(self.sampled), abs(self.exact)) > 0.1:
                return "of the wrong sign"
            return "too strong" if abs(self.sampled) > abs(self.exact) else "too weak"
        is_size = self.kind in ("sd", "shape") or self.is_of_sd
        words = ("too small", "too large") if is_size else ("too low", "too high")
        return words[self.sampled > self.exact]

    @property
    def values(self) -> tuple[str, str]:
        """The sampled one and the exact one, with enough digits to tell them apart."""
        if self.kind not in ("correlation", "shape"):
            return apart(self.sampled, self.exact)
        places = max(2, 1 - math.floor(math.log10(abs(self.sampled - self.exact) or 1)))
        return f"{self.sampled:z.{places}f}", f"{self.exact:z.{places}f}"

    def sentence(self, reference: str = "the exact value") -> str:
        sampled, exact = self.values
        others = f" In all, {self.derived:,} predictions differ." * (self.derived > 1)
        if self.is_drift:
            return (
                f"T{self.what[1:]} {self.direction}, from {sampled} in the draws to {exact} after "
                f"the moves.{others}"
            )
        return (
            f"T{self.what[1:]} is {self.direction}: {sampled} in the draws, where {reference} "
            f"is {exact}.{others}"
        )


@dataclass(frozen=True)
class Explanation:
    """What differs, the worst first, and what is right."""

    findings: tuple[Finding, ...] = ()
    right: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mistake:
    name: str
    description: str


@dataclass(frozen=True)
class Diagnosis:
    """The usual mistakes, tried against draws that failed."""

    explains: tuple[Mistake, ...]
    hidden: tuple[Mistake, ...]  # too slight to show in these draws
    untried: tuple[Mistake, ...]  # they have no exact answer here

    def sentences(self) -> list[str]:
        said = [f"Likely mistake: {mistake.description}." for mistake in self.explains]
        said = said or ["None of the usual mistakes explains these draws."]
        for lead, mistakes in (
            ("Too slight to show in these draws", self.hidden),
            ("Not tried, for want of an exact answer", self.untried),
        ):
            if mistakes:
                said.append(f"{lead}: {'; '.join(m.description for m in mistakes)}.")
        return said


@dataclass(frozen=True)
class PredictiveMoments:
    """At each point, one run's predictive mean and variance beside its own exact ones."""

    exact_mean: tuple[float, ...]
    exact_var: tuple[float, ...]
    sampled_mean: tuple[float, ...]
    sampled_var: tuple[float, ...]
    adds_noise: bool = False  # the draws are of the curve, and the noise variance was added


@dataclass(frozen=True)
class Moves:
    """How far the moves went."""

    walkers: int  # the draws that were moved
    iterations: int
    scouts: int = 0  # that looked for other modes before a pass
    returned: int = 0  # to the bulk of the draws


@dataclass(frozen=True, repr=False)
class Judgement:
    """One set of draws, judged against one answer. Users get it as a `Comparison`."""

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
    cause: str | None = None  # the reason to lead with, unless it is that checks differ
    explanation: Explanation = Explanation()
    names: dict[str, str] = field(default_factory=dict)  # the user's for ours, where they differ
    assumed: tuple[str, ...] = ()  # the model as it was stated to us, a line for each prior
    predictions: PredictiveMoments | None = None
    advice: str = ""  # after a failure, in place of the usual hints about the model
    preface: tuple[str, ...] = ()  # what a reader must know, whatever the verdict
    contradictions: tuple[str, ...] = ()  # derived values that do not follow from their unknowns
    trouble: Trouble = field(default_factory=Trouble)  # that cause, as a value
    remedy: str = ""  # what to do about it
    hole: str = ""  # a sentence on a part of the posterior that the draws should have entered
    gap: tuple[str, float, float] | None = None  # its quantity, and the draws on either side of it
    is_as_sampled: bool = False  # the draws are known to be of the model that they were judged by
    method: Method = "exact"
    moves: Moves | None = None

    @property
    def words(self) -> Words:
        return WORDS[self.method]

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
    def bound(self) -> float | None:
        """The largest error in a mean or an sd, in exact sds, that the checks leave possible."""
        resolved = (check for check in self.checks if check.resolution and check.is_computed)
        return max((abs(c.error) + (c.resolution or 0) for c in resolved), default=None)

    @property
    def differing(self) -> list[Check]:
        """The checks beyond their bounds, the worst first."""
        return sorted((c for c in self.checks if c.differs), key=lambda c: -c.severity)

    @property
    def telling(self) -> list[Check]:
        """The checks that differ and say most: of parameters, else of derived values, else joint.

        A wrong parameter sets off the checks of all that is made from it.
        """
        parameters, differing = {row.name for row in self.health.rows}, self.differing
        single = [check for check in differing if not check.is_joint]
        return [check for check in single if check.quantity in parameters] or single or differing

    @property
    def notes(self) -> list[str]:
        """The reasons, the likely mistake and what went unchecked, in sentences."""
        mistakes = self.diagnosis.sentences() if self.diagnosis else []
        remedy, left = filter(None, [self.remedy]), filter(None, [self.unchecked_note])
        return [*self.preface, *self.reasons, *remedy, *mistakes, *self.remarks, *left]

    @property
    def unchecked_note(self) -> str:
        left = ", ".join(map(self.label, self.unchecked))
        return left and f"Not checked: {left}."

    def label(self, quantity: str) -> str:
        """A checked quantity in the user's words. That of a joint check may be a product."""
        factors = (factor.partition("²") for factor in quantity.split(" × "))
        return self.names.get(quantity) or " × ".join(
            self.names.get(base, base) + square + rest for base, square, rest in factors
        )

    def reworded(self, labels: Mapping[str, str]) -> Self:
        """With each of these labels replaced by its new one, in the sentences that hold it."""
        if not labels:
            return self
        pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, labels))})(?!\d)")
        new = partial(pattern.sub, lambda found: labels[found[0]])
        findings = tuple(
            replace(one, what=new(one.what), subject=new(one.subject))
            for one in self.explanation.findings
        )
        return replace(
            self, reasons=tuple(map(new, self.reasons)), cause=self.cause and new(self.cause),
            hole=new(self.hole), explanation=replace(self.explanation, findings=findings),
        )  # fmt: skip

    def headline(self) -> str:
        """One line: the name, the verdict, the resolution, and the counts of checks and draws."""
        draws = f"{self.health.chains} × {self.health.draws:,} draws"
        facts = [f"{len(self.checks)} checks", draws + _FORMS.get(self.form, "")]
        if self.coarsest:
            size = f"{self.resolution:.3f}" if (self.resolution or 0) < 1 else "over 1"
            facts.insert(0, f"resolution {size} sd")
        facts += ["by the moves"] * (self.method == "moves")
        return f"{self.name}: {self.verdict}, {', '.join(facts)}"

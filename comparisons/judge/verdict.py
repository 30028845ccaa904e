"""From measurements and diagnostics to pass, fail or inconclusive."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from analytic.spec.arrays import Array, as_number
from analytic.spec.errors import listed
from comparisons.judge import diagnostics, levels
from comparisons.judge.answer import Answer
from comparisons.judge.caution import Caution
from comparisons.judge.coverage import Hole
from comparisons.judge.diagnostics import Trouble
from comparisons.judge.evidence import Evidence
from comparisons.judge.judgement import Check, Judgement
from comparisons.judge.measure import Measurement
from comparisons.text import joined
from comparisons.verdicts import Verdict

# The nominal chance that a correct run fails. The promise is 1%; docs/verdict.md measures it.
FALSE_ALARM = 0.002
_SHORT = 50  # draws in a chain
_SPARE = 1.5  # the draws that are advised allow for the scatter of the ESS
_ROUGH = 0.9  # of the tolerance: a reference with more error leaves too little for the draws
_NOTHING = "Nothing could be checked: these variables are constant, or often take one same value."
_LOST = {
    "exact": "The checks of {} could not be computed: the exact distribution gives NaN at these "
    "draws, which may lie far outside it. Compare their range with its own.",
    "moves": "The checks of {} could not be computed: some of its draws are NaN or infinite.",
}
_OMITTED = (
    "There is no answer for {}, so a pass could not vouch for that. Leave it out with --only "
    "(only= in Python) to judge the rest."
)
_BLURRED = (
    "The draws have too few digits for the thin ridge on which {} must lie. "
    "Save more of them (sig_figs in CmdStan), or centre the predictors."
)

type Reason = tuple[str, Trouble]


def judge(answer: Answer, tolerance: float, false_alarm: float = FALSE_ALARM) -> Judgement:
    """Judge all of an answer's checks together, sharing `false_alarm` among them."""
    tolerance, evidence = as_number(tolerance, "The tolerance"), Evidence.of(answer)
    measured, match = evidence.measured, answer.match
    errors = np.array([0.0 if one.is_guard else one.mcse for one in measured])
    share = levels.by_need if answer.has_few_slow_checks else levels.evenly
    shared = share(errors, np.array([m.degrees for m in measured]), false_alarm)
    checks = tuple(map(Measurement.check, measured, shared))
    is_wrong = any(check.differs for check in checks)
    wanted = _draws_needed(measured, is_wrong, shared, tolerance, answer)
    health = diagnostics.assess(evidence.chains, match.draws, names=evidence.names, wanted=wanted)
    found = Judgement(
        answer.name, "inconclusive", (), tolerance, checks, tuple(evidence.moments),
        health.with_first(evidence.defects), names=evidence.names,
        contradictions=match.contradictions, method=answer.method,
    )  # fmt: skip
    return _Decision(found, evidence, false_alarm, wanted).made()


@dataclasses.dataclass(frozen=True, eq=False)
class _Decision:
    found: Judgement  # with its checks and its health, and no verdict yet
    evidence: Evidence
    false_alarm: float
    wanted: float  # the draws in each chain that a pass would need

    def made(self) -> Judgement:
        """What is wrong however slow the chains are comes first, and a pass last."""
        found, evidence, answer = self.found, self.evidence, self.evidence.answer
        health, differing = found.health, found.differing
        if evidence.impossible:
            return self._as("fail", _few(evidence.impossible), evidence.impossible[0])
        if contradictions := list(found.contradictions):
            # If their margins differ too, those say more of how far off they are.
            return self._as("fail", _few(contradictions), None if differing else contradictions[0])
        if answer.obstacle or not evidence.error < 1:
            cause = answer.obstacle or answer.why_rough("a posterior sd or more")
            return self._as("inconclusive", [cause], cause, health.trouble)

        stray = next(filter(evidence.outliers.get, evidence.outliers), None)
        said, doubt = self._difference(), self._doubt()
        hole = self._hole(is_failure=True)
        if differing and not doubt:
            return self._as("fail", said, stray, self._trouble_behind(hole))
        if hole:
            return self._as("fail", [hole[0], *said], *hole)
        if evidence.outliers and not health.problems:
            return self._as(
                "fail", _few([*evidence.outliers]), stray or next(iter(evidence.outliers))
            )

        reasons = [*self._obstacles()]
        if differing:
            unproven = f"{said[0]} But that is not proof. {doubt}"
            reasons.append((unproven, Trouble()))
        reasons += filter(None, [self._hole(is_failure=False)])
        reasons += [(sentence, Trouble()) for sentence in _few([*evidence.outliers])]
        if reasons := reasons or [*self._too_coarse()]:
            cause, trouble = (stray, Trouble()) if stray else reasons[0]
            return self._as("inconclusive", [sentence for sentence, _ in reasons], cause, trouble)
        return self._as("pass", [], None)

    def _as(
        self,
        verdict: Verdict,
        reasons: list[str],
        cause: str | None,
        trouble: Trouble | None = None,
    ) -> Judgement:
        health = self.found.health
        hole = self._largest_hole(is_failure=True) or self._largest_hole(is_failure=False)
        warnings = [*_few(list(health.problems)), *filter(None, [health.divergence_note])]
        first = 1 if verdict == "inconclusive" else len(reasons)
        every = [*reasons[:first], *warnings, *reasons[first:]]
        return dataclasses.replace(
            self.found, verdict=verdict, reasons=tuple(dict.fromkeys(every)), cause=cause,
            trouble=trouble or Trouble(), hole=self._on_hole(hole) if hole else "",
            gap=(hole.quantity, hole.low, hole.high) if hole and hole.quantity else None,
        )  # fmt: skip

    def _trouble_behind(self, hole: Reason | None) -> Trouble:
        """Draws that are off leave holes, and a stray divergence is seldom why they are off."""
        health, has_modes = self.found.health, (self.evidence.answer.modes or 0) > 1
        if hole and (has_modes or hole[1].quantity in health.necks):
            return hole[1]
        is_telling = health.diverges_often or health.trouble.quantity
        return health.trouble if health.trouble.kind == "divergences" and is_telling else Trouble()

    def _difference(self) -> list[str]:
        found = self.found
        return [
            f"{len(found.differing)} of {len(found.checks)} checks differ. The {first.statistic} "
            f"of {found.label(first.quantity)} is {abs(first.z):,.1f} Monte Carlo errors off, "
            f"against a bound of {first.critical:.1f}"
            + ", once its values are mapped to a normal" * (first.scale == "normal scores")
            + "."
            for first in found.telling[:1]
        ]

    def _doubt(self) -> str:
        """Why no check that differs is proof of a fault, or "" if one is."""
        pairs = zip(self.found.checks, self.evidence.measured, strict=True)
        differing = sorted((p for p in pairs if p[0].differs), key=lambda p: -p[0].severity)
        if any(one.is_far_off(self.false_alarm / len(self.found.checks)) for _, one in differing):
            return ""
        if self.found.health.problems:
            return "These chains are not healthy."
        caution, doubts = Caution(self.evidence.answer.match, self.found.tolerance), []
        for check, measurement in differing:
            doubts.append(measurement.doubt(check, caution))
            if not doubts[-1]:
                return ""
        return next(iter(doubts), "")

    def _hole(self, *, is_failure: bool) -> Reason | None:
        if not (hole := self._largest_hole(is_failure=is_failure)):
            return None
        return self._on_hole(hole), Trouble("unvisited", hole.quantity, hole.low == -math.inf)

    def _on_hole(self, hole: Hole) -> str:
        return hole.sentence(self.found.label(hole.quantity), self.found.words.whole)

    def _largest_hole(self, *, is_failure: bool) -> Hole | None:
        """The largest that fails the draws, or else that forbids a pass."""
        holes, health = self.evidence.holes, self.found.health
        level = self.false_alarm / max(len(self.evidence.moments), 1)

        def matters(hole: Hole) -> bool:
            return (
                hole.is_failure(level, health.necks) if is_failure else hole.forbids_a_pass(level)
            )

        return max(filter(matters, holes), key=lambda one: one.mass, default=None)

    def _obstacles(self) -> Iterator[Reason]:
        """All that forbids a pass, other than a difference, a hole or too coarse a resolution."""
        found, health = self.found, self.found.health
        if health.cause and (health.problems or health.diverges_often):
            yield health.cause, health.trouble
        yield from ((doubt, Trouble("answer")) for doubt in self.evidence.answer.doubts())
        if lost := [found.label(check.quantity) for check in found.checks if not check.is_computed]:
            yield _LOST[found.method].format(listed(dict.fromkeys(lost), 3)), Trouble()
        for subject in self.evidence.blurred:
            yield _BLURRED.format(subject), Trouble()
        if omitted := [*self.evidence.answer.omissions()]:
            yield _OMITTED.format(joined(omitted)), Trouble()

    def _too_coarse(self) -> Iterator[Reason]:
        found, error, coarsest = self.found, self.evidence.error, self.found.coarsest
        if coarsest is None:
            yield _NOTHING, Trouble()
        elif (found.resolution or 0) <= found.tolerance:
            return
        elif coarsest.critical * error >= found.tolerance:
            yield self.evidence.answer.why_rough(f"{error:.1g} sd"), Trouble()
        elif (
            coarsest.critical * (own := self._reference_error(coarsest)) > _ROUGH * found.tolerance
        ):
            size = f"{own:.1g} sd" if own < 1 else "a posterior sd or more"
            yield (
                self.evidence.answer.why_rough(size, found.label(coarsest.quantity)),
                Trouble("answer"),
            )
        else:
            slowest = min(found.health.rows, key=lambda row: row.ess)
            size = diagnostics.counted(found.health.chains, found.health.draws)
            sentence = (
                f"Too few draws: nothing differs, but {size} could hide an error of "
                f"{found.resolution:.3f} sd (their resolution), and a pass needs "
                f"{found.tolerance:g} or less."
            )
            yield sentence, Trouble("too few", slowest.name, draws=self.wanted)

    def _reference_error(self, check: Check) -> float:
        return self.evidence.measured[self.found.checks.index(check)].reference_error


def _draws_needed(
    measured: Sequence[Measurement],
    is_wrong: bool,
    shared: Array,
    tolerance: float,
    answer: Answer,
) -> float:
    """In each chain, for a resolution within the tolerance. Long chains have normal bounds."""
    (chains, draws), growth = answer.match.draws.grid, [1.0]
    for one, level in zip(measured, shared, strict=True):
        if one.is_guard or not math.isfinite(one.mcse):
            continue
        allowed = (tolerance / scipy.special.ndtri(level / one.stands_for / 2)) ** 2
        # Wrong draws inflate their own MCSE, so go by that of right ones with the same ESS.
        variance = 1 / one.ess if is_wrong else one.own_error**2
        # The moves go on for longer when there are more draws, so their error will not stay.
        taken = min(one.reference_error**2, allowed / 4 if answer.method == "moves" else math.inf)
        if allowed > taken:
            growth.append(variance / (allowed - taken))
    needed = _SPARE * max(growth) * draws
    if draws < _SHORT:  # such chains cannot show how slow they are; assume at least 8 draws to 1
        return max(2 * needed, 8 * (4.5 / tolerance) ** 2 / chains)
    return needed


def _few(sentences: list[str], most: int = 3) -> list[str]:
    rest = len(sentences) - most
    return [*sentences[:most], f"There are {rest} more such problems."] if rest > 0 else sentences

"""From measurements and diagnostics to pass, fail or inconclusive."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import scipy

from analytic.spec.arrays import Array, as_number
from analytic.spec.errors import listed
from comparisons.judge import diagnostics, series
from comparisons.judge.answer import Answer
from comparisons.judge.judgement import Check, Judgement
from comparisons.judge.measure import Measurement, measure, raw_moments
from comparisons.matching.match import Match
from comparisons.verdicts import Verdict

# The nominal chance that a correct run fails. The promise is 1%; docs/verdict.md measures it.
FALSE_ALARM = 0.002
_SHORT = 50  # draws in a chain
_SPARE = 1.5  # the draws that are advised allow for the scatter of the ESS
_NOTHING = "Nothing could be checked: these variables are constant, or often take one same value."


def judge(answer: Answer, tolerance: float, false_alarm: float = FALSE_ALARM) -> Judgement:
    """Judge all of an answer's checks together, sharing `false_alarm` equally among them."""
    tolerance, match = as_number(tolerance, "The tolerance"), answer.match
    independent, names, error = match.draws.independent, answer.names(), answer.error
    impossible, measured = list(answer.impossible()), list[Measurement]()
    moments, defects, constant = [], [], set()
    outliers: dict[str, bool] = {}  # for each sentence, whether the other draws are in place
    for quantity in answer.quantities():
        theirs = names.get(quantity.name, quantity.name)
        finite = bool(np.isfinite(quantity.draws).all())
        if finite and (strays := quantity.impossible()).size:
            impossible.append(
                f"{strays.size:,} of the draws of {theirs} are impossible values, such as "
                f"{strays[0]:.6g}. Its exact distribution could never give them."
            )
        if quantity.moments[1] == 0 and finite:
            constant.add(quantity.name)
            continue
        defects.append(diagnostics.defect(theirs, quantity.draws))
        if finite and quantity.draws.shape[1] >= diagnostics.MIN_DRAWS:
            own = max(answer.error, quantity.exact.error)
            measured += (measure(one, independent, own) for one in series.of_quantity(quantity))
            error = max(error, own)
            if (value := quantity.outlier()) is not None:
                sentence = f"{theirs} has a draw, {value:.4g}, far outside its exact distribution."
                sentence += " Was an initial value or some warm-up kept?" * (not independent)
                outliers[sentence] = quantity.is_bulk_in_place and not independent
            with np.errstate(over="ignore", invalid="ignore"):
                moments.append(raw_moments(quantity, independent))
    if match.draws.grid[1] >= diagnostics.MIN_DRAWS and not impossible and not any(defects):
        measured += (measure(one, independent, error) for one in _joint(answer, names))

    level = false_alarm / max(len(measured), 1)
    checks = tuple(one.check(level) for one in measured)
    far_off = any(c.differs and m.is_far_off(level) for c, m in zip(checks, measured, strict=True))
    is_wrong = any(check.differs for check in checks)
    wanted = _draws_needed(measured, is_wrong, level, tolerance, error, match.draws.grid)
    chains = _chains(match, constant, {raw.quantity for raw in moments})
    health = diagnostics.assess(chains, match.draws, names=names, wanted=wanted)
    found = Judgement(
        answer.name, "inconclusive", (), tolerance, checks, tuple(moments),
        health.with_first(list(filter(None, defects))), names=names,
        contradictions=match.contradictions, is_short=health.is_short and not any(defects),
    )  # fmt: skip
    return _decide(found, answer, impossible, outliers, far_off, error, wanted)


def _chains(match: Match, constant: Collection[str], checked: Collection[str]) -> dict[str, Array]:
    """The draws whose health counts: the parameters' or, if there are none, the predictions'."""
    varying = [one for one in match.scalars if one.name not in constant] or match.scalars
    chosen = [one for one in varying if one.variable.role != "predicted"] or varying
    found = diagnostics.without_constant_elements({one.name: one.draws for one in chosen})
    # A derived value that is not checked may well be constant.
    kept = [
        one
        for one in chosen
        if one.name in checked or (one.name in found and one.variable.role == "unknown")
    ]
    return {one.name: one.draws for one in kept or chosen}


def _joint(answer: Answer, names: dict[str, str]) -> Iterator[series.Series]:
    """It adds the words for each whitened axis to `names`."""
    for whitened in answer.whitened():
        names |= whitened.names(names)
        yield from whitened.series()
    yield from answer.series()


def checks_of(answer: Answer, level: float) -> Iterator[Check]:
    """The checks one at a time, for a caller that can stop at the first that does not agree."""
    varying = (quantity for quantity in answer.quantities() if quantity.moments[1] != 0)
    margins = (one for quantity in varying for one in series.of_quantity(quantity))
    for one in itertools.chain(margins, _joint(answer, {})):
        yield measure(one, answer.match.draws.independent, answer.error).check(level)


def _draws_needed(
    measured: Sequence[Measurement],
    is_wrong: bool,
    level: float,
    tolerance: float,
    reference_error: float,
    shape: tuple[int, ...],
) -> float:
    """In each chain, for a resolution within the tolerance. Long chains have normal bounds."""
    (chains, draws), growth = shape, [1.0]
    for one in (one for one in measured if not one.is_guard and math.isfinite(one.mcse)):
        allowed = (tolerance / scipy.special.ndtri(level / one.stands_for / 2)) ** 2
        # Wrong draws inflate their own MCSE, so go by that of right ones with the same ESS.
        variance = 1 / one.ess if is_wrong else one.mcse**2 - reference_error**2
        if allowed > reference_error**2:
            growth.append(variance / (allowed - reference_error**2))
    needed = _SPARE * max(growth) * draws
    if draws < _SHORT:  # such chains cannot show how slow they are; assume at least 8 draws to 1
        return max(2 * needed, 8 * (4.5 / tolerance) ** 2 / chains)
    return needed


def _decide(
    found: Judgement,
    answer: Answer,
    impossible: list[str],
    outliers: dict[str, bool],
    far_off: bool,
    error: float,
    wanted: float,
) -> Judgement:
    def decided(verdict: Verdict, reasons: list[str], cause: str | None) -> Judgement:
        return dataclasses.replace(found, verdict=verdict, reasons=tuple(reasons), cause=cause)

    health, differing = found.health, found.differing
    warnings = [*_few(list(health.problems)), *filter(None, [health.divergence_note])]
    cause, stray = health.cause, next(filter(outliers.get, outliers), None)
    if impossible:
        return decided("fail", [*_few(impossible), *warnings], impossible[0])
    if found.contradictions:
        # If their margins differ too, those say more of how far off they are.
        lead = None if differing else found.contradictions[0]
        return decided("fail", [*_few(list(found.contradictions)), *warnings], lead)
    if answer.obstacle or not error < 1:
        cause = answer.obstacle or answer.why_rough("a posterior sd or more")
        return decided("inconclusive", [cause, *warnings], cause)
    if lost := [found.label(check.quantity) for check in found.checks if not check.is_computed]:
        warnings.append(
            f"The checks of {listed(dict.fromkeys(lost), 3)} could not be computed: the exact "
            "distribution gives NaN at these draws, which may lie far outside it. Compare their "
            "range with its own."
        )
        cause = cause or warnings[-1]
    if differing:
        first = found.telling[0]
        disagreement = (
            f"{len(differing)} of {len(found.checks)} checks differ. The {first.statistic} of "
            f"{found.label(first.quantity)} is {abs(first.z):.4g} Monte Carlo errors off, against "
            f"a bound of {first.critical:.1f}."
        )
        if far_off or not health.problems:
            return decided("fail", [disagreement, *warnings], stray)
        unproven = f"{disagreement} With these chains that is not proof."
        return decided("inconclusive", [*warnings, unproven], stray or cause)
    if outliers:
        verdict: Verdict = "inconclusive" if health.problems else "fail"
        reasons = [*warnings, *_few(list(outliers))]
        return decided(
            verdict, reasons, stray or (cause if health.problems else next(iter(outliers)))
        )
    if not health.problems and not lost and (found.resolution or math.inf) > found.tolerance:
        is_rough = not found.coarsest or found.coarsest.critical * error >= found.tolerance
        rough = answer.why_rough(f"{error:.1g} sd") if found.coarsest else _NOTHING
        warnings.append(rough if is_rough else _too_coarse(found, wanted))
        found = dataclasses.replace(found, is_short=not is_rough and not cause)
    if warnings:
        return decided("inconclusive", warnings, cause or warnings[0])
    return decided("pass", [], None)


def _too_coarse(found: Judgement, wanted: float) -> str:
    chains, draws = found.health.chains, found.health.draws
    return (
        f"Too few draws: nothing differs, but {diagnostics.counted(chains, draws)} could hide an "
        f"error of {found.resolution:.3f} sd (their resolution), and a pass needs "
        f"{found.tolerance:g} or less. {diagnostics.more_draws(wanted, chains)}"
    )


def _few(sentences: list[str], most: int = 3) -> list[str]:
    rest = len(sentences) - most
    return [*sentences[:most], f"There are {rest} more such problems."] if rest > 0 else sentences

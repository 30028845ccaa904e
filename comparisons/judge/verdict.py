"""From measurements and diagnostics to pass, fail or inconclusive."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy

from analytic.spec.arrays import as_number
from analytic.spec.errors import InputError, listed
from comparisons.judge import diagnostics, series
from comparisons.judge.judgement import Check, Judgement
from comparisons.judge.measure import Measurement, measure, raw_moments
from comparisons.judge.scores import Quantity
from comparisons.verdicts import Verdict

# The nominal chance that a correct run fails. The promise is 1%; docs/verdict.md measures it.
FALSE_ALARM = 0.002
_SHORT = 50  # draws in a chain
_SPARE = 1.5  # the draws that are advised allow for the scatter of the ESS
_ROUNDING = (
    "Rounding may have moved the exact answer itself by {}, so more draws will not help. "
    "Centre and rescale the response and the inputs."
)


@dataclass(frozen=True, eq=False)
class Case:
    """All that the judge is given. The two functions make their values anew for each judging."""

    quantities: Callable[[], Iterable[Quantity]]
    joint: Callable[[], Iterable[series.Series]] = tuple  # called only if every draw is usable
    diverging: np.ndarray | None = None
    independent: bool = False
    reference_error: float = 0.0  # of the joint checks' exact values, in their own sds
    impossible: tuple[str, ...] = ()  # what no single margin shows
    doubts: tuple[str, ...] = ()  # why the draws' error cannot be trusted, beyond the diagnostics
    names: dict[str, str] = field(default_factory=dict)  # the user's for ours, where they differ
    why_rough: str = _ROUNDING  # what to say of a large reference error, whose size fills the {}


def judge(name: str, case: Case, tolerance: float, false_alarm: float = FALSE_ALARM) -> Judgement:
    """Judge all of a case's checks together, sharing `false_alarm` equally among them."""
    tolerance = as_number(tolerance, "The tolerance")
    error = case.reference_error  # and then the largest of any reference
    parameters: dict[str, np.ndarray] = {}
    derived: dict[str, np.ndarray] = {}
    impossible = list(case.impossible)
    measured: list[Measurement] = []
    moments, defects = [], []
    outliers: dict[str, bool] = {}  # for each sentence, whether the other draws are in place
    for quantity in case.quantities():
        theirs = case.names.get(quantity.name, quantity.name)
        finite = bool(np.isfinite(quantity.draws).all())
        if finite and (strays := quantity.impossible()).size:
            impossible.append(
                f"{strays.size:,} of the draws of {theirs} are impossible values, such as "
                f"{strays[0]:.6g}. Its exact distribution could never give them."
            )
        if quantity.moments[1] == 0 and finite:
            continue
        (parameters if quantity.is_parameter else derived)[quantity.name] = quantity.draws
        defects.append(diagnostics.defect(theirs, quantity.draws))
        if finite and quantity.draws.shape[1] >= diagnostics.MIN_DRAWS:
            own = max(case.reference_error, quantity.exact.error)
            measured += (measure(s, case.independent, own) for s in series.of_quantity(quantity))
            error = max(error, own)
            if (value := quantity.outlier()) is not None:
                sentence = f"{theirs} has a draw, {value:.4g}, far outside its exact distribution."
                sentence += " Was an initial value or some warm-up kept?" * (not case.independent)
                outliers[sentence] = quantity.is_bulk_in_place and not case.independent
            with np.errstate(over="ignore", invalid="ignore"):
                moments.append(raw_moments(quantity, case.independent))
    if not parameters and not derived:
        raise InputError("There is nothing to check: no quantity has a distribution with an sd.")
    if measured and not impossible and not any(defects):
        measured += (measure(one, case.independent, error) for one in case.joint())

    level = false_alarm / max(len(measured), 1)
    checks = tuple(one.check(level) for one in measured)
    far_off = any(c.differs and m.is_far_off(level) for c, m in zip(checks, measured, strict=True))
    chains = parameters or derived
    shape = next(iter(chains.values())).shape
    is_wrong = any(check.differs for check in checks)
    wanted = _draws_needed(measured, is_wrong, level, tolerance, error, shape)
    health = diagnostics.assess(
        chains, case.diverging, independent=case.independent, names=case.names, wanted=wanted
    ).with_first([*filter(None, defects), *case.doubts])
    found = Judgement(
        name, "inconclusive", (), tolerance, checks, tuple(moments), health, names=case.names
    )
    return _decide(found, impossible, outliers, far_off, (error, case.why_rough), wanted)


def checks_of(case: Case, level: float) -> Iterator[Check]:
    """The checks one at a time, for a caller that can stop at the first that does not agree."""
    varying = (quantity for quantity in case.quantities() if quantity.moments[1] != 0)
    margins = (one for quantity in varying for one in series.of_quantity(quantity))
    for one in itertools.chain(margins, case.joint()):
        yield measure(one, case.independent, case.reference_error).check(level)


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
    impossible: list[str],
    outliers: dict[str, bool],
    far_off: bool,
    roughness: tuple[float, str],
    wanted: float,
) -> Judgement:
    def decided(verdict: Verdict, reasons: list[str], cause: str | None) -> Judgement:
        return dataclasses.replace(found, verdict=verdict, reasons=tuple(reasons), cause=cause)

    health, differing = found.health, found.differing
    warnings = [*_few(list(health.problems)), *filter(None, [health.divergence_note])]
    cause, stray = health.cause, next(filter(outliers.get, outliers), None)
    if impossible:
        return decided("fail", [*_few(impossible), *warnings], impossible[0])
    if not roughness[0] < 1:
        cause = roughness[1].format("a posterior sd or more")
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
    if not health.problems and not lost:
        warnings += _too_coarse(found, *roughness, wanted)
    if warnings:
        return decided("inconclusive", warnings, cause or warnings[0])
    return decided("pass", [], None)


def _too_coarse(
    found: Judgement, reference_error: float, why_rough: str, wanted: float
) -> list[str]:
    coarsest, resolution = found.coarsest, found.resolution or math.inf
    if resolution <= found.tolerance:
        return []
    if coarsest and coarsest.critical * reference_error >= found.tolerance:
        return [why_rough.format(f"{reference_error:.1g} sd")]
    chains, draws = found.health.chains, found.health.draws
    return [
        f"Too few draws: nothing differs, but {diagnostics.counted(chains, draws)} could hide an "
        f"error of {resolution:.3f} sd (their resolution), and a pass needs {found.tolerance:g} or "
        f"less. {diagnostics.more_draws(wanted, chains)}"
    ]


def _few(sentences: list[str], most: int = 3) -> list[str]:
    rest = len(sentences) - most
    return [*sentences[:most], f"There are {rest} more such problems."] if rest > 0 else sentences

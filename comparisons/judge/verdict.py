"""From measurements and diagnostics to pass, fail or inconclusive."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from analytic.spec.arrays import as_number
from analytic.spec.errors import InputError, listed
from comparisons import diagnostics
from comparisons.judge import series
from comparisons.judge.measure import Measurement, measure, raw_moments
from comparisons.judge.results import Check, Comparison, Verdict
from comparisons.judge.scores import Quantity

# The nominal chance that a correct run fails. The promise is 1%; docs/verdict.md measures it.
FALSE_ALARM = 0.002


@dataclass(frozen=True, eq=False)
class Case:
    """All that the judge is given. The two functions make their values anew for each judging."""

    quantities: Callable[[], Iterable[Quantity]]
    joint: Callable[[], Iterable[series.Series]] = tuple  # called only if every draw is usable
    diverging: np.ndarray | None = None
    independent: bool = False
    reference_error: float = 0.0  # of the exact answer itself, in its own sds
    impossible: tuple[str, ...] = ()  # what no single margin shows
    doubts: tuple[str, ...] = ()  # why the draws' error cannot be trusted, beyond the diagnostics


def judge(name: str, case: Case, tolerance: float, false_alarm: float = FALSE_ALARM) -> Comparison:
    """Judge all of a case's checks together, sharing `false_alarm` equally among them."""
    tolerance = as_number(tolerance, "The tolerance")
    measuring = partial(measure, independent=case.independent, reference_error=case.reference_error)
    parameters: dict[str, np.ndarray] = {}
    derived: dict[str, np.ndarray] = {}
    impossible = list(case.impossible)
    measured: list[Measurement] = []
    moments, outliers, defects = [], [], []
    for quantity in case.quantities():
        finite = bool(np.isfinite(quantity.draws).all())
        if finite and (count := quantity.impossible()):
            impossible.append(f"{quantity.name} has {count:,} draws that are impossible values.")
        if quantity.moments[1] == 0 and finite:
            continue
        (parameters if quantity.is_parameter else derived)[quantity.name] = quantity.draws
        defects.append(diagnostics.defect(quantity.name, quantity.draws))
        if finite and quantity.draws.shape[1] >= diagnostics.MIN_DRAWS:
            measured += map(measuring, series.of_quantity(quantity))
            if (value := quantity.outlier()) is not None:
                outliers.append(
                    f"{quantity.name} has a draw, {value:.4g}, far outside its exact distribution. "
                    "Was an initial value or some warm-up kept?"
                )
            with np.errstate(over="ignore", invalid="ignore"):
                moments.append(raw_moments(quantity, case.independent))
    if not parameters and not derived:
        raise InputError("There is nothing to check: no quantity has a distribution with an sd.")
    if measured and not impossible and not any(defects):
        measured += map(measuring, case.joint())

    health = diagnostics.assess(parameters or derived, case.diverging, independent=case.independent)
    problems = dict.fromkeys([*filter(None, defects), *case.doubts, *health.problems])
    health = dataclasses.replace(health, problems=tuple(problems))
    level = false_alarm / max(len(measured), 1)
    checks = tuple(one.check(level) for one in measured)
    far_off = any(c.differs and m.is_far_off(level) for c, m in zip(checks, measured, strict=True))
    found = Comparison(name, "inconclusive", (), tolerance, checks, tuple(moments), health)
    verdict, reasons = _decide(found, impossible, outliers, far_off, case.reference_error)
    return dataclasses.replace(found, verdict=verdict, reasons=tuple(reasons))


def checks_of(case: Case, level: float) -> Iterator[Check]:
    """The checks one at a time, for a caller that can stop at the first that does not agree."""
    varying = (quantity for quantity in case.quantities() if quantity.moments[1] != 0)
    margins = (one for quantity in varying for one in series.of_quantity(quantity))
    for one in itertools.chain(margins, case.joint()):
        yield measure(one, case.independent, case.reference_error).check(level)


def _decide(
    found: Comparison,
    impossible: list[str],
    outliers: list[str],
    far_off: bool,
    reference_error: float,
) -> tuple[Verdict, list[str]]:
    health, differing = found.health, found.differing
    warnings = [*_few(list(health.problems)), *filter(None, [health.divergence_note])]
    if impossible:
        return "fail", [*_few(impossible), *warnings]
    if not reference_error < 1:
        return "inconclusive", [_rough_reference("a posterior sd or more"), *warnings]
    if lost := [check.quantity for check in found.checks if not check.is_computed]:
        warnings.append(
            f"The checks of {listed(dict.fromkeys(lost), 3)} could not be computed: the exact "
            "distribution gives NaN at these draws, which may lie far outside it."
        )
    if differing:
        first = differing[0]
        disagreement = (
            f"{len(differing)} of {len(found.checks)} checks differ. The worst is the "
            f"{first.statistic} of {first.quantity}: {abs(first.z):.3g} Monte Carlo errors off, "
            f"against a bound of {first.critical:.1f}."
        )
        if far_off or not health.problems:
            return "fail", [disagreement, *warnings]
        return "inconclusive", [*warnings, f"{disagreement} With these chains that is not proof."]
    if outliers:
        return "inconclusive" if health.problems else "fail", [*warnings, *_few(outliers)]
    if not health.problems and not lost:
        warnings += _too_coarse(found, reference_error)
    return ("inconclusive", warnings) if warnings else ("pass", [])


def _too_coarse(found: Comparison, reference_error: float) -> list[str]:
    coarsest, resolution = found.coarsest, found.resolution or math.inf
    if resolution <= found.tolerance:
        return []
    floor = coarsest.critical * reference_error if coarsest else 0.0
    if floor >= found.tolerance:
        return [_rough_reference(f"{reference_error:.1g} sd")]
    needed = found.health.draws * (resolution**2 - floor**2) / (found.tolerance**2 - floor**2)
    return [
        f"Nothing differs, but the resolution, {resolution:.3f} sd, is coarser than the "
        f"tolerance of {found.tolerance:g}. Draw about {1.2 * needed:,.0f} in each chain."
    ]


def _rough_reference(size: str) -> str:
    return (
        f"Rounding may have moved the exact answer itself by {size}, so more draws will not help. "
        "Centre and rescale the response and the inputs."
    )


def _few(sentences: list[str], most: int = 3) -> list[str]:
    rest = len(sentences) - most
    return [*sentences[:most], f"There are {rest} more such problems."] if rest > 0 else sentences

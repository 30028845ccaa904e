"""Say what differs in the user's own variables, and what does not. This never changes a verdict.

The checks work on normal scores and whitened axes, where they are most sensitive. Here the same
draws are measured again as a person would measure them: by means, sds and correlations.
"""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from analytic.spec.arrays import Array
from comparisons.judge import dependence, residuals
from comparisons.judge.answer import Answer
from comparisons.judge.judgement import Check, Explanation, Finding, Judgement, Kind, RawMoments
from comparisons.judge.measure import raw_moments
from comparisons.judge.scores import Quantity
from comparisons.text import joined

_CLEAR = 3.0  # Monte Carlo errors by which a raw moment is off; twice that if its check agrees
_COARSEST = 0.2  # in exact sds; a looser agreement is no evidence of anything
_MOST = 30  # findings that are worked out
_HEAVY = {"mean": 2.0, "sd": 1.4}  # see `_measured`; the ratio is 1 for a normal
_PRODUCTS = {"sizes": "the sizes of {} and {}", "spread": "the size of {} with {}"}
_NOISES = {
    "noises": "the noise in {} with that in {}",
    "noise sizes": "the size of the noise in {} with that in {}",
    "noise with": "the noise in {} with {}",
    "noise size with": "the size of the noise in {} with {}",
}
_CENTRAL = np.array([0.16, 0.5, 0.84])
_LEVELS = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98])


@np.errstate(all="ignore")
def explain(result: Judgement, answer: Answer) -> Explanation:
    """A parameter's fault explains the joint checks' alarm, and either explains a prediction's."""
    noisy = [check for check in result.differing if check.scale == residuals.SCALE]
    of_noise = [_of_noise(check, result.label(check.quantity)) for check in noisy[:1]]
    if result.method == "moves":
        return Explanation(tuple(answer.findings(result) or of_noise))
    blocks = [
        dataclasses.replace(block, names=list(map(result.label, block.names)))
        for block in answer.covariances()
    ]
    own, derived, right = _of_margins(result, answer)
    independent = answer.match.draws.independent
    together, are_right = dependence.correlations(blocks, independent)
    joint = [check for check in result.differing if check.is_joint and check not in noisy]
    if joint and not own and not together:
        together = dependence.beyond_correlations(blocks, answer.pairs(), independent)
        together = together or [_as_checked(joint[0], result.label(joint[0].quantity))]
        are_right = [] if together[0].kind in ("combination", "ridge") else are_right
    found = [*own, *(together if joint else ())] or derived or of_noise
    if any(check.is_joint for check in result.checks):
        right += are_right
    return Explanation(tuple(found), () if result.health.problems else tuple(right))


def _of_margins(
    result: Judgement, answer: Answer
) -> tuple[list[Finding], list[Finding], list[str]]:
    """What is wrong with parameters, and with the worst derived quantity; and what is right."""
    independent = answer.match.draws.independent
    checks: dict[str, dict[str, Check]] = defaultdict(dict)
    for check in result.checks:
        if not check.is_joint:
            checks[check.quantity][check.statistic] = check
    ranked = list(dict.fromkeys(c.quantity for c in result.differing if not c.is_joint))
    moments = {raw.quantity: raw for raw in result.moments}
    differing, right = {}, {}
    for checked in answer.quantities():
        ours = checked.name
        quantity = answer.as_saved(dataclasses.replace(checked, name=result.label(ours)), ours)
        if ours in ranked:
            differing[ours] = quantity
        if quantity.is_parameter and ours in moments:
            raw = moments[ours]
            if quantity.moments != (raw.exact_mean, raw.exact_sd):  # it was checked in other units
                raw = raw_moments(quantity, independent)
            right[quantity.name] = _right_moments(quantity, raw, checks[ours])
    own: list[Finding] = []
    for ours in (name for name in ranked if differing[name].is_parameter):
        if len(own) < _MOST:
            own += _of_margin(differing[ours], checks[ours], independent)
    others = [name for name in ranked if not differing[name].is_parameter]
    derived = [
        dataclasses.replace(finding, derived=len(others))
        for ours in others[:1]
        for finding in _of_margin(differing[ours], checks[ours], independent)
    ]
    for finding in own:
        right[finding.subject] = [kind for kind in right[finding.subject] if kind != finding.kind]
    return own, derived, list(_grouped(right))


def _measured(raw: RawMoments, half_width: float) -> dict[Kind, tuple[float, float, float]]:
    """The sampled value, the exact value and the MCSE, of each moment that draws can show.

    An sd far above the `half_width` of the central 68% lies in tails that draws seldom reach.
    """
    found: dict[Kind, tuple[float, float, float]] = {
        "mean": (raw.sampled_mean, raw.exact_mean, raw.mcse_mean),
        "sd": (raw.sampled_sd, raw.exact_sd, raw.mcse_sd),
    }
    return {kind: v for kind, v in found.items() if raw.exact_sd < _HEAVY[kind] * half_width}


def _half_width(quantity: Quantity, quantiles: Array) -> float:
    """A count's quantiles may well be equal, and say nothing of its tails."""
    return math.inf if quantity.exact.is_discrete else float(quantiles[2] - quantiles[0]) / 2


def _right_moments(quantity: Quantity, raw: RawMoments, checks: Mapping[str, Check]) -> list[str]:
    """A shift upsets the sd of normal scores either way, so the raw values have the last word."""
    half_width = _half_width(quantity, np.quantile(quantity.draws, _CENTRAL))
    return [
        kind
        for kind, (sampled, exact, mcse) in _measured(raw, half_width).items()
        if abs(sampled - exact) <= _CLEAR * mcse < _COARSEST * raw.exact_sd
        and (checks[kind].agrees or (kind == "sd" and checks["mean"].differs))
    ]


def _of_margin(quantity: Quantity, checks: Mapping[str, Check], independent: bool) -> list[Finding]:
    """Its moments; where the tails are too heavy for those, its quantiles; and else its shape."""
    name, raw = quantity.name, raw_moments(quantity, independent)
    sampled_at, exact_at = np.quantile(quantity.draws, _CENTRAL), quantity.exact.ppf(_CENTRAL)
    measured = _measured(raw, _half_width(quantity, exact_at))
    found = [
        Finding(kind, f"the {kind} of {name}", sampled, exact, name)
        for kind, (sampled, exact, mcse) in measured.items()
        if (1 if checks[kind].differs else 2) * _CLEAR * mcse < abs(sampled - exact)
    ]
    robust: dict[Kind, tuple[str, Array]] = {
        "mean": ("median", np.array([0, 1, 0])),
        "sd": ("width of the central 68%", np.array([-1, 0, 1])),
    }
    for kind, (what, terms) in robust.items():
        sampled, exact = float(sampled_at @ terms), float(exact_at @ terms)
        if (
            kind not in measured
            and checks[kind].differs
            and (sampled - exact) * checks[kind].error > 0
        ):
            found.append(Finding(kind, f"the {what} of {name}", sampled, exact, name))
    worst = max((check for check in checks.values() if check.differs), key=lambda c: c.severity)
    return found or [_of_shape(quantity, worst.ess) or _as_checked(worst, name)]


def _of_shape(quantity: Quantity, ess: float) -> Finding | None:
    """The quantile at which the draws stray most, if they clearly do."""
    draws = quantity.draws
    quantiles = np.asarray(quantity.exact.ppf(_LEVELS), dtype=float)
    width = np.ptp(quantiles) or 1.0
    places = max(0, 2 - math.floor(math.log10(np.diff(np.unique(quantiles)).min(initial=width))))
    cuts = quantiles.round(places)
    exact = np.asarray(quantity.exact.cdf(cuts))
    sampled = np.array([(draws <= cut).mean() for cut in cuts])
    errors = 2 * math.sqrt(ess) * np.abs(np.arcsin(np.sqrt(sampled)) - np.arcsin(np.sqrt(exact)))
    if errors[worst := np.argmax(errors)] <= _CLEAR:
        return None
    what = f"the share of draws of {quantity.name} up to {cuts[worst]:.15g}"
    return Finding("shape", what, float(sampled[worst]), float(exact[worst]), quantity.name)


def _as_checked(check: Check, label: str) -> Finding:
    """The last resort: the check itself, on its own scale."""
    if words := _PRODUCTS.get(check.statistic):
        what = f"the correlation of {words.format(*label.rsplit(' × ', 1))}, once decorrelated,"
        return Finding("correlation", what, check.exact + check.error, check.exact, label)
    if check.scale == "joint scores":
        what = f"the mean normal score of {label}"
        return Finding("ridge", what, check.error, 0.0, label)
    kind: Kind = "combination" if check.is_joint else "shape"
    statistic = "mean" if check.is_joint and check.statistic != "sd" else check.statistic
    values = (math.exp(check.error), 1.0) if statistic == "sd" else (check.error, 0.0)
    what = f"the {statistic} of {label}, standardised by the exact answer,"
    return Finding(kind, what, *values, label, is_of_sd=statistic == "sd")


def _of_noise(check: Check, label: str) -> Finding:
    values = check.exact + check.error, check.exact
    if check.statistic in residuals.PARTS:
        what = f"the share of {label} in the {check.statistic} of what its own draw predicts"
        return Finding("shape", what, *values, label, derived=1)
    what = f"the correlation of {_NOISES[check.statistic].format(*label.rsplit(' × ', 1))}"
    return Finding("correlation", what, *values, label, derived=1)


def _grouped(right: Mapping[str, list[str]]) -> Iterator[str]:
    for statistics in (["mean", "sd"], ["mean"], ["sd"]):
        if names := [name for name, agreeing in right.items() if agreeing == statistics]:
            plural = "s" * (len(names) > 1)
            yield f"the {' and '.join(s + plural for s in statistics)} of {joined(names)}"

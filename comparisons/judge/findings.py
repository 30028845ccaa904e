"""Say what differs in the user's own variables, and what does not. This never changes a verdict.

The checks work on normal scores and whitened axes, where they are most sensitive. Here the same
draws are measured again as a person would measure them: by means, sds and correlations.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from comparisons.judge import dependence
from comparisons.judge.dependence import Block, Pair
from comparisons.judge.measure import raw_moments
from comparisons.judge.results import Check, Comparison, Explanation, Finding, RawMoments
from comparisons.judge.scores import Quantity
from comparisons.text import joined

_CLEAR = 3.0  # Monte Carlo errors by which a raw moment is off; twice that if its check agrees
_COARSEST = 0.3  # in exact sds; a looser agreement is no evidence of anything
_MOST = 30  # findings that are worked out
_LEVELS = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98])


@dataclass(frozen=True, eq=False)
class Variables:
    """The checked draws, under the user's names and in the user's units."""

    quantities: Iterable[tuple[str, Quantity]]  # each after the name that its checks have
    blocks: Sequence[Block] = ()
    pairs: Iterable[Pair] = ()  # further correlations, beyond those within a block
    independent: bool = False


def explain(result: Comparison, variables: Variables) -> Explanation:
    """A parameter's fault explains the joint checks' alarm, and either explains a prediction's."""
    own, derived, right = _of_margins(result, variables)
    together, are_right = dependence.correlations(variables.blocks, variables.independent)
    joint = [check for check in result.differing if check.is_joint]
    if joint and not own and not together:
        together = dependence.beyond_correlations(
            variables.blocks, variables.pairs, variables.independent
        ) or [_as_checked(joint[0], result.label(joint[0].quantity))]
        are_right = [] if together[0].kind == "combination" else are_right
    found = [*own, *(together if joint else ())] or derived
    if any(check.is_joint for check in result.checks):
        right += are_right
    return Explanation(tuple(found), () if result.health.problems else tuple(right))


def _of_margins(
    result: Comparison, variables: Variables
) -> tuple[list[Finding], list[Finding], list[str]]:
    """What is wrong with parameters, and with the worst derived quantity; and what is right."""
    checks: dict[str, dict[str, Check]] = defaultdict(dict)
    for check in result.checks:
        if not check.is_joint:
            checks[check.quantity][check.statistic] = check
    ranked = list(dict.fromkeys(c.quantity for c in result.differing if not c.is_joint))
    moments = {raw.quantity: raw for raw in result.moments}
    differing, right = {}, {}
    for ours, quantity in variables.quantities:
        if ours in ranked:
            differing[ours] = quantity
        if quantity.is_parameter and ours in moments:
            right[quantity.name] = _right_moments(moments[ours], checks[ours])
    own: list[Finding] = []
    derived: list[Finding] = []
    for ours in ranked:
        quantity = differing[ours]
        if not quantity.is_parameter:
            derived = derived or _of_margin(quantity, checks[ours], variables.independent)
        elif len(own) < _MOST:
            own += (found := _of_margin(quantity, checks[ours], variables.independent))
            right[quantity.name] = [
                kind for kind in right[quantity.name] if all(f.kind != kind for f in found)
            ]
    return own, derived, list(_grouped(right))


def _measured(raw: RawMoments) -> dict[Literal["mean", "sd"], tuple[float, float, float]]:
    """The sampled value, the exact value and the MCSE."""
    return {
        "mean": (raw.sampled_mean, raw.exact_mean, raw.mcse_mean),
        "sd": (raw.sampled_sd, raw.exact_sd, raw.mcse_sd),
    }


def _right_moments(raw: RawMoments, checks: Mapping[str, Check]) -> list[str]:
    """A shift upsets the sd of normal scores either way, so the raw values have the last word."""
    return [
        kind
        for kind, (sampled, exact, mcse) in _measured(raw).items()
        if abs(sampled - exact) <= _CLEAR * mcse < _COARSEST * raw.exact_sd < math.inf
        and (checks[kind].agrees or (kind == "sd" and checks["mean"].differs))
    ]


def _of_margin(quantity: Quantity, checks: Mapping[str, Check], independent: bool) -> list[Finding]:
    with np.errstate(all="ignore"):
        raw = raw_moments(quantity, independent)
    found = [
        Finding(kind, f"the {kind} of {quantity.name}", sampled, exact, quantity.name)
        for kind, (sampled, exact, mcse) in _measured(raw).items()
        if (1 if checks[kind].differs else 2) * _CLEAR * mcse < abs(sampled - exact) < math.inf
    ]
    return found or [_of_shape(quantity)]


def _of_shape(quantity: Quantity) -> Finding:
    """The quantile at which the draws stray most. It exists even where no moment does."""
    draws = quantity.draws
    quantiles = np.asarray(quantity.exact.ppf(_LEVELS), dtype=float)
    width = np.ptp(quantiles) or 1.0
    places = max(0, 2 - math.floor(math.log10(np.diff(np.unique(quantiles)).min(initial=width))))
    cuts = quantiles.round(places)
    exact = np.asarray(quantity.exact.cdf(cuts))
    sampled = np.array([(draws <= cut).mean() for cut in cuts])
    worst = np.argmax(np.abs(np.arcsin(np.sqrt(sampled)) - np.arcsin(np.sqrt(exact))))
    what = f"the share of {quantity.name} that is at most {cuts[worst]:.15g}"
    return Finding("shape", what, float(sampled[worst]), float(exact[worst]), quantity.name)


def _as_checked(check: Check, label: str) -> Finding:
    """The last resort: the check itself, on its own scale."""
    standardised = f"{label}, standardised by the exact answer,"
    if check.statistic == "sd":
        return Finding("combination", f"the sd of {standardised}", math.exp(check.error), 1.0)
    return Finding("combination", f"the mean of {standardised}", check.error, 0.0)


def _grouped(right: Mapping[str, list[str]]) -> Iterator[str]:
    for statistics in (["mean", "sd"], ["mean"], ["sd"]):
        if names := [name for name, agreeing in right.items() if agreeing == statistics]:
            plural = "s" * (len(names) > 1)
            yield f"the {' and '.join(s + plural for s in statistics)} of {joined(names)}"

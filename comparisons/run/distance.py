"""Sentences on how far the draws are from the exact answer, in the user's own units."""

import math
from collections.abc import Iterator

from comparisons.judge.judgement import Judgement, RawMoments
from comparisons.run.parameters import is_density
from comparisons.text import apart, joined, rounded_up, share

_LEAST = 1e-5  # a share that is worth a figure
_LEAST_MOVED = 0.01  # a few of the moved draws are always beyond the others


def bound(test: Judgement) -> str:
    """After a pass: the largest gap that was seen, plus what chance could hide."""
    size = rounded_up(test.bound or 0)
    return f"with 99% confidence, no mean or sd is off by more than {size:g} sd"


def parameters(test: Judgement) -> list[RawMoments]:
    names = {row.name for row in test.health.rows if not is_density(row.name)}
    return [raw for raw in test.moments if raw.quantity in names]


def worst(test: Judgement) -> str:
    """The parameter whose mean or sd is farthest off, unless a finding has such values already."""
    if any(finding.kind in ("mean", "sd") for finding in test.explanation.findings[:1]):
        return ""
    known = {raw.quantity: raw for raw in parameters(test)}
    checks = (c for c in test.checks if c.quantity in known and c.resolution and c.is_computed)
    if not (check := max(checks, key=lambda one: abs(one.error), default=None)):
        return ""
    raw, name = known[check.quantity], test.label(check.quantity)
    values = {"mean": (raw.sampled_mean, raw.exact_mean), "sd": (raw.sampled_sd, raw.exact_sd)}
    has_interval, said, theirs = math.isfinite(raw.exact_low), [], test.words.adjective
    if math.isfinite(raw.exact_sd):
        sampled, exact = apart(*values[check.statistic])
        said.append(
            f"its {check.statistic} is {sampled} in the draws, where the {theirs} value is {exact}"
        )
    if has_interval and (not said or test.verdict != "pass"):
        low, exact_low = apart(raw.low, raw.exact_low)
        high, exact_high = apart(raw.high, raw.exact_high)
        exact = f"{exact_low} to {exact_high}"
        said.append(f"its central 89% is {low} to {high}, where the {theirs} one is {exact}")
    return f"Farthest off is {name}: {'; '.join(said)}." * bool(said)


def unvisited(test: Judgement) -> str:
    """The share of the posterior that was never reached."""
    known = [raw for raw in parameters(test) if math.isfinite(raw.unvisited)]
    if test.hole or not known:
        return test.hole
    most = max(known, key=lambda raw: raw.unvisited)
    mass = share(rounded_up(max(most.unvisited, _LEAST)))
    whole = test.words.whole
    if test.method == "moves" and not most.unvisited:
        return ""
    if test.verdict == "pass" and known[1:]:
        return f"At most {mass} of {whole} of any parameter lies beyond its draws."
    if test.method == "moves" and most.unvisited < _LEAST_MOVED:
        return ""
    mass = f"Under {mass}" if most.unvisited < _LEAST else share(most.unvisited)
    return f"{mass} of {whole} of {test.label(most.quantity)} lies beyond its draws."


def beyond_the_bound(test: Judgement) -> Iterator[str]:
    """The checks are by quantiles, so under heavy tails a raw moment can be farther off."""
    off, most = [], test.bound or math.inf
    for raw in (raw for raw in parameters(test) if 0 < raw.exact_sd < math.inf):
        for kind, sampled, exact in (
            ("mean", raw.sampled_mean, raw.exact_mean),
            ("sd", raw.sampled_sd, raw.exact_sd),
        ):
            if (gap := abs(sampled - exact) / raw.exact_sd) > most:
                off.append((gap, kind, test.label(raw.quantity), *apart(sampled, exact)))
    if off:
        _, kind, name, sampled_text, exact_text = max(off)
        others = [one for one in dict.fromkeys(one[2] for one in off) if one != name]
        yield (
            f"That bound is by quantiles. Rare values sway the raw {kind} of {name}, which is "
            f"{sampled_text} in the draws, where the {test.words.adjective} value is {exact_text}"
            + f"; and likewise {joined(others)}" * bool(others)
            + "."
        )
    if heavy := [test.label(r.quantity) for r in parameters(test) if not math.isfinite(r.exact_sd)]:
        yield f"The sd of {joined(heavy)} is not known to be finite, so quantiles were compared."

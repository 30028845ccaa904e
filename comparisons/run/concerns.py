"""What the checks of the model itself found. None of it enters the verdict on the draws."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from analytic.spec.arrays import Array
from comparisons.run.figure_values import SENSITIVE, ExactLoo, Psis, Replicates
from comparisons.run.parameters import chosen, column_or
from comparisons.run.run_values import RunValues
from comparisons.text import joined
from comparisons.verdicts import INTERVAL

UNLIKELY = 0.01
_NAMED = 3  # rows


@dataclass(frozen=True)
class Critique:
    """One check of the model. A caption and the first screen share its sentence."""

    title: str
    is_warning: bool
    sentence: str
    needs_draws: bool = True


def are_draws_trusted(run: RunValues) -> bool:
    """They passed or, if nothing judged them, their chains have no problem."""
    test, health = run.featured, run.chains
    if run.verdict in ("pass", "fail") or run.model or (test and test.checks):
        return run.verdict == "pass"
    return not (health and (health.problems or health.divergence_note))


def made(run: RunValues) -> dict[str, Critique]:
    """By the names of their figures. Those that would rest on doubtful draws are withheld."""
    found = {name: one for name, critique in CHECKS.items() if (one := critique(run))}
    return {n: one for n, one in found.items() if are_draws_trusted(run) or not one.needs_draws}


def cautions(run: RunValues) -> tuple[str, ...]:
    return run.statement.cautions if run.statement else ()


def warned(run: RunValues) -> list[Critique]:
    found = [one for one in made(run).values() if one.is_warning]
    return found + [Critique("", True, sentence, needs_draws=False) for sentence in cautions(run)]


def warnings(run: RunValues) -> list[str]:
    return [f"{one.title}: " * bool(one.title) + one.sentence for one in warned(run)]


def _of_replicates(found: Replicates | None, source: str, advice: str) -> Critique | None:
    if found is None:
        return None
    statistic = max(found.exceedance, key=lambda name: abs(found.exceedance[name] - 0.5))
    chance = found.exceedance[statistic]
    share, is_warning = max(chance, 1 - chance), min(chance, 1 - chance) < UNLIKELY
    said = (
        f"{'Over 99%' if is_warning else f'{share:.0%}'} of the data sets simulated from the "
        f"{source} have a {'larger' if chance > 0.5 else 'smaller'} {statistic} than the data. "
    )
    said += advice if is_warning else (
        "That is the least typical of the mean, sd, minimum and maximum, and only a share over "
        "99% counts as a misfit."
    )  # fmt: skip
    return Critique(f"{source.capitalize()} predictive check", is_warning, said, source != "prior")


def _of_prior(run: RunValues) -> Critique | None:
    advice = "The prior expects data unlike these; check its scales and units."
    return _of_replicates(run.exhibits.prior_predictive, "prior", advice)


def _of_posterior(run: RunValues) -> Critique | None:
    advice = "The model misses this feature; revise it."
    return _of_replicates(run.exhibits.posterior_predictive, "posterior", advice)


def leave_one_out(run: RunValues) -> ExactLoo | Psis | None:
    return run.exhibits.leave_one_out or run.exhibits.psis


def _of_pit(run: RunValues) -> Critique | None:
    if (found := leave_one_out(run)) is None or not found.pit:
        return None
    is_warning = found.pit_p_value < UNLIKELY
    p_value = "< 0.0001" if found.pit_p_value < 1e-4 else f"= {found.pit_p_value:.2g}"
    test = f"their leave-one-out predictions (ArviZ's test of uniformity gives p {p_value})"
    said = (
        f"The observed values do not fall evenly within {test}, so those are miscalibrated. "
        + _how_miscalibrated(unselected_pit(run, found))
        if is_warning
        else f"The observed values fall evenly enough within {test}."
    )
    return Critique("Calibration", is_warning, said, isinstance(found, Psis))


def unselected_pit(run: RunValues, found: ExactLoo | Psis) -> Array:
    """Without the rows that were added for being the worst, which would not be uniform."""
    shown = run.exhibits.shown if run.model else None
    return np.array(found.pit[: shown.unselected if shown else None])


def _how_miscalibrated(pit: Array) -> str:
    def is_too_often(events: np.ndarray, chance: float) -> bool:
        return bool(scipy.stats.binom.sf(events.sum() - 1, len(events), chance) < UNLIKELY)

    if is_too_often(outside := np.minimum(pit, 1 - pit) < INTERVAL[0], 2 * INTERVAL[0]):
        return (
            f"{outside.mean():.0%} lie outside their 89% intervals when left out, so the data vary "
            "more than the model allows, and the intervals of its estimates are likely too narrow. "
            "Try a likelihood with more spread, such as a Student-t or a negative binomial."
        )
    if is_too_often(central := np.abs(pit - 0.5) < 0.25, 0.5):
        return (
            f"{central.mean():.0%} lie within their 50% intervals, so most predictions are too "
            "wide. Look for outliers or a changing spread that inflate the noise."
        )
    return "Look for skew, outliers or a changing spread."


def high_k(run: RunValues) -> list[tuple[int, float]]:
    """The place of each row whose Pareto k is too high, with that k, the highest first."""
    if (found := leave_one_out(run)) is None:
        return []
    rows = found if isinstance(found, Psis) else run.exhibits.shown
    pairs = zip(rows.rows if rows else (), found.pareto_k, strict=True)
    high = [(place, k) for place, k in pairs if not k <= found.good_k]
    return sorted(high, key=lambda pair: -np.nan_to_num(pair[1], nan=np.inf))


def _of_k(run: RunValues) -> Critique | None:
    if (found := leave_one_out(run)) is None:
        return None
    high, rows, title = high_k(run), run.exhibits.rows, "Influential rows"
    count, total = (
        (found.unreliable, found.count)
        if isinstance(found, Psis)
        else (len(high), len(found.exact))
    )
    among = f"the {total:,} rows" + " that were tried" * bool(run.model and total < run.model.rows)
    if not count:
        return Critique(title, False, f"None of {among} has a Pareto k above {found.good_k:.2g}.")
    places = [place for place, _ in high[:_NAMED]]
    names = map(rows.described, rows.indices(places)) if rows else (f"row {p + 1}" for p in places)
    return Critique(title, True, (
        f"{count:,} of {among} {'have' if count > 1 else 'has'} a Pareto k above "
        f"{found.good_k:.2g}{', most of all' if count > len(places) else ':'} {joined(names)}. "
        "The fit would change much without such a row. It may be an outlier, which calls for a "
        "likelihood with more spread, or one of only a few rows that inform some parameter."
    ))  # fmt: skip


def _of_sensitivity(run: RunValues) -> Critique | None:
    if not (found := run.exhibits.sensitivity):
        return None
    worst, title = found[0], "Prior sensitivity"
    names = [column_or(run.label(one.name)) for one in found if one.prior >= SENSITIVE]
    largest = (
        f"The largest sensitivity is {worst.prior:.3f}, for {column_or(run.label(worst.name))}, "
        f"against a threshold of {SENSITIVE}. That much would shift a mean by a third of an sd if "
        "the priors counted twice, but the change may instead lie in a tail."
    )
    if not run.shown and run.chains and len(found) < (count := len(chosen(run.chains.rows, ()))):
        largest += f" Of the {count:,} parameters, {len(found):,} were tried."
    if not names:
        return Critique(
            title, False, f"Modest changes to the priors would change little. {largest}"
        )
    advice = "Be sure that the priors are ones you believe."  # if the likelihood's is NaN
    if worst.likelihood >= SENSITIVE:
        advice = "It responds to the likelihood too, so the two may conflict: check the priors."
    elif worst.likelihood < SENSITIVE:
        advice = "The data say little about it, so be sure that the prior is one you believe."
    said = f"Modest changes to the priors would move {joined(names)}. {largest}"
    return Critique(title, True, f"{said} {advice}")


CHECKS: dict[str, Callable[[RunValues], Critique | None]] = {
    "posterior_predictive": _of_posterior,
    "loo_pit": _of_pit,
    "pareto_k": _of_k,
    "sensitivity": _of_sensitivity,
    "prior_predictive": _of_prior,
}

"""The model against the data: predictive checks, leave-one-out and prior sensitivity."""

import math
from typing import Any

import numpy as np
import scipy
from arviz_base import from_dict
from arviz_plots import plot_psense_dist
from matplotlib.patheffects import withStroke

from blrcheck.report import caveats, lookup, row_axes
from blrcheck.report.lookup import NotApplicable, Unasked
from blrcheck.report.style import BLACK, BLUE, GREY, GUIDE, RED, SKY, Drawing, label, legend, panels
from blrcheck.report.through_arviz import for_arviz, plotted
from comparisons.criticism.arviz_groups import thinning
from comparisons.run import concerns
from comparisons.run.figure_values import ExactLoo, Fitted, Psis, Replicates
from comparisons.run.printable import Run
from comparisons.verdicts import INTERVAL

_PSIS_SLACK = 0.05  # in one row's log density; the rows' errors add in quadrature
_HEIGHT = 2.4
_LEVELS = np.linspace(0, 1, 101)
_SIMULATED = 1_000  # uniform samples, for the band of the PIT
_ON_K = "A row's Pareto k grows with its influence on the fit."
_UNDER_THE_POINTS = 1.5  # and over the bars, so that a row's number hides no data
_NUMBERED = 3  # rows with a high k


def _replicates(run: Run, source: str) -> Drawing:
    found: Replicates = lookup.exhibit(run, name := f"{source}_predictive")
    observed, some = np.array(found.observed), lookup.sampled_rows(run)
    if len(observed) < found.rows:
        some = f" It uses {len(observed)} of the {found.rows:,} values, evenly spaced."
    figure, [panel] = panels(1, height=_HEIGHT)
    simulated = f"{len(found.examples)} data sets from the {source}"
    for values in found.examples:
        panel.ecdf(values, color=SKY, alpha=0.7, linewidth=0.8, label=simulated)
    panel.ecdf(observed, color=BLACK, linewidth=2, label="data")
    low, high = np.quantile(found.examples, [0.02, 0.98])
    low, high = min(low, observed.min()), max(high, observed.max())
    panel.set(
        xlabel=label(lookup.response(run, found.name), 44),
        ylabel="share at or below",
        xlim=(low - (high - low) / 20, high + (high - low) / 20),
        ylim=(0, 1.02),
    )
    legend(figure)
    said, made = caveats.critique(run, name), concerns.made(run)
    if source == "posterior" and "loo_pit" in made and made["loo_pit"].is_warning:
        said += " Row by row there is a misfit, by the test of calibration."
    return Drawing(figure, f"Each thin line is one simulated data set. {said}{some}")


def prior_predictive(run: Run) -> Drawing:
    return _replicates(run, "prior")


def posterior_predictive(run: Run) -> Drawing:
    return _replicates(run, "posterior")


def fitted(run: Run) -> Drawing:
    found: Fitted = lookup.exhibit(run, "fitted")
    if (rows := run.exhibits.rows) is None:
        raise NotApplicable("The rows of the likelihood are not those of the observed data.")
    indices = rows.indices(found.places)
    names = row_axes.predictors(rows, indices)[:2]
    figure, axes = panels(len(names), columns=1, height=2.2)
    high = concerns.high_k(run) if concerns.are_draws_trusted(run) else []
    observed, flagged = np.array(found.observed), {place for place, _ in high[:_NUMBERED]}
    is_outside, size = (
        (observed < found.low) | (observed > found.high),
        4 if len(observed) < 100 else 2.5,
    )
    for panel, name in zip(axes, names, strict=True):
        x = row_axes.along(panel, rows, indices, name)
        panel.vlines(
            x,
            found.low,
            found.high,
            color=SKY,
            lw=size / 2,
            alpha=0.7,
            zorder=1,
            label="predicted 89%",
        )
        panel.plot(x, found.mean, "_", color=BLUE, markersize=size + 1, label="its mean")
        for chosen, marker, colour, side in (
            (~is_outside, "o", BLACK, "data"),
            (is_outside, "D", RED, "outside it"),
        ):
            if chosen.any():
                panel.plot(
                    x[chosen],
                    observed[chosen],
                    marker,
                    color=colour,
                    markersize=size,
                    mew=0,
                    label=side,
                )
        for at, (place, index) in enumerate(zip(found.places, indices, strict=True)):
            if place in flagged:
                _number(panel, rows.numbers[index], x[at], observed[at])
        panel.set_ylabel(label(lookup.response(run, found.name)))
    legend(figure)
    some = lookup.sampled_rows(run)
    some += f" It uses {len(observed)} of the {found.count:,} rows." * (len(observed) < found.count)
    numbered = " The numbered rows are the most influential." * bool(flagged & {*found.places})
    return Drawing(
        figure,
        f"Each bar is the central 89% of new data at one row, given all its predictors. "
        f"{is_outside.sum()} of the {len(observed)} observed values ({is_outside.mean():.0%}) lie "
        "outside theirs; a model that fits leaves about 11% or fewer. Rows that tie on the axis "
        f"stand side by side.{numbered}{some} {caveats.distrust(run)}".rstrip(),
    )


def _number(panel: Any, number: int, x: float, y: float) -> None:
    panel.annotate(
        str(number),
        (x, y),
        xytext=(3, 2),
        textcoords="offset points",
        zorder=_UNDER_THE_POINTS,
        path_effects=[withStroke(linewidth=3, foreground="white")],
    )


def loo_pit(run: Run) -> Drawing:
    found = lookup.exhibit(run, "leave_one_out" if run.model else "psis")
    if not found.pit:
        raise NotApplicable(found.no_pit)
    pit = concerns.unselected_pit(run, found)
    curve = (pit[:, None] <= _LEVELS).mean(0) - _LEVELS
    low, high = _band(len(pit))
    figure, [panel] = panels(1, height=_HEIGHT)
    panel.fill_between(
        _LEVELS, low, high, color=GREY, alpha=0.25, lw=0, label="99% band, if calibrated"
    )
    panel.axhline(0, **GUIDE)
    panel.plot(_LEVELS, curve, color=BLUE, label=f"the {len(pit)} rows")
    panel.set(xlabel="quantile of the observed value in its prediction", ylabel="ECDF less uniform")
    legend(figure)
    leaves, critique = (
        ((curve < low - 1e-9) | (curve > high + 1e-9))[1:-1].any(),
        concerns.made(run).get("loo_pit"),
    )
    said = f"The line {'leaves' if leaves else 'stays in'} the band"
    if critique and critique.is_warning != leaves:
        said += ", but go by the test, which gives more weight to the most extreme rows"
    return Drawing(
        figure,
        f"Each row is predicted from all the others. {said}. {caveats.critique(run, 'loo_pit')}"
        + lookup.sampled_rows(run),
    )


def _band(count: int) -> np.ndarray:
    """That holds the whole ECDF of 99% of uniform samples (Säilynoja and others, 2022)."""
    law, rng = scipy.stats.binom(count, _LEVELS[1:-1]), np.random.default_rng(0)
    below = rng.multinomial(count, np.diff(_LEVELS), _SIMULATED).cumsum(1)[:, :-1]
    level = np.quantile(np.minimum(law.cdf(below), law.sf(below - 1)).min(1), concerns.UNLIKELY)
    return np.pad(
        np.array([law.ppf(level), law.isf(level)]) / count - _LEVELS[1:-1], ((0, 0), (1, 1))
    )


def _mark_by_k(panel: Any, x: np.ndarray, y: np.ndarray, bad: np.ndarray) -> None:
    """A dot for each row whose Pareto k is good, and a cross for each that is `bad`."""
    for chosen, marker, colour, said in ((~bad, ".", BLUE, "a row"), (bad, "x", RED, "a high k")):
        if chosen.any():
            panel.plot(x[chosen], y[chosen], marker, color=colour, label=said)


def _draw_k(panel: Any, run: Run, places: tuple[int, ...], found: ExactLoo | Psis) -> None:
    rows, k = run.exhibits.rows, np.array(found.pareto_k)
    numbers = np.take(rows.numbers, rows.indices(places)) if rows else np.add(places, 1)
    panel.axhline(found.good_k, linestyle="--", label=f"the limit, {found.good_k:.2g}", **GUIDE)
    is_known = np.isfinite(k)
    # A k that could not be computed is as bad as any, and is drawn at the top.
    k = np.where(is_known, k, max([found.good_k, *k[is_known]]) + 0.1)
    _mark_by_k(panel, numbers, k, k > found.good_k)
    for place, _ in concerns.high_k(run)[:_NUMBERED]:
        _number(panel, numbers[at := places.index(place)], numbers[at], k[at])
    panel.set(xlabel="row", ylabel="Pareto k")
    panel.margins(0.07, 0.1)
    panel.locator_params(axis="x", nbins=5, integer=True)


def leave_one_out(run: Run) -> Drawing:
    found: ExactLoo = lookup.exhibit(run, "leave_one_out")
    shown = lookup.exhibit(run, "shown")
    exact, psis, k = np.array([found.exact, found.psis, found.pareto_k])
    bad = ~(k <= found.good_k)
    figure, (upper, lower) = panels(2, columns=1, height=1.9)
    _draw_k(upper, run, shown.rows, found)
    lower.axline((exact.mean(), exact.mean()), slope=1, label="equal", **GUIDE)
    _mark_by_k(lower, exact, psis, bad)
    lower.set(xlabel="a left-out row's exact log density", ylabel="from the draws")
    legend(figure)
    extra = len(k) - shown.unselected
    if run.verdict != "pass":
        advice = "PSIS rests on draws that did not pass, so trust only the exact values."
    elif bad.any():
        advice = "Where k is high, trust the exact value."
    elif abs(exact.sum() - psis.sum()) > _PSIS_SLACK * math.sqrt(len(k)):
        advice = "Yet the sums differ, so trust the exact one."
    else:
        advice = "So PSIS is reliable here."
    return Drawing(
        figure,
        f"{_ON_K} {caveats.critique(run, 'pareto_k')} "
        f"The left-out rows' log densities sum to {exact.sum():.2f} exactly, and to "
        f"{psis.sum():.2f} by reweighting the draws (PSIS). {advice}"
        + lookup.sampled_rows(run)
        + f" The {extra} worst fitted are added." * bool(extra),
    )


def pareto_k(run: Run) -> Drawing:
    if run.model is not None:
        raise Unasked("A regression's leave-one-out is drawn beside the exact values.")
    found: Psis = lookup.exhibit(run, "psis")
    figure, [panel] = panels(1, height=2.2)
    _draw_k(panel, run, found.rows, found)
    legend(figure)
    doubt = " A high k makes that less reliable." * bool(found.unreliable)
    some = f" Shown: {len(found.rows)} rows, with the highest." * (len(found.rows) < found.count)
    return Drawing(
        figure,
        f"{_ON_K} {caveats.critique(run, 'pareto_k')} "
        f"Leaving out each row of {lookup.response(run, found.name)} in turn, the log predictive "
        f"densities sum to {found.elpd:.1f} ± {found.se:.2g} (elpd), with {found.parameters:.1f} "
        f"effective parameters. Far more than the model really has is a sign of misfit."
        f"{doubt}{some}",
    )


def sensitivity(run: Run) -> Drawing:
    found = lookup.exhibit(run, "sensitivity")
    densities = lookup.tree(run)["log_density"]
    named = lookup.scalars(run, [one.name for one in found[:2]])
    values, labeller = for_arviz(run, named, most=22)
    groups = {
        f"log_{name}": {"total": densities[name].to_numpy()} for name in ("prior", "likelihood")
    }
    posterior = {name: draws[:, thinning(draws.size)] for name, draws in values.items()}
    # ArviZ fails on a posterior with one variable, so it gets a spare that is not drawn.
    tree = from_dict({"posterior": posterior | {"spare": groups["log_prior"]["total"]}, **groups})
    # With many weights a power far from 1 would rest on a handful of draws.
    power = 1 + round(float(np.clip(0.8 / densities["likelihood"].std(), 0.01, 0.25)), 2)
    figure = plotted(
        plot_psense_dist,
        tree,
        height=0.5 + 1.25 * len(named),
        labeller=labeller,
        var_names=list(posterior),
        alphas=(round(1 / power, 2), round(power, 2)),
        ci_prob=INTERVAL[1] - INTERVAL[0],
        ci_kind="eti",
        point_estimate="mean",
        visuals={"point_estimate_text": False, "dist": False},
    )
    [key] = figure.legends  # which ArviZ sets at the side, where it takes a third of the width
    for panel in figure.axes:
        panel.margins(y=0.3)
    powers = [f"power {one.get_text()}" for one in key.get_texts()]
    figure.legends.clear()
    figure.legend(key.legend_handles, powers, loc="outside upper center", ncols=3)
    return Drawing(
        figure,
        f"{caveats.critique(run, 'sensitivity')} Shown: the mean and central 89% of the most "
        "sensitive, with the prior or the likelihood raised to a power. A power under 1 weakens "
        "it, and a power over 1 strengthens it.",
    )

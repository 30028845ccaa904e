"""Plots of the chains. Those of the ranks and the pairs are ours, and the others ArviZ's."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from arviz_base import from_dict
from arviz_plots import plot_ess, plot_trace
from arviz_stats.base import array_stats

from blrcheck.report import caveats, lookup, page_tables
from blrcheck.report.lookup import NotApplicable, Unasked
from blrcheck.report.style import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    Drawing,
    histogram,
    legend,
    log_axis,
    panels,
    short,
)
from blrcheck.report.through_arviz import for_arviz, plotted
from comparisons import text
from comparisons.judge.answer import PICTURED
from comparisons.judge.diagnostics import MIN_ESS
from comparisons.run import parameters
from comparisons.run.histograms import PAIRED, is_scale
from comparisons.run.parameters import column_or
from comparisons.run.printable import Run

_PANELS = 4
_MOST_CHAINS, _MOST_MARKED = 8, 300
_LEVELS = np.linspace(0, 1, 41)
_SIMULATED = 1_000  # sets of chains that agree, for the band of the ranks


def _slowest(run: Run) -> dict[str, Any]:
    named = lookup.slowest(run, _PANELS)
    if math.isnan(lookup.health(run).rows[0].rhat_limit):
        raise NotApplicable("The draws were declared independent, so they are no chain.")
    return named


def _which(run: Run) -> str:
    health = lookup.health(run)
    count = sum(not parameters.is_density(row.name) for row in health.rows)
    shown = len(parameters.slowest(health, run.shown)[:_PANELS])
    some = f"the {shown} slowest of {'those asked for' if run.shown else f'{count:,} parameters'}"
    some += f", in the first {_MOST_CHAINS} chains" * (health.chains > _MOST_CHAINS)
    return f" Shown: {some if count > shown or health.chains > _MOST_CHAINS else 'every parameter'}"


def _chains(run: Run, plot: Callable[..., Any], most_draws: int, **options: Any) -> tuple[Any, str]:
    """ArviZ's plot of the slowest parameters' thinned draws, and a remark on both choices."""
    health, named = lookup.health(run), _slowest(run)
    step = math.ceil(health.draws / most_draws)
    values, labeller = for_arviz(run, named)
    groups = {"posterior": {name: draws[:_MOST_CHAINS, ::step] for name, draws in values.items()}}
    if (diverging := _statistic(run, "diverging")) is not None:
        starts = np.arange(0, health.draws, step)
        groups["sample_stats"] = {
            "diverging": np.logical_or.reduceat(diverging, starts, axis=1)[:_MOST_CHAINS]
        }
    tree = from_dict(groups).map_over_datasets(
        lambda g: g.assign_coords(draw=g.draw * step) if g else g
    )
    height = 0.3 + 1.7 * math.ceil(len(named) / 2)
    figure = plotted(plot, tree, height, labeller=labeller, col_wrap=2, **options)
    for axes in figure.axes:
        axes.locator_params(nbins=4)
    return figure, _which(run) + (f", one draw in {step}." if step > 1 else ".")


def _statistic(run: Run, name: str) -> Any:
    group = lookup.tree(run).children.get("sample_stats", {})
    return group[name].to_numpy() if name in group else None


def trace(run: Run) -> Drawing:
    visuals = {"trace": {"linewidth": 0.5, "alpha": 0.7}}
    figure, remark = _chains(run, plot_trace, 500, visuals=visuals)
    exact = {raw.quantity: raw.exact_mean for raw in run.featured.moments} if run.featured else {}
    for axes, name in zip(figure.axes, lookup.slowest(run, _PANELS), strict=False):
        if math.isfinite(exact.get(name, math.nan)):
            axes.axhline(exact[name], color=BLACK, linestyle="--", linewidth=1)
        axes.set_xlabel("draw")
    if any(math.isfinite(exact.get(name, math.nan)) for name in lookup.slowest(run, _PANELS)):
        mean = "mean after the moves" if run.method == "moves" else "exact mean"
        remark += f" The dashed line is the {mean}."
    remark += " Black ticks along the bottom mark divergences." * bool(
        lookup.health(run).divergences
    )
    return Drawing(figure, f"Each colour is a chain. {_on_rhat(run)}{remark}")


def _on_rhat(run: Run) -> str:
    health = lookup.health(run)
    worst = page_tables.worst_rhat(health)
    name = column_or(run.label(worst.name))
    if math.isnan(worst.rhat):
        return f"The R-hat of {name} could not be computed, as its draws do not vary."
    said = f"The worst R-hat is {worst.rhat:.3f} ({name}), of an allowed {worst.rhat_limit:.3f}."
    if round(worst.rhat_limit, 3) > 1.01:
        said += " That is over the usual 1.01, as R-hat scatters more with few effective draws."
    beyond = [row for row in health.rows if row.rhat > row.rhat_limit]
    if not beyond and min(row.ess for row in health.rows) < MIN_ESS:
        return f"{said} With so few effective draws, it cannot show that the chains agree."
    if not beyond:
        return f"{said} So the chains agree with each other.{caveats.despite_failure(run)}"
    if worst not in beyond:  # a parameter with more effective draws has a tighter limit
        row, name = beyond[0], column_or(run.label(beyond[0].name))
        said += f" But {name} has {row.rhat:.3f}, of an allowed {row.rhat_limit:.3f}."
    return f"{said} So the chains disagree. The top of the page says what to do."


def rank(run: Run) -> Drawing:
    health, named = lookup.health(run), _slowest(run)
    if health.chains == 1:
        raise NotApplicable("It compares chains, and there is only one.")
    # The band is for independent draws, so they are thinned to the least ESS.
    least = min(np.nan_to_num(row.ess) for row in health.rows)
    count = int(np.clip(least / health.chains, min(20, health.draws), min(500, health.draws)))
    kept = np.s_[:_MOST_CHAINS, text.spread(health.draws, count)]
    chance = np.random.default_rng(0).random((_SIMULATED, min(health.chains, _MOST_CHAINS), count))
    simulated, outside = _rank_curves(chance), {}
    spread = simulated.std((0, 1)).clip(1e-9)
    band = spread * np.quantile(np.abs(simulated / spread).max((1, 2)), 0.99)
    figure, each = panels(len(named), height=1.6, sharey=True, sharex=True)
    for axes, (name, draws) in zip(each, named.items(), strict=True):
        curves = _rank_curves(draws[kept])
        axes.fill_between(_LEVELS, -band, band, color=GREY, alpha=0.25, lw=0, label="99% band")
        axes.plot(_LEVELS, curves.T, linewidth=1)
        axes.set_title(short(run.label(name)))
        axes.locator_params(nbins=4)
        outside[column_or(run.label(name))] = (np.abs(curves) > band + 1e-9).any()
    figure.supxlabel("rank among all chains, as a fraction", fontsize="medium")
    figure.supylabel("ECDF less uniform", fontsize="medium")
    legend(figure)
    if apart := [name for name, is_outside in outside.items() if is_outside]:
        said = (
            f"A line leaves the band for {text.joined(apart)}, so that chain may explore elsewhere."
        )
    else:
        said = f"No line leaves the band.{caveats.despite_failure(run)}"
    remark = f"{_which(run)}, at {count:,} draws of each chain."
    return Drawing(figure, f"Each line is a chain, and is flat if the chains agree. {said}{remark}")


def _rank_curves(draws: Any) -> Any:
    """Each chain's ECDF of ranks less the uniform, for draws of shape (…, chain, draw)."""
    pooled = draws.reshape(*draws.shape[:-2], -1)
    chains = np.argsort(pooled, axis=-1) // draws.shape[-1]  # in the order of the values
    places = np.round(_LEVELS * pooled.shape[-1]).astype(int)
    each = (chains == chain for chain in range(draws.shape[-2]))
    counts = [np.cumulative_sum(own, axis=-1, include_initial=True)[..., places] for own in each]
    return np.stack(counts, axis=-2) / draws.shape[-1] - places / pooled.shape[-1]


def ess(run: Run) -> Drawing:
    health = lookup.health(run)
    figure, remark = _chains(
        run, plot_ess, health.draws, kind="quantile", n_points=12, min_ess=MIN_ESS
    )
    for axes in figure.axes:
        axes.set(xlabel="quantile", ylabel="ESS", ylim=(0, None))
    slowest = min(health.rows, key=lambda row: np.nan_to_num(row.ess))
    if not slowest.ess >= MIN_ESS:
        advice = "That is too few."
    elif health.problems:
        advice = "That would be enough, but the chains have another problem."
    else:
        advice = f"That is enough.{caveats.despite_failure(run)}"
    name = column_or(run.label(slowest.name))
    return Drawing(
        figure,
        f"The ESS is the number of independent draws that these are worth, and the dashed line is "
        f"the {MIN_ESS} that are needed. The smallest bulk or tail ESS is {slowest.ess:,.0f} "
        f"({name}), from {health.chains * health.draws:,} draws. {advice}{remark}",
    )


def energy(run: Run) -> Drawing:
    values = _statistic(run, "energy")
    if values is None:
        raise NotApplicable("The draws do not record the Hamiltonian's energy.")
    figure, [panel] = panels(1, height=1.9)
    with np.errstate(all="ignore"):
        sides = values - values.mean(1, keepdims=True), np.diff(values)
    reach = np.nanquantile(np.abs(np.nan_to_num(sides[0], posinf=0, neginf=0)), 0.998) or 1.0
    edges = np.linspace(-reach, reach, 41)
    levels, steps = (np.histogram(one, edges)[0] / one.size for one in sides)
    histogram(panel, levels, edges, "energy less its chain's mean")
    panel.stairs(steps, edges, color=BLACK, label="its change in one draw")
    panel.set_xlabel("energy")
    legend(figure)
    lowest = float(np.min(array_stats.bfmi(values)))
    if math.isnan(lowest):
        return Drawing(figure, "A chain's BFMI could not be computed: its energy never changes.")
    advice = (
        "below 0.3: the sampler struggles to change energy, as in a funnel or under heavy tails."
        if lowest < 0.3
        else "above 0.3, so the sampler moves freely between energy levels."
        + caveats.despite_failure(run)
    )
    return Drawing(
        figure,
        "The outline should be about as wide as the histogram. The BFMI is the ratio of their "
        f"variances, and its lowest in any chain is {lowest:.2f}, {advice}",
    )


def pair(run: Run) -> Drawing:
    health, named = lookup.health(run), lookup.slowest(run, PAIRED)
    if len(named) < 2:
        raise Unasked("There is only one parameter.")
    diverging, size = _statistic(run, "diverging"), health.chains * health.draws
    flagged = np.flatnonzero(() if diverging is None else diverging.ravel())[:_MOST_MARKED]
    answer = run.exhibits.together or {}
    answer, kept = answer if answer.keys() >= named.keys() else {}, text.spread(size, PICTURED)
    pairs = [*itertools.combinations(named, 2)]
    figure, each = panels(len(pairs), height=2.1)
    for panel, names in zip(each, pairs, strict=True):
        draws = np.array([named[name].ravel() for name in names])
        exact = np.array([answer.get(name, ()) for name in names])
        if answer and run.featured:
            said = page_tables.answer_name(run.featured)
            panel.plot(*exact, ".", color=ORANGE, markersize=3, mew=0, label=said, rasterized=True)
        panel.plot(
            *draws[:, kept], ".", color=BLUE, markersize=2.5, mew=0, alpha=0.6, label="draws"
        )
        if len(flagged):
            panel.plot(*draws[:, flagged], "x", color=BLACK, markersize=4, label="divergences")
        panel.locator_params(nbins=4)
        for axis, name, values in zip(
            (panel.xaxis, panel.yaxis), names, np.hstack([draws, exact]), strict=True
        ):
            if is_log := is_scale(values):  # a funnel shows only on a log axis
                log_axis(axis, values.min(), values.max())
            axis.set_label_text(short(run.label(name), 22) + "\n(log axis)" * is_log)
    legend(figure)
    for handle in figure.legends[0].legend_handles:
        handle.set(markersize=7)  # type: ignore[union-attr]
    if health.divergences is None:
        said = "The draws do not record divergences."
    elif health.divergences:
        said = f"{health.divergence_note} Crosses mark those draws."
    else:
        said = f"No transition diverged.{caveats.despite_failure(run)}"
    under = " A region with only orange points is one that the draws miss."
    return Drawing(
        figure,
        f"{said}{under * bool(answer)} Shown: {len(kept):,} draws of the {len(named)} slowest "
        "parameters.",
    )

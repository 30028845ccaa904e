"""Plots of the chains. All are ArviZ's but the ranks, whose band would take it seconds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from arviz_base import from_dict
from arviz_plots import plot_energy, plot_ess, plot_pair, plot_trace
from arviz_stats.base import array_stats

from blrcheck.report import caveats, lookup, page_tables
from blrcheck.report.lookup import NotApplicable
from blrcheck.report.style import BLACK, GREY, RED, Drawing, panels, short
from blrcheck.report.through_arviz import for_arviz, plotted
from comparisons import text
from comparisons.judge.diagnostics import MIN_ESS
from comparisons.run.printable import Run

_PANELS = 4
_MOST_CHAINS = 8
_LEVELS = np.linspace(0, 1, 41)
_SIMULATED = 1_000  # sets of chains that agree, for the band of the ranks


def _slowest(run: Run) -> dict[str, Any]:
    named = lookup.slowest(run, _PANELS)
    if math.isnan(lookup.health(run).rows[0].rhat_limit):
        raise NotApplicable("The draws were declared independent, so they are no chain.")
    return named


def _which(run: Run) -> str:
    count = len(lookup.health(run).rows)
    some = f"the {_PANELS} slowest of {count:,} parameters"
    return f" Shown: {some if count > _PANELS else 'every parameter'}"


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
    height = 0.3 + 2.0 * math.ceil(len(named) / 2)
    figure = plotted(plot, tree, height, labeller=labeller, col_wrap=2, **options)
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
    remark += " The dashed line is the exact mean." * bool(exact)
    return Drawing(figure, _on_rhat(run) + remark)


def _on_rhat(run: Run) -> str:
    health = lookup.health(run)
    worst = page_tables.worst_rhat(health)
    name = lookup.theirs(run, worst.name)
    if math.isnan(worst.rhat):
        return f"The R-hat of {name} could not be computed, as its draws do not vary."
    said = f"The worst R-hat is {worst.rhat:.3f} ({name}), of an allowed {worst.rhat_limit:.3f}."
    beyond = [row for row in health.rows if row.rhat > row.rhat_limit]
    if not beyond:
        return f"{said} So the chains agree with each other.{caveats.despite_failure(run)}"
    if worst not in beyond:  # a parameter with more effective draws has a tighter limit
        row, name = beyond[0], lookup.theirs(run, beyond[0].name)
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
    simulated = _rank_curves(chance)
    spread = simulated.std((0, 1)).clip(1e-9)
    band = spread * np.quantile(np.abs(simulated / spread).max((1, 2)), 0.99)
    figure, each = panels(len(named), height=2.0, sharey=True)
    for axes, (name, draws) in zip(each, named.items(), strict=True):
        axes.fill_between(_LEVELS, -band, band, color=GREY, alpha=0.25, linewidth=0)
        axes.plot(_LEVELS, _rank_curves(draws[kept]).T, linewidth=1)
        axes.set(title=short(lookup.theirs(run, name)), xlabel="fractional rank")
        axes.locator_params(nbins=4)
    remark = f"{_which(run)}, at {count:,} draws of each chain."
    apart = sum(not row.rhat <= row.rhat_limit for row in health.rows)
    ending = "." if apart else f".{caveats.despite_failure(run)}"
    return Drawing(
        figure,
        "Each line is one chain's ranks among all chains, less the uniform. A line well outside "
        f"the 99% band is a chain that explores elsewhere. By R-hat, {apart} of "
        f"{len(health.rows):,} parameters have such a chain{ending}{remark}",
    )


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
    figure, remark = _chains(run, plot_ess, health.draws, kind="quantile", n_points=12)
    slowest = min(health.rows, key=lambda row: np.nan_to_num(row.ess))
    if not slowest.ess >= MIN_ESS:
        advice = f"At least {MIN_ESS} are needed."
    elif health.problems:
        advice = "That would be enough, but the chains have another problem."
    else:
        advice = f"That is enough to trust the MCSE.{caveats.despite_failure(run)}"
    name = lookup.theirs(run, slowest.name)
    return Drawing(
        figure,
        f"The smallest bulk or tail ESS is {slowest.ess:,.0f} ({name}), from "
        f"{health.chains * health.draws:,} draws. {advice}{remark}",
    )


def energy(run: Run) -> Drawing:
    values = _statistic(run, "energy")
    if values is None:
        raise NotApplicable("The draws do not record the Hamiltonian's energy.")
    figure = plotted(plot_energy, from_dict({"sample_stats": {"energy": values}}), height=2.6)
    figure.axes[0].locator_params(axis="y", integer=True)
    lowest = float(np.min(array_stats.bfmi(values)))
    if math.isnan(lowest):
        return Drawing(figure, "A chain's BFMI could not be computed: its energy never changes.")
    advice = (
        "below 0.3: the sampler struggles to change energy, as in a funnel or under heavy tails."
        if lowest < 0.3
        else "above 0.3, so the sampler moves freely between energy levels."
        + caveats.despite_failure(run)
    )
    return Drawing(figure, f"The lowest BFMI of a chain is {lowest:.2f}, {advice}")


def pair(run: Run) -> Drawing:
    health, named = lookup.health(run), lookup.slowest(run, 3)
    if len(named) < 2:
        raise NotApplicable("There is only one parameter.")
    diverging = _statistic(run, "diverging")
    size = health.chains * health.draws
    flagged = np.zeros(size, dtype=bool) if diverging is None else diverging.ravel()
    kept = np.union1d(np.arange(0, size, math.ceil(size / 2000)), np.flatnonzero(flagged)[:300])
    logged = {}
    for name, draws in named.items():
        is_scale = bool(draws.min() > 0 and draws.max() > 10 * draws.min())
        shown = np.log(draws) if is_scale else draws  # a funnel shows only on a log scale
        logged["log " * is_scale + lookup.theirs(run, name)] = shown.ravel()[None, kept]
    values, labeller = for_arviz(run, logged, most=24)
    tree = from_dict({"posterior": values, "sample_stats": {"diverging": flagged[None, kept]}})
    visuals = {
        "scatter": {"alpha": 0.25, "size": 6, "width": 0},
        "divergence": {
            "color": RED,
            "marker": "X",
            "size": 28,
            "alpha": 1,
            "edgecolor": BLACK,
            "width": 0.3,
        },
    }
    figure = plotted(
        plot_pair,
        tree,
        4.6,
        labeller=labeller,
        marginal=True,
        marginal_kind="hist",
        visuals=visuals,
    )
    for axes in figure.axes:
        place = axes.get_subplotspec()
        if place.rowspan == place.colspan:  # a histogram's height is not in its variable's units
            axes.set(yticks=[], ylabel="")
    if health.divergences is None:
        said = "The draws do not record divergences."
    elif health.divergences:
        said = f"{health.divergence_note} Crosses mark the divergences."
    else:
        said = f"No transition diverged.{caveats.despite_failure(run)}"
    return Drawing(
        figure, f"{said} Shown: the {len(named)} slowest parameters, and {len(kept):,} draws."
    )

"""The model against the data: predictive checks, leave-one-out and prior sensitivity."""

import math

import arviz_plots
import numpy as np
from arviz_base import from_dict

from blrcheck.report import caveats, lookup
from blrcheck.report.style import (
    BLACK,
    BLUE,
    GREY,
    RED,
    SKY,
    WIDTH,
    Drawing,
    Lacking,
    label,
    legend,
    panels,
)
from blrcheck.report.through_arviz import figure_of, for_arviz
from comparisons.criticism.arviz_groups import thinning
from comparisons.run.figure_values import SENSITIVE, ExactLoo, Replicates
from comparisons.run.printable import Run

_PSIS_SLACK = 0.05  # in one row's log density; the rows' errors add in quadrature
_OPTIONS = {"backend": "matplotlib", "figure_kwargs": {"figsize": (WIDTH, 2.7)}}


def _replicates(run: Run, source: str, advice: str) -> Drawing:
    found: Replicates = lookup.exhibit(run, f"{source}_predictive")
    observed, some = np.array(found.observed), lookup.sampled_rows(run)
    if len(observed) < found.rows:
        some = f" It uses {len(observed)} of the {found.rows:,} values, evenly spaced."
    tree = from_dict(
        {
            "posterior_predictive": {"t": np.array([found.examples])},
            "observed_data": {"t": observed},
        }
    )
    visuals = {
        "predictive_dist": {
            "color": SKY,
            "alpha": 0.7,
            "linewidth": 0.8,
            "label": f"simulated from the {source}",
        },
        "observed_dist": {"color": BLACK, "linewidth": 2, "label": "data"},
        "title": False,
        "remove_axis": False,
    }
    plotted = arviz_plots.plot_ppc_dist(
        tree, kind="ecdf", num_samples=len(found.examples), visuals=visuals, **_OPTIONS
    )
    figure = figure_of(plotted)
    low, high = np.quantile(found.examples, [0.02, 0.98])
    low, high = min(low, observed.min()), max(high, observed.max())
    figure.axes[0].set(
        xlabel=label(run.response if run.model else found.name, 60),
        ylabel="ECDF",
        xlim=(low - (high - low) / 20, high + (high - low) / 20),
    )
    legend(figure)
    statistic = max(found.exceedance, key=lambda name: abs(found.exceedance[name] - 0.5))
    chance = found.exceedance[statistic]
    ending = advice if abs(chance - 0.5) > 0.49 else "That is unremarkable."
    ending = (
        ending + caveats.model_only(run) if source == "prior" else caveats.distrust(run) or ending
    )
    return Drawing(
        figure,
        f"Of the data's mean, sd, minimum and maximum, the {statistic} is the least typical: "
        f"{chance:.0%} of simulated data sets exceed it. {ending}{some}",
    )


def prior_predictive(run: Run) -> Drawing:
    return _replicates(
        run, "prior", "The prior expects data unlike these; check its scales and units."
    )


def posterior_predictive(run: Run) -> Drawing:
    return _replicates(run, "posterior", "The model misses this feature; revise it.")


def loo_pit(run: Run) -> Drawing:
    found = lookup.exhibit(run, "leave_one_out" if run.model else "psis")
    if not found.pit:
        raise Lacking(found.no_pit)
    pit = np.array(found.pit[: lookup.exhibit(run, "shown").unselected] if run.model else found.pit)
    tree = from_dict({"prior_sbc": {"pit": pit[None]}})
    figure = figure_of(arviz_plots.plot_ecdf_pit(tree, visuals={"title": False}, **_OPTIONS))
    figure.axes[0].axhline(0, color=GREY, linewidth=0.8, linestyle="--")
    advice = (
        "so the predictions are miscalibrated. Look for skew, outliers or a changing spread."
        if found.pit_p_value < 0.01
        else "so these rows give no sign of miscalibration."
    )
    exact, caveat = (
        ("exact ", caveats.model_only(run)) if run.model else ("", caveats.distrust(run))
    )
    return Drawing(
        figure,
        f"Where each target falls in its {exact}leave-one-out prediction should be uniform. "
        f"ArviZ's test gives p = {found.pit_p_value:.2g}, {advice} {caveat.strip()}".strip()
        + lookup.sampled_rows(run),
    )


def leave_one_out(run: Run) -> Drawing:
    found: ExactLoo = lookup.exhibit(run, "leave_one_out")
    shown = lookup.exhibit(run, "shown")
    exact, psis, k = np.array([found.exact, found.psis, found.pareto_k])
    rows, bad = np.array(shown.rows) + 1, ~(k <= found.good_k)
    figure, (left, right) = panels(2, height=2.6)
    left.axline((exact.mean(), exact.mean()), slope=1, color=GREY, linewidth=0.8)
    right.axhline(found.good_k, color=GREY, linewidth=0.8, linestyle="--")
    for chosen, marker, colour, name in (
        (~bad, ".", BLUE, f"k up to {found.good_k:.2g}"),
        (bad, "x", RED, f"k above {found.good_k:.2g}"),
    ):
        if chosen.any():
            left.plot(exact[chosen], psis[chosen], marker, color=colour, label=name)
            right.plot(rows[chosen], k[chosen], marker, color=colour)
    left.set(xlabel="exact log density", ylabel="by PSIS")
    right.set(xlabel="row", ylabel="Pareto k")
    right.locator_params(axis="x", nbins=4, integer=True)
    legend(figure)
    extra = len(rows) - shown.unselected
    if run.verdict != "pass":
        advice = "PSIS rests on draws that did not pass, so trust only the exact values."
    elif bad.any():
        advice = "For those, trust the exact value."
    elif abs(exact.sum() - psis.sum()) > _PSIS_SLACK * math.sqrt(len(rows)):
        advice = "Yet the sums differ, so trust the exact one."
    else:
        advice = "So PSIS is reliable here."
    return Drawing(
        figure,
        f"The log densities sum to {exact.sum():.2f} exactly, and to {psis.sum():.2f} by "
        f"PSIS from the draws. {bad.sum()} of {len(rows)} rows have a high Pareto k. {advice}"
        + lookup.sampled_rows(run)
        + f" The {extra} worst fitted are added." * bool(extra),
    )


def sensitivity(run: Run) -> Drawing:
    found = lookup.exhibit(run, "sensitivity")
    densities = lookup.tree(run)["log_density"]
    named = lookup.scalars(run, [one.name for one in found[:2]])
    values, options = for_arviz(run, named, 0.7 + 2.0 * len(named), most=22)
    groups = {
        f"log_{name}": {"total": densities[name].to_numpy()} for name in ("prior", "likelihood")
    }
    posterior = {name: draws[:, thinning(draws.size)] for name, draws in values.items()}
    # ArviZ fails on a posterior with one variable, so it gets a spare that is not drawn.
    tree = from_dict({"posterior": posterior | {"spare": groups["log_prior"]["total"]}, **groups})
    # With many weights a power far from 1 would rest on a handful of draws.
    power = 1 + round(float(np.clip(0.8 / densities["likelihood"].std(), 0.01, 0.25)), 2)
    figure = figure_of(
        arviz_plots.plot_psense_dist(
            tree,
            var_names=list(posterior),
            alphas=(round(1 / power, 2), round(power, 2)),
            visuals={"point_estimate_text": False},
            **options,
        )
    )
    worst, count = found[0], sum(one.prior >= SENSITIVE for one in found)
    if distrust := caveats.distrust(run):
        advice = distrust
    elif not count:
        advice = "So modest changes to the prior would change little."
    elif worst.likelihood >= SENSITIVE:
        advice = "It responds to the likelihood too, so the two may conflict: check that prior."
    else:
        advice = "The data says little about it, so be sure that the prior is one you believe."
    return Drawing(
        figure,
        f"{count} of {len(found)} quantities have a prior sensitivity above {SENSITIVE}; the "
        f"largest is {worst.prior:.3f}, for {lookup.theirs(run, worst.name)}. {advice} Shown: "
        "the most sensitive, with the prior or the likelihood raised to each power.",
    )

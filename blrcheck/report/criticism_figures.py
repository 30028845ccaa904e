"""The model against the data: predictive checks, leave-one-out and prior sensitivity."""

import math
from typing import Any

import numpy as np
from arviz_base import from_dict
from arviz_plots import plot_ecdf_pit, plot_ppc_dist, plot_psense_dist

from blrcheck.report import caveats, lookup
from blrcheck.report.lookup import Lacking, Unasked
from blrcheck.report.style import BLACK, BLUE, GUIDE, RED, SKY, Drawing, label, legend, panels
from blrcheck.report.through_arviz import for_arviz, plotted
from comparisons.criticism.arviz_groups import thinning
from comparisons.run.figure_values import SENSITIVE, ExactLoo, Psis, Replicates
from comparisons.run.printable import Run

_PSIS_SLACK = 0.05  # in one row's log density; the rows' errors add in quadrature
_HEIGHT = 2.7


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
    count = len(found.examples)
    figure = plotted(plot_ppc_dist, tree, _HEIGHT, kind="ecdf", num_samples=count, visuals=visuals)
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
    figure = plotted(plot_ecdf_pit, tree, _HEIGHT, visuals={"title": False})
    figure.axes[0].axhline(0, linestyle="--", **GUIDE)
    advice = (
        "so the predictions are miscalibrated. Look for skew, outliers or a changing spread."
        if found.pit_p_value < 0.01
        else "so these rows give no sign of miscalibration."
    )
    exact = "exact " if run.model else ""
    caveat = caveats.model_only(run) if run.model else caveats.distrust(run)
    return Drawing(
        figure,
        f"Where each target falls in its {exact}leave-one-out prediction should be uniform. "
        f"ArviZ's test gives p = {found.pit_p_value:.2g}, {advice} {caveat.strip()}".strip()
        + lookup.sampled_rows(run),
    )


def _mark_by_k(panel: Any, x: np.ndarray, y: np.ndarray, bad: np.ndarray, good_k: float) -> None:
    """A dot for each row whose Pareto k is good, and a cross for each that is `bad`."""
    for chosen, marker, colour, side in ((~bad, ".", BLUE, "up to"), (bad, "x", RED, "above")):
        if chosen.any():
            panel.plot(x[chosen], y[chosen], marker, color=colour, label=f"k {side} {good_k:.2g}")


def leave_one_out(run: Run) -> Drawing:
    found: ExactLoo = lookup.exhibit(run, "leave_one_out")
    shown = lookup.exhibit(run, "shown")
    exact, psis, k = np.array([found.exact, found.psis, found.pareto_k])
    rows, bad = np.array(shown.rows) + 1, ~(k <= found.good_k)
    figure, (left, right) = panels(2, height=2.6)
    left.axline((exact.mean(), exact.mean()), slope=1, **GUIDE)
    right.axhline(found.good_k, linestyle="--", **GUIDE)
    _mark_by_k(left, exact, psis, bad, found.good_k)
    _mark_by_k(right, rows, k, bad, found.good_k)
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


def pareto_k(run: Run) -> Drawing:
    if run.model is not None:
        raise Unasked("A regression's leave-one-out is drawn beside the exact values.")
    found: Psis = lookup.exhibit(run, "psis")
    rows, k = np.array(found.rows) + 1, np.array(found.pareto_k)
    figure, [panel] = panels(1, height=2.4)
    panel.axhline(found.good_k, linestyle="--", **GUIDE)
    known = ~np.isnan(k)
    _mark_by_k(panel, rows[known], k[known], k[known] > found.good_k, found.good_k)
    panel.set(xlabel=f"row of {label(found.name)}", ylabel="Pareto k")
    panel.locator_params(axis="x", integer=True)
    legend(figure)
    advice = (
        "The estimate is unreliable for those, which sway the fit most: look at them."
        if found.unreliable
        else "So the estimate is reliable."
    )
    return Drawing(
        figure,
        f"Leaving out each row of {found.name} in turn, the log predictive densities sum to "
        f"{found.elpd:.1f} ± {found.se:.2g} (elpd), with {found.parameters:.1f} effective "
        f"parameters. {found.unreliable:,} of {found.count:,} rows have a high Pareto k. "
        + (caveats.distrust(run) or advice),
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
        height=0.7 + 2.0 * len(named),
        labeller=labeller,
        var_names=list(posterior),
        alphas=(round(1 / power, 2), round(power, 2)),
        visuals={"point_estimate_text": False},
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

"""Figures for a model of any kind: its posterior, its leave-one-out, and its rank among others."""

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
    Drawing,
    NotApplicable,
    Unasked,
    label,
    legend,
    panels,
)
from blrcheck.report.through_arviz import figure_of, for_arviz
from comparisons.run.figure_values import Psis
from comparisons.run.printable import Run
from comparisons.text import spread

_PANELS = 8
_CLEAR = 2.0  # standard errors of a difference in elpd
_SLIGHT = 4.0  # a difference in elpd below which the error itself is unreliable


def posterior(run: Run) -> Drawing:
    if run.model is not None:
        raise Unasked("A regression's marginals are drawn over their exact densities.")
    names = [row.name for row in lookup.shown_rows(run) if row.sd > 0]
    if not names:
        raise NotApplicable("Every parameter is constant.")
    # Each variable's first element comes before any variable's second.
    firsts = list({name.partition("[")[0]: name for name in reversed(names)}.values())[::-1]
    rest = [name for name in names if name not in firsts]
    chosen = {
        *firsts[:_PANELS],
        *(rest[j] for j in spread(len(rest), max(_PANELS - len(firsts), 0))),
    }
    named = lookup.scalars(run, [name for name in names if name in chosen])
    values, options = for_arviz(run, named, 0.3 + 1.6 * math.ceil(len(named) / 2))
    plotted = arviz_plots.plot_dist(
        from_dict({"posterior": values}), kind="hist", col_wrap=2,
        visuals={"point_estimate_text": False}, **options,
    )  # fmt: skip
    some = f" Shown: {len(named)} of {len(names):,}; choose with --var-names." * (
        len(named) < len(names)
    )
    said = f"The draws of each parameter, with their mean and central 89%.{some}"
    return Drawing(figure_of(plotted), said + caveats.despite_trouble(run))


def pareto_k(run: Run) -> Drawing:
    if run.model is not None:
        raise Unasked("A regression's leave-one-out is drawn beside the exact values.")
    found: Psis = lookup.exhibit(run, "psis")
    rows, k = np.array(found.rows) + 1, np.array(found.pareto_k)
    figure, [panel] = panels(1, height=2.4)
    panel.axhline(found.good_k, color=GREY, linewidth=0.8, linestyle="--")
    for chosen, marker, colour, name in (
        (k <= found.good_k, ".", BLUE, f"k up to {found.good_k:.2g}"),
        (k > found.good_k, "x", RED, f"k above {found.good_k:.2g}"),
    ):
        if chosen.any():
            panel.plot(rows[chosen], k[chosen], marker, color=colour, label=name)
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


def ranking(run: Run) -> Drawing:
    found = run.exhibits.ranking
    if not found:
        raise Unasked("No other fit was given to rank this one among; report takes --against.")
    figure, [panel] = panels(1, height=0.9 + 0.35 * len(found))
    panel.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    differences, errors = np.transpose([(one.difference, one.difference_se) for one in found])
    panel.errorbar(differences, range(len(found)), xerr=errors, fmt="o", color=BLACK)
    panel.set_yticks(range(len(found)), [label(one.name) for one in found])
    panel.set(
        xlabel="elpd less the best one's, ± its standard error", ylim=(len(found) - 0.5, -0.5)
    )
    best, second = found[:2]
    is_clear = -second.difference > max(_CLEAR * second.difference_se, _SLIGHT)
    doubt = " Some rows have a high Pareto k, so treat it with care." * any(
        f.unreliable for f in found
    )
    return Drawing(
        figure,
        f"By leave-one-out, {best.name} predicts best. {second.name} is next, "
        f"{-second.difference:.1f} ± {second.difference_se:.2g} lower, which is "
        f"{'a clear difference' if is_clear else 'too little to choose by'}.{doubt}",
    )

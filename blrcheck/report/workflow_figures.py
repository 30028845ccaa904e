"""Figures for a model of any kind: its posterior, and its rank among others."""

import math

import numpy as np
from arviz_base import from_dict
from arviz_plots import plot_dist

from blrcheck.report import caveats, lookup
from blrcheck.report.lookup import Unasked
from blrcheck.report.style import BLACK, GUIDE, Drawing, label, panels
from blrcheck.report.through_arviz import for_arviz, plotted
from comparisons.run.printable import Run
from comparisons.text import spread

_PANELS = 8
_CLEAR = 2.0  # standard errors of a difference in elpd
_SLIGHT = 4.0  # a difference in elpd below which the error itself is unreliable


def posterior(run: Run) -> Drawing:
    if run.model is not None:
        raise Unasked("A regression's marginals are drawn over their exact densities.")
    names = [row.name for row in lookup.varying(run)]
    # Each variable's first element comes before any variable's second.
    firsts = list({name.partition("[")[0]: name for name in reversed(names)}.values())[::-1]
    rest = [name for name in names if name not in firsts]
    chosen = {
        *firsts[:_PANELS],
        *(rest[j] for j in spread(len(rest), max(_PANELS - len(firsts), 0))),
    }
    named = lookup.scalars(run, [name for name in names if name in chosen])
    values, labeller = for_arviz(run, named)
    figure = plotted(
        plot_dist, from_dict({"posterior": values}), 0.3 + 1.6 * math.ceil(len(named) / 2),
        labeller=labeller, kind="hist", col_wrap=2, visuals={"point_estimate_text": False},
    )  # fmt: skip
    said = "The draws of each parameter, with their mean and central 89%."
    if len(named) < len(names):
        said += f" Shown: {len(named)} of {len(names):,}; choose with --var-names."
    return Drawing(figure, said + caveats.despite_trouble(run))


def ranking(run: Run) -> Drawing:
    found = run.exhibits.ranking
    if not found:
        raise Unasked("No other fit was given to rank this one among; report takes --against.")
    figure, [panel] = panels(1, height=0.9 + 0.35 * len(found))
    panel.axvline(0, linestyle="--", **GUIDE)
    differences, errors = np.transpose([(one.difference, one.difference_se) for one in found])
    panel.errorbar(differences, range(len(found)), xerr=errors, fmt="o", color=BLACK)
    panel.set_yticks(range(len(found)), [label(one.name) for one in found])
    panel.set(
        xlabel="elpd less the best one's, ± its standard error", ylim=(len(found) - 0.5, -0.5)
    )
    best, second = found[:2]
    is_clear = -second.difference > max(_CLEAR * second.difference_se, _SLIGHT)
    is_doubtful = any(one.unreliable for one in found)
    doubt = " Some rows have a high Pareto k, so treat it with care." * is_doubtful
    return Drawing(
        figure,
        f"By leave-one-out, {best.name} predicts best. {second.name} is next, "
        f"{-second.difference:.1f} ± {second.difference_se:.2g} lower, which is "
        f"{'a clear difference' if is_clear else 'too little to choose by'}.{doubt}",
    )

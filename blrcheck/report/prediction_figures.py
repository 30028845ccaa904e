"""m(x) and s²(x) beside the draws, and where the predictive variance comes from."""

from typing import Any

import numpy as np

from blrcheck.report import subjects
from blrcheck.report.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    SKY,
    Drawing,
    NotApplicable,
    label,
    legend,
    panels,
)
from comparisons.run import Run

_MOST_POINTS = 60


def _places(run: Run) -> tuple[np.ndarray, np.ndarray, str]:
    """Which points to draw and in what order, where, and the axis's label."""
    found = subjects.predictive(run)
    order = np.argsort(run.inputs.at if run.inputs else found.m, kind="stable")
    order = order[:: len(order) // _MOST_POINTS + 1]
    if run.inputs:
        return order, np.array(run.inputs.at)[order], label(run.inputs.name, 60)
    return order, np.arange(1, len(order) + 1), "prediction points, in order of m(x)"


def predictive(run: Run) -> Drawing:
    found = subjects.predictive(run)
    order, x, name = _places(run)
    m, s2, mean, var, exact_var = (
        np.array(values)[order]
        for values in (found.m, found.s2, found.sampled_mean, found.sampled_var, found.exact_var)
    )
    figure, (upper, lower) = panels(2, columns=1, height=1.9, sharex=True, height_ratios=[3, 2])
    # Lines join points only along a real input, and only if there are enough to be a curve.
    is_curve = run.inputs is not None and len(x) > 9
    line: Any = (
        {} if is_curve else {"linestyle": "", "marker": "_", "markersize": 11, "markeredgewidth": 2}
    )
    dots: Any = {
        "color": ORANGE,
        "markeredgecolor": BLACK,
        "markeredgewidth": 0.4,
        "markersize": 4.5,
    }
    band = x, m - 2 * np.sqrt(s2), m + 2 * np.sqrt(s2)
    (upper.fill_between if is_curve else upper.vlines)(
        *band, color=SKY, alpha=0.35, linewidth=0 if is_curve else 4, label="m ± 2s"
    )
    if run.inputs and run.exhibits.shown:
        upper.plot(
            run.inputs.data, run.exhibits.shown.targets, "+", color=GREY, markersize=5, label="data"
        )
    upper.plot(x, m, color=BLUE, label="m(x), s²(x)", **line)
    upper.plot(x, mean, "o", label="sampled", **dots)
    lower.plot(x, s2, color=BLUE, **line)
    if found.adequate is not None:
        exact: Any = (
            line | {"marker": "x", "markersize": 7, "markeredgewidth": 1}
            if line
            else {"linestyle": "--"}
        )
        lower.plot(x, exact_var, color=BLACK, linewidth=1, label="exact, with hyperpriors", **exact)
    lower.plot(x, var, "o", **dots)
    upper.set(ylabel=label(run.response, 24))
    lower.set(
        ylabel="variance", xlabel=name, ylim=(0, 1.15 * np.nan_to_num([s2, var], posinf=0).max())
    )
    if not run.inputs:
        lower.locator_params(axis="x", integer=True)
    legend(figure, columns=3)

    with np.errstate(all="ignore"):
        total = np.abs(np.divide(found.sampled_var, found.s2) - 1).max()
        own = np.abs(np.divide(found.exact_var, found.s2) - 1).max()
        chance = np.abs(np.divide(found.sampled_var, found.exact_var) - 1).max()
    if found.adequate is None:
        ending = "Both describe one distribution, so the checks below say whether that is chance."
        return Drawing(
            figure, f"The sampled variance is within {total:.1%} of s²(x) at every point. {ending}"
        )
    if not np.isfinite([total, own]).all():
        return Drawing(
            figure,
            "s²(x) is 0, or the exact variance does not exist. Use the exact quantiles.",
        )
    advice = (
        "m(x) and s²(x) can stand in for the full posterior."
        if found.adequate
        else "Use the hyperprior's predictions."
    )
    return Drawing(
        figure,
        f"The sampled variance differs from s²(x) by up to {total:.1%}. The plug-in's own error, "
        f"known exactly, is up to {own:.1%}; the draws differ from the exact variance by up to "
        f"{chance:.1%}. {advice}",
    )


def variance(run: Run) -> Drawing:
    found = subjects.predictive(run)
    if not np.isfinite(found.exact_var).all():
        raise NotApplicable("The predictive variance does not exist: the tails are too heavy.")
    order, x, name = _places(run)
    parts = {
        "noise": found.noise_var,
        "weights": found.weights_var,
        "hyperparameters": found.scales_var,
    }
    shares = {source: 100 * np.divide(part, found.exact_var) for source, part in parts.items()}
    figure, [panel] = panels(1, height=2.3)
    floor, gaps = np.zeros(len(x)), np.diff(np.unique(x))
    for (source, share), colour, hatch in zip(
        shares.items(), (SKY, ORANGE, GREEN), ("", "//", "xx"), strict=True
    ):
        width = 0.9 * (np.median(gaps) if len(gaps) else 1)
        panel.bar(
            x,
            share[order],
            width,
            floor,
            color=colour,
            hatch=hatch,
            edgecolor="white",
            linewidth=0,
            label=source,
        )
        floor = floor + share[order]
    panel.set(xlabel=name, ylabel="% of the exact variance", ylim=(0, 100))
    if not run.inputs:
        panel.locator_params(axis="x", integer=True)
    legend(figure)
    noise = shares["noise"]
    advice = (
        "More data would narrow the predictions."
        if noise.min() < 80
        else "More data would hardly narrow the predictions."
    )
    return Drawing(
        figure,
        f"Noise is {noise.min():.0f}% to {noise.max():.0f}% of the variance, the weights up to "
        f"{shares['weights'].max():.0f}%, and the mean's dependence on the hyperparameters up to "
        f"{shares['hyperparameters'].max():.1f}%. {advice}",
    )

"""m(x) and s²(x) beside the draws, and where the predictive variance comes from."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from blrcheck.report import caveats, lookup, style
from blrcheck.report.lookup import NotApplicable
from blrcheck.report.style import Drawing, label, legend, panels
from comparisons.run import predictions
from comparisons.run.figure_values import Numbers
from comparisons.run.printable import Comparison, Run

_MOST_POINTS = 60
_NO_ROWS = "The checked draws do not determine predictions at any rows."
_DOTS: Any = {
    "color": style.ORANGE,
    "markeredgecolor": style.BLACK,
    "markeredgewidth": 0.4,
    "markersize": 4,
}


def _places(run: Run, mean: Numbers) -> tuple[np.ndarray, np.ndarray, str]:
    """Which points to draw and in what order, where, and the axis's label."""
    order = np.argsort(run.inputs.at if run.inputs else mean, kind="stable")
    order = order[:: len(order) // _MOST_POINTS + 1]
    if run.inputs:
        return order, np.array(run.inputs.at)[order], label(run.inputs.name, 60)
    return order, np.arange(1, len(order) + 1), "prediction points, in order of their mean"


def predictive(run: Run) -> Drawing:
    """A column for each run beside its own exact answer, and under them the gap."""
    tests = [(test, test.predictions) for test in run.comparisons if test.predictions]
    if not tests:
        raise lookup.absence(run, _NO_ROWS)
    order, x, name = _places(run, tests[0][1].exact_mean)
    both = run.predictive if run.predictive and run.predictive.mean_error is not None else None
    rows: Any = [[f"{row} {test.name}" for test, _ in tests] for row in ("mean", "variance")]
    rows += [["gap"] * len(tests)] * bool(both)
    figure = Figure(figsize=(style.WIDTH, 5.4 if both else 4.2))
    axes = figure.subplot_mosaic(rows, height_ratios=[3, 2, 1.3][: len(rows)], sharex=True)
    # Lines join points only along a real input, and only if there are enough to be a curve.
    is_curve = run.inputs is not None and len(x) > 9
    line: Any = {} if is_curve else {"linestyle": "", "marker": "_", "markersize": 11, "mew": 2}
    variances = [v for _, found in tests for v in (*found.exact_var, *found.sampled_var)]
    top = 1.15 * np.nan_to_num(variances, posinf=0).max()
    for column, (test, found) in enumerate(tests):
        upper, lower = axes[f"mean {test.name}"], axes[f"variance {test.name}"]
        mean, var = np.array(found.exact_mean)[order], np.array(found.exact_var)[order]
        (upper.fill_between if is_curve else upper.vlines)(
            x, mean - 2 * np.sqrt(var), mean + 2 * np.sqrt(var),
            color=style.SKY, alpha=0.35, linewidth=0 if is_curve else 4, label="exact mean ± 2 sd",
        )  # fmt: skip
        if run.inputs and run.exhibits.shown:
            data = run.inputs.data, run.exhibits.shown.targets
            upper.plot(*data, "+", color=style.GREY, markersize=5, label="data")
        for panel, exact, sampled in (
            (upper, mean, found.sampled_mean),
            (lower, var, found.sampled_var),
        ):
            panel.plot(x, exact, color=style.BLUE, label="exact", **line)
            panel.plot(x, np.array(sampled)[order], "o", label="sampled", **_DOTS)
        exact_name = "m(x) and s²(x)" if test.name == "fixed" else "their own exact answer"
        upper.set_title(
            "\n".join(filter(None, [predictions.setting(run, test), f"draws beside {exact_name}"]))
        )
        lower.set_ylim(0, top or 1)
        lower.tick_params(labelbottom=True)
        for panel in (upper, lower):  # a count that follows the size would upset the layout
            panel.locator_params(nbins=4)
        if column:
            upper.sharey(axes[rows[0][0]])
        else:
            upper.set_ylabel(f"mean of {label(run.response, 16)}")
            lower.set_ylabel("variance")
    if both:
        with np.errstate(all="ignore"):
            excess = 100 * (np.divide(both.exact_var, both.s2) - 1)
        axes["gap"].plot(x, excess[order], color=style.BLACK, **line)
        axes["gap"].axhline(0, **style.GUIDE)
        axes["gap"].set(title="the gap: exact variance with hyperpriors, over s²(x)", ylabel="%")
    axes[rows[-1][0]].set_xlabel(name)
    if not run.inputs:
        axes[rows[-1][0]].locator_params(axis="x", integer=True)
    legend(figure)
    said = [_on_points(run, test) for test, _ in tests]
    gap = ["The last panel compares two exact answers, and uses no draw."] * bool(both)
    return Drawing(figure, " ".join([*dict.fromkeys(said), *gap]))


def _on_points(run: Run, test: Comparison) -> str:
    if test.verdict == "fail":
        return predictions.mismatch(test, run.inputs)
    if run.verdict == "pass":
        return "The dots are the draws' mean and variance. They follow the exact answer."
    if test.verdict == "pass":
        return f"The run {predictions.setting(run, test)} follows its exact answer."
    return "These draws are inconclusive, however near the dots lie to the exact answer."


def variance(run: Run) -> Drawing:
    found = run.predictive
    if found is None:
        raise lookup.absence(run, _NO_ROWS)
    if not np.isfinite(found.exact_var).all():
        raise NotApplicable("The predictive variance does not exist: the tails are too heavy.")
    order, x, name = _places(run, found.m)
    parts = {"noise": found.noise_var, "weights": found.weights_var}
    if found.mean_error is not None:
        parts["hyperparameters"] = found.scales_var
    shares = {source: 100 * np.divide(part, found.exact_var) for source, part in parts.items()}
    figure, [panel] = panels(1, height=2.3)
    floor, gaps = np.zeros(len(x)), np.diff(np.unique(x))
    for (source, share), colour, hatch in zip(
        shares.items(), (style.SKY, style.ORANGE, style.GREEN), ("", "//", "xx"), strict=False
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
    said = (
        f"Noise is {noise.min():.0f}% to {noise.max():.0f}% of the variance, and the weights up to "
        f"{shares['weights'].max():.0f}%."
    )
    if (scales := shares.get("hyperparameters")) is not None:
        said += f" The mean's dependence on the hyperparameters is up to {scales.max():.1f}%."
    return Drawing(figure, f"{said} {advice}{caveats.model_only(run)}")

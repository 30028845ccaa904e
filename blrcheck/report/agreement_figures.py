"""The draws against the exact answer: the checks, the marginals, and calibration's ranks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from blrcheck.report import lookup, page_tables, style
from blrcheck.report.lookup import NotApplicable, Unasked
from blrcheck.report.style import BLACK, BLUE, GREY, RED, SKY, Drawing, legend, panels, short
from comparisons.judge.judgement import Check
from comparisons.run import predictions
from comparisons.run.figure_values import Margin
from comparisons.run.printable import Comparison, Run
from comparisons.text import joined

_FAMILIES = {
    "parameters": "single\nquantities",
    "curve": "the curve\nat each row",
    "prediction": "predictions",
    "joint": "several\ntogether",
}
_MANY_JOINT = 100  # checks, among which the judge has picked the worst pairs
_CLIP = 3.0


def _family(check: Check) -> str:
    base = check.quantity.partition("[")[0]
    if check.is_joint:
        return "joint"
    return base if base in _FAMILIES else "parameters"


def checks(run: Run) -> Drawing:
    tests = [test for test in run.comparisons if any(c.is_computed for c in test.checks)]
    if not tests:
        raise lookup.absence(run, "There were too few usable draws for any check.")
    figure, axes = panels(len(tests), columns=1, height=2.1)
    for panel, test in zip(axes, tests, strict=True):
        computed = [check for check in test.checks if check.is_computed]
        families = {
            f: found for f in _FAMILIES if (found := [c for c in computed if _family(c) == f])
        }
        for place, found in enumerate(families.values()):
            x = place + np.linspace(-0.42, 0.42, len(found))
            y = np.clip([check.z / check.critical for check in found], -_CLIP, _CLIP)
            inside = np.abs(y) <= 1
            panel.plot(x[inside], y[inside], ".", color=BLUE, markersize=4, label="a check")
            if not inside.all():
                panel.plot(x[~inside], y[~inside], "x", color=RED, markersize=5, label="differs")
        panel.axhspan(-1, 1, color=SKY, alpha=0.2, linewidth=0, label="what chance allows")
        reach = 1.12 * min(_CLIP, max([1.3, *(check.severity for check in computed)]))
        panel.set(
            title=predictions.setting(run, test), ylabel="error / bound", ylim=(-reach, reach)
        )
        panel.set_xticks(range(len(families)), [_FAMILIES[name] for name in families])
    legend(figure)
    return Drawing(figure, _on_checks(run, tests))


def _on_checks(run: Run, tests: list[Comparison]) -> str:
    every = [(check, test) for test in tests for check in test.checks if check.is_computed]
    worst, test = max(every, key=lambda pair: pair[0].severity)
    count = sum(check.differs for check, _ in every)
    which = f"the {worst.statistic} of {page_tables.label_of(run, test)(worst.quantity)}"
    which = "a check of several quantities together" if worst.is_joint else which
    said = [
        f"{count:,} of {len(every):,} checks leave the band."
        if count
        else f"All {len(every):,} checks lie in the band.",
        f"The farthest out, at {worst.severity:.2g} times its bound, is {which}.",
    ]
    if sum(check.is_joint for check, _ in every) > _MANY_JOINT:
        said.append("Of many pairs, only those farthest off are drawn, which leaves a gap near 0.")
    if lost := sum(len(test.checks) for test in tests) - len(every):
        said.append(f"Another {lost:,} could not be computed.")
    if worst.severity > _CLIP:
        said.append(f"Errors beyond {_CLIP:g} bounds are drawn at {_CLIP:g}.")
    if run.verdict == "inconclusive":
        said.append("With these draws, that proves nothing either way.")
    elif not count and run.verdict == "fail":
        said.append("The draws failed all the same, for the reason at the top of the page.")
    return " ".join(said)


def draw_margin(panel: Any, margin: Margin, is_moved: bool = False) -> None:
    edges = np.array(margin.edges)
    style.histogram(panel, margin.sampled, edges, "draws")
    if is_moved:
        panel.stairs(margin.exact, edges, color=BLACK, label="after the moves")
    else:
        middles = np.sqrt(edges[1:] * edges[:-1]) if margin.is_log else (edges[1:] + edges[:-1]) / 2
        panel.plot(middles, margin.exact, color=BLACK, label="exact")
    panel.xaxis.set_major_locator(MaxNLocator(4))
    if margin.is_log:
        style.log_axis(panel.xaxis, edges[0], edges[-1])


def of_margins(run: Run, margins: Sequence[Margin]) -> tuple[Figure, str]:
    """A panel for each, with any gap in its draws, and a remark on what is shown."""
    assert run.featured is not None
    (figure, axes), test = panels(len(margins), height=1.35), run.featured
    said, label = (
        " Shown: the parameters that are single numbers, and those with the largest errors.",
        page_tables.label_of(run, test),
    )
    for panel, margin in zip(axes, margins, strict=True):
        draw_margin(panel, margin, test.method == "moves")
        panel.set_title(
            short(label(margin.name), 16 if margin.is_log else 26) + " (log axis)" * margin.is_log
        )
        if test.gap and test.gap[0] == margin.name:
            ends = np.clip(test.gap[1:], margin.edges[0], margin.edges[-1])
            panel.axvspan(*ends, color=RED, alpha=0.2, linewidth=0, label="no draw at all")
            said = f" {test.hole} That is shaded.{said}"
    legend(figure)
    return figure, said


def _exact_margins(run: Run) -> Any:
    if run.method == "moves":
        raise Unasked("It needs an exact answer. The figures of the moves stand in its place.")
    return lookup.exhibit(run, "margins")


def marginals(run: Run) -> Drawing:
    margins = _exact_margins(run)
    (figure, shown), gaps = of_margins(run, margins), {}
    assert run.featured is not None
    label = page_tables.label_of(run, run.featured)
    for margin in margins:
        widths = np.diff(np.log(margin.edges) if margin.is_log else margin.edges)
        gaps[margin.name] = np.abs(np.subtract(margin.sampled, margin.exact)) @ widths / 2
    worst = max(gaps, key=gaps.__getitem__)
    differing = {check.quantity for check in run.featured.differing}
    if run.verdict == "pass":
        advice = "Some always is, by chance."
    elif run.verdict != "fail":
        advice = "With these draws, that may or may not be chance."
    elif off := [label(name) for name in gaps if name in differing]:
        advice = f"More than chance explains is misplaced for {joined(off)}."
    else:
        advice = "These draws failed for another reason than this."
    return Drawing(
        figure,
        f"The histogram that fits its exact density least is that of "
        f"{label(worst)}: {gaps[worst]:.1%} of its mass is misplaced. {advice}{shown}",
    )


def convergence(run: Run) -> Drawing:
    margins = _exact_margins(run)
    figure, [panel] = panels(1, height=2.7)
    counts = np.array(margins[0].draws)
    errors = np.abs([margin.errors for margin in margins])
    panel.loglog(counts, errors.T, color=GREY, linewidth=0.6, alpha=0.6, label="each marginal")
    typical = np.sqrt(np.mean(errors**2, axis=0))
    expected = np.sqrt(np.mean([margin.mcse**2 for margin in margins]) * counts[-1] / counts)
    panel.loglog(counts, typical, color=BLUE, linewidth=2, label="their root mean square")
    panel.loglog(counts, expected, "--", color=BLACK, label="chance alone")
    panel.set(xlabel="draws", ylabel="error of the mean, in sds", ylim=(expected[-1] / 20, None))
    legend(figure)
    # These quantities were chosen for their errors, so only the judge's bounds can speak of bias.
    shown = {margin.name for margin in margins}
    differing = run.featured.differing if run.featured else ()
    biased = [c for c in differing if c.statistic == "mean" and c.quantity in shown]
    if biased and run.verdict == "fail":
        name = run.label(biased[0].quantity)
        advice = f"That is bias, most of all in {name}: more draws will not cure it."
    elif run.verdict == "fail":
        advice = "These draws failed for another reason than these means."
    elif run.verdict == "inconclusive":
        advice = "With these draws, neither figure can be relied on."
    else:
        is_above = f"{typical[-1]:.2g}" != f"{expected[-1]:.2g}" and typical[-1] > expected[-1]
        were_chosen = len(margins) < len(lookup.health(run).rows)
        advice = "Some excess is expected, since those with the largest errors were picked. "
        advice *= int(is_above and were_chosen)
        advice += "No mean is past its bound, and four times the draws would halve a chance error."
    return Drawing(
        figure,
        f"With all {counts[-1]:,.0f} draws the means' error is {typical[-1]:.2g} sd, where chance "
        f"alone gives {expected[-1]:.2g}. {advice}",
    )


def calibration(run: Run) -> Drawing:
    found = run.calibration
    if found is None:
        raise NotApplicable("This run is not a calibration.")
    levels = np.arange(1, len(found.lower) + 1) / (len(found.lower) + 1)

    def excess(counts: tuple[int, ...]) -> np.ndarray:
        return np.asarray(np.divide(counts, found.simulations) - levels)

    shown = sorted(
        found.checks, key=lambda check: (-check.outside, -np.abs(excess(check.counts)).max())
    )[:8]
    figure, axes = panels(len(shown), height=1.4, sharex=True, sharey=True)
    for panel, check in zip(axes, shown, strict=True):
        panel.fill_between(
            levels,
            excess(found.lower),
            excess(found.upper),
            color=SKY,
            alpha=0.35,
            linewidth=0,
            label="what chance allows",
        )
        panel.plot(levels, excess(check.counts), color=RED if check.outside else BLACK)
        panel.set_title(
            short(check.quantity, 16 if check.outside else 24) + " (outside)" * bool(check.outside)
        )
    figure.supxlabel("rank of the true value, as a fraction", fontsize="medium")
    figure.supylabel("ECDF less uniform", fontsize="medium")
    legend(figure)
    count = sum(check.outside > 0 for check in found.checks)
    advice = " A hump means bias; an S, a posterior too narrow or too wide." if count else ""
    return Drawing(
        figure,
        f"{count} of {len(found.checks)} curves leave the simultaneous band, whose half-width is "
        f"{found.half_width:.3f}.{advice} Shown: the {len(shown)} that stray most.",
    )

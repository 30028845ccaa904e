"""The draws against the exact answer: the checks, the marginals, and calibration's ranks."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from blrcheck.report import subjects
from blrcheck.report.style import (
    BLACK,
    BLUE,
    GREY,
    RED,
    SKY,
    Drawing,
    NotApplicable,
    legend,
    panels,
    short,
)
from comparisons.judge.results import Check
from comparisons.run import Run

_FAMILIES = ("parameters", "curve", "prediction", "joint")
_CLIP = 3.0


def _family(check: Check) -> str:
    base = check.quantity.partition("[")[0]
    if check.scale == "whitened" or check.statistic in ("correlation", "E step"):
        return "joint"
    return base if base in _FAMILIES else "parameters"


def checks(run: Run) -> Drawing:
    tests = [comparison for comparison in run.comparisons if comparison.checks]
    if not tests:
        raise subjects.absence(run, "There were too few usable draws for any check.")
    figure, axes = panels(len(tests), columns=1, height=2.1)
    for panel, test in zip(axes, tests, strict=True):
        families = {
            f: found for f in _FAMILIES if (found := [c for c in test.checks if _family(c) == f])
        }
        for place, found in enumerate(families.values()):
            x = place + np.linspace(-0.42, 0.42, len(found))
            y = np.clip([check.z / check.critical for check in found], -_CLIP, _CLIP)
            inside = np.abs(y) <= 1
            panel.plot(
                x[inside], y[inside], ".", color=BLUE, markersize=4, label="within its bound"
            )
            if not inside.all():
                panel.plot(x[~inside], y[~inside], "x", color=RED, markersize=5, label="differs")
        panel.axhspan(-1, 1, color=SKY, alpha=0.2, linewidth=0)
        reach = 1.12 * min(_CLIP, max(1.3, *(check.severity for check in test.checks)))
        panel.set(
            title=f"{test.name}: {test.verdict}", ylabel="error / bound", ylim=(-reach, reach)
        )
        panel.set_xticks(range(len(families)), families)
    legend(figure)
    every = [check for test in tests for check in test.checks]
    worst, count = (
        max(every, key=lambda check: check.severity),
        sum(check.differs for check in every),
    )
    tally = (
        f"{count:,} of {len(every):,} checks leave the band"
        if count
        else f"All {len(every):,} checks lie in the band"
    )
    advice = " Start from the first rows of the table below." if count else ""
    clipped = f" Errors beyond {_CLIP:g} bounds are drawn at {_CLIP:g}." * (worst.severity > _CLIP)
    return Drawing(
        figure,
        f"{tally}. The farthest out is the {worst.statistic} of {worst.quantity}, at "
        f"{abs(worst.z):.3g} MCSE against a bound of {worst.critical:.1f}.{advice}{clipped}",
    )


def marginals(run: Run) -> Drawing:
    margins = subjects.exhibit(run, "margins")
    figure, axes = panels(len(margins), height=1.5)
    gaps = {}
    for panel, margin in zip(axes, margins, strict=True):
        edges = np.array(margin.edges)
        panel.stairs(margin.sampled, edges, fill=True, color=SKY, label="draws")
        panel.plot((edges[1:] + edges[:-1]) / 2, margin.exact, color=BLACK, label="exact")
        panel.set(title=short(margin.name), yticks=[])
        panel.xaxis.set_major_locator(MaxNLocator(4))
        panel.spines["left"].set_visible(False)
        gaps[margin.name] = np.abs(np.subtract(margin.sampled, margin.exact)) @ np.diff(edges) / 2
    legend(figure)
    worst = max(gaps, key=gaps.__getitem__)
    advice = (
        "See whether it is shifted, too wide or too narrow."
        if run.verdict == "fail"
        else "Some always is, by chance."
    )
    return Drawing(
        figure,
        f"The histogram that fits its exact density least is that of {worst}: {gaps[worst]:.1%} of "
        f"its mass is misplaced. {advice} Shown: any free scales, and what checked worst.",
    )


def convergence(run: Run) -> Drawing:
    margins = subjects.exhibit(run, "margins")
    figure, [panel] = panels(1, height=2.7)
    counts = np.array(margins[0].draws)
    for margin in margins:
        panel.loglog(
            counts,
            np.abs(margin.errors),
            color=GREY,
            linewidth=0.6,
            alpha=0.6,
            label="each quantity above",
        )
    typical = np.sqrt(np.mean([np.square(margin.errors) for margin in margins], axis=0))
    expected = np.sqrt(np.mean([margin.mcse**2 for margin in margins]) * counts[-1] / counts)
    panel.loglog(counts, typical, color=BLUE, linewidth=2, label="their rms")
    panel.loglog(counts, expected, "--", color=BLACK, label="Monte Carlo error alone")
    panel.set(xlabel="draws", ylabel="error of the mean, in sds", ylim=(expected[-1] / 20, None))
    legend(figure)
    # These quantities were chosen for their errors, so only the judge's bounds can speak of bias.
    shown = {margin.name for margin in margins}
    differing = run.featured.differing if run.featured else ()
    biased = [c for c in differing if c.statistic == "mean" and c.quantity in shown]
    if biased:
        worst = max(biased, key=lambda check: check.severity)
        advice = f"That is bias, most of all in {worst.quantity}: more draws will not cure it."
    else:
        advice = (
            "Some excess is expected, since these quantities checked worst. No mean is past its "
            "bound, and four times the draws would halve a chance error."
        )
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
            levels, excess(found.lower), excess(found.upper), color=SKY, alpha=0.35, linewidth=0
        )
        panel.plot(levels, excess(check.counts), color=RED if check.outside else BLACK)
        panel.set_title(short(check.quantity, 24) + " (outside)" * bool(check.outside))
    figure.supxlabel("rank of the true value, as a fraction", fontsize=10)
    figure.supylabel("ECDF less uniform", fontsize=10)
    count = sum(check.outside > 0 for check in found.checks)
    advice = " A hump means bias; an S, a posterior too narrow or too wide." if count else ""
    return Drawing(
        figure,
        f"{count} of {len(found.checks)} curves leave the simultaneous band, whose half-width is "
        f"{found.half_width:.3f}.{advice} Shown: the {len(shown)} that stray most.",
    )

"""The draws before and after the moves."""

import numpy as np

from blrcheck.report import lookup, style
from blrcheck.report.agreement_figures import of_margins
from blrcheck.report.lookup import Unasked
from blrcheck.report.style import BLACK, BLUE, RED, Drawing, legend, panels, short
from comparisons.judge.judgement import Judgement
from comparisons.run.printable import Run
from comparisons.text import joined

_ROWS = 16


def _moved(run: Run) -> Judgement:
    if run.featured is None or run.featured.moves is None:
        raise Unasked("These draws were not moved.")
    return run.featured


def drift(run: Run) -> Drawing:
    test, severity = _moved(run), dict[str, float]()
    for check in (check for check in test.checks if check.is_computed):
        severity[check.quantity] = max(severity.get(check.quantity, 0.0), check.severity)
    varying = [raw for raw in test.moments if 0 < raw.sampled_sd < np.inf]
    chosen = [raw for raw in varying if raw.quantity in run.shown] or varying
    if not (rows := sorted(chosen, key=lambda raw: -severity.get(raw.quantity, 0))[:_ROWS]):
        raise lookup.absence(run, "No quantity has draws that vary.")
    figure, [panel] = panels(1, height=0.9 + 0.27 * len(rows))
    for place, raw in enumerate(rows):
        differs = severity.get(raw.quantity, 0) > 1
        after = (RED, "s", "after, beyond chance") if differs else (BLACK, "D", "after the moves")
        for height, values, (colour, marker, name) in (
            (place - 0.17, (raw.low, raw.sampled_mean, raw.high), (BLUE, "o", "the draws")),
            (place + 0.17, (raw.exact_low, raw.exact_mean, raw.exact_high), after),
        ):
            low, mean, high = (np.array(values) - raw.sampled_mean) / raw.sampled_sd
            panel.hlines(height, low, high, color=colour, linewidth=1.3)
            panel.plot(mean, height, marker, color=colour, markersize=4, label=name)
    panel.axvline(0, zorder=0, **style.GUIDE)
    panel.set_yticks(range(len(rows)), [short(test.label(raw.quantity), 18) for raw in rows])
    panel.set(
        ylim=(len(rows) - 0.4, -0.6),
        xlabel="mean and central 89%,\nin sds from the draws' mean",
    )
    legend(figure)
    return Drawing(figure, _on_drift(test, [raw.quantity for raw in rows], severity, len(chosen)))


def _on_drift(test: Judgement, shown: list[str], severity: dict[str, float], count: int) -> str:
    if off := [test.label(name) for name in shown if severity.get(name, 0) > 1]:
        said = f"The drift of {joined(off, 3)} is more than chance explains."
        said += " With these draws, that is no proof." * (test.verdict != "fail")
    else:
        said = "None of these drifted more than chance explains."
        said += " The draws failed for the reason at the top of the page." * (
            test.verdict == "fail"
        )
    chosen = f" Of {count:,} quantities, these {len(shown)} drifted most in mean, sd or shape."
    return said + chosen * (count > len(shown))


def moved_marginals(run: Run) -> Drawing:
    test, margins = _moved(run), lookup.exhibit(run, "margins")
    figure, shown = of_margins(run, margins)
    assert test.moves is not None
    return Drawing(
        figure,
        f"The outline is where {test.moves.walkers:,} of the draws were over the last three "
        f"quarters of their {test.moves.iterations} steps. It is a sample too, and no exact "
        f"density: where it has drifted, the posterior may lie farther on.{shown}",
    )

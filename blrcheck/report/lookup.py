"""Pick out of a run what a figure is about, or say why it is not there."""

from typing import Any

from analytic.spec.arrays import Array
from blrcheck.report.style import Broken, Lacking, NotApplicable
from comparisons.draws.reader import Draws
from comparisons.judge.diagnostics import Diagnostics, Health
from comparisons.run.printable import Run
from comparisons.run.run_values import Predictive

_NOT_IN = {
    "draws": "These draws came without a model, so there is no exact answer to show.",
    "calibrate": "Calibration fits many simulated data sets, and keeps only their ranks.",
}


def absence(run: Run, otherwise: str) -> NotApplicable:
    return NotApplicable(_NOT_IN.get(run.kind, otherwise))


def exhibit(run: Run, name: str) -> Any:
    found = getattr(run.exhibits, name)
    if found is None and name in run.exhibits.absent:
        reason = run.exhibits.absent[name]
        kind = NotApplicable if run.model or name == "margins" else Lacking
        raise Broken(reason) if name in run.exhibits.broken else kind(reason)
    if found is None and run.model is None:
        raise absence(run, "It is drawn for regressions only.")
    if found is None:
        raise absence(run, "It needs the raw rows, and the model held only their summary.")
    return found


def theirs(run: Run, name: str) -> str:
    """The user's name for a quantity."""
    return run.featured.label(name) if run.featured else name


def predictive(run: Run) -> Predictive:
    if run.predictive is None:
        raise absence(run, "The checked draws do not determine predictions at any rows.")
    return run.predictive


def health(run: Run) -> Health:
    found = run.featured.health if run.featured else run.health
    if found is None or not found.rows:
        raise absence(run, "There are too few usable draws.")
    return found


def shown_rows(run: Run) -> list[Diagnostics]:
    """Of the parameters that the user chose, or else of all."""
    rows = health(run).rows
    return [row for row in rows if row.name in run.shown] or list(rows)


def tree(run: Run) -> Any:
    """The draws whose sampler the report examines."""
    health(run)
    return run.draws[run.featured.name if run.featured else "draws"]


def scalars(run: Run, names: list[str]) -> dict[str, Array]:
    if run.model is None:
        return {
            name: tree(run)["posterior"]["value"].sel(quantity=name).to_numpy() for name in names
        }
    found = Draws(tree(run), {"weights": (-1,)}).scalars()
    return {name: found[name] for name in names}


def slowest(run: Run, most: int) -> dict[str, Array]:
    """The draws of the parameters with the fewest effective draws."""
    rows = sorted((row for row in shown_rows(run) if row.sd > 0), key=lambda row: row.ess)
    if not rows:
        raise NotApplicable("Every parameter is constant.")
    return scalars(run, [row.name for row in rows[:most]])


def sampled_rows(run: Run) -> str:
    """A remark for a figure that does not show every row."""
    shown = run.exhibits.shown
    if run.model is None or shown is None or shown.unselected == run.model.rows:
        return ""
    return f" It uses a random {shown.unselected} of the {run.model.rows:,} rows."

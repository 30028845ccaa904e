"""Pick out of a run what a figure is about, or say why it is not there."""

from typing import Any

from analytic.spec.arrays import Array
from comparisons.draws.reader import Draws
from comparisons.judge.diagnostics import Diagnostics, Health
from comparisons.run.printable import Run

_NOT_IN = {
    "draws": "These draws came without a model, so there is no exact answer to show.",
    "calibrate": "Calibration fits many simulated data sets, and keeps only their ranks.",
}


class NotApplicable(Exception):
    """Why this run has no such figure."""


class Unasked(NotApplicable):
    """Another figure covers it, or it is only drawn on request, so the page does not mention it."""


class Lacking(NotApplicable):
    """It applies, so the page says what the user could add, or what could not be computed."""


def absence(run: Run, otherwise: str) -> NotApplicable:
    return NotApplicable(_NOT_IN.get(run.kind, otherwise))


def exhibit(run: Run, name: str) -> Any:
    found = getattr(run.exhibits, name)
    if found is not None:
        return found
    if name in run.exhibits.absent:
        applies = name in run.exhibits.broken or (run.model is None and name != "margins")
        raise (Lacking if applies else NotApplicable)(run.exhibits.absent[name])
    if run.model is None:
        raise absence(run, "It is drawn for regressions only.")
    raise absence(run, "It needs the raw rows, and the model held only their summary.")


def theirs(run: Run, name: str) -> str:
    """The user's name for a quantity."""
    return run.featured.label(name) if run.featured else name


def health(run: Run) -> Health:
    found = run.featured.health if run.featured else run.health
    if found is None or not found.rows:
        raise absence(run, "There are too few usable draws.")
    return found


def varying(run: Run) -> list[Diagnostics]:
    """The parameters that are not constant, of those that the user chose, or else of all."""
    rows = health(run).rows
    shown = [row for row in rows if row.name in run.shown] or rows
    found = [row for row in shown if row.sd > 0]
    if not found:
        raise NotApplicable("Every parameter is constant.")
    return found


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
    rows = sorted(varying(run), key=lambda row: row.ess)
    return scalars(run, [row.name for row in rows[:most]])


def sampled_rows(run: Run) -> str:
    """A remark for a figure that does not show every row."""
    shown = run.exhibits.shown
    if run.model is None or shown is None or shown.unselected == run.model.rows:
        return ""
    return f" It uses a random {shown.unselected} of the {run.model.rows:,} rows."

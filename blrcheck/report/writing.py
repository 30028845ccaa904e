"""Write a run's folder with its page, or the page alone again."""

import os
import tempfile
from pathlib import Path

from analytic import InputError
from blrcheck.io import run_folder
from blrcheck.report.page import render
from comparisons.run import Run


def write_report(run: Run, folder: str | os.PathLike[str]) -> Path:
    """Write the run folder, and return the path of its report.html.

    An earlier run there is replaced only once the new one is complete.
    """
    if not isinstance(run, Run):
        raise InputError(
            f"A report needs a Run, not a {type(run).__name__}. "
            "comparisons.examine is the form of comparisons.check that returns one."
        )
    with run_folder.replacing(Path(folder)) as new:
        run_folder.store(run, new)
        (new / run_folder.REPORT).write_text(render(run), "utf-8")
    return Path(folder, run_folder.REPORT)


def redraw_report(run: Run, folder: Path) -> Path:
    """Replace the page of a stored run, and touch nothing else."""
    with tempfile.TemporaryDirectory(prefix=".report-", dir=folder) as scratch:
        page = Path(scratch, run_folder.REPORT)
        page.write_text(render(run), "utf-8")
        return page.replace(folder / run_folder.REPORT)

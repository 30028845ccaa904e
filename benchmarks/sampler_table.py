"""Score all seven samplers, and write the tables into docs/samplers.md and the page into out/."""

from collections.abc import Callable

import blrcheck
import comparisons
from benchmarks import FIRST_SEED
from benchmarks.pages import publish
from comparisons.scoring import samplers
from comparisons.scoring.cell_values import Cell, count
from comparisons.scoring.scoreboard import size

MARKS = {"pass": "✓", "fail": "**✗**", "inconclusive": "?", None: "lost"}
TABLES: dict[str, Callable[[Cell], str]] = {
    "verdicts": lambda cell: " ".join(
        [MARKS[cell.verdict], *cell.tally.split()[1:], size(cell.error)]
    ),
    "ess": lambda cell: (
        f"{count(cell.implied_ess)} / {count(cell.claimed_ess)}{' **!**' * cell.overclaims}"
    ),
    "costs": lambda cell: (
        f"{size(cell.error_per_gradient) or '–'} / {size(cell.error_per_second) or '–'}"
    ),
}


def publish_tables(score: comparisons.Score) -> None:
    problems = map(comparisons.problems.get, score.problems)
    described = [[f"`{one.name}`", str(one.dim), one.tests, one.source] for one in problems]
    publish("samplers.md", "problems", ["name", "dim", "what it tests", "source"], described)
    for name, shown in TABLES.items():
        rows = [[p, *(shown(score[p, s]) for s in score.samplers)] for p in score.problems]
        publish("samplers.md", name, ["problem", *score.samplers], rows)
    publish(
        "samplers.md", "best", ["which did best"], [[score.on_problem(p)] for p in score.problems]
    )
    trials = [trial for cell in score.cells for trial in cell.trials]
    ratios = [one.error_of_any_check / one.resolution for one in trials if one.verdict == "pass"]
    header = ["runs", "`pass`", "largest true error of a pass, over its resolution"]
    publish(
        "samplers.md",
        "bounds",
        header,
        [[*map(str, (len(trials), len(ratios))), f"{max(ratios):.2f}"]],
    )


if __name__ == "__main__":
    found = comparisons.score(samplers.NAMES, seed=FIRST_SEED)
    publish_tables(found)
    print(blrcheck.write_report(found, "out/samplers"))

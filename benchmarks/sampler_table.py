"""Score all seven samplers, and write the tables into docs/samplers.md and the page into out/."""

import numpy as np

import blrcheck
import comparisons
from benchmarks import FIRST_SEED
from benchmarks.pages import publish
from comparisons.scoring import samplers
from comparisons.scoring.cell_values import Cell
from comparisons.scoring.scoreboard import size

MARKS = {"pass": "✓", "fail": "**✗**", "inconclusive": "?", None: "lost"}
NUTS = ("nutpie", "pymc", "numpyro", "blackjax")
SUMMARY = [
    "sampler", "`pass`", "implied / claimed ESS", "`overclaims`", "`error_per_gradient`",
    "`error_per_second`",
]  # fmt: skip


def verdict(cell: Cell) -> str:
    alike = sum(trial.verdict == cell.verdict for trial in cell.trials)
    seeds = f" {alike}/{len(cell.trials)}" * (alike < len(cell.trials))
    return f"{MARKS[cell.verdict]}{seeds} {size(cell.error)}"


def summary(score: comparisons.Score, sampler: str) -> list[str]:
    """The medians are over the problems that every NUTS passes, so that they can be compared."""
    cells = [score[problem, sampler] for problem in score.problems]
    easy = [c for c in cells if all(score[c.problem, one].verdict == "pass" for one in NUTS)]
    ess = np.median([cell.implied_ess / cell.claimed_ess for cell in easy])
    per_gradient, per_second = (
        size(np.median([getattr(cell, cost) for cell in easy])) or "–"
        for cost in ("error_per_gradient", "error_per_second")
    )
    passed = sum(cell.verdict == "pass" for cell in cells)
    overclaims = sum(cell.overclaims for cell in cells)
    return [sampler, str(passed), size(ess), str(overclaims), per_gradient, per_second]


def publish_tables(score: comparisons.Score) -> None:
    problems = map(comparisons.problems.get, score.problems)
    described = [[f"`{one.name}`", str(one.dim), one.tests] for one in problems]
    publish("samplers.md", "problems", ["name", "dim", "what it tests"], described)
    rows = [[p, *(verdict(score[p, s]) for s in score.samplers)] for p in score.problems]
    publish("samplers.md", "verdicts", ["problem", *score.samplers], rows)
    publish("samplers.md", "summary", SUMMARY, [summary(score, s) for s in score.samplers])
    trials = [trial for cell in score.cells for trial in cell.trials]
    ratios = [one.error_of_any_check / one.resolution for one in trials if one.verdict == "pass"]
    header = ["runs", "`pass`", "largest true error of a pass, over its resolution"]
    row = [str(len(trials)), str(len(ratios)), f"{max(ratios):.2f}"]
    publish("samplers.md", "bounds", header, [row])


if __name__ == "__main__":
    found = comparisons.score(samplers.NAMES, seed=FIRST_SEED)
    publish_tables(found)
    print(blrcheck.write_report(found, "out/samplers"))

"""What `score` returns, and how it prints."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analytic import display
from comparisons import text
from comparisons.run import notebook
from comparisons.run.run_values import Provenance
from comparisons.scoring.cell_values import Cell, count
from comparisons.verdicts import EXIT_CODES, Verdict, worst

KEY = (
    "verdict: the worst of the seeds', and how many had it. error: the worst true error of the "
    "median one of those runs, in exact sds. error √grad, error √s: that × the root of the "
    "gradients, and of the seconds without compiling; less is better. They are shown only where "
    "the error is Monte Carlo error. true ESS: what the true errors imply. claimed: ArviZ's ESS of "
    "the same statistics, with ! if it is clearly too high."
)
_ALIKE = 1.5  # the ratio of two errors or costs that a few seeds cannot tell apart
_MOST_EXPLAINED = 6


@dataclass(frozen=True, repr=False)
class Score:
    """A table of cells, one for each problem and sampler.

    `score["funnel", "nutpie"]` is one cell, as is `score["funnel"]` if there is one sampler.
    """

    cells: tuple[Cell, ...]
    seeds: tuple[int, ...]
    tolerance: float
    provenance: Provenance

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(cell.problem for cell in self.cells))

    @property
    def samplers(self) -> list[str]:
        return list(dict.fromkeys(cell.sampler for cell in self.cells))

    @property
    def verdict(self) -> Verdict:
        """The worst of any cell. One that was lost is inconclusive."""
        return worst(cell.verdict or "inconclusive" for cell in self.cells)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def opening(self) -> list[str]:
        """How each sampler did, in a sentence."""
        return [self._of_sampler(name) for name in self.samplers]

    def on_problem(self, name: str) -> str:
        """Which samplers did best on it, in a sentence. With only one there is nothing to say."""
        own = [cell for cell in self.cells if cell.problem == name]
        passed = [cell for cell in own if cell.verdict == "pass"]
        if len(own) < 2:
            return ""
        if len(passed) == 1:
            return f"On {name}, only {passed[0].sampler} passed."
        if not passed:
            nearest = _least({cell.sampler: cell.error for cell in own})
            return f"On {name}, none passed{f'; {nearest} came nearest' * bool(nearest)}."
        per_gradient = {cell.sampler: cell.error_per_gradient for cell in passed}
        best = {"second": _least({cell.sampler: cell.error_per_second for cell in passed})}
        if sum(map(math.isfinite, per_gradient.values())) > 1:
            best["gradient"] = _least(per_gradient)
        said = [f" For each {unit}, {who} did best." for unit, who in best.items() if who]
        who = "all" if passed == own else text.joined((cell.sampler for cell in passed), len(own))
        return f"On {name}, {who} passed.{''.join(said)}"

    def __getitem__(self, key: str | tuple[str, str]) -> Cell:
        if isinstance(key, str) and len(self.samplers) == 1:
            key = key, self.samplers[0]
        cells: dict[Any, Cell] = {(cell.problem, cell.sampler): cell for cell in self.cells}
        return cells[key]

    def __iter__(self) -> Iterator[Cell]:
        return iter(self.cells)

    def to_frame(self) -> pd.DataFrame:
        """A row for each cell, indexed by problem and sampler."""
        rows = {(cell.problem, cell.sampler): cell.figures for cell in self.cells}
        return pd.DataFrame.from_dict(rows, "index").rename_axis(["problem", "sampler"])

    def table(self, sampler: str) -> text.TextTable:
        header = ["problem", "verdict", "error", "error √grad", "error √s", "true ESS", "claimed"]
        rows = [_row(cell) for cell in self.cells if cell.sampler == sampler]
        return text.TextTable(sampler, [*header, "seconds"], rows)

    def __repr__(self) -> str:
        lines = [f"Verdict: {self.verdict}", *text.wrapped(self.opening, "  ", "    ")]
        for table in map(self.table, self.samplers):
            lines += [f"{table.title}:", *text.aligned([table.header, *table.rows])]
        return text.printed([*lines, *text.wrapped([KEY], "  "), *text.wrapped(self._remarks())])

    def _repr_html_(self) -> str:
        tables = (notebook.table(self.table(name)) for name in self.samplers)
        lead = display.title(f"Verdict: {self.verdict}"), display.sentences(self.opening)
        return display.as_html(*lead, *tables, display.sentences([KEY, *self._remarks()]))

    def _remarks(self) -> Iterator[str]:
        """Each problem's best, every lost cell, and then the worst of the others."""
        yield from filter(None, map(self.on_problem, self.problems))
        trouble = [cell for cell in self.cells if cell.verdict != "pass"]
        trouble.sort(key=lambda cell: [None, "fail", "inconclusive"].index(cell.verdict))
        shown = _MOST_EXPLAINED + sum(not cell.trials for cell in trouble)
        yield from (
            f"{c.sampler} on {c.problem}: {' '.join(c.opening[:2])}" for c in trouble[:shown]
        )
        if rest := len(trouble[shown:]):
            yield f"Each cell's .opening, and the page of --out, explain {rest} more."

    def _of_sampler(self, name: str) -> str:
        own = [cell for cell in self.cells if cell.sampler == name]
        passed, said = sum(cell.verdict == "pass" for cell in own), []
        for verdict, verb in (
            ("fail", "failed"),
            ("inconclusive", "is inconclusive on"),
            (None, "gave no usable draws on"),
        ):
            if names := [cell.problem for cell in own if cell.verdict == verdict]:
                said.append(f" It {verb} {text.joined(names)}.")
        if lying := [cell.problem for cell in own if cell.overclaims]:
            said.append(f" Its ESS is clearly too high on {text.joined(lying)}.")
        return f"{name} passed {passed} of {len(own)}.{''.join(said)}"


def size(value: float) -> str:
    """An error."""
    return "" if math.isnan(value) else count(value) if 10 <= value < 1e6 else text.digits(value, 2)


def _least(values: dict[str, float]) -> str:
    """The samplers whose values cannot be told from the least."""
    known = sorted((name for name in values if math.isfinite(values[name])), key=values.__getitem__)
    alike = [name for name in known if values[name] <= _ALIKE * values[known[0]]]
    return text.joined(alike, len(values)) + " about equally" * (len(alike) > 1)


def _row(cell: Cell) -> list[str]:
    return [
        cell.problem,
        cell.tally,
        *map(size, (cell.error, cell.error_per_gradient, cell.error_per_second)),
        count(cell.implied_ess),
        "! " * cell.overclaims + count(cell.claimed_ess),
        size(cell.seconds),
    ]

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
    "error: a run's worst true error, in exact sds; the median over the seeds. error √grad, "
    "error √s: that × the root of the gradients, and of the seconds without compiling. They do not "
    "depend on a right sampler's number of draws, and less is better. true ESS: what the true "
    "errors imply. claimed: ArviZ's ESS of the same statistics, with ! if it is clearly too high."
)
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
        lines += [*text.wrapped([KEY], "  "), *text.wrapped(self._on_trouble())]
        return "\n".join(line.rstrip() for line in lines)

    def _repr_html_(self) -> str:
        tables = (notebook.table(self.table(name)) for name in self.samplers)
        lead = display.title(f"Verdict: {self.verdict}"), display.sentences(self.opening)
        return display.as_html(*lead, *tables, display.sentences([KEY, *self._on_trouble()]))

    def _on_trouble(self) -> Iterator[str]:
        """Every lost cell, and then the worst of the others."""
        trouble = [cell for cell in self.cells if cell.verdict != "pass"]
        trouble.sort(key=lambda cell: [None, "fail", "inconclusive"].index(cell.verdict))
        shown = _MOST_EXPLAINED + sum(not cell.trials for cell in trouble)
        yield from (f"{c.sampler} on {c.problem}: {c.opening[0]}" for c in trouble[:shown])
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


def _row(cell: Cell) -> list[str]:
    return [
        cell.problem,
        cell.verdict or "lost",
        *map(size, (cell.error, cell.error_per_gradient, cell.error_per_second)),
        count(cell.implied_ess),
        "! " * cell.overclaims + count(cell.claimed_ess),
        size(cell.seconds),
    ]

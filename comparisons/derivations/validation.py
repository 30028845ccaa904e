"""What a check of a derivation returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from analytic import display
from comparisons import text
from comparisons.verdicts import EXIT_CODES, Verdict, worst

if TYPE_CHECKING:
    from comparisons.run.printable import Comparison

_HEADER = ["", "", "largest error"]
_MARKS = {"pass": "right", "fail": "wrong", "inconclusive": "inconclusive"}


@dataclass(frozen=True)
class Outcome:
    """One of the user's functions or values, held against the exact answer."""

    name: str
    verdict: Verdict
    sentence: str  # what was found
    error: float | None = None  # the largest: relative for a function, and in sds for a value
    output: str | None = None  # the one that is wrong, with its position
    yours: float | None = None
    exact: float | None = None
    slips: dict[str, str] = field(default_factory=dict)  # by name; together they give `yours`
    example: dict[str, Any] = field(default_factory=dict)  # the smallest arguments that show it


@dataclass(frozen=True, repr=False)
class Validation:
    """What `check_formulas` and `check_values` return. It prints itself in plain words."""

    outcomes: tuple[Outcome, ...]  # in the order of the derivation
    advice: str  # what to do next or, after a pass, what it vouches for
    notes: tuple[str, ...] = ()
    sampled: "Comparison | None" = None  # of PyMC's draws against the user's answers

    @property
    def verdict(self) -> Verdict:
        return worst(outcome.verdict for outcome in self.outcomes)

    @property
    def exit_code(self) -> int:
        """0 for a pass, 1 for a fail and 3 for inconclusive, as on the command line."""
        return EXIT_CODES[self.verdict]

    @property
    def first_wrong(self) -> str | None:
        """The name of the first function or value that failed. Later ones may only follow it."""
        return self.failure.name if self.failure else None

    @property
    def failure(self) -> Outcome | None:
        """The outcome of `first_wrong`."""
        return next((outcome for outcome in self.outcomes if outcome.verdict == "fail"), None)

    @property
    def opening(self) -> list[str]:
        """What happened and what to do, in plain sentences."""
        ordered = sorted(self.outcomes, key=lambda outcome: outcome.verdict != self.verdict)
        return [*dict.fromkeys(outcome.sentence for outcome in ordered), self.advice]

    def __repr__(self) -> str:
        return text.printed(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"Verdict: {self.verdict}"
        yield from text.wrapped(self.opening, "  ", "    ")
        if self.failure and self.failure.example:
            yield f"The smallest example, for {self.failure.name}:"
            yield from (f"  {name} = {value}" for name, value in self.failure.example.items())
        yield from text.aligned([_HEADER, *self._rows()])
        yield from text.wrapped(self.notes)

    def _rows(self) -> list[list[str]]:
        return [
            [one.name, _MARKS[one.verdict], "" if one.error is None else f"{one.error:.2g}"]
            for one in self.outcomes
        ]

    def _repr_html_(self) -> str:
        return display.as_html(
            display.title(f"Verdict: {self.verdict}"),
            display.sentences(self.opening),
            display.table(_HEADER, self._rows()),
            display.sentences(self.notes),
        )

"""A result in one screen of text: its opening, the values behind it, and then the details."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from comparisons import opening, predictions, text
from comparisons.text import Table

if TYPE_CHECKING:
    from comparisons.judge.results import Comparison
    from comparisons.run import Run

_MOST_FINDINGS = 12


def of_comparison(test: "Comparison") -> Iterator[str]:
    yield f"Verdict: {test.verdict}"
    yield from _lead(test.opening, test, "t")
    yield "Details:"
    yield f"  {test.headline()}"
    yield from _differing(test, most=10)
    yield from text.wrapped(unsaid(test.notes, test.opening))


def of_run(run: "Run") -> Iterator[str]:
    yield f"Verdict: {run.verdict}" if run.verdict else "Diagnostics only"
    yield from _lead(run.opening, run.featured, run.response)
    if tables := predictions.tables(run):
        yield from text.side_by_side(tables)
        yield from text.wrapped(filter(None, [predictions.key(run), tables[0].remark]), "  ")
    if run.model and not opening.assumed(run.featured):
        yield f"Model: {run.model.rows:,} rows, {len(run.model.columns):,} columns"
        yield from (f"  {line}" for line in priors(run.model.scales, run.model.own_priors))
    if estimates := estimated(run):
        yield f"EM: {estimates}"
    for test in (*run.comparisons, *filter(None, [run.calibration])):
        yield test.headline()  # type: ignore[attr-defined]
    if run.featured:
        yield from _differing(run.featured, most=3)
    yield from text.wrapped(remarks(run))


def _lead(sentences: Sequence[str], test: "Comparison | None", response: str) -> Iterator[str]:
    yield from text.wrapped(sentences, "  ", "    ")
    if stated := opening.assumed(test, response):
        yield from text.wrapped(stated[:1], "  ", "    ")
        yield from text.wrapped(stated[1], "      ", "        ")
    if table := findings(test):
        yield from text.aligned([table.header, *table.rows])


def findings(test: "Comparison | None") -> Table | None:
    """All that differs, if the opening has no room for it."""
    found = test.explanation.findings if test and test.verdict == "fail" else ()
    if len(found) <= opening.MOST_FINDINGS:
        return None
    rows = [[f.what.removeprefix("the "), *f.values, f.direction] for f in found[:_MOST_FINDINGS]]
    more = [["and more", "", "", ""]] if found[_MOST_FINDINGS:] else []
    return Table("what differs", ["", "sampled", "exact", ""], rows + more)


def _differing(test: "Comparison", most: int) -> Iterator[str]:
    shown = test.telling[:most]
    rows = [
        [test.label(c.quantity), c.statistic, f"{c.error:+.3g}", f"{c.z:+.4g}", f"{c.critical:.1f}"]
        for c in shown
    ]
    if rows:
        yield from text.aligned([["quantity", "statistic", "error/sd", "z", "bound"], *rows])
    if rest := len(test.differing) - len(shown):
        yield f"  and {rest:,} more"


def unsaid(notes: Sequence[str], sentences: Sequence[str]) -> list[str]:
    said = " ".join(sentences)
    return [note for note in notes if note not in said]


def remarks(run: "Run") -> list[str]:
    """The run's notes that its opening has not said. One that holds for each test is said once."""
    by_note = defaultdict(list)
    for test in run.comparisons:
        for note in test.notes:
            by_note[note].append(test.name)
    own = [
        note if len(names) == len(run.comparisons) else f"{names[0]}: {note}"
        for note in unsaid(list(by_note), run.opening)
        for names in [by_note[note]]
    ]
    return [*own, *unsaid(run.own_notes, run.opening)]


def estimated(run: "Run") -> str:
    """The scales that EM found. Those that the user gave are no estimates."""
    if run.estimates is None or run.model is None or not run.model.free:
        return ""
    found = vars(run.estimates)
    scales = [
        f"{symbol} = {found[f'{which}_precision']:.4g} ({which} sd {found[f'{which}_sd']:.4g})"
        for which, symbol in predictions.SYMBOLS.items()
        if which in run.model.free
    ]
    return f"{', '.join(scales)}; {run.estimates.status}"


def priors(scales: Mapping[str, str], own: Mapping[str, str]) -> list[str]:
    by_prior = defaultdict(list)
    for name, prior in own.items():
        by_prior[prior].append(name)
    columns = [
        f"{', '.join(names[:4])}{f' and {len(names) - 4} more' if names[4:] else ''} ~ {prior}"
        for prior, names in by_prior.items()
    ]
    rest = [f"and {len(columns) - 4} more own priors"] if columns[4:] else []
    return [*(f"{which} {scale}" for which, scale in scales.items()), *columns[:4], *rest]

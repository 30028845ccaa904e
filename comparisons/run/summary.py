"""A result in one screen of text: its opening, the values behind it, and then the details."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from analytic.spec.scales import NOISE, WEIGHT, symbol
from comparisons import text
from comparisons.judge.judgement import Judgement
from comparisons.run import concerns, opening, predictions
from comparisons.run.run_values import RunValues
from comparisons.text import TextTable

_MOST_FINDINGS = 12


def of_comparison(test: Judgement) -> Iterator[str]:
    yield f"Verdict: {test.verdict}"
    yield from _lead(opening.of_comparison(test), test, "t")
    yield "Details:"
    yield f"  {test.headline()}"
    yield from _differing(test, most=10)
    yield from text.wrapped(opening.unsaid(test.notes, test))


def of_run(run: RunValues) -> Iterator[str]:
    yield f"Verdict: {run.verdict}" if run.verdict else "Diagnostics only"
    yield from _lead(opening.of_run(run), run.featured, run.response)
    if warnings := concerns.warnings(run):
        yield "Warnings about the model:"
        yield from text.wrapped(warnings)
    if tables := predictions.tables(run):
        yield from text.side_by_side(tables)
        yield from text.wrapped(filter(None, [predictions.key(run), tables[0].remark]), "  ")
    if run.model and not opening.assumed(run.featured):
        yield f"Model: {run.model.rows:,} rows, {len(run.model.columns):,} columns"
        yield from (
            f"  {line}" for line in text.prior_lines(run.model.stated, run.model.own_priors)
        )
    if estimates := estimated(run):
        yield from text.wrapped([f"EM: {estimates}"], "", "  ")
    for test in (*run.comparisons, *filter(None, [run.calibration])):
        yield test.headline()  # type: ignore[attr-defined]
    if run.featured:
        names = predictions.labels(run, run.featured)
        yield from _differing(dataclasses.replace(run.featured, names=names), most=3)
    if table := ranking(run):
        yield from text.aligned([table.header, *table.rows])
    yield from text.wrapped(remarks(run))


def ranking(run: RunValues) -> TextTable | None:
    rows = [
        [
            f.name,
            *(f"{v:.1f}" for v in (f.elpd, f.se, f.difference, f.difference_se)),
            str(f.unreliable),
        ]
        for f in run.exhibits.ranking or ()
    ]
    header = ["fit", "elpd by LOO", "its se", "difference", "its se", "rows with a high k"]
    return TextTable("ranking", header, rows) if rows else None


def _lead(sentences: Sequence[str], test: Judgement | None, response: str) -> Iterator[str]:
    yield from text.wrapped(sentences, "  ", "    ")
    if stated := opening.assumed(test, response):
        yield from text.wrapped(stated[:1], "  ", "    ")
        yield from text.wrapped(stated[1], "      ", "        ")
    if table := findings(test):
        yield from text.aligned([table.header, *table.rows])


def findings(test: Judgement | None) -> TextTable | None:
    """All that differs, if the opening has no room for it."""
    found = test.explanation.findings if test and test.verdict == "fail" else ()
    if test is None or len(found) <= opening.MOST_FINDINGS:
        return None
    rows = [[f.what.removeprefix("the "), *f.values, f.direction] for f in found[:_MOST_FINDINGS]]
    more = [["and more", "", "", ""]] if found[_MOST_FINDINGS:] else []
    return TextTable("what differs", ["", "sampled", test.words.adjective, ""], rows + more)


def _differing(test: Judgement, most: int) -> Iterator[str]:
    shown = test.telling[:most]
    rows = [
        [test.label(c.quantity), c.statistic, f"{c.error:+.3g}", f"{c.z:+.4g}", f"{c.critical:.1f}"]
        for c in shown
    ]
    if rows:
        yield from text.aligned([["quantity", "statistic", "error/sd", "z", "bound"], *rows])
    if rest := len(test.differing) - len(shown):
        yield f"  and {rest:,} more"


def remarks(run: RunValues) -> list[str]:
    """The run's notes that its opening and its warnings lack. One of every test is said once."""
    by_note = defaultdict(list)
    for test in run.comparisons:
        for note in test.notes:
            by_note[note].append(test.name)
    own = [
        note if len(names) == len(run.comparisons) else f"{names[0]}: {note}"
        for note in opening.unsaid(by_note, run)
        for names in [by_note[note]]
    ]
    others = (note for note in run.own_notes if note not in concerns.cautions(run))
    return [*own, *opening.unsaid(others, run)]


def estimated(run: RunValues) -> str:
    """The scales that EM found. Those that the user gave are no estimates."""
    if run.estimates is None or run.model is None or not run.model.free:
        return ""
    sds = {name: run.estimates.sds[name] for name in run.model.free}
    scales = [
        f"{symbol(n)} = {sd**-2 if sd else math.inf:.4g} ({n} sd {sd:.4g})" for n, sd in sds.items()
    ]
    if len(run.model.scales) > 2 or {*sds} - {WEIGHT, NOISE}:
        scales = [f"{name} sd {sd:.4g}" for name, sd in sds.items()]
        scales += [f"{name} {value:.3g}" for name, value in run.estimates.correlations.items()]
    return f"{', '.join(scales)}; {run.estimates.status}"

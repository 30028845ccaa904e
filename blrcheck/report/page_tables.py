"""The report's tables. A long one shows its worst rows and a sample of the rest, and says so."""

import dataclasses
import math
from collections.abc import Callable, Sequence

from blrcheck.report import caveats
from blrcheck.storage import estimates_csv
from comparisons.judge.diagnostics import Diagnostics, Health
from comparisons.judge.judgement import Check, Judgement
from comparisons.run import concerns, parameters, predictions
from comparisons.run.figure_values import Sensitivity
from comparisons.run.parameters import MOST_LISTED, Parameter, column_or
from comparisons.run.printable import Comparison, Run
from comparisons.run.run_values import Predictive
from comparisons.text import TextTable, beside, digits, spread

type Label = Callable[[str], str]  # from our name for a quantity to the user's

_EACH_TERM, _MOST_FLAGGED, _MOST_PREDICTED = 20, 20, 200
_SENSITIVITY = (
    "How far a posterior would move if the prior, or the likelihood, counted twice, as a "
    "Jensen-Shannon distance. For a normal, 0.05 is a shift of about a third of an sd."
)
_PLAINLY = {
    "sizes": "being large together",
    "spread": "the first's spread along the second",
    "E step": "mean, as EM uses it",
}


def _some[Item](
    items: Sequence[Item], badness: Callable[[Item], float], most: int
) -> tuple[list[Item], str]:
    if len(items) <= most:
        return list(items), ""
    ordered, half = sorted(items, key=badness, reverse=True), most // 2
    sample = [ordered[half + index] for index in spread(len(items) - half, half)]
    remark = f"Of {len(items):,} rows, these are the {half} worst and a sample of {half}."
    return ordered[:half] + sample, remark


def _or_none(value: float, text: str) -> str:
    return text if math.isfinite(value) else "none"


def worst_rhat(health: Health) -> Diagnostics:
    """The largest. One that could not be computed is worse than any."""
    return max(health.rows, key=lambda row: math.inf if math.isnan(row.rhat) else row.rhat)


def label_of(run: Run, test: Judgement) -> Label:
    named = dataclasses.replace(test, names=predictions.labels(run, test))
    return lambda quantity: " × ".join(map(column_or, named.label(quantity).split(" × ")))


def answer_name(test: Judgement) -> str:
    return "after the moves" if test.method == "moves" else "exact"


def main_estimates(run: Run) -> TextTable:
    terms = parameters.by_term(run)
    shown, count = parameters.main(terms), sum(map(len, terms.values()))
    header, columns, said = ["mean", "89% interval"], [0, 1, 3], _whose(run)
    if any(one.answer for one in shown) and (test := run.comparisons[-1]).method == "exact":
        header, columns = [*header, "exact mean"], [*columns, 4]
        if test.verdict != "pass":  # so the exact values are the findings
            header, columns = ["exact mean", "exact 89%", "draws' mean"], [0, 4, 6, 1]
            said = (
                "Use the exact values. They are of the model as it is stated here, not the draws."
            )
    rows = [[cells[column] for column in columns] for cells in map(_cells, shown)]
    rest = f" All {count:,} are under Estimates." * (count > len(shown))
    return TextTable("Main estimates", ["parameter", *header], rows, said + rest)


def estimates(run: Run) -> TextTable:
    """Every one or, if they are too many, an equal share of each term."""
    terms = parameters.by_term(run)
    count, remark = sum(map(len, terms.values())), _whose(run)
    shown = [one for term in terms.values() for one in term]
    if count > MOST_LISTED:
        each = (parameters.by_rank(term, _EACH_TERM) for term in terms.values())
        shown = [one for term in each for one in term][:MOST_LISTED]
        remark += (
            f" These are {len(shown)} of them: up to {_EACH_TERM} levels of each term, evenly "
            f"spaced in rank from the lowest to the highest. All are in {estimates_csv.NAME}, "
            "beside this page."
        )
    header = ["parameter", "mean", "sd", "89% interval"]
    if any(one.answer for one in shown):
        whose = run.comparisons[-1].words.adjective
        header += [f"{whose} mean", f"{whose} sd", f"{whose} 89%"]
        remark += (
            " The moved values are those of the draws after the moves, and are no exact answer."
            * (whose == "moved")
        )
    rows = [_cells(one)[: len(header)] for one in shown]
    return TextTable(f"The {count:,} estimates", header, rows, remark)


def _whose(run: Run) -> str:
    said = "From the draws" + " with hyperpriors" * (len(run.comparisons) > 1) + "."
    said += " Only the variables that were asked for are shown." * bool(run.shown)
    return said + caveats.despite_trouble(run)


def _cells(one: Parameter) -> list[str]:
    """Its label, and a mean, an sd and an interval from the draws and then from their answer."""
    sides = [(one.drawn.mean, one.drawn.sd, one.drawn.lower, one.drawn.upper)]
    if raw := one.answer:
        sides.append((raw.exact_mean, raw.exact_sd, raw.exact_low, raw.exact_high))
    # Under heavy tails the interval is a better guide than the sd to the digits that matter.
    sizes = ((high - low) / 3 for *_, low, high in sides)
    size = min((one for one in sizes if 0 < one < math.inf), default=abs(one.drawn.mean) or 1.0)
    places, cells = 1 - math.floor(math.log10(size)), [one.label]

    def spelt(value: float) -> str:
        is_plain = places < 7 and abs(value) < 1e9
        return _or_none(value, f"{value:z.{max(places, 0)}f}" if is_plain else beside(value, size))

    for mean, sd, low, high in sides:
        cells += [spelt(mean), spelt(sd), _or_none(low + high, f"{spelt(low)} to {spelt(high)}")]
    return cells + [""] * 3 * (raw is None)


def influential(run: Run) -> TextTable:
    high, rows = concerns.high_k(run) if concerns.are_draws_trusted(run) else [], run.exhibits.rows
    if rows is None:
        return TextTable("", [], [])
    high = high[:_MOST_FLAGGED]
    cells = [
        [str(rows.numbers[index]), *rows.cells(index), _or_none(k, f"{k:.2f}")]
        for index, (_, k) in zip(rows.indices(place for place, _ in high), high, strict=True)
    ]
    remark = "Rows are counted from 1, as everywhere on this page."
    remark += f" These are the {_MOST_FLAGGED} highest." * (len(high) == _MOST_FLAGGED)
    return TextTable("The rows with a high Pareto k", ["row", *rows.columns, "k"], cells, remark)


def predicted(run: Run) -> TextTable:
    """Each prediction of the fullest model, by its row."""
    found, points = run.comparisons[-1].predictions if run.comparisons else None, run.points
    if found is None or points is None:
        return TextTable("", [], [])
    chosen, rows = spread(len(points.places), _MOST_PREDICTED), []
    for i in chosen:
        sds = math.sqrt(found.exact_var[i]), math.sqrt(found.sampled_var[i])
        means = (beside(mean, min(sds)) for mean in (found.exact_mean[i], found.sampled_mean[i]))
        rows.append([str(points.numbers[i]), *points.cells(i), *means, *map(digits, sds)])
    header = [points.noun, *points.columns, "exact mean", "sampled", "exact sd", "sampled"]
    some = f"These are {len(chosen)} of {len(points.places):,}, evenly spaced." * (
        len(chosen) < len(points.places)
    )
    return TextTable(f"The predictions at {len(chosen)} {points.noun}s", header, rows, some)


def chains(health: Health, title: str, label: Label = str, shown: Sequence[str] = ()) -> TextTable:
    def badness(row: Diagnostics) -> float:
        return math.inf if row is worst or math.isnan(row.ess) else -row.ess

    worst = worst_rhat(health) if health.rows else None
    rows, remark = _some(parameters.chosen(health.rows, shown), badness, 30)
    header = ["parameter", "bulk ESS", "tail ESS", "R-hat"]
    cells = [
        [
            label(r.name),
            f"{r.ess_bulk:,.0f}",
            f"{r.ess_tail:,.0f}",
            _or_none(r.rhat, f"{r.rhat:.3f}"),
        ]
        for r in rows
    ]
    return TextTable(title, header, cells, remark)


def _badness(check: Check) -> float:
    return check.severity if check.is_computed else math.inf


def checks(test: Comparison, label: Label = str, setting: str = "") -> TextTable:
    listed = [c for c in test.checks if not (c.agrees and parameters.is_density(c.quantity))]
    rows, remark = _some(sorted(listed, key=_badness, reverse=True), _badness, 400)
    if left := len(test.checks) - len(listed):
        remark += f" The {left:,} checks of saved log densities that agree are not listed."
    if test.differing:
        remark += " One wrong mean or sd also sets off the checks of all that is made from it."
    header = ["quantity", "statistic", "result", "error / sd", "MCSE", "z", "bound", "resolution"]
    cells = [
        [
            label(c.quantity),
            _PLAINLY.get(c.statistic, c.statistic),
            "✗ differs" if c.differs else "✓ agrees" if c.agrees else "? not computed",
            f"{c.error:+.4f}" if abs(c.error) < 100 else f"{c.error:+.2g}",
            f"{c.mcse:.2g}",
            f"{c.z:+.3g}",
            f"{c.critical:.1f}",
            "–"
            if c.resolution is None
            else f"{c.resolution:.3f}"
            if c.resolution < 1
            else "over 1",
        ]
        for c in rows
    ]
    title = f"The {len(test.checks):,} checks {setting}".rstrip() + ", the worst first"
    return TextTable(title, header, cells, remark)


def gap(run: Run, found: Predictive) -> TextTable:
    """From m(x) and s²(x) to the exact answer with hyperpriors, and from that to the draws."""
    places = (
        run.inputs.at if run.inputs else run.points.numbers if run.points else range(len(found.m))
    )
    axis = run.inputs.name if run.inputs else run.points.noun if run.points else "point"
    header = [axis, "exact mean − m(x)", "sampled − exact", "MCSE"]
    header += ["exact var − s²(x)", "sampled − exact", "MCSE"]
    columns = [
        (found.m, found.exact_mean, found.sampled_mean, found.mcse_mean),
        (found.s2, found.exact_var, found.sampled_var, found.mcse_var),
    ]
    rows = []
    for i in spread(len(found.m), 50):
        parts = [
            (full[i] - plain[i], drawn[i] - full[i], mcse[i])
            for plain, full, drawn, mcse in columns
        ]
        rows.append(
            [
                f"{places[i]:.{5 if run.inputs else 12}g}",
                *(_or_none(v, f"{v:.2g}") for part in parts for v in part),
            ]
        )
    return TextTable("The gap and the sampling error, at each point", header, rows)


def sensitivity(found: Sequence[Sensitivity], label: Label) -> TextTable:
    rows, remark = _some(found, lambda one: one.prior, 30)
    cells = [
        [
            column_or(label(one.name)),
            f"{one.prior:.3f}",
            "lost in noise" if math.isnan(one.likelihood) else f"{one.likelihood:.3f}",
        ]
        for one in rows
    ]
    header = ["quantity", "to the prior", "to the likelihood"]
    return TextTable("Sensitivity of each quantity", header, cells, f"{_SENSITIVITY} {remark}")

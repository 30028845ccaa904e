"""The report's tables. A long one shows its worst rows and a sample of the rest, and says so."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from comparisons import summary
from comparisons.diagnostics import Health
from comparisons.judge.results import Comparison
from comparisons.records import Predictive, Sensitivity
from comparisons.run import Run
from comparisons.summary import beside, digits


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    remark: str = ""


def _some[Item](
    items: Sequence[Item], badness: Callable[[Item], float], most: int
) -> tuple[list[Item], str]:
    if len(items) <= most:
        return list(items), ""
    ordered, half = sorted(items, key=badness, reverse=True), most // 2
    sample = [ordered[half + index] for index in summary.spread(len(items) - half, half)]
    return ordered[
        :half
    ] + sample, f"Of {len(items):,} rows, these are the {half} worst and a sample of {half}."


def _or_none(value: float, text: str) -> str:
    return text if math.isfinite(value) else "none"


def chains(health: Health, title: str) -> Table:
    rows, remark = _some(health.rows, lambda row: -row.ess, 30)
    header = ["quantity", "mean", "sd", "5.5%", "94.5%", "bulk ESS", "tail ESS", "R-hat"]
    cells = [
        [
            r.name,
            beside(r.mean, r.sd),
            digits(r.sd, 3),
            beside(r.lower, r.sd),
            beside(r.upper, r.sd),
            f"{r.ess_bulk:,.0f}",
            f"{r.ess_tail:,.0f}",
            _or_none(r.rhat, f"{r.rhat:.3f}"),
        ]
        for r in rows
    ]
    return Table(title, header, cells, remark)


def checks(test: Comparison) -> Table:
    ordered = sorted(test.checks, key=lambda check: -check.severity)
    rows, remark = _some(ordered, lambda check: check.severity, 400)
    header = [
        "quantity",
        "statistic",
        "result",
        "error / sd",
        "MCSE",
        "z",
        "bound",
        "resolution",
        "scale",
    ]
    cells = [
        [
            c.quantity,
            c.statistic,
            "✗ differs" if c.differs else "✓ agrees",
            f"{c.error:+.4f}" if abs(c.error) < 100 else f"{c.error:+.2g}",
            f"{c.mcse:.2g}",
            f"{c.z:+.3g}",
            f"{c.critical:.1f}",
            "guard" if c.resolution is None else f"{c.resolution:.3f}",
            c.scale,
        ]
        for c in rows
    ]
    return Table(
        f"The {len(test.checks):,} checks of {test.name}, the worst first", header, cells, remark
    )


def moments(test: Comparison) -> Table:
    rows, remark = _some(
        test.moments, lambda raw: abs(raw.sampled_mean - raw.exact_mean) / (raw.mcse_mean or 1), 120
    )
    header = ["quantity", "exact mean", "sampled", "MCSE", "exact sd", "sampled", "MCSE"]
    cells = [
        [
            r.quantity,
            _or_none(r.exact_mean, beside(r.exact_mean, r.exact_sd)),
            beside(r.sampled_mean, r.sampled_sd),
            f"{r.mcse_mean:.2g}",
            _or_none(r.exact_sd, digits(r.exact_sd)),
            digits(r.sampled_sd),
            f"{r.mcse_sd:.2g}",
        ]
        for r in rows
    ]
    caution = (
        'Checks on normal scores do not certify these. "none" is a moment that does not exist.'
    )
    return Table(f"Raw moments of {test.name}", header, cells, f"{caution} {remark}")


def headline_numbers(run: Run, found: Predictive) -> Table:
    header, *rows = summary.predictive_rows(run, found, most=5)
    return Table("", header, rows)


def gap(run: Run, found: Predictive) -> Table:
    """sampled − plug-in, split into the plug-in's exact error and Monte Carlo error."""
    places = run.inputs.at if run.inputs else range(len(found.m))
    header = [
        run.inputs.name if run.inputs else "point",
        "mean: plug-in's error",
        "Monte Carlo",
        "MCSE",
    ]
    header += ["variance: plug-in's error", "Monte Carlo", "MCSE"]
    columns = [
        (found.m, found.exact_mean, found.sampled_mean, found.mcse_mean),
        (found.s2, found.exact_var, found.sampled_var, found.mcse_var),
    ]
    rows = []
    for i in summary.spread(len(found.m), 50):
        parts = [
            (full[i] - plain[i], drawn[i] - full[i], mcse[i])
            for plain, full, drawn, mcse in columns
        ]
        rows.append(
            [f"{places[i]:.5g}", *(_or_none(v, f"{v:.2g}") for part in parts for v in part)]
        )
    return Table("The gap between the draws and the plug-in, split", header, rows)


def sensitivity(found: Sequence[Sensitivity]) -> Table:
    rows, remark = _some(found, lambda one: one.prior, 30)
    cells = [[one.name, f"{one.prior:.3f}", f"{one.likelihood:.3f}"] for one in rows]
    return Table(
        "Sensitivity of each quantity",
        ["quantity", "to the prior", "to the likelihood"],
        cells,
        remark,
    )

"""A run in one screen of text."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from comparisons.records import Predictive
    from comparisons.run import Run

_WIDTH = 100


def lines(run: "Run") -> Iterator[str]:
    yield f"Verdict: {run.verdict}" if run.verdict else "Diagnostics only: no agreement is claimed."
    headlines = [test.headline() for test in run.comparisons]
    headlines += [part.headline() or "" for part in (run.predictive, run.calibration) if part]
    yield from (f"  {headline}" for headline in headlines if headline)
    if run.health:
        state = (
            "problems below"
            if run.health.problems or run.health.divergences
            else "no problem found"
        )
        yield f"  {run.health.chains} × {run.health.draws:,} draws: {state}"
    if run.model:
        yield f"Model: {run.model.rows:,} rows, {len(run.model.columns):,} columns"
        yield from (f"  {line}" for line in priors(run.model.scales, run.model.own_priors))
    if found := run.estimates:
        scales = f"β = {found.noise_precision:.4g} (noise sd {found.noise_sd:.4g})"
        if found.weight_precision is not None:
            scales = f"α = {found.weight_precision:.4g} (weight sd {found.weight_sd:.4g}), {scales}"
        yield f"EM: {scales}; {found.status}"
    if run.predictive:
        yield from table(predictive_rows(run, run.predictive, most=5))
    if run.featured and run.featured.verdict != "pass":
        yield from run.featured.table(most=3)
    yield from wrapped(run.notes)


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


def spread(count: int, most: int) -> list[int]:
    """Up to `most` of `count` positions, evenly spaced."""
    return [int(index) for index in np.linspace(0, count - 1, min(count, most)).round()]


def predictive_rows(run: "Run", found: "Predictive", most: int) -> list[list[str]]:
    """A header, then m(x) and s²(x) beside the sampled mean and variance."""
    places = run.inputs.at if run.inputs else range(len(found.m))
    rows = [
        [run.inputs.name if run.inputs else "point", "m(x)", "sampled mean", "s²(x)", "sampled var"]
    ]
    for i in spread(len(found.m), most):
        means = (beside(value[i], found.s2[i] ** 0.5) for value in (found.m, found.sampled_mean))
        rows.append(
            [
                f"{places[i]:.6g}" if abs(places[i]) > 99 else f"{places[i]:.3g}",
                *means,
                digits(found.s2[i]),
                digits(found.sampled_var[i]),
            ]
        )
    return rows


def beside(value: float, sd: float) -> str:
    """A value with enough digits to show a hundredth of its sd."""
    ratio = abs(value) / sd if sd > 0 else 0
    return digits(value, int(np.clip(np.log10(ratio) + 3, 4, 15)) if 0 < ratio < np.inf else 4)


def digits(value: float, count: int = 4) -> str:
    """Significant digits, trailing zeros among them."""
    return f"{value:#.{count}g}".removesuffix(".")


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.rjust, row, widths)) for row in rows]


def wrapped(notes: Sequence[str]) -> list[str]:
    options = {"initial_indent": "- ", "subsequent_indent": "  ", "break_on_hyphens": False}
    return [line for note in notes for line in textwrap.wrap(note, _WIDTH, **options)]  # type: ignore[arg-type]

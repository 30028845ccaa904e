"""Gather judged draws, the plug-in and the exhibits into a `Run`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr

from analytic import Model, Posterior
from analytic.spec.rows import Rows
from comparisons import text
from comparisons.regression import figure_builder, plug_in_gap
from comparisons.regression.selection import Sample
from comparisons.run.printable import Comparison, Run
from comparisons.run.run_values import ModelCard, Provenance
from comparisons.verdicts import worst

DEFAULT_POINTS = 50


@dataclass(frozen=True, eq=False)
class Tested:
    exact: Posterior
    comparison: Comparison
    tree: xr.DataTree
    sample: Sample
    notes: tuple[str, ...] = ()


def some_rows(model: Model) -> Rows:
    return model.rows[np.array(text.spread(model.summary.count, DEFAULT_POINTS))]


def assemble(
    kind: Literal["compare", "check"],
    estimated: Posterior | None,
    tests: Sequence[Tested],
    provenance: Provenance,
    notes: Sequence[str],
) -> Run:
    """`estimated` is the plug-in's fit, if it has one. The last test is of the fullest model."""
    last = tests[-1]
    verdict = worst(test.comparison.verdict for test in tests)
    featured = next(test for test in reversed(tests) if test.comparison.verdict == verdict)
    remarks = [
        *(estimated.notes if estimated else ()),
        *notes,
        *(n for t in tests for n in t.notes),
    ]
    remarks += [note for note in last.exact.notes if not (estimated and "--prior" in note)]
    remarks += plug_in_gap.of_variational(last.exact, last.sample)
    shown, densities = figure_builder.of_run(
        estimated,
        last.exact,
        featured.exact,
        featured.sample,
        featured.comparison,
        provenance.seed or 0,
    )
    if densities is not None:
        featured.tree["log_density"] = densities
    return Run(
        kind=kind,
        provenance=provenance,
        remarks=tuple(dict.fromkeys(remarks)),
        model=ModelCard.of(last.exact.model),
        estimates=plug_in_gap.describe(estimated) if estimated else None,
        comparisons=tuple(test.comparison for test in tests),
        predictive=plug_in_gap.measure(estimated, last.exact, last.sample, last.comparison)
        if estimated
        else None,
        exhibits=shown,
        draws={test.comparison.name: test.tree for test in tests},
    )

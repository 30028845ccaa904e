"""A run of a formula's model, in the formula's own words and with its table's own rows."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from blrcheck.formulas.groups import Grouping
from comparisons.run import predictions
from comparisons.run.figure_values import NamedRows
from comparisons.run.printable import Run


def with_facts(run: Run, spec: Any, groupings: Sequence[Grouping], notes: Sequence[str]) -> Run:
    """`spec` is formulaic's, of the plain terms."""
    assert run.statement is not None
    levels = {one.term.name: len(one.levels) for one in groupings}
    facts = {
        "Formula": run.formula,
        **run.statement.facts,
        "Groups": ", ".join(f"{name} has {count:,} levels" for name, count in levels.items()),
        "Reference levels": ", ".join(_references(spec)),
    }
    statement = dataclasses.replace(
        run.statement,
        facts={heading: fact for heading, fact in facts.items() if fact},
        cautions=tuple(dict.fromkeys([*notes, *run.statement.cautions])),
    )
    return dataclasses.replace(run, statement=statement)


def with_rows(run: Run, data: pd.DataFrame, new: pd.DataFrame | None) -> Run:
    """The tables have the predictors of the data, and of any new rows that were predicted at."""

    def named(rows: NamedRows | None) -> NamedRows | None:
        if rows is None or (table := data if rows.observed else new) is None:
            return rows
        found = NamedRows.of(table, rows.places)
        return dataclasses.replace(found, response=run.response, observed=rows.observed)

    exhibits = dataclasses.replace(run.exhibits, rows=named(run.exhibits.rows))
    return predictions.at_points(dataclasses.replace(run, exhibits=exhibits), named(run.points))


def _references(spec: Any) -> Iterator[str]:
    """The level of each factor that has no column, where the factor is coded so."""
    factors = (one for term in spec.structure for part in term.scoped_terms for one in part.factors)
    reduced = {one.factor.expr for one in factors if one.reduced}
    for factor in (factor for factor in spec.factor_contrasts if factor.expr in reduced):
        coding = spec.factor_contrasts[factor].get_coding_matrix(reduced_rank=True)
        yield from (f"{factor} = {level}" for level in coding.index[~coding.any(axis=1)])

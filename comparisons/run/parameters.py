"""A run's parameters, term by term in the model's order, with their estimates."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from comparisons.judge.diagnostics import Diagnostics, Health
from comparisons.judge.judgement import RawMoments
from comparisons.run.run_values import RunValues
from comparisons.text import spread

MOST_LISTED = 500  # on a page; a table of more goes to a file beside it
_MOST_MAIN = 14
_LEVEL = re.compile(r"\[([^\[\]]*)\]")
_DENSITIES = ("log_lik", "lprior")  # which Stan's draws hold among their parameters


@dataclass(frozen=True)
class Parameter:
    label: str
    level: str  # within its term, or "" if it is a term by itself
    drawn: Diagnostics
    answer: RawMoments | None  # the exact values, or those of the moved draws


type Term = Sequence[Parameter]


def term_and_level(name: str) -> tuple[str, str]:
    """As ("1|g", "a") for 1|g[a], and ("g:x", "T.b") for g[T.b]:x."""
    return _LEVEL.sub("", name), ", ".join(_LEVEL.findall(name))


def is_density(name: str) -> bool:
    return name.partition("[")[0] in _DENSITIES


def column_or(name: str) -> str:
    """Among a regression's weights, a column's own name is enough."""
    is_column = name.startswith("weights[") and not name[8:-1].isdecimal()
    return name[8:-1] if is_column else name


def by_term(run: RunValues) -> dict[str, Term]:
    """Those of the fullest model, which is the last. With `var_names`, only those."""
    test = run.comparisons[-1] if run.comparisons else None
    health = test.health if test else run.health
    answers = {raw.quantity: raw for raw in test.moments} if test else {}
    rows, terms = chosen(health.rows if health else (), run.shown), defaultdict(list)
    if run.model:  # whose scales come first in the checks, and last in a formula
        rows = sorted(rows, key=lambda row: not row.name.startswith("weights["))
    for row in rows:
        ours, theirs = column_or(row.name), column_or(test.label(row.name) if test else row.name)
        is_both = run.model and ours not in (row.name, theirs)  # as x and beta[2] are one weight
        term, level = term_and_level(ours if is_both else theirs)
        label = f"{ours} ({theirs})" if is_both else theirs
        terms[term].append(Parameter(label, level, row, answers.get(row.name)))
    return dict(terms)


def main(terms: dict[str, Term]) -> list[Parameter]:
    """The smallest terms, whole, as far as a short table holds them."""
    kept, room = set(), _MOST_MAIN
    for name in sorted(terms, key=lambda name: len(terms[name])):
        if (room := room - len(terms[name])) >= 0:
            kept.add(name)
    every = [one for name, term in terms.items() if name in kept or not kept for one in term]
    return every[:_MOST_MAIN]


def by_rank(term: Term, most: int) -> Term:
    """All of its levels or else, in their own order, some that are evenly spaced in rank."""
    ranked = sorted(range(len(term)), key=lambda k: term[k].drawn.mean)
    return [term[k] for k in sorted(ranked[rank] for rank in spread(len(term), most))]


def slowest(health: Health, shown: Collection[str]) -> list[Diagnostics]:
    """Those that vary, by their effective draws. One that shows the run's trouble comes first."""

    def order(row: Diagnostics) -> tuple[bool, float]:
        return row.name != health.trouble.quantity, 0 if math.isnan(row.ess) else row.ess

    return sorted((row for row in chosen(health.rows, shown) if row.sd > 0), key=order)


def chosen(rows: Sequence[Diagnostics], shown: Collection[str]) -> Sequence[Diagnostics]:
    """Those that were asked for, or else all but the saved log densities."""
    names = set(shown)
    asked = [row for row in rows if row.name in names]
    return asked or [row for row in rows if not is_density(row.name)] or rows

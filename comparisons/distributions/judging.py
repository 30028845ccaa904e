"""Judge draws against a dict of SciPy's distributions."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from analytic import InputError
from comparisons.distributions import cases
from comparisons.distributions.law import Law
from comparisons.distributions.laws import law_of
from comparisons.draws.reader import Draws
from comparisons.judge.findings import explain
from comparisons.judge.verdict import judge
from comparisons.run.judged import Judged
from comparisons.run.printable import Comparison


def laws_of(exact: Mapping[Any, Any]) -> dict[cases.Key, Law]:
    if not exact:
        raise InputError("There is nothing to check: no exact distribution was given.")
    keys = (tuple(map(str, key)) if isinstance(key, tuple) else str(key) for key in exact)
    return {k: law_of(cases.title(k), one) for k, one in zip(keys, exact.values(), strict=True)}


def judged(
    draws: Any, exact: Mapping[Any, Any], tolerance: float, independent: bool, seed: int
) -> Judged:
    laws = laws_of(exact)
    shapes = cases.shapes(laws)
    found = Draws(draws, shapes, independent=independent)
    case, theirs, dependence = cases.case_of(found, laws, seed)
    result = Comparison(**vars(judge("draws", case, tolerance)))
    if result.differing:
        result = dataclasses.replace(result, explanation=explain(result, theirs))
    unchecked = [name for name in found.names if name not in shapes]
    unchecked += [*dependence, *found.unchecked]
    assumed = tuple(f"{cases.title(key)} ~ {law.description}" for key, law in laws.items())
    result = dataclasses.replace(
        result, unchecked=tuple(unchecked), remarks=found.remarks, assumed=assumed
    )
    quantities = list(case.quantities())
    return Judged(result, quantities, found, {q.name: q.draws for q in quantities})

"""Draws against a problem's exact answer."""

import dataclasses
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analytic.spec.arrays import Array, as_floats
from analytic.spec.errors import InputError
from comparisons import text
from comparisons.draws.reader import Draws
from comparisons.judge import series
from comparisons.judge.dependence import Covariance
from comparisons.judge.findings import Variables, explain
from comparisons.judge.scores import Quantity
from comparisons.judge.verdict import FALSE_ALARM, Case, judge
from comparisons.problems.answer import Answer
from comparisons.problems.definition import Definition
from comparisons.run.printable import Comparison

WHITENED = "u"
_WHOLE = "unconstrained"  # the name of x itself, beside any bookkeeping
_ADVICE = (
    "The density is known to be right, so the fault is the sampler's: its moves, its acceptance "
    "step or its warm-up, or an approximation that cannot take this shape."
)


@dataclass(frozen=True, eq=False)
class Checked:
    comparison: Comparison
    quantities: Sequence[Quantity]
    joint: Sequence[series.Series]  # if the draws were fit for those checks


@functools.cache
def _answer(target: Definition) -> Answer:
    return target.answer()


@np.errstate(all="ignore")
def judged(
    draws: Any, target: Definition, tolerance: float, independent: bool,
    false_alarm: float = FALSE_ALARM,
) -> Checked:  # fmt: skip
    (x, found), answer = _read(draws, target, independent), _answer(target)
    values, names = answer.values(x), list(answer.margins)
    quantities = [
        Quantity(name, np.ascontiguousarray(values[..., j]), margin, seed=(j, 0xD15C))
        for j, (name, margin) in enumerate(answer.margins.items())
    ]
    made: list[series.Series] = []

    def joint() -> Iterator[series.Series]:
        scores = {one.name: one.scores() for one in quantities if one.name in answer.given}
        if answer.whiten:
            white = answer.whiten(x)
            labels = names[-white.shape[-1] :]
            made.extend(series.of_whitened(WHITENED, white, scores, answer.root, labels))
        made.extend(answer.more(values, scores))
        return iter(made)

    case = Case(
        lambda: quantities, joint, found.diverging, found.independent,
        doubts=found.doubts, names=_axis_names(answer),
        why_rough="The exact answer's own error is about {}, so more draws will not help.",
    )  # fmt: skip
    result = Comparison(**vars(judge("draws", case, tolerance, false_alarm)))
    if result.differing:
        blocks = []
        if answer.cov is not None:
            last = slice(-len(answer.cov), None)
            means = np.array([one.moments[0] for one in quantities[last]])
            blocks.append(Covariance(names[last], values[..., last], means, answer.cov))
        variables = Variables(((q.name, q) for q in quantities), blocks, (), found.independent)
        result = dataclasses.replace(result, explanation=explain(result, variables))
    result = dataclasses.replace(
        result, remarks=found.remarks, unchecked=found.unchecked, advice=_ADVICE
    )
    return Checked(result, quantities, made)


def _axis_names(answer: Answer) -> dict[str, str]:
    others, given = [n for n in answer.margins if n not in answer.given], text.joined(answer.given)
    if given and len(others) == 1:
        return {f"{WHITENED}1": f"({others[0]} given {given})"}
    names = series.axis_names(WHITENED, len(others), "the variables")
    for k in range(1, len(others) + 1) if given else ():
        names[f"{WHITENED}{k}"] = f"(combination {k}, given {given})"
    return names


def _read(draws: Any, target: Definition, independent: bool) -> tuple[Array, Draws]:
    """The draws of x: from themselves, from its coordinates', or from the PyMC variables'."""
    dim = sum(len(one.coordinates) for one in target.variables)
    if _is_array(draws):
        draws = {_WHOLE: draws}
    if isinstance(draws, Mapping) and _WHOLE in draws:
        x = _as_chains(draws[_WHOLE], dim)
        found = Draws({**draws, _WHOLE: x}, {_WHOLE: (dim,)}, independent=independent)
        return found.take(_WHOLE, (dim,)), found
    shapes = {name: one.shape for one in target.variables for name in (one.name, one.free_name)}
    found = Draws(draws, shapes, independent=independent)
    parts = [
        found.take(one.free_name, one.shape)
        if one.free_name in found
        else one.unconstrained(found.take(one.name, one.shape))
        for one in target.variables
    ]
    return np.concatenate([part.reshape(*found.grid, -1) for part in parts], axis=-1), found


def _is_array(draws: object) -> bool:
    """Whether it has no names. So it is none of xarray's or pandas's, no dict, and no paths."""
    first = draws[0] if isinstance(draws, list | tuple) and draws else draws
    return not (isinstance(first, Mapping | str | os.PathLike) or hasattr(first, "attrs"))


def _as_chains(draws: Any, dim: int) -> Array:
    needed = f"an array of shape (chain, draw, {dim})"
    try:
        x = as_floats(draws, "The draws")
    except InputError:
        raise InputError(
            f"The draws must be {needed}, alone and with chains of one length, but this "
            f"{type(draws).__name__} is not."
        ) from None
    if x.ndim != 3 or x.shape[2] != dim or not x.size:
        one_chain = " For one chain, use draws[None]." * (x.ndim == 2 and x.shape[1] == dim)
        said = f"have the shape {x.shape}" if x.ndim else f"are {draws!r}"
        raise InputError(f"The draws {said}, where {needed} is needed.{one_chain}")
    return x

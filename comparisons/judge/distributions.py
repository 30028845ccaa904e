"""A case for the judge, from each variable's draws and its reference."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from analytic.spec.errors import listed
from comparisons.judge import series
from comparisons.judge.dependence import Block
from comparisons.judge.findings import Variables
from comparisons.judge.references import Reference
from comparisons.judge.scores import Quantity
from comparisons.judge.verdict import Case
from comparisons.reading.draws import Draws
from comparisons.reading.names import element_name


def case_of(draws: Draws, references: Mapping[str, Reference], seed: int) -> tuple[Case, Variables]:
    """What to judge, and the same draws as an explanation needs them."""
    quantities: list[Quantity] = []
    values, labels, impossible, blocks = {}, {}, [], []
    names: dict[str, str] = {}
    for name, reference in references.items():
        values[name] = reference.onto_support(draws.take(name, reference.shape))
        indices = list(np.ndindex(reference.shape))
        labels[name] = [element_name(name, index) for index in indices]
        theirs = draws.element_names(name)
        names |= {o: t for o, t in zip(labels[name], theirs, strict=True) if o != t}
        if reference.cov is not None:
            mean = np.array([margin.mean() for margin in reference.margins])
            blocks.append(Block(theirs, values[name], mean, reference.cov))
            names |= series.axis_names(f"{name}: u", len(theirs), name)
        for label, index, margin in zip(labels[name], indices, reference.margins, strict=True):
            # The constant keeps these scores apart from draws made with the same seed.
            stream = (seed, len(quantities), 0xD15C)
            quantities.append(Quantity(label, values[name][(..., *index)], margin, seed=stream))
        if count := reference.off_simplex(values[name]):
            impossible.append(f"{name} has {count:,} draws that do not sum to 1.")

    def joint() -> Iterator[series.Series]:
        for name, reference in references.items():
            if reference.whiten:
                white = reference.whiten(values[name])
                yield from series.of_whitened(f"{name}: u", white, {}, reference.root, labels[name])

    case = Case(
        lambda: quantities,
        joint,
        draws.diverging,
        draws.independent,
        impossible=tuple(impossible),
        doubts=draws.doubts,
        names=names,
    )
    renamed = ((q.name, dataclasses.replace(q, name=names.get(q.name, q.name))) for q in quantities)
    return case, Variables(renamed, blocks, independent=draws.independent)


def unchecked(references: Mapping[str, Reference]) -> list[str]:
    """Margins say nothing of how their variables depend on each other."""
    left = [f"the dependence between {listed(references)}"] if len(references) > 1 else []
    return left + [
        f"the dependence between the elements of {name!r}"
        for name, reference in references.items()
        if len(reference.margins) > 1 and reference.whiten is None
    ]

"""A case for the judge, from each variable's draws and its law."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np

from analytic.spec.errors import listed
from comparisons.distributions.laws import Law
from comparisons.draws.names import element_name
from comparisons.draws.reader import Draws
from comparisons.judge import series
from comparisons.judge.dependence import Block
from comparisons.judge.findings import Variables
from comparisons.judge.scores import Quantity
from comparisons.judge.verdict import Case


def case_of(draws: Draws, laws: Mapping[str, Law], seed: int) -> tuple[Case, Variables]:
    """What to judge, and the same draws as an explanation needs them."""
    quantities: list[Quantity] = []
    values, labels, impossible, blocks = {}, {}, [], []
    names: dict[str, str] = {}
    for name, law in laws.items():
        values[name] = law.onto_support(draws.take(name, law.shape))
        indices = list(np.ndindex(law.shape))
        labels[name] = [element_name(name, index) for index in indices]
        theirs = draws.element_names(name)
        names |= {o: t for o, t in zip(labels[name], theirs, strict=True) if o != t}
        if law.cov is not None:
            mean = np.array([margin.mean() for margin in law.margins])
            blocks.append(Block(theirs, values[name], mean, law.cov))
            names |= series.axis_names(f"{name}: u", len(theirs), name)
        for label, index, margin in zip(labels[name], indices, law.margins, strict=True):
            # The constant keeps these scores apart from draws made with the same seed.
            stream = (seed, len(quantities), 0xD15C)
            quantities.append(Quantity(label, values[name][(..., *index)], margin, seed=stream))
        if count := law.off_simplex(values[name]):
            impossible.append(f"{name} has {count:,} draws that do not sum to 1.")

    def joint() -> Iterator[series.Series]:
        for name, law in laws.items():
            if law.whiten:
                white = law.whiten(values[name])
                yield from series.of_whitened(f"{name}: u", white, {}, law.root, labels[name])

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


def unchecked(laws: Mapping[str, Law]) -> list[str]:
    """Margins say nothing of how their variables depend on each other."""
    left = [f"the dependence between {listed(laws)}"] if len(laws) > 1 else []
    return left + [
        f"the dependence between the elements of {name!r}"
        for name, law in laws.items()
        if len(law.margins) > 1 and law.whiten is None
    ]

"""A case for the judge, from each variable's draws and its reference."""

from collections.abc import Iterator, Mapping

import numpy as np

from analytic.spec.errors import listed
from comparisons.judge import series
from comparisons.judge.references import Reference
from comparisons.judge.scores import Quantity
from comparisons.judge.verdict import Case
from comparisons.reading.draws import Draws
from comparisons.reading.names import element_name


def case_of(draws: Draws, references: Mapping[str, Reference], seed: int) -> Case:
    quantities: list[Quantity] = []
    values, labels, impossible = {}, {}, []
    for name, reference in references.items():
        values[name] = reference.onto_support(draws.take(name, reference.shape))
        indices = list(np.ndindex(reference.shape))
        labels[name] = [element_name(name, index) for index in indices]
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

    return Case(
        lambda: quantities,
        joint,
        draws.diverging,
        draws.independent,
        impossible=tuple(impossible),
        doubts=draws.doubts,
    )


def unchecked(references: Mapping[str, Reference]) -> list[str]:
    """Margins say nothing of how their variables depend on each other."""
    left = [f"the dependence between {listed(references)}"] if len(references) > 1 else []
    return left + [
        f"the dependence between the elements of {name!r}"
        for name, reference in references.items()
        if len(reference.margins) > 1 and reference.whiten is None
    ]

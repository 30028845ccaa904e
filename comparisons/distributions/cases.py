"""A case for the judge, from each variable's draws and its law."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from analytic.spec.arrays import Array
from analytic.spec.errors import InputError, listed
from comparisons.distributions.law import Law
from comparisons.draws.names import element_name
from comparisons.draws.reader import Draws
from comparisons.judge import series
from comparisons.judge.dependence import Covariance
from comparisons.judge.findings import Variables
from comparisons.judge.scores import Quantity
from comparisons.judge.verdict import Case

type Key = str | tuple[str, ...]  # a variable's name, or those of the scalars that make a vector


def title(key: Key) -> str:
    return key if isinstance(key, str) else f"({', '.join(key)})"


def shapes(laws: Mapping[Key, Law]) -> dict[str, tuple[int, ...]]:
    """Of one draw of each variable."""
    found: dict[str, tuple[int, ...]] = {}
    for key, law in laws.items():
        if not isinstance(key, str) and law.shape != (len(key),):
            raise InputError(
                f"{title(key)} names {len(key)} numbers, but its distribution has the shape "
                f"{law.shape}."
            )
        for name, shape in [(key, law.shape)] if isinstance(key, str) else [(n, ()) for n in key]:
            if name in found:
                raise InputError(f"{name!r} is given two exact distributions. Keep one.")
            found[name] = shape
    return found


@dataclass(frozen=True, eq=False)
class _Taken:
    """One law's draws, with our name and the user's for each element."""

    name: str
    law: Law
    values: Array
    ours: list[str]
    theirs: list[str]

    @classmethod
    def of(cls, draws: Draws, key: Key, law: Law) -> "_Taken":
        if isinstance(key, str):
            values, theirs = draws.take(key, law.shape), draws.element_names(key)
            ours = [element_name(key, index) for index in np.ndindex(law.shape)]
        else:
            values = np.stack([draws.take(name, ()) for name in key], axis=-1)
            ours = theirs = list(key)
        return cls(title(key), law.for_draws(values), law.onto_support(values), ours, theirs)

    def quantities(self, seed: int, before: int) -> Iterator[Quantity]:
        """What is constant in a singular law is left to its constraint."""
        columns = np.moveaxis(self.values.reshape(*self.values.shape[:2], len(self.ours)), -1, 0)
        for place, (name, margin) in enumerate(zip(self.ours, self.law.margins, strict=True)):
            if not self.law.constraint or margin.std() != 0:
                # The constant keeps these scores apart from draws made with the same seed.
                yield Quantity(name, columns[place], margin, seed=(seed, before + place, 0xD15C))

    def joint(self) -> Iterator[series.Series]:
        law, others = self.law, {}
        if (j := law.given) is not None:
            others[self.ours[j]] = Quantity("", self.values[..., j], law.margins[j]).scores()
        if law.whiten:
            white = law.whiten(self.values)
            yield from series.of_whitened(f"{self.name}: u", white, others, law.root, self.ours)

    def names(self) -> dict[str, str]:
        found = {o: t for o, t in zip(self.ours, self.theirs, strict=True) if o != t}
        if self.law.given is not None:
            return found | {f"{self.name}: u1": f"({self.theirs[0]} given {self.theirs[1]})"}
        axes = series.axis_names(f"{self.name}: u", len(self.ours), self.name)
        return found | axes if self.law.whiten else found


def case_of(draws: Draws, laws: Mapping[Key, Law], seed: int) -> tuple[Case, Variables, list[str]]:
    """What to judge, the same draws as an explanation needs them, and what goes unchecked."""
    taken = [_Taken.of(draws, key, law) for key, law in laws.items()]
    quantities: list[Quantity] = []
    impossible, blocks = [], []
    for one in taken:
        quantities += one.quantities(seed, len(quantities))
        if one.law.cov is not None:
            mean = np.array([margin.mean() for margin in one.law.margins])
            blocks.append(Covariance(one.theirs, one.values, mean, one.law.cov))
        if (rule := one.law.constraint) and (count := rule.count(one.values)):
            impossible.append(f"{one.name} has {count:,} draws that {rule.broken}.")
    names = {ours: theirs for one in taken for ours, theirs in one.names().items()}
    case = Case(
        lambda: quantities,
        lambda: (check for one in taken for check in one.joint()),
        draws.diverging,
        draws.independent,
        impossible=tuple(impossible),
        doubts=draws.doubts,
        names=names,
    )
    renamed = ((q.name, dataclasses.replace(q, name=names.get(q.name, q.name))) for q in quantities)
    return (
        case,
        Variables(renamed, blocks, independent=draws.independent),
        unchecked_dependence({one.name: one.law for one in taken}),
    )


def unchecked_dependence(laws: Mapping[str, Law]) -> list[str]:
    """Margins say nothing of how their variables depend on each other."""
    left = [f"the dependence between {listed(laws)}"] if len(laws) > 1 else []
    return left + [
        f"the dependence between the elements of {name!r}"
        for name, law in laws.items()
        if len(law.margins) > 1 and law.whiten is None
    ]

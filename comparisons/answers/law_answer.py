"""Closed forms as an answer: a law for each variable, or for several together."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from analytic.spec.arrays import Array
from comparisons.distributions import laws
from comparisons.distributions.law import Law
from comparisons.distributions.laws import Key
from comparisons.judge.answer import PICTURED, Answer
from comparisons.judge.dependence import Covariance
from comparisons.judge.joint import Whitened
from comparisons.judge.reference import Reference
from comparisons.judge.scores import Quantity
from comparisons.matching.match import Match


class LawAnswer(Answer):
    def __init__(
        self, match: Match, exact: Mapping[Key, Law], seed: int, modes: int | None = None
    ) -> None:
        turned = {
            name: exact[name].onto_support(values) if name in exact else values
            for name, values in match.values.items()
        }
        super().__init__(match.with_values(turned), seed)
        self.modes = modes
        self._margins: dict[str, list[Reference | None]] = {}
        self._laws: dict[str, Law] = {}
        self._whole: list[tuple[str, Law, Array, list[str]]] = []  # the laws that have all draws
        for key, law in exact.items():
            # What is constant in a singular law is left to its constraint.
            margins = (None if law.constraint and not one.std() else one for one in law.margins)
            for name in (names := laws.names_in(key)):
                self._margins[name] = [
                    next(margins) for _ in np.ndindex(match.variables[name].shape)
                ]
            if all(name in match.values for name in names):
                values = self.match.flat(*names).reshape(*match.draws.grid, *law.shape)
                elements = [element for name in names for element in match.elements(name)]
                self._whole.append(
                    (laws.title(key), law := law.for_draws(values), values, elements)
                )
                self._laws[laws.title(key)] = law
            elif found := [name for name in names if name in match.values]:
                own = [margin for name in found for margin in self._margins[name] if margin]
                self._laws[laws.title(found[0] if len(found) == 1 else tuple(found))] = Law((), own)

    def references(self) -> Iterator[Reference | None]:
        for name in self.match.values:
            yield from self._margins.get(name, [None] * len(self.match.elements(name)))

    def whitened(self) -> Iterator[Whitened]:
        for title, law, values, elements in self._whole:
            if law.whiten:
                given = {
                    elements[j]: Quantity("", values[..., j], law.margins[j]).scores
                    for j in law.given
                }
                yield Whitened(
                    law.whiten(values), [name for name in elements if name not in given], title,
                    f"{title}: u" if len(self._laws) > 1 else "u", law.root, given,
                    law.given_at_nodes, law.at_nodes, law.error,
                )  # fmt: skip

    def impossible(self) -> Iterator[str]:
        for title, law, values, _ in self._whole:
            if (rule := law.constraint) and (count := rule.count(values)):
                yield f"{title} has {count:,} draws that {rule.broken}."

    def omissions(self) -> Iterator[str]:
        if not self.match.recomputed:  # or else they are checked through what follows from them
            yield from (name for name in self.match.values if name not in self._margins)

    def unchecked(self) -> Iterator[str]:
        return laws.unchecked_dependence(self._laws)

    def sampled(self, names: Sequence[str]) -> Array | None:
        for _, law, _, elements in self._whole:
            if law.rvs and {*names} <= {*elements}:
                drawn = law.rvs(PICTURED, random_state=self.seed)
                drawn = np.transpose(drawn) if isinstance(drawn, tuple) else drawn
                return np.reshape(drawn, (PICTURED, -1))[:, [*map(elements.index, names)]]
        return None

    def covariances(self) -> Iterator[Covariance]:
        for _, law, values, elements in self._whole:
            if law.cov is not None:
                last = slice(-len(law.cov), None)
                mean = np.array([margin.mean() for margin in law.margins[last]])
                yield Covariance(elements[last], values[..., last], mean, law.cov)

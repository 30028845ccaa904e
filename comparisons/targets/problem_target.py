"""One of the problems. Its answer is its own, and its twin in PyMC samples and simulates."""

import functools
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from analytic.spec.arrays import Array, as_floats
from analytic.spec.errors import InputError
from comparisons.answers.law_answer import LawAnswer
from comparisons.criticism.arviz_groups import Groups
from comparisons.distributions.law import Law
from comparisons.distributions.laws import Key, laws_of
from comparisons.draws.sources import is_bare
from comparisons.judge.remedies import Centred
from comparisons.matching.derived import Derivation
from comparisons.matching.match import Match
from comparisons.matching.variable import Variable
from comparisons.moves.space import Space
from comparisons.problems.definition import Definition
from comparisons.run.run_values import Statement
from comparisons.targets.target import Request, Target, target_of

if TYPE_CHECKING:
    from pymc_models.model_interface import LogDensity

_WHOLE = "unconstrained"  # the name of x itself, beside any bookkeeping


class _ProblemAnswer(LawAnswer):
    """Its laws cannot all be sampled, so pictures show the integral of the twin."""

    def __init__(self, match: Match, target: "ProblemTarget") -> None:
        definition: Definition = target.given.definition
        super().__init__(match, _laws(definition), target.request.seed, definition.modes)
        self._target = target

    def sampled(self, names: Sequence[str]) -> Array | None:
        own = super().sampled(names)
        return self._target.twin.answer(self.match).sampled(names) if own is None else own


class ProblemTarget(Target):
    @cached_property
    def variables(self) -> Sequence[Variable]:
        definition: Definition = self.given.definition
        return [
            *(
                Variable(v.name, v.shape, is_needed=True, forms=v.forms)
                for v in definition.variables
            ),
            *(Variable(name, shape, "derived") for name, (shape, _) in definition.derived.items()),
        ]

    @cached_property
    def density(self) -> "LogDensity":
        return self.twin.density

    def read(self, source: Any) -> tuple[Target, Match]:
        """Draws of x itself are parted into its variables."""
        source = {_WHOLE: source} if is_bare(source) else source
        if isinstance(source, Mapping) and _WHOLE in source:
            parts = self.given.definition.parted(_as_chains(source[_WHOLE], self.given.dim))
            source = parts | {name: value for name, value in source.items() if name != _WHOLE}
        return super().read(source)

    def derivations(self, match: Match) -> Mapping[str, Derivation]:
        definition: Definition = self.given.definition
        is_whole = all(one.name in match.values for one in definition.variables)
        return {name: derive for name, (_, derive) in definition.derived.items() if is_whole}

    def answer(self, match: Match) -> LawAnswer:
        return _ProblemAnswer(match, self)

    def space(self, match: Match) -> Space:
        return self.twin.space(match)

    def centred(self) -> Sequence[Centred]:
        return [Centred(*names) for names in self.given.definition.centred]

    def is_source_of(self, _: Match) -> bool:
        return True

    def statement(self) -> Statement | None:
        problem, twin = self.given, self.twin.statement()
        assert twin is not None
        facts = {"Problem": problem.name, "It tests": problem.tests, "Source": problem.source}
        return Statement.of("test problem", facts | twin.facts, twin.lines)

    def groups(self, match: Match) -> Groups:
        return self.twin.groups(match)

    @cached_property
    def twin(self) -> Target:
        return target_of(self.given.pymc(), Request(seed=self.request.seed))


@functools.cache
def _laws(definition: Definition) -> dict[Key, Law]:
    return laws_of(definition.answer())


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

"""A user's own PyMC or Bambi model, or its solution."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from comparisons import text
from comparisons.answers.integral_answer import contradicted
from comparisons.criticism.arviz_groups import Groups
from comparisons.draws.reader import Draws
from comparisons.judge.remedies import Centred
from comparisons.matching.match import Match
from comparisons.moves.ruling_out import ruled_out
from comparisons.run.printable import Comparison
from comparisons.targets.model_target import ModelTarget
from comparisons.targets.target import Request, Target
from pymc_models import consistency, recorded, structure, supplying
from pymc_models.density import Density
from pymc_models.user_model import UserModel


class PymcTarget(ModelTarget):
    model: UserModel
    how_to_save = ": in PyMC, leave var_names out of pm.sample, or add them to it"

    def __init__(self, given: Any, request: Request, preface: Sequence[str] = ()) -> None:
        super().__init__(given, request)
        self.preface = tuple(preface)
        if self.solution:
            solved = self.solution.integrand.density.user_model
            assert isinstance(solved, UserModel)
            self.model = recorded.as_first_given(solved)
        else:
            self.model = UserModel.of(given)
        if preface:  # predictions may have been drawn after the data changed
            self.foreign_groups = ("predictions", "posterior_predictive")

    @cached_property
    def density(self) -> Density:
        return Density(self.model)

    def as_sampled(self, draws: Draws) -> Target:
        """pm.set_data may have been called since, and the draws record the data that they had."""
        if not (changed := recorded.differences(self.model, draws.other_groups)):
            return self
        said = f"The draws record other data for {text.joined(changed)} than the model now holds"
        if restored := recorded.restored(self.model, changed):
            said += ", as after pm.set_data. The recorded data were used."
            return PymcTarget(restored, self.request, [said])
        said += ". So they may be of another model, whatever their sampler did."
        return PymcTarget(self.given, self.request, [said])

    def match(self, draws: Draws) -> Match:
        found = super().match(draws)
        return dataclasses.replace(
            found,
            preface=(*self.preface, *found.preface, *self.contradicted(found).values()),
        )

    def contradicted(self, match: Match) -> Mapping[str, str]:
        return contradicted(partial(consistency.contradictions, self.model), match)

    def ruled_out(self, name: str, match: Match) -> str:
        return ruled_out(self.model, name, match)

    def centred(self) -> Sequence[Centred]:
        return [Centred(*names) for names in structure.centred(self.model.model)]

    def described(self, result: Comparison, match: Match) -> Comparison:
        advice = "Give the model the data that it was sampled with." * bool(self.preface)
        return dataclasses.replace(super().described(result, match), advice=advice)

    def groups(self, match: Match) -> Groups:
        supplier = partial(supplying.group, self.model, match.values, self.request.seed)
        return Groups(
            match.draws, supplier, trusts_draws=not self.preface, inputs=self.model.predictors,
            labels=self.model.plain_names,
        )  # fmt: skip

"""A user's own PyMC or Bambi model, or its solution."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from analytic.spec.errors import InputError
from comparisons.answers.integral_answer import IntegralAnswer, wanted_error
from comparisons.criticism.arviz_groups import Groups
from comparisons.draws.reader import Draws
from comparisons.judge.answer import Answer, NoAnswer
from comparisons.matching.derived import Derivation
from comparisons.matching.match import Match
from comparisons.matching.variable import Role, Variable
from comparisons.run.printable import Comparison
from comparisons.solving.solution import Solution, solved
from comparisons.targets.target import Request, Target
from comparisons.text import joined
from pymc_models import recorded, supplying
from pymc_models.density import Density
from pymc_models.running.sampling import Settings
from pymc_models.user_model import UserModel

_MOST_LINES = 20


class PymcTarget(Target):
    def __init__(self, given: Any, request: Request, preface: Sequence[str] = ()) -> None:
        super().__init__(given, request)
        self.preface = tuple(preface)
        self.solution = given if isinstance(given, Solution) else None
        if self.solution:
            self.model = recorded.as_first_given(self.solution.integrand.density.user_model)
        else:
            self.model = UserModel.of(given)
        if preface:  # predictions may have been drawn after the data changed
            self.foreign_groups = ("predictions", "posterior_predictive")

    @cached_property
    def variables(self) -> Sequence[Variable]:
        user, model = self.model, self.model.model
        roles: dict[Role, Any] = {
            "unknown": model.free_RVs,
            "derived": model.deterministics,
            "predicted": model.observed_RVs,
        }
        return [
            Variable(
                name, user.shapes[name], role, is_saved=user.is_saved(name), dims=user.dims(name),
                labels=user.labels(name), saved_order=user.saved_order(name),
            )
            for role, variables in roles.items()
            for name in (variable.name for variable in variables)
        ]  # fmt: skip

    @cached_property
    def density(self) -> Density:
        return Density(self.model)

    def as_sampled(self, draws: Draws) -> Target:
        """pm.set_data may have been called since, and the draws record the data that they had."""
        if not (changed := recorded.differences(self.model, draws.other_groups)):
            return self
        said = f"The draws record other data for {joined(changed)} than the model now holds"
        if restored := recorded.restored(self.model, changed):
            said += ", as after pm.set_data. The recorded data were used."
            return PymcTarget(restored, self.request, [said])
        said += ". So they may be of another model, whatever their sampler did."
        return PymcTarget(self.given, self.request, [said])

    def match(self, draws: Draws) -> Match:
        found = super().match(draws)
        return dataclasses.replace(found, preface=(*self.preface, *found.preface))

    def derivations(self, match: Match) -> Mapping[str, Derivation]:
        return self.model.derivations(match.values)

    def answer(self, match: Match) -> Answer:
        seed, wanted = self.request.seed, wanted_error(math.prod(match.draws.grid))
        rng = np.random.default_rng([seed, 0x501E])
        try:
            first = self.solution or solved(self.density, wanted, rng)
            self.solution = first.refined(wanted, rng)
            return IntegralAnswer(match, self.solution, seed).covering(rng)
        except InputError as error:
            return NoAnswer(match, str(error))

    def described(self, result: Comparison, _: Match) -> Comparison:
        lines = self.model.lines()
        rest = [f"and {len(lines) - _MOST_LINES:,} more lines"] if lines[_MOST_LINES:] else []
        advice = "Give the model the data that it was sampled with." * bool(self.preface)
        return dataclasses.replace(result, assumed=(*lines[:_MOST_LINES], *rest), advice=advice)

    def sample(self, settings: Settings, seed: int) -> xr.DataTree:
        return self.model.sample(settings, seed)

    def groups(self, match: Match) -> Groups:
        supplier = partial(supplying.group, self.model, match.values, self.request.seed)
        return Groups(match.draws, supplier, trusts_draws=not self.preface)

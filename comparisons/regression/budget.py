"""Sample and judge one model, drawing more while the verdict is open and the budget allows."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from analytic import InputError, Posterior
from analytic.spec import limits
from analytic.spec.arrays import Array, as_count, as_number
from comparisons.regression.judging import check_sample
from comparisons.regression.run_builder import Tested
from comparisons.regression.selection import open_draws, select
from comparisons.run.results import Comparison
from pymc_models.running import sampling

_LOOKS = 3
_MOST_NUMBERS = 60_000_000  # more draws are not taken unasked past about 0.5 GB
_CAUTIOUS_ACCEPT = 0.99
# Spare draws cover the next look's stricter bound and the scatter of the ESS. The last look gets
# more of them, as a near miss there cannot be made up.
_MARGIN, _LAST_MARGIN = 1.35, 2.0


@dataclass(frozen=True)
class Budget:
    first: sampling.Settings
    max_draws: int | None
    tolerance: float

    def __post_init__(self) -> None:
        as_number(self.tolerance, "The tolerance")
        if self.max_draws is not None:
            limits.require_within(
                as_count(self.max_draws, "max_draws"), limits.MAX_DRAWS, "draws", "Use fewer."
            )
            if self.max_draws < self.first.draws:
                raise InputError(
                    f"max_draws, {self.max_draws:,}, is less than draws, {self.first.draws:,}."
                )

    def most_draws(self, numbers_each: int) -> int:
        affordable = _MOST_NUMBERS // (numbers_each * self.first.chains)
        usual = min(10 * self.first.draws, affordable, limits.MAX_DRAWS)
        return self.max_draws or max(self.first.draws, usual)


def sample_and_judge(
    exact: Posterior,
    at: Array,
    at_row_sd: Array | None,
    budget: Budget,
    seed: int,
    false_alarm: float,
) -> Tested:
    """Each look is a fresh run of the one compiled model, and spends half of the error left."""
    model, settings, notes = exact.model, budget.first, []
    most = budget.most_draws(len(model.names) + 2 * len(at))
    for look, look_seed in enumerate(np.random.SeedSequence(seed).generate_state(_LOOKS), start=1):
        tree = sampling.run(model, at, at_row_sd, int(look_seed), settings)
        sample = select(open_draws(tree, model), model)
        result = check_sample(sample, exact, budget.tolerance, false_alarm / 2**look)
        margin = _LAST_MARGIN if look + 1 == _LOOKS else _MARGIN
        following = _next_settings(settings, result, most, margin)
        if result.verdict != "inconclusive" or following == settings or look == _LOOKS:
            break
        if following.target_accept != settings.target_accept:
            notes.append(
                f"{result.name}: {result.health.divergences:,} of a run's transitions diverged, so "
                f"it was run again with target_accept = {following.target_accept}."
            )
        settings = following
    result = dataclasses.replace(result, form=tree.attrs["form"])
    return Tested(exact, result, tree, sample, tuple(notes))


def _next_settings(
    settings: sampling.Settings, result: Comparison, most: int, margin: float
) -> sampling.Settings:
    smaller_steps = result.health.divergences and settings.target_accept != _CAUTIOUS_ACCEPT
    if smaller_steps:
        settings = dataclasses.replace(settings, target_accept=_CAUTIOUS_ACCEPT)
    shortfall = ((result.resolution or math.inf) / result.tolerance) ** 2
    if smaller_steps or result.health.problems or shortfall > 1:
        growth = max(margin * shortfall, 4 if result.health.problems else 1)
        wanted = 1000 * math.ceil(min(growth * settings.draws, most) / 1000)
        settings = dataclasses.replace(settings, draws=min(wanted, most))
    return settings

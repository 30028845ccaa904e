"""Judge draws against a user's own model."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analytic import InputError
from analytic.results.tabulated import ScoreTable
from analytic.spec.arrays import Array
from comparisons import text
from comparisons.judge import diagnostics, series
from comparisons.judge.dependence import Covariance
from comparisons.judge.findings import Variables, explain
from comparisons.judge.judgement import Diagnosis, Mistake
from comparisons.judge.scores import Quantity
from comparisons.judge.verdict import FALSE_ALARM, Case, judge
from comparisons.run.judged import Judged
from comparisons.run.printable import Comparison
from comparisons.solving import whitening
from comparisons.solving.solution import Solution, solved
from comparisons.solving.taking import Taken
from pymc_models.density import Density
from pymc_models.user_model import UserModel

_MOST_JOINT = 100
_CHALLENGERS = 200
_ONE_DENSITY = (
    "The exact answer comes from the model's own density, so no verdict can show a mistake in the "
    "model itself."
)


def brought_of(given: object) -> UserModel:
    return (
        given.integrand.density.user_model if isinstance(given, Solution) else UserModel.of(given)
    )


def wanted_error(draws: int) -> float:
    """About a third of the MCSE of so many good draws."""
    return min(1 / (4 * math.sqrt(draws)), 0.01)


def exact_for(taken: Taken, given: object, seed: int) -> Solution | str:
    """A solution that is fine enough for these draws and covers them, or why there is none."""
    rng, wanted = np.random.default_rng([seed, 0x501E]), wanted_error(taken.count)
    try:
        if isinstance(given, Solution):
            exact = given.refined(wanted, rng)
        else:
            exact = solved(Density(taken.brought), wanted, rng)
        points = _some_points(taken, exact)
        return exact if points is None else exact.covering(points, rng)
    except InputError as error:
        return str(error)


def _some_points(taken: Taken, exact: Solution) -> Array | None:
    """Of the draws on the unconstrained space, if they hold any of θ."""
    integrand, some = exact.integrand, text.spread(taken.count, _CHALLENGERS)
    free = {
        name: values.reshape(taken.count, -1)[some]
        for name, values in taken.values.items()
        if name in integrand.density.blocks
    }
    has_theta = free.keys() - set(integrand.gaussian)
    return integrand.density.unconstrained(free, integrand.typical) if has_theta else None


def _missed_mode(taken: Taken, exact: Solution) -> Diagnosis | None:
    integrand, nodes = exact.integrand, exact.cloud.nodes
    peaks = [mode for mode in integrand.modes if mode.is_peak]
    is_whole = {*integrand.density.blocks} <= {*integrand.gaussian, *taken.values}
    if len(peaks) < 2 or not is_whole or (points := _some_points(taken, exact)) is None:
        return None

    def shares(theta: Array, mass: Array | None) -> Array:
        nearest = np.argmin([peak.distance(theta) for peak in peaks], axis=0)
        return np.bincount(nearest, mass, len(peaks)).astype(float)

    drawn = shares(points[:, integrand.solver.others], None) / len(points)
    wanted = shares(nodes.points, nodes.mass)
    if (wanted - drawn)[worst := np.argmax(wanted - drawn)] < 0.1:
        return None
    said = (
        f"the chains do not move freely between the posterior's {len(peaks)} modes. One holds "
        f"{wanted[worst]:.0%} of its mass, and {drawn[worst]:.0%} of the draws"
    )
    return Diagnosis((Mistake("mode-missed", said),), (), ())


def against(
    taken: Taken, exact: Solution | str, tolerance: float, false_alarm: float = FALSE_ALARM
) -> Judged:
    if isinstance(exact, str):
        return _without_verdict(taken, exact, tolerance)
    paired = _Paired.of(taken, exact)
    if not paired.quantities:
        return _without_verdict(
            taken, "These variables are constant, or often take one same value.", tolerance
        )
    result = Comparison(**vars(judge("draws", paired.case(), tolerance, false_alarm)))
    if result.differing:
        result = dataclasses.replace(result, explanation=explain(result, paired.variables()))
    if result.verdict == "fail":
        result = dataclasses.replace(result, diagnosis=_missed_mode(taken, exact))
    result = dataclasses.replace(
        result,
        unchecked=(*taken.unchecked, *paired.unchecked),
        remarks=(*taken.remarks, *exact.method, _ONE_DENSITY),
        assumed=taken.assumed,
    )
    return Judged(result, paired.quantities, taken.draws, taken.scalars)


def _without_verdict(taken: Taken, why: str, tolerance: float) -> Judged:
    draws = taken.draws
    varying = diagnostics.without_constant_elements(taken.parameters or taken.scalars)
    health = diagnostics.assess(varying, draws.diverging, independent=draws.independent)
    health = health.with_first(draws.doubts)
    cause = f"There is no exact answer to check these draws against. {why} " + (
        health.cause or "The sampler's own diagnostics show no problem."
    )
    reasons = (cause, *health.problems, *filter(None, [health.divergence_note]))
    result = Comparison(
        "draws", "inconclusive", reasons, tolerance, (), (), health,
        remarks=taken.remarks, cause=cause, assumed=taken.assumed,
    )  # fmt: skip
    return Judged(result, (), draws, taken.scalars)


@dataclass(frozen=True, eq=False)
class _Paired:
    """Each scalar's draws with its reference."""

    taken: Taken
    exact: Solution
    quantities: list[Quantity]
    together: list[tuple[str, int, Quantity]]  # those of the joint checks, by variable and element
    impossible: list[str]
    unchecked: list[str]

    @classmethod
    def of(cls, taken: Taken, exact: Solution) -> "_Paired":
        found = cls(taken, exact, [], [], [], [])
        density = exact.integrand.density
        for name in sorted(taken.values, key=lambda name: name not in density.blocks):
            if name in exact.mean or name in taken.predicted:
                found._add(name)
            else:
                found.unchecked.append(f"{name} (random, or too large)")
        if len(found.together) > _MOST_JOINT:
            found.unchecked.append(
                f"the dependence between all but {_MOST_JOINT} of {len(found.together):,} scalars"
            )
            free = [one for one in found.together if one[0] in density.blocks]
            pool = free if len(free) > _MOST_JOINT else found.together[:_MOST_JOINT]
            found.together[:] = [pool[j] for j in text.spread(len(pool), _MOST_JOINT)]
        if taken.predicted:
            found.unchecked.append("the dependence between predictions")
        return found

    def _add(self, name: str) -> None:
        is_parameter, lost = name not in self.taken.predicted, []
        elements = zip(self.taken.elements(name).items(), self.exact.margins(name), strict=True)
        for place, ((label, draws), margin) in enumerate(elements):
            if margin is not None:
                quantity = Quantity(
                    label, draws, margin, is_parameter, (len(self.quantities), 0xD15C)
                )
                self.quantities.append(quantity)
                if is_parameter and isinstance(margin, ScoreTable):
                    self.together.append((name, place, quantity))
            elif not is_parameter or np.ravel(self.exact.sd[name])[place] != 0:
                lost.append(label)
            elif not np.allclose(
                draws, value := np.ravel(self.exact.mean[name])[place], 1e-4, 1e-6
            ):
                # An event that no node met may still happen.
                is_event = np.isin(draws, (0, 1)).all() and np.mean(draws != value) < 1e-3
                said = f"{label} is always {value:.6g} in the model, but not in the draws."
                (lost if is_event else self.impossible).append(label if is_event else said)
        if lost:
            self.unchecked.append(f"{text.joined(lost, 3)} (no continuous distribution)")

    def case(self) -> Case:
        draws, size = self.taken.draws, len(self.together)
        return Case(
            lambda: self.quantities,
            self._joint,
            draws.diverging,
            draws.independent,
            impossible=tuple(self.impossible),
            doubts=draws.doubts,
            names=series.axis_names(whitening.NAME, size, "the variables"),
            why_rough="The integral's own error is about {}, so more draws will not help.",
        )

    def variables(self) -> Variables:
        blocks, (values, mass) = [], self._cloud()
        if light := [j for j, (*_, q) in enumerate(self.together) if np.isfinite(q.moments[1])]:
            chosen, values = [self.together[j][2] for j in light], np.nan_to_num(values[:, light])
            cov = np.atleast_2d(np.cov(values.T, aweights=mass, ddof=0))
            blocks = [Covariance([q.name for q in chosen], _stacked(chosen), mass @ values, cov)]
        named = ((quantity.name, quantity) for quantity in self.quantities)
        return Variables(named, blocks, independent=self.taken.draws.independent)

    def _cloud(self) -> tuple[Array, Array]:
        cloud, columns = self.exact.cloud, [np.empty((len(self.exact.cloud.points), 0))]
        for name in dict.fromkeys(name for name, *_ in self.together):
            columns.append(
                cloud.values(name, np.array([j for n, j, _ in self.together if n == name]))
            )
        return np.hstack(columns), cloud.mass

    def _joint(self) -> Iterator[series.Series]:
        if len(self.together) < 2:
            return
        chosen: list[Any] = [quantity for *_, quantity in self.together]
        key = tuple((name, place) for name, place, _ in self.together)
        if key not in self.exact.remembered:
            self.exact.remembered[key] = whitening.Whitening.of(
                [q.exact for q in chosen], *self._cloud()
            )
        if found := self.exact.remembered[key]:
            yield from found.series(_stacked(chosen), [quantity.name for quantity in chosen])
        else:
            self.unchecked.append("the dependence between the variables")


def _stacked(quantities: Sequence[Quantity]) -> Array:
    return np.stack([quantity.draws for quantity in quantities], axis=-1)

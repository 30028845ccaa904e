"""The posterior of a user's own model, without sampling."""

import itertools
import pickle
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from analytic import display
from analytic.integration import sobol
from analytic.integration.proposal import Proposal
from analytic.results import tabulated
from analytic.results.marginals import GaussianMixture, Marginal
from analytic.spec.arrays import Array, as_count, read_only
from analytic.spec.errors import InputError, OutOfReach
from analytic.spec.limits import MAX_CHECKED_POINTS, MAX_NUMBERS, require_within
from comparisons import text
from comparisons.solving import elements, resampling, summaries
from comparisons.solving.cloud import Cloud, Outputs
from comparisons.solving.integrand import Integrand
from comparisons.solving.splits import Barred, Refuted
from comparisons.solving.summaries import Summary
from comparisons.solving.tabled_marginal import TabledMarginal
from comparisons.verdicts import INTERVAL, INTERVAL_AND_MEDIAN
from pymc_models.model_interface import LogDensity

_FEWEST_NODES, _FIRST_NODES, _MOST_NODES = 2**8, 2**11, 2**18
_COSTLY = 20_000  # slopes for one node
_MOST_GRADIENTS, _MOST_NUMBERS = 2_000_000, 25_000_000
_PATIENCE = 4  # times the first nodes, up to which a withheld moment is pursued
_MOST_ROWS = 12


@dataclass(frozen=True)
class Aim:
    tolerance: float
    derived: Collection[str] | None  # the deterministics that are wanted, if not all


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """What `solve` returns. `mean` and `sd` are by variable, in each one's shape.

    A mean that does not exist is NaN, and such an sd is infinite. Either is NaN if it could not be
    integrated. `error` is the largest standard error of any, in sds, or of the log evidence.
    """

    cloud: Cloud = field(repr=False)
    _summaries: Mapping[str, Summary]
    _aim: Aim
    remembered: dict[Any, Any] = field(default_factory=dict)  # references, which are costly to make

    @property
    def integrand(self) -> Integrand:
        return self.cloud.outputs.integrand

    @cached_property
    def mean(self) -> dict[str, Any]:
        return {name: self._shaped(name, one.mean) for name, one in self._summaries.items()}

    @cached_property
    def sd(self) -> dict[str, Any]:
        return {name: self._shaped(name, one.sd) for name, one in self._summaries.items()}

    @property
    def log_evidence(self) -> float:
        return self.cloud.nodes.log_evidence

    @property
    def evidence_up_to_a_constant(self) -> bool:
        """If so, `log_evidence` cannot rank this model among others, and a note says why."""
        return bool(self._unnormalised)

    @cached_property
    def _unnormalised(self) -> list[str]:
        return self.integrand.density.unnormalised()

    @property
    def error(self) -> float:
        errors = [self.cloud.nodes.evidence_error, *(s.error for s in self._summaries.values())]
        return max(errors) + self.cloud.doubt + 1e-9

    @property
    def notes(self) -> tuple[str, ...]:
        """How it was solved, and what was withheld, in sentences."""
        return (*self.method, *self._on_moments(), *self._on_limits())

    @property
    def method(self) -> Iterator[str]:
        split, nodes = self.integrand.split, len(self.cloud.nodes.mass)
        if not split.rest and split.gaussian:
            yield "The posterior is Gaussian on the unconstrained space, so nothing was integrated."
        elif not split.rest:
            yield f"In the exact answer, {split.clause()}."
        else:
            given = f", and given those {split.clause()}" * bool(split.names)
            peaks = sum(mode.is_peak for mode in self.integrand.modes)
            yield (
                f"The exact answer integrates {text.joined(split.rest)} on {nodes:,} nodes{given}. "
                f"A search of the density found {peaks} mode{'s' * (peaks > 1)}."
            )

    def marginal(self, name: str) -> Marginal:
        """The distribution of one number, such as "tau", "theta[3]" or "theta[Choate]"."""
        density, cloud = self.integrand.density, self.cloud
        variable, place = elements.named(density.user_model, [*self._summaries], name)
        summary, is_kept = self._summaries[variable], cloud.nodes.mass > 0
        means, variances = (one[is_kept, place] for one in cloud.moments[variable])
        if cloud.outputs.is_exact[variable] and self.integrand.split.gaussian and variances.all():
            moments = float(summary.mean[place]), float(summary.sd[place])
            mass = cloud.nodes.mass[is_kept]
            return GaussianMixture(mass, means, np.sqrt(variances), moments, self.error)
        if (table := next(self._tables(variable, chosen := slice(place, place + 1)))) is None:
            why = "is constant" if summary.sd[place] == 0 else "is too rough to be tabulated"
            raise InputError(f"{name} {why}, so there is no distribution to give.")
        heaviest = cloud.points_at(np.argsort(cloud.nodes.mass)[-8:])
        bounds = elements.bounds(density, variable, place, heaviest)
        return TabledMarginal.of(table, next(cloud.margins(variable, chosen)), bounds)

    def to_frame(self) -> pd.DataFrame:
        """A row for each number: `mean`, `sd`, and the central 89% interval, `low` to `high`."""
        model, rows, names = self.integrand.density.user_model, [], []
        for variable, one in self._summaries.items():
            names += elements.names_of(model, variable)
            for mean, sd, table in zip(one.mean, one.sd, self.margins(variable), strict=True):
                ends = table.ppf(INTERVAL) if table else [mean if sd == 0 else np.nan] * 2
                rows.append([mean, sd, *ends])
        return pd.DataFrame(rows, names, ["mean", "sd", "low", "high"])

    def sample(self, draws: int = 4_000, seed: int = 0) -> xr.DataTree:
        """A `posterior` group with one chain, which ArviZ can summarise and plot.

        The draws are resampled from the nodes, so a few may share their values of θ.
        """
        outputs, rng = self.cloud.outputs, np.random.default_rng(as_count(seed, "seed", 0))
        numbers = as_count(draws, "draws", 1) * outputs.size
        require_within(numbers, MAX_NUMBERS, "numbers in the draws", "Ask for fewer draws.")
        points = resampling.points(self.cloud, draws, _most_nodes(outputs), rng)
        density = self.integrand.density
        values = {name: density.values(name, points)[None] for name in self._summaries}
        return xr.DataTree.from_dict({"posterior": density.user_model.dataset(values)})

    def margins(self, name: str) -> list[Any]:
        """A reference for each element, or None where there is no distribution to check against."""
        if name not in self.remembered:
            self.remembered[name] = list(self._tables(name, slice(None)))
        return list(self.remembered[name])

    def _tables(self, name: str, chosen: slice) -> Iterator[Any]:
        one = self._summaries.get(name)
        moments = (
            zip(one.mean[chosen], one.sd[chosen], strict=True) if one else itertools.repeat(None)
        )
        for weighted, own in zip(self.cloud.margins(name, chosen), moments, strict=False):
            yield tabulated.of_values(*weighted, own, self.cloud.doubt)

    def __getstate__(self) -> bytes:
        """A model holds closures, which plain pickling refuses."""
        return bytes(cloudpickle.dumps((self.cloud, self._summaries, self._aim)))

    def __setstate__(self, state: bytes) -> None:
        self.__init__(*pickle.loads(state))  # type: ignore[misc]

    def refined(self, tolerance: float, rng: np.random.Generator) -> "Solution":
        """Return a solution that has this error, or that aimed at it."""
        size = partial(_cloud_size, self.integrand.density)
        is_enough = self.error <= tolerance and size(self._aim.tolerance) >= size(tolerance)
        if self._aim.tolerance <= tolerance or is_enough:
            return self
        return _converged(self.integrand, replace(self._aim, tolerance=tolerance), rng)

    def covering(self, points: Array, rng: np.random.Generator) -> "Solution":
        """Return a solution whose nodes reach wherever the density is high among these points."""
        found = self
        for _ in range(3):
            try:
                integrand = found.integrand.challenged(points, found.log_evidence, rng)
            except Refuted as error:
                found = _solved(found.integrand.density, self._aim, rng, *error.args)
                continue
            if integrand is found.integrand:
                return found
            found = _converged(integrand, self._aim, rng)
        raise OutOfReach("Some draws lie where the density is high, and the nodes do not reach.")

    def __repr__(self) -> str:
        return self.printed(_MOST_ROWS, ".to_frame()")

    def printed(self, most: int, elsewhere: str) -> str:
        """With up to `most` rows, and the others said to be `elsewhere`."""
        total = sum(np.size(mean) for mean in self.mean.values())
        rows = [*itertools.islice(self._rows(most // 4 if total > most else None), most)]
        rest = total - len(rows)
        return text.printed([
            self._headline(),
            *text.aligned([["", "mean", "sd"], *rows]),
            *[f"  and {rest:,} more, in {elsewhere}"] * bool(rest),
            *text.wrapped(self.notes),
        ])  # fmt: skip

    def _repr_html_(self) -> str:
        table = display.table(["", "mean", "sd"], self._rows(None))
        return display.as_html(
            display.title(self._headline()), table, display.sentences(self.notes)
        )

    def _rows(self, most_of_each: int | None) -> Iterator[list[str]]:
        for variable, one in self._summaries.items():
            names = elements.names_of(self.integrand.density.user_model, variable)[:most_of_each]
            for name, mean, sd in zip(names, one.mean, one.sd, strict=False):
                cells = text.beside(mean, sd), text.digits(sd)
                yield [name, *(cell.replace("nan", "see below") for cell in cells)]

    def _headline(self) -> str:
        evidence = f"{self.log_evidence:.4f}{' + a constant' * self.evidence_up_to_a_constant}"
        return f"Solved to {text.rounded_up(self.error):g} sd. Log evidence: {evidence}"

    def _shaped(self, name: str, values: Array) -> Any:
        shape = self.integrand.density.shapes[name]
        return read_only(values.reshape(shape)) if shape else values.item()

    def _on_moments(self) -> Iterator[str]:
        summaries = self._summaries
        if heavy := [name for name, one in summaries.items() if np.isinf(one.sd).any()]:
            means = [name for name in heavy if summaries[name].lacks_mean]
            nor = f", and nor does the mean of {text.joined(means)}" * bool(means)
            yield f"Judging by its far tails, the sd of {text.joined(heavy)} does not exist{nor}."
        rough = [
            name
            for name, one in summaries.items()
            if np.isnan(one.sd).any() or (np.isnan(one.mean).any() and not one.lacks_mean)
        ]
        if rough:
            yield f"A mean or an sd of {text.joined(rough)} is withheld: rare values decide it."
        for name in [
            name for name in dict.fromkeys([*heavy, *rough]) if not np.shape(self.mean[name])
        ][:3]:
            if margin := self.margins(name)[0]:
                low, median, high = map(text.digits, margin.ppf(INTERVAL_AND_MEDIAN))
                yield f"The median of {name} is {median}, and its central 89% is {low} to {high}."

    def _on_limits(self) -> Iterator[str]:
        reported = self.integrand.density.user_model.named("unknown", "derived")
        if left := [name for name in reported if name not in self._summaries]:
            most = _most_derived(self.integrand.density)
            yield (
                f"Left out, as random or past the limit of {most:,} derived numbers: "
                f"{text.joined(left)}."
            )
        if self._unnormalised:
            yield (
                "The log evidence is known only up to a constant, which "
                f"{text.joined(self._unnormalised)} may lack. So do not rank models by it."
            )
        if self.error > max(self._aim.tolerance, 2e-9):
            worst = max(self._summaries, key=lambda name: self._summaries[name].error)
            yield (
                "The work or the time allowed ran out before the error fell to "
                f"{self._aim.tolerance:.2g} sd. It is largest for {worst}."
            )


def solved(
    density: LogDensity,
    tolerance: float,
    rng: np.random.Generator,
    derived: Collection[str] | None = None,
) -> Solution:
    """Of all the unknowns, and of the deterministics among `derived`, or else of all those."""
    with threadpool_limits(1):  # BLAS's idle threads would spin, and slow those of the density
        return _solved(density, Aim(tolerance, derived), rng, Barred())


def _solved(density: LogDensity, aim: Aim, rng: np.random.Generator, barred: Barred) -> Solution:
    try:
        integrand = Integrand.of(density, rng, barred)
    except Refuted as error:
        return _solved(density, aim, rng, *error.args)
    return _converged(integrand, aim, rng)


def _converged(integrand: Integrand, aim: Aim, rng: np.random.Generator) -> Solution:
    density, tolerance = integrand.density, aim.tolerance
    outputs = Outputs.of(integrand, _within_limit(density, aim.derived), rng)
    first, size, given = _first_nodes(integrand), _cloud_size(density, tolerance), set[str]()

    def attempt(proposal: Proposal, count: int) -> sobol.Attempt[Solution]:
        adapted = replace(outputs, integrand=replace(integrand, proposal=proposal))
        cloud = Cloud.of(adapted, count, size, rng)
        found = summaries.of_cloud(cloud, rng)
        solution, terms = Solution(cloud, found, aim), [one.worst for one in found.values()]
        # A moment that fewer nodes gave has been lost to one rare node, so it is always pursued.
        pending = {name for name, one in found.items() if one.is_pending}
        is_owed = bool(pending if count <= _PATIENCE * first else pending & given)
        given.update(found.keys() - pending)
        error = max(solution.error, 3 * tolerance * is_owed)
        return sobol.Attempt(solution, cloud.nodes, error, np.hstack(terms))

    try:
        counts = first, _most_nodes(outputs) if integrand.dimensions else first
        return sobol.converged(attempt, integrand.proposal, counts, tolerance)
    except Refuted as error:
        return _solved(density, aim, rng, *error.args)


def _first_nodes(integrand: Integrand) -> int:
    """Costly nodes start few. Their scrambles' scatter still says whether more are needed."""
    cost, size = integrand.solver.cost, integrand.density.size
    if not integrand.dimensions:
        return _FEWEST_NODES
    if cost * size > _COSTLY and not integrand.split.gaussian:
        return 2 * _FEWEST_NODES
    return _FIRST_NODES * (4 if cost < 10 else 1)


def _cloud_size(density: LogDensity, tolerance: float) -> int:
    return int(min(np.clip(0.25 / tolerance**2, 2**16, 2**20), _MOST_NUMBERS // density.size))


def _most_nodes(outputs: Outputs) -> int:
    cost = outputs.integrand.solver.cost
    return min(_MOST_NODES, _MOST_GRADIENTS // cost, _MOST_NUMBERS // outputs.size)


def _within_limit(density: LogDensity, derived: Collection[str] | None) -> list[str]:
    """Effects are as many as their offsets, so there is always room for those."""
    wanted = {*density.blocks, *(density.computable if derived is None else derived)}
    names = [n for n in density.computable if n in wanted and 0 not in density.shapes[n]]
    return density.user_model.within_limit(names, _most_derived(density))


def _most_derived(density: LogDensity) -> int:
    return MAX_CHECKED_POINTS + density.size

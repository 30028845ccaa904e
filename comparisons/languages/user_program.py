"""A model in another language than PyMC. It is both the stated model and its log density."""

import math
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import xarray as xr

from analytic.spec.arrays import Array, Indices, in_parts
from analytic.spec.errors import InputError, listed
from analytic.spec.limits import MAX_CRITICISED
from comparisons import text
from comparisons.languages import unsaved
from comparisons.languages.influence import Influence
from pymc_models.graphs import Function
from pymc_models.model_interface import LogDensity, OfDraws, Role, StatedModel
from pymc_models.running.sampling import Settings

_TRIES = 100  # starting points, as in Stan and NumPyro
_BISECTIONS, _MOST_BISECTED = 50, 200  # steps, and elements of one variable
_AT_A_POLE = 1e6  # times a variable's usual size


class UserProgram(StatedModel, LogDensity):
    """A language calls `_declare`, and gives the density, the maps to and from it, and `_drawn`."""

    sampler: ClassVar[str]
    packages: ClassVar[tuple[str, ...]] = ()  # whose versions a run records
    can_simulate: ClassVar[bool] = False  # whether it can be asked for data from its prior
    centred: Sequence[tuple[str, str]] = ()  # each unknown whose scale is made of another, and that
    constants: Array  # the numbers that it names

    @abstractmethod
    def outputs(self, names: Sequence[str], points: Array, seed: int = 0) -> Array:
        """These variables' elements side by side, at each of P points. Predictions need a seed."""

    @abstractmethod
    def _points_of(self, unknowns: Mapping[str, Array]) -> Array:
        """From P rows for each unknown. One that is out of its range gives NaN."""

    @abstractmethod
    def _drawn(
        self, settings: Settings, seed: int, names: Sequence[str]
    ) -> tuple[Array, Mapping[str, Array]]:
        """These variables side by side as (chain, draw, element), and ArviZ's statistics."""

    def _declare(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        blocks: Mapping[str, Indices],
        influences: Mapping[str, Influence],
        bent: Collection[str],
    ) -> None:
        """There is an influence for each variable. The log density may bend those in `bent`."""
        if not blocks:
            raise InputError(f"The {self.language} has no unknowns, so it has no posterior.")
        self.user_model, self.shapes, self.blocks = self, shapes, blocks
        self._influences, self.size = influences, sum(map(len, blocks.values()))
        self.roles = {name: _role(name in blocks, influences[name]) for name in shapes}
        self.computable = self.named("unknown", "derived")
        self.bent = [name for name in blocks if name in bent]
        self.is_transformed = np.full(self.size, False)
        for name, block in blocks.items():
            self.is_transformed[block] = name in influences[name].bent

    def __repr__(self) -> str:
        return f"<{self.language} with the unknowns {text.joined(self.blocks)}>"

    # As a density.

    def values(self, name: str, points: Array) -> Array:
        found = self.outputs([name], points.reshape(-1, self.size))
        return found.reshape(*points.shape[:-1], found.shape[-1])

    def unconstrained(self, draws: Mapping[str, Array], otherwise: Array) -> Array:
        count = len(next(iter(draws.values())))
        return self._points_of({
            name: draws[name].reshape(count, -1)
            if name in draws
            else self.values(name, otherwise[None]).repeat(count, axis=0)
            for name in self.blocks
        })  # fmt: skip

    @np.errstate(all="ignore")
    def landmarks(self, near: Array) -> Array:
        """Each unknown that it bends, with all of its elements at each of the `constants`."""
        found = np.full((len(self.constants), self.size), np.nan)
        for name in self.bent:
            values, block = np.outer(self.constants, np.ones(self.shapes[name])), self.blocks[name]
            found[:, block] = self.unconstrained({name: values}, near)[:, block]
        return found

    def simulator(self, name: str, seed: int) -> Function:
        return self._simulator([name], seed)

    def is_rational(self, name: str, unknowns: Sequence[str]) -> bool:
        return self._influences[name].bent.isdisjoint(unknowns)

    @np.errstate(all="ignore")
    def has_pole(self, name: str, points: Array) -> bool:
        """Its divisors are out of sight, so each element is followed to where it changes sign."""
        if not self._influences[name].divides:
            return False
        points = points[text.spread(len(points), MAX_CRITICISED // math.prod(self.shapes[name]))]
        chosen = text.spread(math.prod(self.shapes[name]), _MOST_BISECTED)
        values = np.nan_to_num(self.values(name, points)[:, chosen], posinf=0, neginf=0)
        middle, ends = np.median(values, axis=0), points[[values.argmin(0), values.argmax(0)]]
        gaps = np.abs(values - middle)
        for _ in range(_BISECTIONS):
            halfway = ends.mean(0)
            found = self.values(name, halfway)[range(len(chosen)), chosen] - middle
            ends[(found > 0) * 1, range(len(chosen))] = halfway
        return bool((np.abs(found) > _AT_A_POLE * (gaps.max(0) + np.abs(middle))).any())

    # As a stated model.

    def dims(self, name: str) -> list[str | None]:
        return [f"{name}_dim_{axis}" for axis in range(len(self.shapes[name]))]

    def derivations(self, values: Mapping[str, Array]) -> dict[str, OfDraws]:
        names = self.named("derived") if self.blocks.keys() <= values.keys() else []
        return {name: partial(self._derived, name) for name in names if name in values}

    def recovered(self, values: Mapping[str, Array]) -> dict[str, Array]:
        lacking, stand_ins = self.blocks.keys() - values.keys(), dict[str, str]()
        for name in (name for name in self.named("derived") if name in values):
            own, size = self._influences[name], math.prod(self.shapes[name])
            match [*own.sources & lacking]:
                case [only] if only not in own.bent and len(self.blocks[only]) == size:
                    stand_ins.setdefault(only, name)
        is_possible = lacking and stand_ins.keys() == lacking
        return unsaved.recovered(self, values, stand_ins) if is_possible else {}

    def predictor(
        self, names: Sequence[str], values: Mapping[str, Array], seed: int
    ) -> Callable[[], Array] | None:
        if not self.blocks.keys() <= values.keys():
            return None
        points, simulate = self.placed(values), self._simulator(names, seed)
        # A draw that has rounded to a bound has no point, and stands at its chain's middle.
        points = np.where(np.isfinite(points), points, np.nanmedian(points, 1, keepdims=True))
        return lambda: simulate(points.reshape(-1, self.size)).reshape(*points.shape[:2], -1)

    def sample(
        self, settings: Settings, seed: int, kept: Sequence[str] | None = None
    ) -> xr.DataTree:
        names = self.computable if kept is None else kept
        tree = self._tree(names, *self._drawn(settings, seed, names))
        tree.attrs |= settings.recorded
        return tree

    def _tree(
        self, names: Sequence[str], drawn: Array, statistics: Mapping[str, Array]
    ) -> xr.DataTree:
        stats = xr.Dataset({name: (("chain", "draw"), one) for name, one in statistics.items()})
        posterior = self.dataset(self.parted(names, drawn))
        return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})

    def require_own_sampler(self, settings: Settings) -> None:
        if settings.sampler != Settings.sampler:
            raise InputError(
                f"sampler is for PyMC's models. A {self.language} is sampled by {self.sampler}."
            )

    # For a report.

    def group(self, values: Mapping[str, Array], seed: int, name: str, kept: slice) -> xr.Dataset:
        """One of ArviZ's groups, at the `kept` draws of the model's variables `values`."""
        raise InputError(f"A {self.language} does not part its prior from its likelihood.")

    def _at_draws(
        self, function: Function, width: int, values: Mapping[str, Array], kept: slice
    ) -> Array:
        """A function of the points that gives `width` numbers, as (chain, kept draw, number)."""
        if missing := [name for name in self.blocks if name not in values]:
            raise InputError(f"It needs draws of every unknown, and lacks {listed(missing)}.")
        points = self.placed({name: values[name][:, kept] for name in self.blocks})
        if width * math.prod(points.shape[:2]) > MAX_CRITICISED:
            raise InputError(f"With {width:,} rows, that would be over {MAX_CRITICISED:,} numbers.")
        return function(points.reshape(-1, self.size)).reshape(*points.shape[:2], width)

    # What the languages share.

    def placed(self, values: Mapping[str, Array]) -> Array:
        """The points of draws of every unknown, as (chain, draw, coordinate)."""
        grid = values[next(iter(self.blocks))].shape[:2]
        flat = {name: values[name].reshape(math.prod(grid), -1) for name in self.blocks}
        return self._points_of(flat).reshape(*grid, self.size)

    def parted(self, names: Sequence[str], joined: Array) -> dict[str, Array]:
        """Variables that lie side by side along the last axis, each in its own shape."""
        places = blocks_of({name: math.prod(self.shapes[name]) for name in names})
        lead = joined.shape[:-1]
        return {n: joined[..., at].reshape(lead + self.shapes[n]) for n, at in places.items()}

    def _finite_among(self, points: Array) -> Array | None:
        """The first of these points at which the density and its gradient are finite."""
        for part in in_parts(len(points), 1, 4):
            heights, gradients = self(points[part])
            if (is_finite := np.isfinite(heights + gradients.sum(1))).any():
                return np.asarray(points[part][np.argmax(is_finite)])
        return None

    def _usual_starts(self, rng: np.random.Generator) -> Array:
        """Those that Stan's and NumPyro's samplers try."""
        return rng.uniform(-2, 2, (_TRIES, self.size))

    def _derived(self, name: str, values: Mapping[str, Array]) -> Array:
        return self.values(name, self.placed(values)).reshape(values[name].shape)

    def _simulator(self, names: Sequence[str], seed: int) -> Function:
        rng = np.random.default_rng([seed, 0x51A])
        return lambda points: self.outputs(names, points, int(rng.integers(1, 2**31)))


def blocks_of(sizes: Mapping[str, int]) -> dict[str, Indices]:
    """The positions of variables that lie one after another."""
    ends = np.cumsum([0, *sizes.values()])
    return {name: np.arange(*ends[k : k + 2]) for k, name in enumerate(sizes)}


def _role(is_unknown: bool, influence: Influence) -> Role:
    return "unknown" if is_unknown else "predicted" if influence.is_random else "derived"

"""A user's own PyMC or Bambi model behind one interface. The model is never changed."""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, clone_replace

from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from pymc_models import bambi_facts, graphs, structure
from pymc_models.model_interface import OfDraws, Role, StatedModel
from pymc_models.running.sampling import Settings
from pymc_models.wording import Wording


@dataclass(frozen=True, eq=False)
class UserModel(StatedModel):
    model: pm.Model
    bambi: Any = None
    # Bambi samples the intercept of centred predictors, and reports it less this.
    shifts: dict[str, Any] = field(default_factory=dict)
    data: dict[str, np.ndarray] = field(init=False)  # what its pm.Data held when it was given
    coords: dict[str, Any] = field(init=False)
    is_bambis: bool = field(init=False)
    language: str = field(init=False)
    _effects: dict[str, OfDraws | None] = field(default_factory=dict)  # made once, for their scales

    def __post_init__(self) -> None:
        mutable = (one for one in self.model.data_vars if isinstance(one, SharedVariable))
        vars(self).update(
            data={v.name: v.get_value() for v in mutable},
            coords=dict(self.model.coords),
            is_bambis=self.bambi is not None,
            language="PyMC model" if self.bambi is None else "Bambi model",
        )

    def __getstate__(self) -> dict[str, Any]:
        """Bambi's model holds every variable of the script that made it, so it is left out."""
        return vars(self) | {"bambi": None, "_effects": {}}

    @classmethod
    def of(cls, given: object) -> "UserModel":
        if isinstance(given, cls):
            return given
        if isinstance(given, pm.Model):
            found = cls(given)
        elif "bambi" in sys.modules and isinstance(given, sys.modules["bambi"].Model):
            own = copy.copy(given)
            if own.built:  # its fit would sample this very backend, with any edits to it
                own.backend = copy.copy(own.backend)
            else:
                own.build()
            found = cls(own.backend.model, own, _intercept_shifts(own))
        else:
            raise InputError(
                f"The model must be a pm.Model or a bambi.Model, not a {type(given).__name__}."
            )
        if not found.model.free_RVs:
            raise InputError("The model has no unknowns. Were they defined inside its with block?")
        return found

    @property
    def live_bambi(self) -> Any:
        if self.bambi is None:
            raise InputError("A pickled solution lacks its Bambi model. Give that model itself.")
        return self.bambi

    @property
    def reported(self) -> dict[str, Any]:
        """Each unknown and each deterministic, as its sampler reports it."""
        every = [*self.model.free_RVs, *self.model.deterministics]
        return {v.name: v - self.shifts[v.name] if v.name in self.shifts else v for v in every}

    @cached_property
    def initial_point(self) -> dict[str, np.ndarray]:
        return dict(self.model.initial_point(random_seed=0))

    @cached_property
    def roles(self) -> dict[str, Role]:  # type: ignore[override]
        kinds: dict[Role, Any] = {
            "unknown": self.model.free_RVs,
            "derived": self.model.deterministics,
            "predicted": self.model.observed_RVs,
        }
        return {one.name: role for role, variables in kinds.items() for one in variables}

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:  # type: ignore[override]
        model = self.model
        every = [*model.free_RVs, *model.deterministics, *model.observed_RVs]
        inputs, found = graphs.cut(model.replace_rvs_by_values(every), model.value_vars)
        at = graphs.interpreted(inputs, [graph.shape for graph in found])
        found = at(*(self.initial_point[value.name] for value in model.value_vars))
        return {v.name: tuple(shape.tolist()) for v, shape in zip(every, found, strict=True)}

    def is_saved(self, name: str) -> bool:
        """Bambi leaves out the offsets of non-centred effects."""
        effects = (f"{one.name}_offset" for one in self.model.deterministics)
        return not (self.is_bambis and name in effects)

    @property
    def saved_unknowns(self) -> list[str]:
        """Each unknown or, for an offset that is not saved, the effect that stands for it."""
        names = (rv.name for rv in self.model.free_RVs)
        return [name if self.is_saved(name) else name.removesuffix("_offset") for name in names]

    def unknowns_in(self, values: Mapping[str, Array]) -> dict[str, Array]:
        found = {}
        for rv, saved in zip(self.model.free_RVs, self.saved_unknowns, strict=True):
            found[rv.name] = values[saved]
            if saved != rv.name:  # the effect is its offset times a scale, which comes before it
                at_one = found | {rv.name: np.ones_like(values[saved])}
                if (scale := self._effects.get(saved)) is None:
                    scale = self._effects[saved] = self.function(self.model[saved], at_one)
                assert scale is not None
                found[rv.name] = values[saved] / scale(at_one).reshape(values[saved].shape)
        return found

    def dims(self, name: str) -> list[str | None]:
        return list(self.model.named_vars_to_dims.get(name) or [None] * len(self.shapes[name]))

    def saved_order(self, name: str) -> tuple[int, ...]:
        """Bambi saves the axes in the order of the model's coordinates, with any group's last."""
        known, dims = (
            sorted(self.coords, key=lambda dim: dim.endswith("__factor_dim")),
            self.dims(name),
        )
        if not self.is_bambis or not {*dims} <= {*known}:
            return ()
        return tuple(dims.index(dim) for dim in known if dim in dims)

    def cut(self, outputs: Sequence[Any], names: Sequence[str]) -> tuple[list[Any], list[Any]]:
        """Inputs for these variables as they are reported, and the outputs as graphs of those."""
        shifted = [name for name in names if name in self.shifts]
        every = [*outputs, *(self.shifts[name] for name in shifted)]
        inputs, found = graphs.cut(every, [self.model[name] for name in names])
        intercepts = (inputs[names.index(name)] for name in shifted)
        sampled = {
            one: one.type.filter_variable(one + shift)
            for one, shift in zip(intercepts, found[len(outputs) :], strict=True)
        }
        return inputs, clone_replace(found[: len(outputs)], sampled)

    def function(self, output: Any, values: Mapping[str, Array]) -> OfDraws | None:
        """A graph as a function of these variables' draws, or None if it needs any others."""
        variables = [self.model[name] for name in values]
        reached = set(ancestors([output, *self.shifts.values()], variables))
        names = [one.name for one in variables if one in reached] or [*values][:1]
        inputs, [graph] = self.cut([output], names)
        if graphs.is_random(graph) or not names:
            return None
        first = {name: values[name][0, 0] for name in names}
        return graphs.of_draws(graphs.VectorLayout(inputs, first).batched(graph), names)

    def log_density(self, rv: Any, values: Mapping[str, Array]) -> OfDraws | None:
        """Of one variable's elements given the others, as `function` gives it."""
        return self.function(graphs.own_log_density(rv, self.model.basic_RVs), values)

    def predictor(
        self, names: Sequence[str], values: Mapping[str, Array], seed: int
    ) -> Callable[[], Array] | None:
        observed, given = ([self.model[name] for name in some] for some in (names, values))
        reached = set(ancestors([*observed, *self.shifts.values()], given))
        if not values or reached & {*self.model.free_RVs} - {*given}:
            return None
        inputs, found = self.cut(observed, list(values))
        layout = graphs.VectorLayout(inputs, {name: one[0, 0] for name, one in values.items()})
        graph = pt.concatenate([one.astype("float64").ravel() for one in found])
        function = layout.simulated(graph, [seed, 0x51A])
        grid = next(iter(values.values())).shape[:2]
        points = np.hstack([one.reshape(grid[0] * grid[1], -1) for one in values.values()])
        return lambda: function(points).reshape(*grid, -1)

    def derivations(self, values: Mapping[str, Array]) -> dict[str, OfDraws]:
        known = {rv.name: values[rv.name] for rv in self.model.free_RVs if rv.name in values}
        found: dict[str, OfDraws] = {}
        for one in (one for one in self.model.deterministics if one.name in values):
            if function := self.function(one, known):
                found[one.name] = partial(_shaped, function, values[one.name].shape)
            else:
                known[one.name] = values[one.name]
        return found

    def observed(self) -> dict[str, np.ndarray]:
        """The data that the model now holds."""
        return dict(pm.backends.arviz.find_observations(self.model))

    def inputs(self) -> dict[str, np.ndarray]:
        if self.bambi:
            return {str(n): one.to_numpy() for n, one in bambi_facts.predictors(self.bambi).items()}
        held = pm.backends.arviz.find_constants(self.model) | self.observed()
        return {name: one for name, one in held.items() if np.asarray(one).dtype.kind in "fiub"}

    def predictors(self) -> dict[str, np.ndarray]:
        """Its `inputs`, with each index of a labelled variable as those labels."""
        found = self.inputs()
        for name, variable in structure.indices(self.model).items():
            if name in found and variable in self.shapes and (labels := self.labels(variable)[0]):
                found[name] = np.take(labels, found[name])
        return found

    @property
    def plain_names(self) -> dict[str, str]:
        """Bambi calls its observed variable by the whole left side of the formula."""
        names = self.named("predicted")[:1] if self.bambi else []
        return {name: bambi_facts.observed_name(self.bambi) for name in names}

    def facts(self) -> dict[str, str]:
        return bambi_facts.of_model(self.bambi) if self.bambi else super().facts()

    def lines(self) -> list[str]:
        names = {name: f"centred {name}" for name in self.shifts} | self.plain_names
        said = dict(Wording(self.model, names, self.inputs() if self.bambi else {}).lines())
        for offset in (name for name in self.named("unknown") if not self.is_saved(name)):
            effect = offset.removesuffix("_offset")
            parents = [rv.name for rv in structure.parents(self.model, self.model[effect])]
            if len(parents) == 2:  # its scale, and then its offset
                said[effect] = f"{effect} ~ Normal(mu=0, sigma={parents[0]}), sampled non-centred"
                del said[offset]
        for name in (
            name for name in self.named("derived") if self.bambi and "__obs__" in self.dims(name)
        ):
            said[name] = f"{name} follows from its formula's terms, through its link"
        return [*said.values()] + [
            f"The prior of {name} is on its centred form: its value where each predictor's column "
            f"is at its mean. The {name} that is reported is its value where they are 0."
            for name in self.shifts
        ]

    def sample(
        self, settings: Settings, seed: int, kept: Sequence[str] | None = None
    ) -> xr.DataTree:
        options: dict[str, Any] = {
            "draws": settings.draws,
            "tune": settings.tune,
            "chains": settings.chains,
            "random_seed": seed,
            "progressbar": settings.shows_progress,
            "quiet": not settings.shows_progress,
            "compute_convergence_checks": False,
        }
        is_continuous = not self.model.discrete_value_vars
        options |= {"nuts": {"target_accept": settings.target_accept}} if is_continuous else {}
        sampler = settings.sampler if is_continuous else "pymc"
        if sampler == "pymc":  # its processes would outlive ours if that were killed
            options["cores"] = 1
        if not self.is_bambis:
            tree = pm.sample(model=self.model, nuts_sampler=sampler, var_names=kept, **options)
        else:
            tree = self.live_bambi.fit(inference_method=sampler, **options)
        if tree["posterior"].sizes["draw"] < settings.draws:
            raise KeyboardInterrupt  # which PyMC caught
        return tree  # type: ignore[no-any-return]


def _shaped(function: OfDraws, shape: tuple[int, ...], draws: Mapping[str, Array]) -> Array:
    return function(draws).reshape(shape)


def _intercept_shifts(model: Any) -> dict[str, Any]:
    shifts, built = {}, model.backend.model
    for part in model.backend.distributional_components.values():
        if part.design_matrix_without_intercept is not None:
            terms = [part.component.intercept_term, *part.component.common_terms.values()]
            intercept, *slopes = (built[term.alias or term.name] for term in terms)
            width = intercept.shape[0] if intercept.ndim else 1
            stacked = pt.concatenate([slope.reshape((-1, width)) for slope in slopes])
            means = part.design_matrix_without_intercept.mean(0)
            shifts[intercept.name] = (means @ stacked).reshape(intercept.shape, ndim=intercept.ndim)
    return shifts

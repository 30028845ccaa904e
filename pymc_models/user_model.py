"""A user's own PyMC or Bambi model behind one interface. The model is never changed."""

import copy
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from analytic.spec.errors import InputError
from pymc_models.graphs import interpreted
from pymc_models.running.sampling import Settings


@dataclass(frozen=True, eq=False)
class UserModel:
    model: pm.Model
    bambi: Any = None
    # Bambi samples the intercept of centred predictors, and reports it less this.
    shifts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, given: object) -> "UserModel":
        if isinstance(given, pm.Model):
            found = cls(given)
        elif "bambi" in sys.modules and isinstance(given, sys.modules["bambi"].Model):
            own = copy.copy(given)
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
    def reported(self) -> dict[str, Any]:
        """Each unknown and each deterministic, as its sampler reports it."""
        every = [*self.model.free_RVs, *self.model.deterministics]
        return {v.name: v - self.shifts[v.name] if v.name in self.shifts else v for v in every}

    @cached_property
    def initial_point(self) -> dict[str, np.ndarray]:
        return dict(self.model.initial_point(random_seed=0))

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of one draw of each reported variable, and of each observed one."""
        model = self.model
        every = [*model.free_RVs, *model.deterministics, *model.observed_RVs]
        graphs = [graph.shape for graph in model.replace_rvs_by_values(every)]
        at = interpreted(model.value_vars, graphs)
        found = at(*(self.initial_point[value.name] for value in model.value_vars))
        return {v.name: tuple(shape.tolist()) for v, shape in zip(every, found, strict=True)}

    @property
    def is_normalised(self) -> bool:
        return not self.model.potentials and not any(map(is_flat, self.model.free_RVs))

    def labels(self, name: str) -> list[list[str] | None]:
        """The coordinates along each axis of a variable, where the model gives any."""
        shape = self.shapes[name]
        dims = self.model.named_vars_to_dims.get(name) or [None] * len(shape)
        found = [self.model.coords.get(dim) for dim in dims]
        return [
            # Through xarray, so that dates and numbers are spelt as they are in a DataTree.
            list(map(str, xr.IndexVariable("", list(values)).to_numpy()))
            if values is not None and len(values) == size and not isinstance(values[0], tuple)
            else None
            for values, size in zip(found, shape, strict=True)
        ]

    def observed(self) -> dict[str, np.ndarray]:
        """The data that the model now holds."""
        return dict(pm.backends.arviz.find_observations(self.model))

    def lines(self) -> list[str]:
        """The model in PyMC's own words."""
        said = [line.strip() for line in self.model.str_repr().splitlines()]
        return said + [f"{name} is that of uncentred predictors." for name in self.shifts]

    def sample(self, settings: Settings, seed: int) -> xr.DataTree:
        """With the user's own library, as they would."""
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
        if self.bambi is None:
            tree = pm.sample(model=self.model, nuts_sampler=sampler, **options)
        else:
            tree = self.bambi.fit(inference_method=sampler, **options)
        if tree["posterior"].sizes["draw"] < settings.draws:
            raise KeyboardInterrupt  # which PyMC caught
        return tree  # type: ignore[no-any-return]


def is_flat(variable: Any) -> bool:
    return isinstance(variable.owner.op, pm.Flat.rv_type | pm.HalfFlat.rv_type)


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

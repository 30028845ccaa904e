"""Take a model's variables out of draws, in the model's own shapes and order."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from analytic import InputError
from analytic.spec.arrays import Array, as_mapping
from analytic.spec.errors import listed, suggest
from comparisons.draws.names import as_names
from comparisons.draws.reader import Draws
from pymc_models.user_model import UserModel

_MOST_LINES = 20


@dataclass(frozen=True, eq=False)
class Taken:
    brought: UserModel
    draws: Draws
    values: dict[str, Array]  # by the model's names, as (chain, draw, …)
    labels: dict[str, list[str]]  # what the draws call each element
    unchecked: list[str]

    @classmethod
    def of(
        cls,
        source: Any,
        brought: UserModel,
        var: Mapping[str, str] | None = None,
        only: Collection[str] | None = None,
        independent: bool = False,
    ) -> "Taken":
        shapes, var = brought.shapes, as_mapping(var, "var", '{"tau": "sigma_theta"}')
        chosen = list(shapes) if only is None else as_names(only)
        for name in (name for name in (*var, *chosen) if name not in shapes):
            raise InputError(f"The model has no variable {name!r}. {suggest(name, shapes)}")
        theirs = {name: str(var.get(name, name)) for name in shapes}
        draws = Draws(
            source, {theirs[name]: shapes[name] for name in chosen}, independent=independent
        )
        observed, values, labels = {rv.name for rv in brought.model.observed_RVs}, {}, {}
        for name in chosen:
            is_asked = name in var or only is not None
            # What was drawn at other rows, or is the data again, is not this model's prediction.
            is_other = theirs[name] in draws.forecasts or (
                name in observed and draws.size(theirs[name]) != np.prod(shapes[name])
            )
            if is_asked or (theirs[name] in draws and not is_other):
                taken = draws.take_labelled(theirs[name], shapes[name], brought.labels(name))
                values[name], labels[name] = taken
        if not values:
            raise InputError(
                f"The draws have {listed(draws.names)}, and none of the model's variables: "
                f"{listed(shapes)}. Rename them, or map them with var=."
            )
        used = {theirs[name] for name in values}
        unchecked = [name for name in draws.names if name not in used]
        absent = [rv.name for rv in brought.model.free_RVs if theirs[rv.name] not in draws]
        if absent := [name for name in absent if not (brought.bambi and name.endswith("_offset"))]:
            unchecked.append(f"{listed(absent)}, which the draws do not hold")
        return cls(brought, draws, values, labels, [*unchecked, *draws.unchecked])

    @property
    def count(self) -> int:
        return int(np.prod(next(iter(self.values.values())).shape[:2]))

    @property
    def predicted(self) -> list[str]:
        return [rv.name for rv in self.brought.model.observed_RVs if rv.name in self.values]

    def elements(self, name: str) -> dict[str, Array]:
        flat = self.values[name].reshape(*self.values[name].shape[:2], len(self.labels[name]))
        return dict(zip(self.labels[name], np.moveaxis(flat, -1, 0), strict=True))

    @property
    def parameters(self) -> dict[str, Array]:
        names = (name for name in self.values if name not in self.predicted)
        return dict(itertools.chain.from_iterable(self.elements(n).items() for n in names))

    @property
    def scalars(self) -> dict[str, Array]:
        return {k: v for name in self.values for k, v in self.elements(name).items()}

    @property
    def remarks(self) -> tuple[str, ...]:
        return (*self._on_data(), *self.draws.remarks)

    @property
    def assumed(self) -> tuple[str, ...]:
        lines = self.brought.lines()
        rest = [f"and {len(lines) - _MOST_LINES:,} more lines"] if lines[_MOST_LINES:] else []
        return (*self._on_data(), *lines[:_MOST_LINES], *rest)

    def _on_data(self) -> Iterator[str]:
        recorded = self.draws.other_groups.get("observed_data", xr.Dataset())
        for name, data in self.brought.observed().items():
            if name in recorded and recorded[name].dtype.kind in "fiub":
                theirs = recorded[name].to_numpy()
                if theirs.shape != np.shape(data) or not np.allclose(theirs, data, 1e-6, 0, True):
                    yield (
                        f"The draws record other data for {name} than the model now holds. "
                        "Was pm.set_data called after sampling?"
                    )

"""A Stan program with its data."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from analytic.spec.arrays import Array, in_parts
from analytic.spec.errors import InputError, listed
from comparisons.languages import constants, data
from comparisons.languages.stan import compiling, mir
from comparisons.languages.stan.layout import StanLayout, on_its_constraint
from comparisons.languages.stan.process import Process, Task
from comparisons.languages.user_program import UserProgram, blocks_of
from comparisons.tables.files import read_text
from pymc_models.running.sampling import Settings

# ArviZ's names for the columns that come before the program's own in CmdStan's output.
_STATISTICS = "lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy"
_REPLICATES = "{}_rep", "{}rep", "{}_pred", "{}_ppc", "{}_sim"  # the usual names for a copy of data
_DENSITIES = {"log_likelihood": "log_lik", "log_prior": "lprior"}  # as loo and brms call them


class StanProgram(UserProgram):
    language, sampler, packages = "Stan program", "Stan's NUTS", ("httpstan",)
    is_stated_by_its_source = True

    def __init__(self, program: Any, its_data: Any) -> None:
        if not isinstance(program, str | os.PathLike) or re.search(r";\s*}", str(program)):
            raise InputError("Give the path of a .stan file. Save a program that is text first.")
        path = Path(program)
        self.source, given = read_text(path), data.read(its_data)
        self._code = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", self.source)  # without comments
        self._structure = structure = mir.structure_of(compiling.as_tree(self.source, path))
        if mir.SEED in structure.density.sources:
            raise InputError(
                f"The density of {path.name} depends on random numbers in its transformed data, "
                "and so on the sampler's seed. Draw them beforehand, and pass them as data."
            )
        self._data = data.declared(given, structure.inputs)
        self._process = Process(
            compiling.as_cpp(self.source, path), json.dumps(self._data), path.name
        )
        coordinates, parameters, written = self._process.names()
        self._parameters, self._layout = StanLayout.of(parameters), StanLayout.of(written)
        if compound := self._parameters.compound:
            raise InputError(
                f"Tuples and complex numbers cannot be parameters here, as {listed(compound)} is. "
                "Declare their parts as real parameters, and build them from those."
            )
        self._width = len(parameters)
        blocks = blocks_of(Counter(name.partition(".")[0] for name in coordinates))
        shapes = {name: columns.shape for name, columns in self._layout.columns.items()}
        self._declare(shapes, blocks, structure.outputs, structure.density.bent)
        self.numbers = self.size + data.count(self._data)
        self.has_walls, self.centred = structure.has_walls, structure.centred
        self.constants = constants.reachable(*self._data.values(), *constants.in_text(self._code))
        self._dropped = 0.0
        self._find_start(path.name)
        shapes = {name: shape for name, shape in shapes.items() if self._is_checkable(name)}
        self._declare(shapes, blocks, structure.outputs, structure.density.bent)
        self.coords = {
            str(dim): range(1, size + 1)
            for name, shape in shapes.items()
            for dim, size in zip(self.dims(name), shape, strict=True)
        }

    def __call__(self, points: Array) -> tuple[Array, Array]:
        found = self._process.ask(Task.DENSITY, points, False)[0].reshape(-1, self.size + 1)
        return self._mark_overflows(points, found[:, 0] + self._dropped), found[:, 1:]

    def outputs(self, names: Sequence[str], points: Array, seed: int = 0) -> Array:
        columns = self._layout.joined(names)
        first, width = int(columns.min()), int(np.ptp(columns)) + 1
        settings = max(self._structure.blocks[name] for name in names), first, first + width
        found = np.empty((len(points), len(columns)))
        for turn, part in enumerate(in_parts(len(points), width + self.size)):
            own_seed = seed + turn if seed else 0
            reply = self._process.ask(Task.CONSTRAIN, points[part], *settings, own_seed)[0]
            found[part] = reply.reshape(-1, width)[:, columns - first]
        return found

    def unnormalised(self) -> list[str]:
        """A bound does not renormalise a prior, and target += may add anything."""
        return ["a Stan program"]

    def lines(self) -> list[str]:
        """From the parameters on."""
        start = re.search(r"(?<!transformed )\bparameters\s*\{", self._code)
        lines = map(str.rstrip, self._code[start.start() if start else 0 :].splitlines())
        return list(filter(None, lines))

    def inputs(self) -> dict[str, Array]:
        """Those that are plain arrays of numbers."""
        arrays = {name: np.asarray(values) for name, values in self._data.items()}
        return {name: one for name, one in arrays.items() if one.dtype.kind in "fiub" and one.size}

    def group(self, values: Mapping[str, Array], seed: int, name: str, kept: slice) -> xr.Dataset:
        """Stan does not part its prior from its likelihood, so this goes by the usual names."""
        if name == "prior_predictive":
            raise InputError("A Stan program does not keep its prior apart from its likelihood.")
        if name in _DENSITIES:
            if (source := _DENSITIES[name]) not in self.computable:
                what = name.replace("_", " ")
                raise InputError(f"The program has no {source}. Generate the {what} by that name.")
            label = source
        else:
            label, source = self._replicated()
        if name == "observed_data":
            return xr.Dataset({label: ("row", np.ravel(self._data[label]))})
        function = partial(self.outputs, [source], seed=seed + 1)
        found = self._at_draws(function, math.prod(self.shapes[source]), values, kept)
        return xr.Dataset({label: (("chain", "draw", "row"), found)})

    def _replicated(self) -> tuple[str, str]:
        """Some data, and the generated quantity that predicts them."""
        for name, observed in self._data.items():
            for copy in (pattern.format(name) for pattern in _REPLICATES):
                if self.roles.get(copy) == "predicted" and np.shape(observed) == self.shapes[copy]:
                    return name, copy
        raise InputError(
            "No generated quantity is named as a copy of the data, as y_rep is for y. Add one."
        )

    def _points_of(self, unknowns: Mapping[str, Array]) -> Array:
        count, constraints = len(next(iter(unknowns.values()))), self._structure.constraints
        given = np.empty((count, self._width))
        for name, columns in self._parameters.columns.items():
            # One that is no unknown has only one value, as a simplex of one element does.
            values = unknowns[name] if name in unknowns else self.values(name, self.initial[None])
            shaped = values.reshape(-1, *columns.shape)
            given[:, columns] = on_its_constraint(shaped, constraints[name])
        points = self._process.ask(Task.UNCONSTRAIN, given, self._width)[0].reshape(count, -1)
        is_lost, rng = np.full(count, False), np.random.default_rng(0)
        for name, block in self.blocks.items():
            # Stan stops at the first that is out of its range, and the later ones are not at fault.
            points[np.ix_(is_lost, block)] = self.initial[block]
            is_lost |= np.isnan(points[:, block]).any(1)
            if constraints[name] == "UnitVector":
                # Stan samples a vector as long as a standard normal one, and saves its direction.
                each = self.shapes[name][-1]
                lengths = np.sqrt(rng.chisquare(each, (count, len(block) // each)))
                points[:, block] *= lengths.repeat(each, axis=1)
        return points

    def _drawn(
        self, settings: Settings, seed: int, names: Sequence[str]
    ) -> tuple[Array, Mapping[str, Array]]:
        columns = [*range(len(_STATISTICS)), *self._layout.joined(names) + len(_STATISTICS)]
        found, said = self._process.ask(
            Task.SAMPLE, columns, seed, settings.chains, settings.tune, settings.draws,
            settings.target_accept,
        )  # fmt: skip
        if found.size != math.prod(shape := (settings.chains, settings.draws, len(columns))):
            raise InputError(f"Stan's sampler stopped: {said}")
        found = found.reshape(shape)
        statistics = {name: found[..., column] for column, name in enumerate(_STATISTICS)}
        statistics["diverging"] = statistics["diverging"].astype(bool)
        return found[..., len(_STATISTICS) :], statistics

    def _find_start(self, name: str) -> None:
        """The density is the one that Stan samples, with the constants that it drops put back."""
        origin, rng = np.zeros((1, self.size)), np.random.default_rng(0)
        if (found := self._finite_among(np.vstack([origin, self._usual_starts(rng)]))) is None:
            said = self._process.ask(Task.DENSITY, self._usual_starts(rng)[:1], False)[1]
            raise InputError(
                f"The log density of {name}, or its gradient, is not finite at any of the points "
                "at which Stan would start. "
                + (said or "Declare each bound that the model needs with its parameter.")
            )
        whole, dropped = (
            self._process.ask(Task.DENSITY, found, one)[0][0] for one in (True, False)
        )
        self.initial, self._dropped = found, float(np.nan_to_num(whole - dropped, neginf=0))

    def _is_checkable(self, name: str) -> bool:
        """One is not if it depends on the sampler's seed, or if an element is never set."""
        if name in self.blocks:
            return True
        if mir.SEED in self._structure.outputs[name].sources:
            return False
        steps = np.random.default_rng(0).normal(0, 0.5, (8, self.size))
        is_nan = np.isnan(self.outputs([name], self.initial + steps, 1))
        return not is_nan.all(0).any()

"""A PyMC model that is compiled once, and then serves all data of the same structure."""

import dataclasses
import math
import threading
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pytensor.graph import vectorize_graph

from analytic.spec import progress
from analytic.spec.model import Model
from analytic.spec.priors import Flat
from pymc_models.forms import building, ridges
from pymc_models.running import native

type Amendment = Callable[[Model, pm.Model], object]
type Function = Callable[[dict[str, Any]], Any]
type Shapes = tuple[tuple[str, tuple[int, ...]], ...]

_MOST_KEPT = 32
_programs: dict[Hashable, "Program"] = {}


def reported(model: Model) -> list[str]:
    """The variables worth keeping: the weights, and each free scale as stated and as an sd,
    and each free correlation."""
    scales = [f"{which}_{on}" for which, s in model.hyperpriors.items() for on in (s.on, "sd")]
    return ["weights", *dict.fromkeys(scales), *model.free_correlations]


def double_precision() -> Any:
    """A context that overrides floatX=float32, whose rounding the exact answer would see."""
    return pytensor.config.change_flags(floatX="float64")


class Program:
    """All of the numbers share one vector: nutpie takes a second to compile each `pm.Data`."""

    def __init__(
        self, model: Model, form: str, shapes: Shapes, amend: Amendment | None, structure: Hashable
    ) -> None:
        self._structure = None if amend else structure  # a function has no lasting name
        sizes = [math.prod(shape) for _, shape in shapes]
        self.form, self.reported = form, reported(model)
        # With model=None it is no child of a model that the user has open.
        with pm.Model(coords={"column": model.names}, check_bounds=False, model=None) as self.built:
            self.numbers = pm.Data("numbers", np.ones(sum(sizes)))
            given = {
                name: self.numbers[end - size : end].reshape(shape)
                if shape
                else self.numbers[end - 1]
                for (name, shape), size, end in zip(shapes, sizes, np.cumsum(sizes), strict=True)
            }
            building.FORMS[form].declare(model, given)
            if amend:
                amend(model, self.built)
        self.sampled = self.built  # or the same density in variables that suit NUTS better
        if form == "whitened" and ridges.of(model):
            self.sampled = ridges.straightened(model, self.built, given, self.reported)
        self.ridge_starts: dict[int, float] = {}
        free = model.hyperpriors if form == "whitened" else {}
        self.starts = {f"{which}_{s.on}": pytensor.shared(1.0) for which, s in free.items()}
        self._steps: dict[float, pm.NUTS] = {}

    @progress.shown("Compiling the PyMC model")
    def for_nutpie(self) -> Any:
        return self._with_numbers(self._compiled)

    @progress.shown("Compiling the PyMC model")
    def nuts_step(self, target_accept: float) -> pm.NUTS:
        if target_accept not in self._steps:
            self._steps[target_accept] = pm.NUTS(model=self.sampled, target_accept=target_accept)
        return self._steps[target_accept]

    def starting_point(self, seed: int) -> dict[str, Any]:
        """Of the values of `sampled`."""
        point = dict(self._jittered(seed))
        if self.sampled is self.built:
            return point
        joined, rng = _joined(point, self.built), np.random.default_rng(seed)
        for place, value in self.ridge_starts.items():
            joined[place] = value + rng.uniform(-0.5, 0.5)
        return {"joined": joined}

    @cached_property
    def _jittered(self) -> Any:
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            return make_initial_point_fn(
                model=self.built, overrides={**self.starts}, jitter_rvs=set(self.built.free_RVs)
            )

    @cached_property
    def log_density(self) -> Function:
        return _interpreted(self.built.logp(), self.built.value_vars)

    @cached_property
    def log_densities(self) -> Function:
        """The whitened form's density, for a point that holds a vector of each free scale."""
        return self._vectorised(self.built.logp(), self.starts, pt.vector)

    @cached_property
    def weights(self) -> Function:
        """The whitened form's map, for a point whose "whitened" holds a vector in each row."""
        [weights] = self.built.replace_rvs_by_values([self.built["weights"]])
        return self._vectorised(weights, ["whitened"], pt.matrix)

    def _vectorised(self, output: Any, names: Iterable[str], kind: Callable[..., Any]) -> Function:
        values = (self.built.rvs_to_values[self.built[name]] for name in names)
        many = {one: kind(one.name) for one in values}
        inputs = [many.get(value, value) for value in self.built.value_vars]
        return _interpreted(vectorize_graph(output, many), inputs)

    @cached_property
    def _compiled(self) -> Any:
        def build(**options: Any) -> Any:
            # nutpie names its own mode for the density. This spares its helpers, which run once.
            with pytensor.config.change_flags(mode="FAST_COMPILE"):
                return nutpie.compile_pymc_model(self.sampled, var_names=self.reported, **options)

        found = (
            native.compiled(self._structure, build, self._is_mine) if self._structure else build()
        )
        in_turn = threading.Lock()
        self.starting_point(0)  # it compiles, which the chains' threads must not

        def start(seed: int) -> np.ndarray:
            with in_turn:  # each chain asks from its own thread
                return _joined(self.starting_point(seed), self.sampled)

        return dataclasses.replace(found, initial_point_func=start)

    def _with_numbers(self, compiled: Any) -> Any:
        return compiled.with_data(numbers=self.numbers.get_value(borrow=True))

    def _is_mine(self, compiled: Any) -> bool:
        """Whether machine code gives this model's density and reported values, at two points."""
        built, names = self.sampled, compiled.shape_info[0]
        if not {*self.reported} <= {*names}:
            return False
        by_name = built.named_vars | {value.name: value for value in built.value_vars}
        graphs = built.replace_rvs_by_values([by_name[name] for name in names])
        values = _interpreted([built.logp(), *graphs], built.value_vars)
        for point in map(self.starting_point, (0, 1)):
            found = native.evaluate(self._with_numbers(compiled), _joined(point, built))
            expected = np.concatenate(values(point), axis=None)
            if not np.allclose(found, expected, rtol=1e-9, atol=0):
                return False
        return True


def _joined(point: dict[str, Any], built: pm.Model) -> np.ndarray:
    return np.concatenate([point[value.name] for value in built.value_vars], axis=None)


def _interpreted(output: Any, inputs: list[Any]) -> Function:
    """For a few calls. Rewriting the graph would take longer than they do."""
    mode = pytensor.compile.Mode(linker="py", optimizer="merge")
    function = pytensor.function(inputs, output, mode=mode, on_unused_input="ignore")
    return lambda point: function(*(point[value.name] for value in inputs))


def load(model: Model, form: str, amend: Amendment | None = None) -> Program:
    """The program for this model's structure, now holding this model's numbers."""
    numbers = building.data(model, form) | ridges.data(model)
    shapes = tuple((name, value.shape) for name, value in numbers.items())
    structure = (
        form,
        shapes,
        amend,
        tuple(ridges.of(model)),
        tuple(isinstance(prior, Flat) for prior in model.priors),
        tuple(tuple(columns.tolist()) for columns, _ in model.joint_priors),
        tuple((term.scales, model.levels_of(term).tobytes()) for term in model.correlated),
        tuple((which, type(h.prior), h.on) for which, h in model.hyperpriors.items()),
    )
    program = _programs.pop(structure, None) or Program(model, form, shapes, amend, structure)
    program.numbers.set_value(np.concatenate(list(numbers.values()), axis=None), borrow=True)
    _programs[structure] = program
    if len(_programs) > _MOST_KEPT:
        del _programs[next(iter(_programs))]
    return program

"""What a model's graph shows of how it is built: its group effects, constraints and constants."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.transforms import _default_transform
from pytensor.graph import ancestors
from pytensor.scan.op import Scan
from pytensor.tensor.random.op import RandomVariable

from analytic.spec.arrays import Array
from pymc_models import bends, graphs

_PRODUCTS = ("Mul", "Dot", "Einsum")
_UNNORMALISED = ("CARRV", "ICARRV", "EulerMaruyamaRV")  # PyMC leaves a term out of their logp
_WAVES = ("Sin", "Cos", "Tan", "Mod")
_STATES = ("Categorical", "DiscreteMarkovChain")
_BOUNDS: dict[str, Callable[..., tuple[Any, Any]]] = {  # from a distribution's parameters
    "Bernoulli": lambda _: (0, 1),
    **dict.fromkeys(_STATES, lambda p, *_: (0, p.shape[-1] - 1)),
    "DiscreteUniform": lambda lower, upper: (lower, upper),
    **dict.fromkeys(["Binomial", "BetaBinomial"], lambda n, *_: (0, n)),
    **dict.fromkeys(["Poisson", "NegBinomial", "Multinomial"], lambda *_: (0, np.inf)),
}
_WITH_A_SCALE = (
    "Normal", "MvNormal", "ZeroSumNormal", "LogNormal", "StudentT", "MvStudentT", "Laplace",
    "Cauchy", "Logistic", "RandomWalk",
)  # fmt: skip


class Lattice(NamedTuple):
    """The whole numbers that each element of a discrete unknown may take, as far as is known."""

    low: Array
    high: Array
    summed: int  # so many neighbouring elements have a fixed total, if this is over 1
    is_unsafe: bool  # it is an index whose bounds are not known


def lattice(rv: Any, shape: tuple[int, ...], is_index: bool) -> Lattice:
    """Compiled code may use the unknown as an index with no check, so it must not be overrun."""
    [graph] = graphs.cut([rv], [])[1]
    nodes = (one.owner for one in ancestors([graph]) if one.owner)
    node = next(one for one in nodes if hasattr(one.op, "dist_params"))
    kind, ends = _kind(node.op).removesuffix("RV"), list[Any]([-np.inf, np.inf])
    if kind in _BOUNDS:
        given = node.inputs if kind == "DiscreteMarkovChain" else node.op.dist_params(node)
        for side, end in enumerate(map(pt.as_tensor, _BOUNDS[kind](*given))):
            if kind in _STATES or not graphs.is_random(end):
                ends[side] = graphs.interpreted([], end)()
    low, high = (np.broadcast_to(end, shape).ravel().astype(float) for end in ends)
    is_unsafe = is_index and not np.isfinite([low, high]).all()
    return Lattice(low, high, shape[-1] if "Multinomial" in kind else 1, is_unsafe)


def is_index(value: Any, log_density: Any) -> bool:
    """Whether it may be used as one. What a loop does with it is not looked into."""
    for node in (one.owner for one in ancestors([log_density]) if one.owner):
        if "Subtensor" not in _kind(node.op) and not isinstance(node.op, Scan):
            continue
        wholes = [one for one in node.inputs[1:] if getattr(one, "dtype", "").startswith("int")]
        shapes = [one for one in ancestors(wholes) if one.owner and "Shape" in _kind(one.owner.op)]
        if value in set(ancestors(wholes, shapes)):
            return True
    return False


def indices(model: pm.Model) -> dict[str, str]:
    """The named data that index a variable's first axis, each with that variable's name."""
    nodes = (one.owner for one in ancestors(model.observed_RVs) if one.owner)
    return {
        node.inputs[1].name: node.inputs[0].name
        for node in nodes
        if _kind(node.op) == "AdvancedSubtensor" and not isinstance(node.op.idx_list[0], slice)
        if node.inputs[1] in model.data_vars and node.inputs[1].dtype.startswith(("int", "uint"))
        if node.inputs[0].name in model.named_vars
    }


def parents(model: pm.Model, *graphs_of: Any) -> list[Any]:
    """The unknowns that these graphs are made from, in the model's order."""
    reached = set(ancestors(graphs_of, blockers=model.free_RVs))
    return [rv for rv in model.free_RVs if rv in reached]


def constrained(model: pm.Model) -> list[str]:
    """The unknowns with another transform than their distribution's own."""
    return [
        rv.name
        for rv in model.free_RVs
        if (transform := model.rvs_to_transforms[rv]) is not None
        and type(transform) is not type(_default_transform(rv.owner.op, rv))
        and not hasattr(rv.type, "dims")  # pymc.dims has defaults of its own, and no ordering
    ]


def is_flat(rv: Any) -> bool:
    """Whether it has a flat prior, or starts from one as a random walk may."""
    return any(_kind(operation) in ("FlatRV", "HalfFlatRV") for operation in _distributions(rv))


def is_custom(rv: Any) -> bool:
    """Whether the user wrote its distribution, or a part of it."""
    return any(
        isinstance(operation, CustomDistRV | CustomSymbolicDistRV)
        or not type(operation).__module__.startswith(("pymc.", "pytensor."))
        for operation in _distributions(rv)
    )


def _distributions(rv: Any) -> list[Any]:
    """Its own, and those that it is built from. Other variables of the model have names."""
    named = [one for one in ancestors([rv]) if one.name and one is not rv]
    nodes = (one.owner for one in ancestors([rv], named) if one.owner and one not in named)
    operations = (getattr(node.op, "core_op", node.op) for node in nodes)
    return [op for op in operations if isinstance(op, RandomVariable | pm.SymbolicRandomVariable)]


def unnormalised(model: pm.Model) -> list[str]:
    """Each part of the model whose density may lack a constant, in words."""
    found = [f"the Potential {one.name}" for one in model.potentials]
    found += [f"the transform of {name}" for name in constrained(model)]
    for rv in model.basic_RVs:
        if is_flat(rv):
            found.append(f"the flat prior in {rv.name}")
        elif is_custom(rv) or {*map(_kind, _distributions(rv))} & {*_UNNORMALISED}:
            found.append(f"the logp of {rv.name}")
    return found


def may_be_rough(model: pm.Model, log_density: Any) -> bool:
    """Whether it has a wave, a mixture or the user's own logp, any of which can give spikes."""
    kinds = {_kind(v.owner.op) for v in ancestors([log_density, *model.basic_RVs]) if v.owner}
    has_mixture = any("Mixture" in kind for kind in kinds)
    return has_mixture or not kinds.isdisjoint(_WAVES) or any(map(is_custom, model.basic_RVs))


def centred(model: pm.Model) -> list[tuple[str, str]]:
    """Each unknown whose scale is made from another, with that other. Imputed data are none."""
    return [
        (rv.name, above.name)
        for rv in model.free_RVs
        if _kind(rv.owner.op).startswith(_WITH_A_SCALE) and not rv.name.endswith("_unobserved")
        for above in parents(model, *_scale_inputs(rv))
    ]


def _scale_inputs(rv: Any) -> list[Any]:
    """A scale is the last parameter, or a zero-sum normal's first. A walk's is in its steps."""
    operation, inputs = rv.owner.op, rv.owner.inputs
    if "Walk" in _kind(operation):
        return [inputs[1]]
    given = operation.dist_params(rv.owner) if hasattr(operation, "dist_params") else inputs
    return [given[0] if isinstance(operation, pm.ZeroSumNormal.rv_type) else given[-1]]


def group_effects(model: pm.Model) -> set[Any]:
    """Several unknowns that share unknown hyperparameters, whether centred or not."""
    above = {rv: tuple(parents(model, *rv.owner.inputs)) for rv in model.free_RVs}
    centred = {
        rv for rv, own in above.items() if own and (rv.ndim or [*above.values()].count(own) > 1)
    }
    return centred | set(_non_centred(model))


def _non_centred(model: pm.Model) -> Iterator[Any]:
    """Standardised vectors that are multiplied by a scale, or by a covariance's factor."""
    standard = [rv for rv in model.free_RVs if rv.ndim and _is_standard(rv)]
    for product in ancestors([*model.observed_RVs, *model.potentials]) if standard else ():
        if product.owner and _kind(product.owner.op) in _PRODUCTS:
            for side, other in itertools.permutations(product.owner.inputs, 2):
                own = parents(model, side)
                is_offset = len(own) == 1 and own[0] in standard and _is_linear(model, side, *own)
                if is_offset and _is_scale(model, other):
                    yield own[0]


def _kind(operation: Any) -> str:
    core = getattr(operation, "core_op", operation)
    return type(getattr(core, "scalar_op", core)).__name__.removeprefix("X")


def _is_standard(rv: Any) -> bool:
    """Whether it has the location 0 and the scale 1."""
    [graph] = graphs.cut([rv], [])[1]
    node = next(
        one.owner
        for one in ancestors([graph])
        if one.owner and hasattr(one.owner.op, "dist_params")
    )
    given = node.op.dist_params(node)
    if isinstance(node.op, pm.ZeroSumNormal.rv_type):
        given = [0 * given[0], given[0]]
    if len(given) < 2 or any(map(graphs.is_random, given)):
        return False
    location, scale = graphs.interpreted([], list(given[-2:]))()
    is_unit = (scale == 1).all() or (scale.ndim > 1 and (scale == np.eye(scale.shape[-1])).all())
    return bool((location == 0).all() and is_unit)


def _is_linear(model: pm.Model, side: Any, rv: Any) -> bool:
    """Whether this side is 0 where its one unknown is."""
    inputs, [graph] = graphs.cut([side], [rv])
    zeros = np.zeros(model.eval_rv_shapes()[rv.name])
    return not graphs.is_random(graph) and not graphs.interpreted(inputs, graph)(zeros).any()


def _is_scale(model: pm.Model, side: Any) -> bool:
    """A scale is positive, so it bends the unconstrained unknowns that it is made from."""
    inputs, found = graphs.cut(model.replace_rvs_by_values([side]), model.value_vars)
    return bool(bends.bent(found, inputs))

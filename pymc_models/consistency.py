"""A model that the user extended can say two things. Hold each against the other.

A transform states its Jacobian beside its map, and a distribution its `random` beside its `logp`.
PyMC's own are taken on trust.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
from pymc.logprob.utils import replace_rvs_by_values

from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from pymc_models import graphs, structure
from pymc_models.user_model import UserModel

_POINTS = 3
_STEP, _GAP = 1e-5, 1e-3  # of a difference quotient, and in a log Jacobian
_VALUES = 20_000  # that are simulated at each point, in 400 to 4,000 draws
_STEPS = 8  # from each draw, whose average is less noisy than one
_CLEAR = 5.5  # standard errors

_tested = WeakKeyDictionary[UserModel, dict[str, str]]()


def require_true_jacobians(user: UserModel) -> None:
    """A constant error would change only the evidence, which is marked for any such transform."""
    model, chosen = user.model, structure.constrained(user.model)
    for rv in model.free_RVs:
        transform, value = model.rvs_to_transforms[rv], model.rvs_to_values[rv]
        is_pymcs = type(transform).__module__.startswith("pymc.")
        if transform is None or (is_pymcs and rv.name not in chosen):
            continue
        outputs = model.replace_rvs_by_values([rv, transform.log_jac_det(value, *rv.owner.inputs)])
        inputs, found = graphs.cut(outputs, model.value_vars)
        layout = graphs.VectorLayout(inputs, user.initial_point)
        backward, stated = map(layout.batched, (found[0], found[1].sum()))
        steps = _STEP * np.eye(len(layout.initial))[layout.parts[model.value_vars.index(value)]]
        gaps = []
        for point in _near(layout.initial):
            slopes = (backward(point + steps) - backward(point - steps)) / (2 * _STEP)
            if np.isfinite(slopes).all():
                with np.errstate(divide="ignore"):
                    gaps.append(
                        np.log(np.linalg.svdvals(slopes)).sum() - stated(point[None]).item()
                    )
        if gaps and np.ptp(gaps) > _GAP:
            raise InputError(
                f"The transform of {rv.name} states a Jacobian that is not its own: its "
                "log_jac_det and the derivative of its backward disagree. A sampler would draw "
                "from another posterior than the model's. Mend log_jac_det."
            )


def contradictions(user: UserModel) -> dict[str, str]:
    """For each observed variable whose `random` does not follow its `logp`, a sentence on that."""
    if user not in _tested:
        _tested[user] = {
            rv.name: f"The random of {rv.name} disagrees with its logp, so the model has no one "
            "distribution for its predictions. Check that both read their parameters alike."
            for rv in user.model.observed_RVs
            if structure.is_custom(rv) and _disagrees(user, rv)
        }
    return _tested[user]


def _near(initial: Array) -> Array:
    """Not the initial point itself, at which a rate and a scale may both be 1."""
    return initial + np.random.default_rng(0).normal(0, 0.7, (_POINTS, len(initial)))


def _disagrees(user: UserModel, rv: Any) -> bool:
    model, value, shape = user.model, rv.type("value"), user.shapes[rv.name]
    others = {one: own for one, own in model.rvs_to_values.items() if one is not rv}
    with warnings.catch_warnings(action="ignore"):
        outputs = replace_rvs_by_values(
            [rv, pm.logp(rv, value)],
            rvs_to_values=others,
            rvs_to_transforms=model.rvs_to_transforms,
        )
        inputs, (drawn, height) = graphs.cut(outputs, [*model.value_vars, value])
        unknowns = graphs.VectorLayout(inputs[:-1], user.initial_point)
        every = graphs.VectorLayout(inputs, user.initial_point | {"value": np.zeros(shape)})
        every.initial[len(unknowns.initial) :] = np.ravel(user.observed()[rv.name])
        [drawn] = pm.pytensorf.replace_rng_nodes([unknowns.of_vector(drawn.astype("float64"))])
        draw = pm.pytensorf.compile(
            [unknowns.vector], drawn.ravel(), 0, mode="FAST_COMPILE", on_unused_input="ignore"
        )
        density, count = every.batched(height), int(np.clip(_VALUES / math.prod(shape), 400, 4_000))
        drifts = []
        for point in _near(unknowns.initial):
            try:
                draws = np.array([draw(point) for _ in range(2 * count)])
            except (NotImplementedError, ValueError):  # it has no random, or none at this point
                continue
            at = np.tile(point, (count, 1))
            drifts.append(
                _drift(lambda x, at=at: density(np.hstack([at, x])), *np.split(draws, 2))  # type: ignore[misc]
            )
    return bool(np.any(np.sum(drifts, axis=0) > _CLEAR * math.sqrt(len(drifts))))


@np.errstate(all="ignore")
def _drift(log_density: Callable[[Array], Array], draws: Array, pool: Array) -> Array:
    """The z-scores of how a Metropolis step moves the centre and the spread of draws (N × Q).

    It needs no constant. A step is the difference of two others from the `pool`, so it keeps a
    count whole and a simplex summing to 1. It stays in their range, since a user's logp often does
    not say where its support ends. A point mass, which has another measure, is left where it is.
    """
    steps = np.array([np.roll(pool, lag, axis=0) - pool[::-1] for lag in range(_STEPS)])
    before = log_density(draws)
    is_count = bool((pool % 1 == 0).all())
    alternate = np.arange(draws.shape[1]) % 2 == 0
    is_separable = before.shape == draws.shape and np.allclose(
        log_density(np.where(alternate, pool, draws))[:, ~alternate], before[:, ~alternate]
    )
    steps /= 1 if is_count else 2 if is_separable else math.sqrt(draws.shape[1]) + 1
    is_atom = np.transpose([np.isin(*pair) for pair in zip(draws.T, pool.T, strict=True)])
    steps[:, is_atom & (not is_count)] = 0
    centre, width = np.median(pool, axis=0), np.abs(steps).mean((0, 1)) + 1e-300
    flow = np.zeros((2, *draws.shape))
    for moved in (*draws + steps, *draws - steps):
        is_inside = (np.minimum(draws, moved) >= pool.min(0)) & (
            np.maximum(draws, moved) <= pool.max(0)
        )
        gain = log_density(np.where(is_inside, moved, draws)) - before
        if not is_separable:
            gain, is_inside = gain.sum(1, keepdims=True), is_inside.all(1, keepdims=True)
        accepted = np.nan_to_num(np.exp(np.minimum(gain, 0))) * is_inside
        start, end = (np.tanh((values - centre) / width / 3) for values in (draws, moved))
        flow += accepted * np.array([end - start, end**2 - start**2])
    # The first half finds which way each element drifts, and the second tests them together.
    early, late = np.array_split(flow, 2, axis=1)
    totals = np.vecdot(late, early.mean(1)[:, None])
    return np.asarray(np.nan_to_num(totals.mean(1) * math.sqrt(totals.shape[1]) / totals.std(1)))

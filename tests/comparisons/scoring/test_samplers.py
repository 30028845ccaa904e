"""Each named sampler runs, and its count of work is that of a counter inside the density."""

import dataclasses
from collections import Counter

import numpy as np
import pytensor.tensor as pt
import pytest
from pytensor.graph import Apply, Op
from pytensor.link.jax.dispatch import jax_funcify

from comparisons import problems
from comparisons.problems.definition import Definition, Unknown
from comparisons.scoring import samplers

CALLS = Counter()


class Counted(Op):
    """The identity, which counts how often it is evaluated."""

    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, _, inputs, outputs):
        CALLS.update(["density"])
        outputs[0][0] = inputs[0].copy()

    def pullback(self, _, __, cotangents):
        return cotangents


@jax_funcify.register(Counted)
def _in_jax(_, **__):
    import jax  # noqa: PLC0415

    return lambda x: jax.debug.callback(lambda _: CALLS.update(["density"]), x) or x


class CountedNormal(Definition):
    variables = (Unknown("x", (2,)),)

    def log_density(self, x):
        CALLS.update({"density": x.size // 2})
        return -(x**2).sum(-1) / 2

    def gradient(self, x):
        return -x

    def declare(self, pm):
        pm.Potential("normal", -pt.sum(Counted()(pm.Flat("x", shape=2)) ** 2) / 2)

    def answer(self):
        raise NotImplementedError


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", samplers.NAMES)
def test_the_work_that_is_reported_is_the_work_that_was_done(name):
    problem = dataclasses.replace(
        problems.get("normal"), definition=CountedNormal(), calls=Counter()
    )
    sample = samplers.compiled(name, problem, 300)
    CALLS.clear()
    run = sample(1)
    draws = run.draws["unconstrained"] if isinstance(run.draws, dict) else run.draws
    if not isinstance(draws, np.ndarray):
        draws = getattr(draws, "posterior", draws)["x"].to_numpy()
    assert draws.std() == pytest.approx(1, abs=0.25)
    assert run.seconds > 0
    if name == "pathfinder":
        assert run.gradients is None
    else:  # only a chain's first point and its search for a step size go unreported
        assert (run.gradients or problem.calls["densities"]) == pytest.approx(
            CALLS["density"], rel=0.01
        )

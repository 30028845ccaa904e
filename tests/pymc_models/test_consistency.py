"""Models that disagree with themselves, and the constants that their evidence may lack."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from pymc.logprob.transforms import Transform

import comparisons
from analytic import InputError
from pymc_models import consistency, structure
from pymc_models.user_model import UserModel


class Softplus(Transform):
    name, ndim_supp = "softplus", 0

    def __init__(self, is_right):
        self.is_right = is_right

    def forward(self, value, *_):
        return pt.log(pt.expm1(value))

    def backward(self, value, *_):
        return pt.softplus(value)

    def log_jac_det(self, value, *_):
        return -pt.softplus(-value) * float(self.is_right)


def with_softplus(is_right):
    with pm.Model() as model:
        pm.Poisson(
            "y", pm.Gamma("rate", 2, 1, default_transform=Softplus(is_right)), observed=[1, 3]
        )
    return model


def test_a_wrong_jacobian_is_refused_and_a_right_one_is_solved():
    with pytest.raises(InputError, match="transform of rate states a Jacobian"):
        comparisons.solve(with_softplus(False))
    assert comparisons.solve(with_softplus(True)).mean["rate"] == pytest.approx(2, abs=0.003)


def test_pymcs_chained_and_constraining_transforms_are_right():
    with pm.Model() as model:
        pm.Gamma("a", 2, 1, shape=3, transform=transforms.ordered, initval=[1, 2, 3])
        pm.Uniform("b", -model["a"][0], 3, shape=2, transform=transforms.ordered, initval=[0, 1])
        pm.Normal("c", shape=3, transform=transforms.ZeroSumTransform([-1]))
    assert structure.constrained(model) == ["a", "b", "c"]
    consistency.require_true_jacobians(UserModel.of(model))


def exponential(value, rate):
    return pm.math.log(rate) - rate * value


CUSTOM = {
    "no stated support": (exponential, lambda rate, rng, size: rng.exponential(1 / rate, size)),
    "no constant": (
        lambda value, sd: -((value / sd) ** 2) / 2,
        lambda sd, rng, size: rng.normal(0, sd, size),
    ),
    "counts": (
        lambda value, mean: pm.logp(pm.Poisson.dist(mean), value),
        lambda mean, rng, size: rng.poisson(mean, size),
    ),
    "a point mass": (
        lambda value, rate: pt.switch(pt.eq(value, 0), 0, exponential(value, rate)) - np.log(2),
        lambda rate, rng, size: rng.exponential(1 / rate, size) * rng.integers(2, size=size),
    ),
    "a summed logp": (
        lambda value, rate: exponential(value, rate).sum(),
        lambda rate, rng, size: rng.exponential(1 / rate, size),
    ),
}


def custom(kind, factor):
    logp, random = CUSTOM[kind]
    with pm.Model() as model:
        pm.CustomDist(
            "y", pm.Gamma("theta", 2, 1), logp=logp, observed=np.array([1.0, 0, 2, 1, 1]),
            random=lambda theta, rng=None, size=None: random(factor * theta, rng, size),
        )  # fmt: skip
    return model


@pytest.mark.parametrize("kind", CUSTOM)
@pytest.mark.parametrize("factor", [1, 1.3])
def test_random_is_held_against_logp(kind, factor):
    assert [*consistency.contradictions(UserModel.of(custom(kind, factor)))] == ["y"] * (
        factor != 1
    )


def test_contradicted_predictions_forbid_a_pass_and_hide_no_other_fault():
    rng, exact = np.random.default_rng(0), comparisons.solve(custom("no stated support", 3))
    rate = rng.gamma(7, 1 / 6, (4, 1_000))
    draws = {"theta": rate, "y": rng.exponential(size=(4, 1_000, 5)) / rate[..., None] / 3}
    result = comparisons.check(draws, exact)
    assert result.verdict == "inconclusive"
    assert "random of y disagrees with its logp" in result.opening[0]
    assert comparisons.check(draws, exact, only=["theta"]).verdict == "pass"
    assert comparisons.check(draws | {"theta": 1.3 * rate}, exact).verdict == "fail"


PRIORS = {
    "CAR": lambda: pm.CAR("x", np.zeros(2), 1 - np.eye(2), 0.5, 1.0),
    "ordered": lambda: pm.Normal("x", shape=2, transform=transforms.ordered, initval=[-1, 1]),
    "a Potential": lambda: pm.Potential("p", -(pm.Normal("x") ** 2)),
    "LKJCholeskyCov": lambda: pm.LKJCholeskyCov(
        "x", n=2, eta=2, sd_dist=pm.Gamma.dist(5, 5), compute_corr=False
    ),
    "ZeroSumNormal": lambda: pm.ZeroSumNormal("x", 2, shape=3),
    "Dirichlet": lambda: pm.Dirichlet("x", [2, 3, 4]),
    "VonMises": lambda: pm.VonMises("x", 0, 2),
    "a random walk": lambda: pm.GaussianRandomWalk("x", init_dist=pm.Normal.dist(), steps=2),
}


@pytest.mark.parametrize("kind", PRIORS)
def test_a_prior_has_the_evidence_1_or_is_marked(kind):
    with pm.Model() as model:
        PRIORS[kind]()
    exact = comparisons.solve(model, tolerance=0.01)
    is_marked = abs(exact.log_evidence) > 0.03
    assert exact.evidence_up_to_a_constant == is_marked == ("+ a constant" in repr(exact))


def test_a_flat_start_is_marked_and_its_children_are_not():
    with pm.Model() as model:
        walk = pm.GaussianRandomWalk("walk", init_dist=pm.Flat.dist(), steps=2)
        pm.Normal("y", walk, observed=[1, 2, 3])
    assert structure.unnormalised(model) == ["the flat prior in walk"]

"""Which unknowns are group effects, and which a transform constrains."""

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytest

from comparisons import diagnose
from pymc_models import structure
from pymc_models.user_model import UserModel

X, GROUP = np.random.default_rng(0).normal(size=(6, 3)), np.arange(6) % 3


def correlated():
    factor, *_ = pm.LKJCholeskyCov("cov", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    return (factor @ pm.Normal("effects", shape=(2, 3)))[0, GROUP]


MEANS = {
    "centred": lambda: pm.Normal("effects", pm.Normal("m"), pm.HalfNormal("s"), shape=3)[GROUP],
    "non-centred": lambda: (pm.HalfNormal("s") * pm.Normal("effects", shape=3))[GROUP],
    "indexed first": lambda: pm.math.exp(pm.Normal("s")) * pm.Normal("effects", shape=3)[GROUP],
    "Student's": lambda: pm.HalfNormal("s") * pm.StudentT("effects", 4, mu=0, sigma=1, shape=6),
    "summing to 0": lambda: pm.HalfNormal("s") * pm.ZeroSumNormal("effects", shape=6),
    "correlated": correlated,
    "a horseshoe": lambda: X @ (pm.Normal("effects", shape=3) * pm.HalfCauchy("own", 1, shape=3)),
}
OTHERS = {
    "plain weights": lambda: X @ pm.Normal("b", shape=3),
    "with a prior of their own": lambda: (
        pm.HalfNormal("s") * (X @ pm.Normal("b", 0, 0.02, shape=3))
    ),
    "a share of a level": lambda: pm.HalfNormal("s") * (1 + X @ pm.Normal("b", shape=3)),
    "times a signed level": lambda: pm.Normal("level", 10, 5) * (X @ pm.Normal("b", shape=3)),
    "one mean, given its scale": lambda: pm.Normal("b", 0, pm.HalfNormal("s")),
}


@pytest.mark.parametrize("name", [*MEANS, *OTHERS])
def test_group_effects_and_no_others_are_found(name):
    with pm.Model() as model:
        pm.Normal("y", (MEANS | OTHERS)[name](), 1, observed=np.zeros(6))
    assert [rv.name for rv in structure.group_effects(model)] == ["effects"] * (name in MEANS)


@pytest.mark.parametrize(("noncentered", "name"), [(True, "1|g_offset"), (False, "1|g")])
def test_bambis_group_effects_are_found_in_either_form(noncentered, name):
    table = pd.DataFrame({"y": X[:, 0], "x": X[:, 1], "g": GROUP})
    model = UserModel.of(bambi.Model("y ~ x + (1 | g)", table, noncentered=noncentered)).model
    assert [rv.name for rv in structure.group_effects(model)] == [name]


def test_data_are_not_simulated_from_a_prior_that_ignores_its_ordering():
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        means = pm.Normal("means", shape=2, transform=ordered, initval=[-1, 1])
        pm.Normal("y", means[GROUP % 2], pm.HalfNormal("s"), observed=X[:, 0])
    assert structure.constrained(model) == ["means"]
    values = np.random.default_rng(0).normal(size=(4, 100, 2))
    found = diagnose({"means": np.sort(values), "s": np.exp(values[..., 0])}, model).exhibits
    assert "constrains 'means'" in found.absent["prior_predictive"]
    assert found.posterior_predictive

"""Dependence is checked however many scalars there are, and beyond correlations."""

import numpy as np
import pymc as pm

from comparisons import check, solve

SHAPE = (4, 1000)


def test_a_mean_must_be_drawn_given_its_own_variance():
    with pm.Model() as model:
        pm.Normal("mu", 0, pm.InverseGamma("s2", 4, 3) ** 0.5)
    exact, rng = solve(model, tolerance=0.003), np.random.default_rng(0)
    s2, other = 3 / rng.gamma(4, size=(2, *SHAPE))
    results = [check({"s2": s2, "mu": rng.normal(0, given**0.5)}, exact) for given in (s2, other)]
    assert [result.verdict for result in results] == ["pass", "fail"]


def test_one_lost_correlation_is_found_among_hundreds_of_scalars():
    with pm.Model() as model:
        pm.Normal("b", -pm.Normal("a", shape=80), 1)
    exact, (a, other, noise) = solve(model), np.random.default_rng(0).normal(size=(3, *SHAPE, 80))
    right = check({"a": a, "b": noise - a}, exact)
    wrong = check({"a": a, "b": noise - np.where(np.arange(80) == 71, other, a)}, exact)
    assert (right.verdict, right.unchecked, wrong.verdict) == ("pass", (), "fail")
    assert "a[71] with b[71]" in wrong.opening[0]

"""Derived values are recomputed, and held to the digits that were saved."""

import numpy as np
import pymc as pm
import pytest

from analytic import Model
from benchmarks.exact_draws import exact_draws
from comparisons import check, problems, solve
from tests.cases import gaussian_draws

X = np.linspace(1000, 1001, 6)  # so that a + b × x cancels
MODEL = Model(np.c_[np.ones(6), X], np.arange(6.0), weight_sd=1e4, noise_sd=1)
SAVED = {
    "double": lambda v: v,
    "single": lambda v: v.astype("f4"),
    "six digits": np.vectorize(lambda v: float(f"{v:.6g}")),
    "three decimals": lambda v: v.round(3),
}


@pytest.fixture(scope="module")
def line():
    with pm.Model() as model:
        mu = pm.Deterministic("mu", pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * (X - 990))
        pm.Deterministic("is_high", mu[0] > 0.5)
        pm.Normal("y", mu, 1, observed=np.arange(6.0))
    regression = Model(np.c_[np.ones(6), X - 990], np.arange(6.0), weight_sd=10, noise_sd=1)
    w = gaussian_draws(regression)
    mu = w @ regression.rows.design.T
    return solve(model), {
        "a": w[..., 0],
        "b": w[..., 1],
        "mu": mu,
        "is_high": 1.0 * (mu[..., 0] > 0.5),
    }


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_deterministic_passes_as_it_was_saved_but_not_from_other_draws(line, save):
    exact, draws = line
    saved = {name: save(values) for name, values in draws.items()}
    result = check(saved, exact)
    assert (result.verdict, result.unchecked) == ("pass", ())
    shuffled = check(saved | {"mu": saved["mu"][::-1]}, exact)
    assert shuffled.verdict == "fail"
    assert "do not follow from the unknowns" in shuffled.opening[0]


def test_one_wrong_value_of_a_deterministic_fails(line):
    exact, draws = line
    mu = draws["mu"].copy()
    mu[2, 17, 4] += 1e-3
    assert "mu[4] do not follow" in check(draws | {"mu": mu}, exact).opening[0]


def test_a_deterministic_without_its_unknowns_is_judged_by_its_distribution(line):
    exact, draws = line
    mu = draws["mu"].astype("f4")
    assert check({"mu": mu}, exact).verdict == "pass"
    assert check({"mu": np.random.default_rng(0).permuted(mu, axis=1)}, exact).verdict == "fail"


def test_a_curve_computed_in_single_precision_passes():
    weights = gaussian_draws(MODEL).astype("f4")
    curve = weights @ MODEL.rows.design.T.astype("f4")
    assert np.abs(curve - weights @ MODEL.rows.design.T).max() > 1e-5
    assert check({"weights": weights, "curve": curve}, MODEL).verdict == "pass"


@pytest.mark.parametrize("spoil", [lambda v: v + 1000, lambda v: v[::-1]])
def test_a_problems_deterministic_is_checked(spoil):
    problem = problems.get("eight_schools_noncentred")
    x = exact_draws(problem, 0)
    draws = {"tau": np.exp(x[..., 0]), "mu": x[..., 1], "z": x[..., 2:]}
    theta = draws["mu"][..., None] + draws["tau"][..., None] * draws["z"]
    assert check(draws | {"theta": theta}, problem).verdict == "pass"
    assert check(draws | {"theta": spoil(theta)}, problem).verdict == "fail"
    assert check(draws | {"theta": theta, "z": spoil(draws["z"])}, problem).verdict == "fail"
    assert "z" in check(draws, problem, only=["tau", "z"]).unchecked

"""The problems: their three statements agree, exact draws pass, and wrong draws do not."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytensor
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import comparisons
from analytic import InputError
from benchmarks import plain_hmc
from benchmarks.exact_draws import exact_draws
from comparisons.problems import NAMES, get

each_problem = pytest.mark.parametrize("problem", [*map(get, NAMES)], ids=NAMES)


@each_problem
def test_the_gradient_is_the_densitys_difference(problem):
    x, steps = problem.start(1, 6).reshape(2, 3, 1, -1), 1e-6 * np.eye(problem.dim)
    differences = (problem.log_density(x + steps) - problem.log_density(x - steps)) / 2e-6
    gradient = problem.gradient(x[:, :, 0])
    assert_allclose(gradient, differences, atol=1e-6 * np.abs(gradient).max())
    assert_allclose(problem.gradient(x[1, 2, 0].tolist()), gradient[1, 2])
    assert isinstance(problem.log_density(problem.start(0)), float)


@each_problem
def test_the_density_is_its_twins(problem):
    model = problem.pymc()
    assert [rv.name for rv in model.free_RVs] == [one.name for one in problem.definition.variables]
    twin = pytensor.function(model.value_vars, model.logp(), mode="FAST_COMPILE")
    for x in problem.start(2, 3):
        expected = twin(*problem.definition.parted(x).values())
        assert_allclose(problem.log_density(x), expected, rtol=1e-9, atol=1e-6)


@each_problem
@pytest.mark.filterwarnings("error")
def test_far_points_never_raise_or_look_likely(problem):
    typical = problem.log_density(exact_draws(problem, 0, 5)).min()
    for value in (np.nan, np.inf, -np.inf, 1e300, -1e300, 1e4, -1e4):
        x = np.vstack([np.full(problem.dim, value), np.diag(np.full(problem.dim, value))])
        assert not np.isfinite(problem.log_density(x)[~np.isfinite(x).all(1)]).any()
        assert not (problem.log_density(x[0]) > typical)
        assert problem.gradient(x).shape == x.shape


@each_problem
def test_exact_draws_pass_and_stretched_or_shifted_ones_fail(problem):
    x = exact_draws(problem, 1)
    assert comparisons.assert_matches(x, problem).unchecked == ()
    for j in (0, -1):
        low, middle, high = np.quantile(x[..., j], [0.16, 0.5, 0.84])
        for spoilt in (middle + 1.3 * (x[..., j] - middle), x[..., j] + 0.2 * (high - low)):
            wrong = x.copy()
            wrong[..., j] = spoilt
            assert problem.check(wrong).verdict == "fail"


@pytest.mark.parametrize(
    "name", sorted({*NAMES} - {"normal", "ill_conditioned", "high_dimensional", "skewed"})
)
def test_right_margins_with_no_dependence_fail(name):
    x = np.random.default_rng(0).permuted(exact_draws(get(name), 2, 2_000), axis=1)
    assert get(name).check(x).verdict == "fail"


def test_independent_variables_that_are_drawn_together_fail():
    x = exact_draws(get("skewed"), 3)
    x[:, :400] = np.sort(x[:, :400], axis=1)
    result = get("skewed").check(np.random.default_rng(0).permutation(x, axis=1))
    assert result.verdict == "fail"
    assert result.opening[0].startswith("The correlation of")
    assert "the fault is the sampler's" in result.opening[-1]


@pytest.mark.parametrize("name", ["correlated", "logistic", "regression"])
def test_plain_hmc_passes_an_easy_problem_but_not_at_the_wrong_temperature(name):
    problem = get(name)
    assert problem.check(plain_hmc.sample(problem, 0)).verdict == "pass"
    assert problem.check(plain_hmc.sample(problem, 0, 1_000, power=0.7)).verdict == "fail"


def test_coordinates_that_are_large_together_fail():
    rng = np.random.default_rng(0)
    x, draws = get("normal").start(0, 4), []
    for _ in range(1_200):  # a slice sampler, with one height for all coordinates by mistake
        ends = np.sqrt(x**2 + 2 * rng.exponential(size=(4, 1)))
        draws.append(x := rng.uniform(-ends, ends))
    assert get("normal").check(np.stack(draws[200:], axis=1)).verdict == "fail"
    x = exact_draws(get("funnel"), 0)
    x[..., 2] = x[..., 1] * rng.choice([-1, 1], (4, 1_000))
    assert get("funnel").check(x).opening[0].startswith("The correlation of the sizes of")


def test_bookkeeping_beside_the_draws_counts():
    problem, x = get("normal"), exact_draws(get("normal"), 5)
    for draws, more, verdict in [
        (x, {"divergent__": np.ones((4, 1_000))}, "inconclusive"),
        (x, {"log_weight": x[..., 0] / 2}, "fail"),
        (1.2 * x, {"log_weight": -0.22 * (x**2).sum(-1)}, "pass"),
    ]:
        assert problem.check({"unconstrained": draws, **more}).verdict == verdict


def test_draws_may_be_named_by_the_coordinates():
    problem = get("eight_schools_centred")
    table = pd.DataFrame(exact_draws(problem, 6).reshape(4_000, -1), columns=problem.coordinates)
    assert problem.check(table).verdict == "pass"


def test_chains_in_one_mode_fail_though_they_look_healthy():
    result = get("two_modes").check(np.random.default_rng(0).normal([-2.5, -1], 1, (4, 1_000, 2)))
    assert (result.verdict, result.health.problems) == ("fail", ())


def test_the_twins_variables_are_judged_as_x_is():
    problem = get("eight_schools_noncentred")
    x, axes = exact_draws(problem, 4), ("chain", "draw")
    named = {"tau": (axes, np.exp(x[..., 0])), "mu": (axes, x[..., 1])}
    diverging = xr.Dataset({"diverging": (axes, x[..., 1] > 11)})
    posterior = xr.Dataset(named | {"z": ((*axes, "school"), x[..., 2:])})
    result = problem.check(xr.DataTree.from_dict({"posterior": posterior}))
    assert_allclose([c.z for c in result.checks], [c.z for c in problem.check(x).checks], atol=1e-6)
    tree = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": diverging})
    assert problem.check(tree).verdict == "inconclusive"
    assert problem.check(posterior.assign(tau=posterior.tau * 0 - 1)).verdict != "pass"
    mu, tau = (next(m for m in result.moments if m.quantity == name) for name in ("mu", "tau"))
    assert_allclose([mu.exact_mean, tau.exact_mean], [4.396820714, 3.597705484], rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: get("funel"), "Did you mean 'funnel'"),
        (lambda: get("banana").gradient(np.zeros(3)), r"shape \(…, 2\)"),
        (lambda: get("banana").check(np.zeros((500, 2))), r"draws\[None\]"),
        (lambda: get("banana").check(np.zeros((4, 500, 3))), r"\(chain, draw, 2\)"),
        (lambda: get("banana").check({"a": np.zeros((4, 500))}), "no variable 'b'"),
        (lambda: get("banana").check(None), "are None"),
        (lambda: get("banana").check((np.zeros((4, 500, 2)), 0.8)), "alone"),
        (lambda: get("banana").start(-1), "as a seed"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, said):
    with pytest.raises(InputError, match=said):
        call()


def test_a_problem_needs_no_pymc():
    code = """
import sys, numpy, comparisons
sys.modules["pymc"] = sys.modules["pytensor"] = None
for name in "logistic", "regression":
    problem = comparisons.problems.get(name)
    assert problem.check(problem.start(0, 4000).reshape(4, 1000, -1)).verdict == "fail"
"""
    subprocess.run([sys.executable, "-c", code], check=True)

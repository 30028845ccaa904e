"""Advice reads the model, and each remedy is offered only where it can help."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

from comparisons import check, diagnose, problems, solve
from tests.cases import ar1, with_divergences

SHAPE = (4, 1000)


def hierarchy(form):
    with pm.Model() as model:
        tau = pm.HalfNormal("tau", 1)
        if form == "centred":
            pm.Normal("a", 0, tau, shape=3)
        elif form == "non-centred":
            pm.Deterministic("a", tau * pm.Normal("z", shape=3))
        else:
            pm.Normal("a", tau, 1, shape=3)
    return model


def said(result):
    return " ".join(result.opening)


@pytest.mark.parametrize("form", ["centred", "non-centred", "a mean, and no scale"])
def test_non_centring_is_offered_only_to_a_centred_model_and_names_both(form):
    levels = special.ndtr(ar1(SHAPE, 0.5))
    draws = with_divergences({"tau": stats.halfnorm.ppf(levels)}, levels < 0.04)
    for result in (check(draws, hierarchy(form)), diagnose(draws, hierarchy(form))):
        assert ("a centred on the unknown scale tau" in said(result)) == (form == "centred")
        assert ("non-centred" in said(result)) == (form == "centred")
        assert ("target_accept" in said(result)) == (form != "centred")


@pytest.mark.parametrize(("spread", "is_funnel"), [(0.2, False), (1.0, True)])
def test_a_slow_scale_is_a_funnel_only_if_it_ranges_widely(spread, is_funnel):
    advice = said(diagnose({"tau": np.exp(spread * ar1(SHAPE, 0.97))}, hierarchy("centred")))
    assert ("non-centred" in advice, "Draw about" in advice) == (is_funnel, not is_funnel)


def test_a_stray_divergence_is_not_blamed_for_a_wrong_mean():
    draws = with_divergences({"x": 0.5 + ar1(SHAPE, 0.0)}, np.arange(4000).reshape(SHAPE) == 7)
    assert "target_accept" not in said(check(draws, {"x": stats.norm()}))


@pytest.mark.parametrize(("accepted", "is_offered"), [(0.8, True), (0.99, False)])
def test_smaller_steps_are_not_offered_twice(accepted, is_offered):
    draws = with_divergences({"x": (x := ar1(SHAPE, 0.0))}, x > 2)
    draws["sample_stats"]["acceptance_rate"] = np.full(SHAPE, accepted)
    assert ("target_accept" in said(check(draws, {"x": stats.norm()}))) == is_offered


def test_a_neck_with_divergences_and_no_hierarchy_calls_for_smaller_steps():
    x = stats.norm.ppf(0.1 + 0.9 * special.ndtr(ar1(SHAPE, 0.0)))
    assert "target_accept" in said(check(with_divergences({"x": x}, x < -1.2), {"x": stats.norm()}))
    assert "target_accept" not in said(check({"x": x}, {"x": stats.norm()}))


@pytest.mark.parametrize("correlation", [0.3, 0.99])
def test_another_metric_is_offered_only_on_a_ridge(correlation):
    law = stats.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]])
    x = ar1((*SHAPE, 2), 0.93) @ np.linalg.cholesky(law.cov).T
    result = check(with_divergences({"x": x}, np.zeros(SHAPE, bool)), {"x": law})
    assert "Draw about" in said(result)
    assert ("metric" in said(result)) == (correlation == 0.99)


def test_a_second_mode_is_suspected_only_if_it_may_exist():
    with pm.Model() as one:
        pm.Logistic("x", 0, 1)
    with pm.Model() as two:
        pm.NormalMixture("x", [0.5, 0.5], [-6, 6], 1)
    sides = np.array([[-1], [-1], [1], [1]])
    assert "mode" not in said(check({"x": ar1(SHAPE, 0.0) + sides}, one))
    assert "between the posterior's 2 modes" in said(check({"x": ar1(SHAPE, 0.0) + 6 * sides}, two))
    apart = ar1((*SHAPE, 2), 0.0) + sides[..., None] * [2.5, 1]
    assert "between the posterior's 2 modes" in said(problems.get("two_modes").check(apart))
    assert "a second mode" in said(diagnose({"x": ar1(SHAPE, 0.0) + 6 * sides}))


def test_draws_around_a_negligible_peak_are_called_trapped_and_merely_shifted_ones_are_not():
    with pm.Model() as model:
        x = pm.Flat("x")
        pm.Potential("peaks", pm.math.logaddexp(-(x**2) / 2, -30 - (x - 20) ** 2 / 2))
    exact, noise = solve(model), np.random.default_rng(0).normal(size=(4, 1_000))
    for shifts, is_trapped in (([20] * 4, True), ([0, 0, 0, 20], True), ([-20] * 4, False)):
        result = check({"x": noise + np.array(shifts)[:, None]}, exact)
        assert result.verdict != "pass"
        assert ("trapped at local peaks" in " ".join(result.opening)) == is_trapped


def test_the_statement_is_not_blamed_if_the_sampler_recorded_the_same_density():
    with pm.Model() as model:
        pm.Normal("x", 0, 1)
    exact, x = solve(model), 0.8 * ar1(SHAPE, 0.0)
    for sd, is_blamed in ((1.0, False), (0.8, True)):
        draws = {"posterior": {"x": x}, "sample_stats": {"lp": stats.norm.logpdf(x, 0, sd) + 3}}
        result = check(draws, exact)
        assert result.verdict == "fail"
        assert ("how the model was stated" in " ".join(repr(result).split())) == is_blamed

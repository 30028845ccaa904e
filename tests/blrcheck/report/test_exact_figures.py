"""What lessons need: a prior to update, draws for pictures, figures of a fit, and tidy tables."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import analytic
import blrcheck
import comparisons
from analytic import Flat, Gamma, Group, HalfNormal, InputError, Model, Normal, fit
from comparisons import sine
from tests.cases import DEFAULTS

X, T = sine.points()
BUMPS = analytic.gaussian(X, 4)
NO_ROWS = np.empty((0, 4)), []
SETTINGS = [
    {"weight_precision": 2, "noise_precision": 25},
    {"weight_sd": HalfNormal(1), "noise_precision": Gamma(3, 1), "priors": {0: Normal(1, 2)}},
    {"weight_sd": 1, "noise_sd": 0.3, "priors": {(0, 1): Group("g", sd=HalfNormal(2))}},
]


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_prior_updated_row_by_row_is_the_fit(settings):
    exact = prior = fit(Model(*NO_ROWS, **settings))
    assert prior.log_evidence == pytest.approx(0, abs=1e-6)
    assert "There are no rows, so this is the prior." in prior.notes
    for row in range(3):
        exact = exact.update(BUMPS(X[[row]]), T[[row]])
    whole = fit(Model(BUMPS(X[:3]), T[:3], **settings))
    assert_allclose(exact.cov, whole.cov, atol=1e-6)
    assert_allclose([*exact.mean, exact.log_evidence], [*whole.mean, whole.log_evidence], atol=1e-6)


def test_with_no_rows_the_moments_are_the_priors():
    assert_allclose(fit(Model(*NO_ROWS, **SETTINGS[0])).cov, np.eye(4) / 2)
    prior = fit(Model(*NO_ROWS, **SETTINGS[1]))
    assert_allclose([prior.mean, prior.sd], [[1, 0, 0, 0], [2, 1, 1, 1]], atol=1e-6)
    assert_allclose(prior.predict([[0, 1, 0, 0]]).var, 1 + 1 / 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: fit(Model(*NO_ROWS)), "no rows"),
        (lambda: fit(Model(*NO_ROWS, **DEFAULTS)), "no rows"),
        (lambda: fit(Model(*NO_ROWS, noise_sd=1, priors={"*": Flat()})), "improper"),
        (lambda: analytic.em(Model(*NO_ROWS)), "no rows"),
        (lambda: analytic.leave_one_out(Model(*NO_ROWS, **SETTINGS[0])), "no rows"),
        (lambda: comparisons.compare(Model(*NO_ROWS, **SETTINGS[0])), "no rows"),
        (lambda: comparisons.calibrate(Model(*NO_ROWS, **SETTINGS[0])), "no rows"),
    ],
)
def test_what_needs_rows_says_so(call, said):
    with pytest.raises(InputError, match=said):
        call()


@pytest.mark.parametrize("settings", SETTINGS)
def test_samples_follow_the_posterior(settings):
    exact, at = fit(Model(BUMPS(X[:6]), T[:6], **settings)), BUMPS([0.2, 0.7])
    weights = exact.sample(20_000, 1)
    assert_allclose(exact.sample(20_000, 1, at), weights @ at.T)
    comparisons.assert_matches({"weights": weights}, exact, only=["weights"], independent=True)
    white = (weights - exact.mean) @ np.linalg.inv(np.linalg.cholesky(exact.cov)).T
    assert_allclose(white.T @ white / len(white), np.eye(4), atol=0.08)


def test_a_polynomial_of_degree_0_is_the_constant():
    assert analytic.polynomial(0)(X).shape == (25, 0)
    found = blrcheck.from_formula("t ~ polynomial(x, 0)", {"x": X, "t": T})
    assert found.model.names == ("Intercept",)
    assert found.design({"x": [3.0]}).tolist() == [[1]]


def test_the_band_of_a_fit_is_its_prediction():
    regression = blrcheck.from_formula("t ~ 0 + gaussian(x, 4)", {"x": X, "t": T})
    exact = fit(regression.model)
    for figure in (
        blrcheck.figure(regression, "predictive"),
        blrcheck.figure(exact, "predictive", x=X, basis=BUMPS),
        blrcheck.figure(exact, "predictive", x=X),
    ):
        mean, data = figure.axes[0].lines
        found = exact.predict(BUMPS(mean.get_xdata()))
        assert_allclose(mean.get_ydata(), found.mean)
        top = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1].max()
        assert_allclose(top, (found.mean + 2 * found.var**0.5).max())
        assert sorted(map(tuple, data.get_xydata())) == sorted(zip(X, T, strict=True))
    with pytest.raises(InputError, match="not the model's design"):
        blrcheck.figure(exact, "predictive", x=X[::-1], basis=BUMPS)


@pytest.mark.parametrize("scales", [{}, DEFAULTS, {"noise_sd": 0.3}])
def test_a_fit_has_its_figures_of_the_scales(scales):
    exact = fit(Model(BUMPS(X), T, **scales))
    for name, entry in (("evidence", "EM"), ("hyperposterior", "exact"), ("predictive", "m(x)")):
        [legend] = blrcheck.figure(exact, name).legends
        assert any(text.get_text().startswith(entry) for text in legend.get_texts())
    with pytest.raises(InputError, match="needs a Run"):
        blrcheck.figure(exact, "trace")


def test_results_are_tables_in_a_notebook_and_names_stay_text():
    name = "<b>$x$</b>"
    model = Model(pd.DataFrame({name: X, "one": 1.0}), T)
    exact, free = fit(model), Model(model.rows.design, T, names=model.names, **SETTINGS[0])
    draws = {name: np.random.default_rng(0).normal(1, 1, (4, 500))}
    named = [exact, analytic.rank({name: exact}), analytic.variational(free)]
    named.append(comparisons.check(draws, {name: scipy.stats.norm(0, 2)}))
    others = [exact.predict([[0, 1]] * 99), analytic.em(model), analytic.leave_one_out(exact)]
    others.append(comparisons.check_formulas(posterior=analytic.closed_form.posterior))
    for result in (*named, *others):
        shown = result._repr_html_()
        assert 1 < shown.count("<tr>") < 40
        assert ("&lt;b&gt;$x$" in shown) == any(result is one for one in named)
        assert "<b>" not in shown
    assert f"<td>{exact.mean[0]:.6g}</td>" in exact._repr_html_()

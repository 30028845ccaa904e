"""The scikit-learn estimator."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from analytic import DefaultPrior, Flat, HalfNormal, Model, fit
from blrcheck.sklearn import BayesianRegression

rng = np.random.default_rng(0)
X, NEW = rng.normal(2, 1, (60, 4)), rng.normal(2, 3, (5, 4))
Y, WEIGHTS = X @ [1, -2, 0.5, 0] + rng.normal(0, 0.7, 60), rng.uniform(0, 3, 60)


@parametrize_with_checks([BayesianRegression(), BayesianRegression(fit_intercept=False)])
def test_it_passes_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_without_an_intercept_it_is_bayesian_ridge(weights):
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    theirs = BayesianRidge(fit_intercept=False, tol=1e-13, **flat).fit(X, Y, weights)
    ours = BayesianRegression(fit_intercept=False).fit(X, Y, weights)
    for name in ("coef_", "intercept_", "alpha_", "lambda_", "sigma_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6)
    assert_allclose(ours.predict(NEW, return_std=True), theirs.predict(NEW, return_std=True), 1e-6)


@pytest.mark.parametrize("scales", [{}, {"weight_sd": HalfNormal(2), "noise_sd": HalfNormal(1)}])
def test_its_intercept_has_a_flat_prior(scales):
    ours = BayesianRegression(**scales).fit(X, Y + 100)
    exact = fit(Model(np.c_[X, np.ones(60)], Y + 100, priors={4: Flat()}, **scales))
    assert_allclose([*ours.coef_, ours.intercept_], exact.mean, rtol=1e-6)
    assert_allclose(
        ours.predict(NEW, True)[1] ** 2, exact.predict(np.c_[NEW, np.ones(5)]).var, 1e-6
    )
    assert_allclose(ours.coef_, BayesianRidge().fit(X, Y + 100).coef_, atol=1e-3)


def test_integrating_takes_weights_as_repeated_rows():
    counts = WEIGHTS.astype(int)
    weighted = BayesianRegression(integrate=True).fit(X, Y, counts)
    stated = BayesianRegression(weight_sd=DefaultPrior(), noise_sd=DefaultPrior())
    repeated = stated.fit(X.repeat(counts, 0), Y.repeat(counts))
    assert_allclose(weighted.predict(NEW, True), repeated.predict(NEW, True), rtol=1e-6)
    assert weighted.alpha_ < BayesianRegression().fit(X, Y, counts).alpha_
    with pytest.raises(ValueError, match="divide them by their mean"):
        weighted.fit(X, Y, WEIGHTS / WEIGHTS.sum())


def test_a_perfect_fit_warns():
    with pytest.warns(UserWarning, match="a perfect fit"):
        assert BayesianRegression().fit(X, X @ [1, 2, 3, 4]).alpha_ == np.inf


def test_it_works_in_pipelines_and_searches():
    pipeline = make_pipeline(PolynomialFeatures(2), StandardScaler(), BayesianRegression())
    assert cross_val_score(pipeline, X, Y).mean() > 0.8
    search = GridSearchCV(pipeline, {"bayesianregression__integrate": [False, True]}).fit(X, Y)
    assert search.best_estimator_.predict(NEW, return_std=True)[1].min() > 0.5


def test_scikit_learn_stays_optional():
    code = (
        "import sys; sys.modules['sklearn'] = None; from blrcheck import *; import blrcheck.sklearn"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install ".[sklearn]"' in said.splitlines()[-1]


@pytest.mark.parametrize("settings", [{}, {"integrate": True}, {"noise_sd": 1.0}])
def test_sample_weights_are_right_up_to_their_limit_and_refused_past_it(settings):
    rng = np.random.default_rng(0)
    y = (X := rng.normal(size=(50, 3))) @ [1, 2, 3] + rng.normal(size=50)
    modest, large = (BayesianRegression(**settings).fit(X, y, np.full(50, w)) for w in (1e4, 1.9e7))
    assert (large.alpha_, large.lambda_) == pytest.approx((modest.alpha_, modest.lambda_), rel=0.01)
    with pytest.raises(ValueError, match="limit is 1e"):
        BayesianRegression(**settings).fit(X, y, np.full(50, 1e12))


def test_a_refused_fit_changes_nothing():
    X, estimator = np.random.default_rng(0).normal(size=(20, 3)), BayesianRegression()
    for _ in range(2):
        before = dict(vars(estimator))
        with pytest.raises(ValueError, match="sum to only"):
            estimator.fit(X[:, :2], X[:, 2], np.full(20, 0.05))
        assert all(value is before[name] for name, value in vars(estimator).items())
        estimator.fit(X[:, :1], X[:, 2])

"""Scales and correlations that the data cannot tell apart."""

import numpy as np
import pytest

import blrcheck
from analytic import DefaultPrior, InputError, fit


def table(visits, repeats=1, start=0.0):
    rng = np.random.default_rng(0)
    g, visit, _ = np.indices((12, visits, repeats)).reshape(3, -1)
    y = rng.normal(size=12)[g] + visit * rng.normal(size=12)[g] + 0.3 * rng.normal(size=len(g))
    return {"g": g, "t": start + visit, "f": np.array([*"abcde"])[visit], "arm": g % 2, "y": y}


@pytest.mark.parametrize(
    ("formula", "data", "named"),
    [
        ("y ~ t + (t | g)", table(2), "'noise'"),
        ("y ~ t + (t | g)", table(2, start=2000), "'noise'"),
        ("y ~ f + (f | g)", table(4), "'noise'"),
        ("y ~ f + (1 | g) + (0 + f | g)", table(3, 2), r"'1\|g'"),
        ("y ~ arm + (arm | g)", table(4), r"'arm\|g'"),
        ("y ~ t + (C(g) | g)", table(3), "tell"),
    ],
)
def test_a_ridge_is_refused_by_name(formula, data, named):
    with pytest.raises(InputError, match=named):
        fit(blrcheck.from_formula(formula, data).model)


@pytest.mark.parametrize(
    ("formula", "data", "settings"),
    [
        ("y ~ t + (t | g)", table(3, start=2000), {}),
        ("y ~ t + (t | g)", table(2, repeats=2), {}),
        ("y ~ t + (t | g)", table(2), {"noise_sd": 0.3}),
        ("y ~ t + (t | g)", table(2), {"correlation": {"g": 0.2}}),
        ("y ~ t + (t || g)", table(2), {}),
    ],
)
def test_one_more_fact_settles_it(formula, data, settings):
    assert np.isfinite(fit(blrcheck.from_formula(formula, data, **settings).model).log_evidence)


def test_hyperpriors_decide_it_with_a_note():
    every = {"*": DefaultPrior()}
    regression = blrcheck.from_formula(
        "y ~ t + (t | g)", table(2), group_sd=every, correlation=every, noise_sd=DefaultPrior()
    )
    assert any("hyperpriors decide" in note for note in fit(regression.model).notes)

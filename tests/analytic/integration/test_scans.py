"""Modes that no climb would find."""

import numpy as np
import pymc as pm
import pytest

import comparisons
from analytic import InputError
from benchmarks import models, search_trials


@pytest.mark.parametrize("kind", search_trials.ROUGH)
def test_a_rough_posterior_is_that_of_a_dense_grid(kind):
    found = search_trials.rough_run(kind, seed=2)
    assert found["answered"]
    assert found["off"] < 0.01


def test_a_robust_regression_under_vague_priors_is_not_taken_for_aliases():
    """Far from its mode, and at a small scale, it has a peak for each row along each weight."""
    rng = np.random.default_rng(0)
    design = rng.normal(size=(40, 3))
    y = design @ [1, 2, 3] + rng.standard_t(3, 40)
    with pm.Model() as model:
        mu = design @ pm.Normal("b", 0, 100, shape=3)
        pm.StudentT("y", 3, mu=mu, sigma=pm.HalfNormal("s", 0.3), observed=y)
    exact = comparisons.solve(model, tolerance=0.01)
    assert (np.abs(exact.mean["b"] - [1, 2, 3]) < 4 * exact.sd["b"]).all()


def test_a_climb_that_stalls_at_a_tiny_scale_is_no_trap():
    """With this seed, the scan's second lines lie where the scale is tiny."""
    assert comparisons.solve(models.robust(), tolerance=0.01, seed=1_000_044).error < 0.01


def test_more_aliases_than_can_be_scanned_are_refused():
    t = np.random.default_rng(0).uniform(0, 3_000, 30)
    with pm.Model() as model:
        waves = pm.math.sin(2 * np.pi * pm.Uniform("f", 0, 1, shape=2)[:, None] * t).sum(0)
        pm.Normal("y", waves, 0.3, observed=np.sin(t) + np.sin(2.3 * t))
    with pytest.raises(InputError, match="too many modes along 'f'"):
        comparisons.solve(model)

"""Sampling a slope whose variable is far from 0."""

import numpy as np
import pytest

import blrcheck
import comparisons
import pymc_models
from analytic import DefaultPrior, Gamma
from pymc_models.running import program
from tests.cases import agrees


@pytest.fixture(scope="module")
def model():
    """With half the rows, the priors would give a second mode to slopes that do not vary."""
    rng = np.random.default_rng(1)
    firm, step = rng.integers(8, size=120), rng.uniform(-3, 3, 120)
    y = rng.normal(size=8)[firm] + step * rng.normal(size=8)[firm] + 0.5 * rng.normal(size=120)
    data = {"firm": firm, "year": 1990 + step, "y": y}
    sds = {"1|firm": DefaultPrior(), "year|firm": Gamma(2, 2)}
    return blrcheck.from_formula(
        "y ~ year + (year | firm)", data, group_sd=sds
    ).model.integrating_estimates()


def test_the_straightened_density_is_the_whitened_one_with_the_maps_own_jacobian(model):
    loaded = program.load(model, "whitened")
    built, sampled = loaded.built, loaded.sampled
    outputs = sampled.replace_rvs_by_values([sampled[name] for name in loaded.reported[1:]])
    evaluated = program._interpreted([sampled.logp(), *outputs], sampled.value_vars)

    def plain(joined):
        *sds, correlation = evaluated({"joined": joined})[1:]
        return np.array([*np.log(sds), 2 * np.arctanh(correlation)])

    for seed in range(3):
        joined = loaded.starting_point(seed)["joined"]
        steps = 1e-3 * np.eye(4, len(joined))
        slopes = [(plain(joined + step) - plain(joined - step)) / 2e-3 for step in steps]
        values = *plain(joined)[:3], plain(joined)[3:], joined[4:]
        point = {one.name: value for one, value in zip(built.value_vars, values, strict=True)}
        expected = loaded.log_density(point) + np.linalg.slogdet(slopes).logabsdet
        assert evaluated({"joined": joined})[0] == pytest.approx(expected, abs=1e-3)


def test_a_short_run_passes(model):
    assert agrees(
        lambda seed: comparisons.check(pymc_models.sample(model, seed=seed, draws=2_000), model)
    )

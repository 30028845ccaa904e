"""A richer model's evidence is at least that of a simpler one that it contains."""

import numpy as np
import pytest

from analytic import DefaultPrior, Flat, Group, Model, Relevance, fit
from benchmarks import search_trials


@pytest.mark.parametrize("kind", search_trials.DESIGNS)
@pytest.mark.parametrize("seed", range(4))
def test_the_peak_is_that_of_a_slow_search(kind, seed):
    assert search_trials.evidence_run(kind, seed)["below"] < 0.01


@pytest.mark.one_solver
def test_relevance_finds_a_peak_that_few_starts_lead_to():
    """Nine of these eleven bumps are kept at both of the highest peaks, which are 0.97 apart."""
    assert search_trials.evidence_run("`Relevance`", 1_000_040, stream=4)["below"] < 0.01


@pytest.mark.parametrize(
    ("degree", "noise"),
    [(13, {}), (17, {}), (17, {"noise_sd": 0.1}), (13, {"noise_sd": DefaultPrior()})],
)
def test_a_wiggly_curve_beside_a_group_is_not_called_noise(degree, noise):
    rng, x = np.random.default_rng(3), np.linspace(0, 1, 90)
    y = np.sin(21 * x) + 0.1 * rng.normal(size=90)
    powers = np.vander(x, degree + 1, increasing=True)
    simpler = fit(Model(powers, y, priors={0: Flat()}, **noise))
    priors = {0: Flat(), range(1, degree + 1): Group("curve"), "*": Group("site")}
    richer = fit(Model(np.c_[powers, np.eye(3)[np.arange(90) % 3]], y, priors=priors, **noise))
    assert richer.log_evidence > simpler.log_evidence - 0.02


@pytest.mark.parametrize("seed", range(3))
def test_relevance_finds_columns_that_help_only_with_large_weights(seed):
    """Odd powers follow a fast wave only together, and in a model with one sd they are noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, 68)
    y, powers = np.sin(11 * x) + 0.8 * rng.normal(size=68), np.vander(x, 12, increasing=True)
    found = fit(Model(powers, y, priors={0: Flat(), "*": Relevance()}))
    odd = fit(Model(powers[:, [0, *range(1, 12, 2)]], y, priors={0: Flat(), "*": Relevance()}))
    assert found.log_evidence > odd.log_evidence - 0.01


@pytest.mark.parametrize("width", [0.25, 0.4])
def test_relevance_does_as_well_as_one_shared_sd(width):
    x = np.linspace(-1, 1, 70)
    y = np.sin(11 * x) + 0.1 * np.random.default_rng(4).normal(size=70)
    design = np.exp(-(((x[:, None] - np.linspace(-1, 1, 14)) / width) ** 2) / 2)
    shared, own = (fit(Model(design, y, priors=priors)) for priors in (None, {"*": Relevance()}))
    assert own.log_evidence > shared.log_evidence
    assert own.noise_sd == pytest.approx(0.1, rel=0.3)

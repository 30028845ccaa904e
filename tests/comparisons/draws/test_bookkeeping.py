"""A sampler's own columns are no parameters, and weighted draws need not be a chain."""

import numpy as np
import pytest
from scipy import stats

from comparisons import check, diagnose

X = np.random.default_rng(0).normal(size=(4, 1000))
ONES = np.ones_like(X)


@pytest.mark.parametrize(
    "names",
    [
        "lp n_steps is_accept acceptance_rate log_density hamiltonian_energy tree_depth "
        "hamiltonian_energy_error max_hamiltonian_energy_error step_size nom_step_size",
        "logprior loglikelihood logjoint n_steps is_accept",
        "accepted accept_prob stepsize n_leapfrog energy",
    ],
    ids=["Turing's NUTS", "Turing's HMC", "by hand"],
)
def test_a_samplers_statistics_are_no_parameters(names):
    draws = {"mu": X, **dict.fromkeys(names.split(), ONES)}
    assert [row.name for row in diagnose(draws).health.rows] == ["mu"]
    assert check(draws, {"mu": stats.norm()}).unchecked == ()


def test_a_lone_lp_may_be_a_parameter():
    assert check({"mu": X, "lp": X}, {"mu": stats.norm()}).unchecked == ("lp",)


def test_weighted_draws_in_order_of_likelihood_are_told_to_be_called_independent():
    x = np.random.default_rng(0).normal(0, 2, 8000)
    x = x[np.argsort(-np.abs(x))]
    draws = {"x": x, "logwt": -3 * x**2 / 8}
    for said in (check(draws, {"x": stats.norm()}).opening[0], diagnose(draws).opening[0]):
        assert "--independent" in said
        assert "Draw about" not in said
    assert check(draws, {"x": stats.norm()}, independent=True).verdict == "pass"
    assert not diagnose(draws, independent=True).health.problems

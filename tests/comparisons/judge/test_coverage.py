"""A neck, a tail or a mode that the draws never enter forbids a pass, and a large one fails."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

from comparisons import check, solve
from tests.cases import ar1, with_divergences

SCALE = stats.halfnorm(scale=4.5)


def without(low, high=1.0, correlation=0.0, seed=0):
    """Draws of the scale that stay between these levels."""
    return SCALE.ppf(low + (high - low) * special.ndtr(ar1((4, 1000), correlation, seed)))


@pytest.mark.parametrize(("low", "high", "side"), [(0.2, 1, "below"), (0, 0.8, "above")])
def test_a_large_hole_fails_chains_that_are_too_slow_to_show_anything_else(low, high, side):
    result = check({"tau": without(low, high, 0.93)}, {"tau": SCALE})
    assert result.health.problems
    assert result.verdict == "fail"
    assert result.opening[0].startswith(f"No draw of tau lies {side}")
    assert result.to_frame().unvisited["tau"] == pytest.approx(0.2, abs=0.02)


def test_a_small_hole_forbids_a_pass():
    result = check({"tau": without(0.006)}, {"tau": SCALE})
    assert result.verdict != "pass"
    assert "No draw of tau lies below" in " ".join(result.opening)


def test_a_hole_that_a_stuck_chain_would_leave_is_no_failure():
    draws = SCALE.ppf(special.ndtr(ar1((1, 300), 0.999)))
    result = check({"tau": draws}, {"tau": SCALE})
    assert result.to_frame().unvisited["tau"] > 0.2
    assert result.verdict == "inconclusive"


def test_a_smaller_neck_fails_if_the_divergences_point_at_it():
    tau = without(0.04, correlation=0.9, seed=1)
    quiet, loud = ({"tau": tau}, with_divergences({"tau": tau}, tau < np.quantile(tau, 0.01)))
    assert [check(one, {"tau": SCALE}).verdict for one in (quiet, loud)] == ["inconclusive", "fail"]


def test_one_divergence_makes_no_necks_among_many_short_chains():
    diverging, exact = np.arange(200).reshape(2, 100) == 7, {"x": stats.norm(np.zeros(60))}
    runs = (with_divergences({"x": ar1((2, 100, 60), 0.0, seed)}, diverging) for seed in range(20))
    assert "fail" not in [check(draws, exact).verdict for draws in runs]


@pytest.mark.parametrize("centre", [-40.0, 0.0, 40.0], ids=["below", "between", "above"])
def test_a_rare_mode_that_is_never_visited_forbids_a_pass(centre):
    parts = [stats.Normal(mu=mu, sigma=1.0) for mu in (-20.0, 20.0, centre)]
    exact, rng = stats.Mixture(parts, weights=[0.495, 0.495, 0.01]), np.random.default_rng(0)
    draws = rng.normal(rng.choice([-20, 20], (4, 1000)))
    assert check({"a": draws}, {"a": exact}).verdict != "pass"
    assert check({"a": exact.sample((4, 1000), rng=rng)}, {"a": exact}).verdict == "pass"


def test_a_mode_that_no_margin_shows_forbids_a_pass():
    centres, shares = np.array([[-4.0, -4], [4, 4], [-4, 4]]), [0.496, 0.496, 0.008]
    with pm.Model() as model:
        pm.Mixture("x", shares, [pm.MvNormal.dist(centre, np.eye(2)) for centre in centres])
    rng = np.random.default_rng(0)
    exact, right = solve(model, tolerance=0.003), rng.choice(3, (4, 1000), p=shares)
    assert check({"x": rng.normal(centres[right])}, exact).verdict == "pass"
    result = check({"x": rng.normal(centres[rng.choice(2, (4, 1000))])}, exact)
    assert result.verdict != "pass"
    assert "The draws miss a mode that holds 0." in " ".join(result.opening)


@pytest.mark.parametrize(("count", "verdict"), [(2, "pass"), (20, "pass"), (21, "inconclusive")])
def test_a_few_divergences_do_not_forbid_a_pass_and_are_told(count, verdict):
    diverging = np.random.default_rng(0).permutation(4000).reshape(4, 1000) < count
    result = check(with_divergences({"tau": without(0)}, diverging), {"tau": SCALE})
    assert result.verdict == verdict
    assert f"diverged on {count} of 4,000" in " ".join(result.opening)

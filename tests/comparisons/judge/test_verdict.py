"""The judge on draws that NumPy makes, which are the same on every machine."""

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, special, stats

import comparisons
from analytic import InputError, Model, fit
from benchmarks import trials
from comparisons import check
from comparisons.judge import ranks
from comparisons.judge.scores import Quantity
from tests.cases import DEFAULTS, THREE_ROWS, gaussian_draws, random_rows, sine

NORMAL = {"x": stats.norm()}
EXACT = [
    stats.norm(3, 1e-12),
    stats.t(1),
    stats.beta(3, 9),
    stats.gamma(0.7, scale=1e12),
    stats.poisson(2),
    stats.bernoulli(0.3),
    stats.norm([0, 5], [1, 2]),
    stats.multivariate_normal([0, 1], [[1, 0.9], [0.9, 1]]),
]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape or (4, 1000))


def slow(correlation, draws=1000):
    chains = signal.lfilter(
        [np.sqrt(1 - correlation**2)], [1, -correlation], normal(4, draws + 5000)
    )
    return chains[:, 5000:]


@pytest.mark.parametrize("exact", EXACT)
def test_correct_draws_pass(exact):
    shape = (4, 1000, 2) if np.ndim(getattr(exact, "args", [0])[0]) else (4, 1000)
    assert check({"x": exact.rvs(shape, random_state=0)}, {"x": exact}).verdict == "pass"


@pytest.mark.parametrize(
    ("wrong", "exact", "statistic"),
    [
        (stats.norm(0.15), stats.norm(), "mean"),
        (stats.norm(0, 0.9), stats.norm(), "sd"),
        (stats.uniform(-(3**0.5), 12**0.5), stats.norm(), "peakedness"),
        (stats.gamma(2, -(2**0.5), 0.5**0.5), stats.norm(), "skew"),
        (stats.poisson(2.3), stats.poisson(2), "mean"),
        (stats.t(30), stats.t(2), "sd"),
        (
            stats.multivariate_normal([0, 0]),
            stats.multivariate_normal([0, 0], [[1, 0.2], [0.2, 1]]),
            "correlation",
        ),
    ],
)
def test_each_kind_of_check_can_fail(wrong, exact, statistic):
    result = check({"x": wrong.rvs((4, 1000), random_state=0)}, {"x": exact})
    assert result.verdict == "fail"
    assert statistic in {c.statistic for c in result.differing}


def test_one_wrong_correlation_among_many_is_found():
    draws = normal(4, 1000, 100)
    draws[..., 7] = 0.6 * draws[..., 3] + 0.8 * draws[..., 7]
    assert check({"x": draws}, {"x": stats.multivariate_normal(np.zeros(100))}).verdict == "fail"


def spoilt(value):
    draws = normal()
    draws[1, 5] = value
    return draws


@pytest.mark.parametrize(
    ("draws", "cause"),
    [
        (spoilt(np.nan), "NaN"),
        (spoilt(np.inf), "infinite"),
        (np.zeros((4, 1000)), "constant"),
        (normal(1, 50), "Too few draws"),
        (normal(1, 2), "Too few draws"),
        (slow(0.995), "effective draws"),
        (normal(1, 1000).repeat(4, axis=0), "copies"),
        (normal() * np.array([[1], [1], [0.5], [1.3]]), "R-hat"),
        (np.sort(normal(4000)), "effective draws"),
        (normal(4, 58), "resolution"),
    ],
)
def test_unsound_draws_are_inconclusive_and_say_why(draws, cause):
    result = check({"x": draws}, NORMAL)
    assert result.verdict == "inconclusive"
    assert cause in " ".join(result.notes)


def test_slow_chains_fail_only_when_all_are_far_off_or_miss_much():
    assert check({"x": slow(0.995) + 5}, NORMAL).verdict == "fail"
    assert check({"x": slow(0.97) / 3}, NORMAL).verdict == "fail"
    near = check({"x": slow(0.97) / 2}, NORMAL)
    assert near.verdict == "inconclusive"
    assert near.differing


def test_many_divergences_forbid_a_pass_and_excuse_no_fail():
    diverging = np.arange(4000).reshape(4, 1000) % 100 == 7
    assert check({"x": normal(), "diverging": diverging}, NORMAL).verdict == "inconclusive"
    assert check({"x": normal() + 0.3, "diverging": diverging}, NORMAL).verdict == "fail"


@pytest.mark.parametrize(("exact", "value"), [(stats.beta(3, 9), 1.01), (stats.poisson(2), 0.5)])
def test_one_impossible_draw_fails(exact, value):
    draws = exact.rvs((4, 1000), random_state=0).astype(float)
    draws[0, 0] = value
    assert check({"x": draws}, {"x": exact}).verdict == "fail"


def test_independent_draws_skip_the_chain_diagnostics():
    assert check({"x": np.sort(normal(4000))}, NORMAL, independent=True).verdict == "pass"


def test_diagnostics_are_arvizs():
    draws = slow(0.5)
    result = check({"x": draws * 1e-12}, {"x": stats.norm(scale=1e-12)})
    [row], [raw] = result.health.rows, result.moments
    tree = az.from_dict({"posterior": {"x": draws}})
    theirs = [az.ess(tree), az.ess(tree, method="tail", prob=(0.05, 0.95)), az.rhat(tree)]
    theirs += [az.mcse(tree), az.mcse(tree, method="sd")]
    ours = [row.ess_bulk, row.ess_tail, row.rhat, raw.mcse_mean * 1e12, raw.mcse_sd * 1e12]
    assert_allclose(ours, [float(found["x"]) for found in theirs], rtol=1e-3)


def test_a_mixtures_scores_are_tabulated_to_a_tenth_of_the_mcse():
    funnel = fit(Model(sine()[0], normal(25), **DEFAULTS))
    for marginal in (funnel.weight_marginal(3), funnel.scale_marginal("weight_sd")):
        truth = normal(1, 1000)
        draws = marginal.ppf(special.ndtr(truth)).repeat(40, axis=0)
        assert np.abs(Quantity("x", draws, marginal).scores - truth).max() < 0.1 / draws.size**0.5


def test_the_small_study_of_synthetic_chains():
    failures = [
        trials.synthetic_chains(m, seed)["fail"] for m in trials.MARGINS for seed in range(100)
    ]
    assert sum(failures) <= 4


def test_assert_matches_shows_what_differs():
    comparisons.assert_matches({"x": normal()}, NORMAL)
    with pytest.raises(AssertionError, match=r"quantity +statistic(.|\n)*x +mean"):
        comparisons.assert_matches({"x": normal() + 0.5}, NORMAL)
    with pytest.raises(AssertionError, match="inconclusive"):
        comparisons.assert_matches({"x": normal(1, 50)}, NORMAL)


@pytest.mark.parametrize("exact", [{"x": stats.norm}, {"x": stats.norm(0, 0)}, {}, stats.norm()])
def test_what_is_no_distribution_is_refused(exact):
    with pytest.raises(InputError):
        check({"x": normal()}, exact)


def test_a_regression_needs_its_weights_unless_only_says_otherwise():
    model = Model(*THREE_ROWS, weight_sd=1, noise_sd=0.5, names=["a", "b"])
    weights = gaussian_draws(model)
    with pytest.raises(InputError, match="--var weights=NAME"):
        check({"beta": weights}, fit(model))
    assert check({"beta": weights}, fit(model), var={"weights": "beta"}).verdict == "pass"
    apart = {"alpha": weights[..., 0], "beta": weights[..., 1:]}
    assert check(apart, fit(model), var={"a": "alpha", "weights": "beta"}).verdict == "pass"
    narrowed = check({"b": weights[..., 1]}, fit(model), only=["b"])
    assert narrowed.verdict == "pass"
    assert "the weights 'a'" in narrowed.unchecked
    with pytest.raises(InputError, match="hyperprior"):
        check({"weights": weights}, fit(Model(*THREE_ROWS)))


def test_mistakes_that_fit_nothing_or_cannot_show_are_said_to():
    model = Model(*random_rows(2000, 3), weight_sd=100, noise_sd=0.5)
    diagnosis = check({"weights": gaussian_draws(model) + 0.01}, fit(model)).diagnosis
    assert diagnosis.explains == ()
    assert "prior-left-out" in {mistake.name for mistake in diagnosis.hidden}
    assert "None of the usual mistakes" in diagnosis.sentences()[0]


@pytest.mark.parametrize("power", [2, -2, 0.5, -0.5, -1])
def test_every_confusion_of_a_fixed_scale_is_named(power):
    rows = random_rows(20, 3)
    draws = {"weights": gaussian_draws(Model(*rows, weight_sd=2, noise_sd=0.4**power))}
    [mistake] = check(draws, fit(Model(*rows, weight_sd=2, noise_sd=0.4))).diagnosis.explains
    assert mistake.name == "noise-scale-confused"


@pytest.mark.parametrize("moved_back", [True, False])
def test_an_intercept_of_centred_predictors_is_named(moved_back):
    x = np.linspace(2, 6, 15)
    settings = {"targets": 4 + np.sin(x), "weight_sd": 1.5, "noise_sd": 0.8}
    draws = gaussian_draws(Model(np.c_[x - x.mean(), np.ones(15)], **settings))
    draws[..., 1] -= moved_back * x.mean() * draws[..., 0]
    stated = Model(np.c_[x, np.ones(15)], **settings)
    [mistake] = check({"weights": draws}, stated, at=[[7, 1]]).diagnosis.explains
    assert mistake.name == "centred-intercept"
    assert ("Bambi" in mistake.description) == moved_back


def test_the_rank_band_has_its_stated_coverage():
    lower, upper = ranks.band(200, 0.05)
    counts = np.random.default_rng(0).multinomial(200, [0.01] * 100, 40_000).cumsum(1)[:, :-1]
    assert 0.04 < ((counts < lower) | (counts > upper)).any(1).mean() < 0.054


@pytest.mark.parametrize(
    ("count", "top", "unhealthy", "verdict"),
    [
        (200, 100, 10, "pass"),
        (200, 100, 11, "inconclusive"),
        (99, 100, 0, "inconclusive"),
        (200, 50, 0, "fail"),
        (200, 50, 20, "fail"),
        (200, 50, 200, "inconclusive"),
    ],
)
def test_the_verdict_on_ranks(count, top, unhealthy, verdict):
    found = np.random.default_rng(0).integers(top, size=(count, 2))
    assert ranks.judge_ranks(["a", "b"], found, unhealthy).verdict == verdict


@pytest.mark.parametrize(
    "exact",
    [
        stats.gamma(5),
        stats.poisson(3),
        fit(Model(*THREE_ROWS, **DEFAULTS)).scale_marginal("noise_sd"),
    ],
)
def test_a_leaked_initial_value_fails(exact):
    draws = exact.ppf(special.ndtr(normal(4, 500)))
    assert check({"x": draws}, {"x": exact}).verdict == "pass"
    draws[0, 0] = 1e9
    result = check({"x": draws}, {"x": exact})
    assert result.verdict == "fail"
    assert "far outside" in result.notes[0]


def test_draws_that_round_onto_the_end_of_their_support_pass():
    draws = np.random.default_rng(0).beta(10, 0.1, (4, 1000))
    assert (draws == 1).any()
    assert check({"x": draws}, {"x": stats.beta(10, 0.1)}).verdict == "pass"


def test_a_mapping_that_would_go_unused_is_refused():
    exact = fit(Model(*THREE_ROWS, **DEFAULTS))
    with pytest.raises(InputError, match="map one thing twice"):
        check({"s": normal()}, exact, var={"noise_sd": "s", "noise_precision": "s"})


def test_an_ensembles_many_slow_chains_are_healthy_unless_one_sits_apart():
    shocks = np.random.default_rng(0).normal(0, np.sqrt(1 - 0.9**2), (32, 1_100))
    chains = signal.lfilter([1], [1, -0.9], shocks, axis=1)[:, 100:]
    exact = {"x": stats.norm()}
    assert comparisons.check({"x": chains[:, :600]}, exact, tolerance=0.3).verdict == "pass"
    chains[0] += 3
    assert comparisons.check({"x": chains}, exact).health.problems


def test_weights_that_share_a_random_size_fail():
    exact = fit(Model(*random_rows(30, 4), weight_sd=1, noise_sd=1))
    rng = np.random.default_rng(0)
    white = rng.normal(size=(4, 1_000, 1)) * rng.choice([-1, 1], (4, 1_000, 4))
    weights = exact.mean + white @ exact.whitening_root().T
    assert any(
        c.statistic == "sizes" or c.quantity == "|u|"
        for c in check({"weights": weights}, exact).differing
    )

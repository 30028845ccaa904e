"""What a result says first. The expected values come from the dense formulas and the draws."""

import re

import numpy as np
import pytest
import scipy.signal
from scipy import stats

import analytic
import comparisons
from analytic import Gamma, HalfNormal, Model
from comparisons import text
from comparisons.answers.fit_answer import FitAnswer
from tests.cases import dense, gaussian_draws, random_rows, sample_of

X = np.linspace(0, 4, 30)
Y = 1 + 2 * X + np.random.default_rng(3).normal(0, 0.5, 30)
MODEL = Model(np.c_[np.ones(30), X], Y, names=["Intercept", "x"], weight_sd=5, noise_sd=0.5)
MEAN, COV, _ = dense(MODEL, 5, 0.5)
RIGHT = gaussian_draws(MODEL)
REACH = r"(Under )?\S+% of the exact posterior|No draw of"
JARGON = r"whiten|resolution|\bu\d|wᵀw|weights\[|MCSE|plug-in|\bz\b"


def checked(weights, **more):
    draws = {"a": weights[..., 0], "gradient": weights[..., 1], **more}
    return comparisons.check(draws, MODEL, var={"Intercept": "a", "x": "gradient"}, at=[[1, 5]])


def numbers(sentence):
    return [float(n) for n in re.findall(r"(?<![\w\[])-?\d+(?:\.\d+)?", sentence.replace(",", ""))]


def opening(result, verdict):
    assert result.verdict == verdict
    assert not re.search(JARGON, " ".join(result.opening))
    assert " ".join(repr(result).split()).startswith(
        " ".join(["Verdict:", verdict, *result.opening])
    )
    return [paragraph for paragraph in result.opening if not re.match(REACH, paragraph)]


def slow(correlation, draws, seed):
    noise = np.random.default_rng(seed).normal(size=(4, draws + 500, 2))
    chains = scipy.signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=1)
    return MEAN + chains[:, 500:] @ np.linalg.cholesky(COV).T


def test_a_pass_says_how_closely_the_predictions_match():
    first, second, _ = opening(checked(RIGHT), "pass")
    assert first.startswith("The sampled mean and variance match m(x) and s²(x)")
    curve, s2 = RIGHT @ [1, 5], 0.25 + [1, 5] @ COV @ [1, 5]
    errors = (
        abs(curve.mean() - MEAN @ [1, 5]) / np.sqrt(s2),
        100 * abs((curve.var() + 0.25) / s2 - 1),
    )
    for said, error in zip(numbers(first)[2:], errors, strict=True):
        assert error <= said <= 1.1 * error
    assert second.startswith("The draws of a and gradient match")


def test_a_wrong_mean():
    wrong = RIGHT + np.array([0, 1.2])
    result = checked(wrong)
    found, predicted, right, step = opening(result, "fail")
    assert found.startswith("The mean of gradient is too high")
    assert numbers(found) == pytest.approx([wrong[..., 1].mean(), MEAN[1]], abs=0.005)
    assert numbers(predicted)[1:] == pytest.approx(
        [wrong.mean((0, 1)) @ [1, 5], MEAN @ [1, 5]], 0.005
    )
    assert right == (
        "What is right, within sampling error: the mean and sd of a; the sd of gradient; "
        "the correlation of a and gradient."
    )
    assert step.startswith("Next:")
    assert "gradient" in step
    assert "how the model was stated" in repr(result)
    assert result.assumed == (
        "t ~ Normal(a + gradient × x, sd=0.5), on 30 rows",
        "a, gradient ~ Normal(0, sd=5)",
    )
    assert "too low" in checked(RIGHT - np.array([0, 1.2])).opening[0]


@pytest.mark.parametrize(("factor", "direction"), [(0.7, "too small"), (1.4, "too large")])
def test_a_wrong_sd(factor, direction):
    wrong = MEAN + (RIGHT - MEAN) * [factor, 1]
    found, _, right, _ = opening(checked(wrong), "fail")
    assert found.startswith(f"The sd of a is {direction}")
    assert numbers(found) == pytest.approx([wrong[..., 0].std(), np.sqrt(COV[0, 0])], 0.005)
    assert "the mean and sd of gradient; the mean of a;" in right


@pytest.mark.parametrize(
    ("factor", "direction"), [(0.5, "too weak"), (1.1, "too strong"), (-1, "of the wrong sign")]
)
def test_a_wrong_correlation(factor, direction):
    cov = COV * [[1, factor], [factor, 1]]
    wrong = np.random.default_rng(1).multivariate_normal(MEAN, cov, (4, 1000))
    found, _, right, _ = opening(checked(wrong), "fail")
    assert found.startswith(f"The correlation of a with gradient is {direction}")
    values = np.corrcoef(wrong.reshape(-1, 2).T)[0, 1], COV[0, 1] / np.sqrt(np.diag(COV).prod())
    assert numbers(found) == pytest.approx(values, abs=0.005)
    assert right == "What is right, within sampling error: the means and sds of a and gradient."


@pytest.mark.parametrize(
    ("correlation", "draws"), [(0, 4), (0, 30), (0.7, 10), (0, 55), (0.6, 150), (0.95, 500)]
)
def test_too_few_draws_are_told_a_number_that_is_enough(correlation, draws):
    passes = 0
    for seed in range(10):
        result = checked(slow(correlation, draws, seed))
        assert result.verdict == "inconclusive"
        assert result.opening[0].startswith("Too few")
        advised = int(re.search(r"about ([\d,]+) in each", result.opening[0])[1].replace(",", ""))
        assert advised < 2000 * (1 + correlation) / (1 - correlation)
        passes += checked(slow(correlation, advised, seed + 100)).verdict == "pass"
    assert passes >= 9


def test_divergences_come_before_the_slowness_that_they_cause():
    weights = slow(0.98, 1000, 0)
    diverging = weights[..., 1] > np.quantile(weights[..., 1], 0.99)
    cause = opening(checked(weights, diverging=diverging), "inconclusive")[0]
    assert cause.startswith("The sampler diverged on 40 of 4,000 draws")
    assert "gradient is large" in cause
    assert "Raise target_accept" in cause


def test_chains_that_sit_apart_are_not_told_to_draw_more():
    wrong = RIGHT + np.multiply.outer([0, 0, 0, 0.5], [1, 0])[:, None]
    cause = opening(checked(wrong), "inconclusive")[0]
    assert cause.startswith("The chains disagree about a")
    means = wrong[..., 0].mean(1)
    assert numbers(cause)[:2] == pytest.approx([means.min(), means.max()], abs=0.005)


def test_a_fault_that_no_pair_shows_is_put_as_a_combination():
    cov = np.array([[1, 0.5, 0.5], [0.5, 1, -0.4995], [0.5, -0.4995, 1]])
    variances, axes = np.linalg.eigh(cov)
    wrong = (
        np.random.default_rng(0).normal(size=(4, 1000, 3)) * np.sqrt(variances * [3, 1, 1]) @ axes.T
    )
    result = comparisons.check({"v": wrong}, {"v": stats.multivariate_normal(np.zeros(3), cov)})
    found = opening(result, "fail")[0]
    assert re.match(r"The sd of the combination v\[.\] . v\[.\] − v\[.\] is too large", found)
    terms = np.array([1, -1, -1])
    assert numbers(found) == pytest.approx(
        [(wrong @ terms).std(), np.sqrt(terms @ cov @ terms)], 0.01
    )
    assert "correlation" not in " ".join(result.opening)


def test_without_moments_a_width_is_given_and_no_mean_is_called_right():
    wrong = 2 * np.random.default_rng(0).standard_cauchy((4, 1000))
    said = opening(comparisons.check({"x": wrong}, {"x": stats.cauchy()}), "fail")
    widths = np.ptp(np.quantile(wrong, [0.16, 0.84])), np.ptp(stats.cauchy.interval(0.68))
    assert "too large" in said[0]
    assert numbers(said[0]) == pytest.approx([68, *widths], 0.005)
    assert "What is right" not in " ".join(said)


@pytest.mark.parametrize(
    ("shift", "factor", "said"),
    [(0, 3.2, "width of the central 68% of p is too large"), (0.3, 3, "median of p is too high")],
)
def test_moments_that_lie_beyond_the_draws_are_not_spoken_of(shift, factor, said):
    wrong = np.exp(shift + factor * np.random.default_rng(1).normal(size=(4, 4000)))
    text = " ".join(opening(comparisons.check({"p": wrong}, {"p": stats.lognorm(3)}), "fail"))
    assert said in text
    assert not re.search("(mean|sd) of p", text)


def test_right_moments_with_a_wrong_shape_are_put_as_a_share():
    wrong = np.random.default_rng(0).uniform(-(3**0.5), 3**0.5, (4, 1000))
    cut, *shares = numbers(comparisons.check({"x": wrong}, {"x": stats.norm()}).opening[0])
    assert shares == pytest.approx([(wrong <= cut).mean(), stats.norm.cdf(cut)], abs=0.001)


def test_a_stray_draw_leads_but_a_stray_chain_is_not_called_one():
    wrong = RIGHT + np.array([0, 1.2])
    wrong[0, 0, 0] = 1000
    assert opening(checked(wrong), "fail")[0].startswith("a has a draw, 1000, far outside")
    wrong = RIGHT + np.multiply.outer([0, 0, 0, 1.2], [1, 0])[:, None]
    assert opening(checked(wrong), "inconclusive")[0].startswith("The chains disagree about a")


def test_advice_on_draws_does_not_grow_with_the_bias():
    result = checked(RIGHT[:, :30] + np.array([0, 100]))
    assert "cannot tell" not in " ".join(opening(result, "fail"))
    assert max(numbers(result.health.cause)) < 5000


def test_wrong_predictions_of_right_weights_point_at_the_predictions():
    new = RIGHT @ MODEL.rows.design.T + np.random.default_rng(1).normal(0, 0.5, (4, 1000, 30))
    draws = {f"y_new[{i + 1}]": new[..., i] + (i == 6) for i in range(30)}
    run = comparisons.examine({"weights": RIGHT, **draws}, MODEL, var={"prediction": "y_new"})
    found, _, predicted, _, step = run.opening
    assert found.startswith("The mean of y_new[7] is too high")
    assert "at y_new[7], which is row 7 (x = 0.827586, t = 1.64518), their mean" in predicted
    assert "the code that predicts" in step
    assert re.search(r"\n +y_new\[7\] +\d", repr(run))


def test_elements_keep_their_files_numbers_and_labels():
    table = {f"beta[{j + 1}]": RIGHT[..., j] + j for j in range(2)}
    assert (
        comparisons.check(table, MODEL, var={"weights": "beta"})
        .opening[0]
        .startswith("The mean of beta[2] is too high")
    )
    exact = {"beta": stats.multivariate_normal(MEAN, COV)}
    assert comparisons.check(table, exact).opening[0].startswith("The mean of beta[2] is too high")
    labelled = {"b[x]": RIGHT[..., 1] + 1, "b[Intercept]": RIGHT[..., 0]}
    assert "mean of b[x] is" in comparisons.check(labelled, MODEL, var={"weights": "b"}).opening[0]


@pytest.fixture(scope="module")
def with_scales():
    """Independent draws under hyperpriors, by importance resampling and the dense formulas."""
    design, targets = random_rows(7, 3, seed=1)
    model = Model(design, targets, weight_precision=Gamma(3, 2), noise_sd=HalfNormal(1))
    rng = np.random.default_rng(0)
    tau, sigma = rng.gamma(3, 1 / 2, 400_000), np.abs(rng.normal(size=400_000))
    gram, axes = np.linalg.eigh(design @ design.T)
    variances = gram.clip(0) / tau[:, None] + sigma[:, None] ** 2
    weight = np.exp(stats.norm.logpdf(targets @ axes, 0, np.sqrt(variances)).sum(1))
    kept = np.flatnonzero(rng.random(len(tau)) < weight / weight.max())[:12_000]
    tau, sigma = tau[kept], sigma[kept]
    cov = np.linalg.inv(
        tau[:, None, None] * np.eye(3) + design.T @ design / sigma[:, None, None] ** 2
    )
    noise = np.linalg.cholesky(cov) @ rng.normal(size=(len(kept), 3, 1))
    beta = cov @ design.T @ targets / sigma[:, None] ** 2 + noise[..., 0]
    draws = {
        "beta": beta.reshape(4, -1, 3),
        "tau": tau.reshape(4, -1),
        "sigma": sigma.reshape(4, -1),
    }
    return draws, model, {"weights": "beta", "weight_precision": "tau", "noise_sd": "sigma"}


def test_a_precision_is_spoken_of_as_a_precision(with_scales):
    draws, model, var = with_scales
    result = comparisons.check(draws | {"tau": 1.3 * draws["tau"]}, model, var=var)
    found = opening(result, "fail")[0]
    assert found.startswith("The mean of tau is too high")
    assert numbers(found) == pytest.approx(draws["tau"].mean() * np.array([1.3, 1]), 0.02)
    assert result.assumed[1:] == (
        "beta[0], beta[1], beta[2] ~ Normal(0, precision=tau)",
        "tau ~ Gamma(shape=3, rate=2)",
        "sigma ~ HalfNormal(scale=1)",
    )
    as_variance = comparisons.check(
        draws | {"s2": draws["sigma"] ** 2}, model,
        var={"weights": "beta", "weight_precision": "tau", "noise_variance": "s2"},
    )  # fmt: skip
    assert as_variance.assumed[-1] == "√s2 ~ HalfNormal(scale=1)"


def test_a_lost_dependence_on_a_scale_is_put_as_a_correlation(with_scales):
    draws, model, var = with_scales
    result = comparisons.check(draws | {"sigma": draws["sigma"][::-1]}, model, var=var)
    assert re.match(
        r"The correlation of log\(sigma\) with .*beta\[.\].* is too weak",
        opening(result, "fail")[0],
    )


def test_the_exact_correlations_with_the_scales_are_those_of_right_draws(with_scales):
    draws, model, var = with_scales
    sample = sample_of(draws, model, var=var)
    pairs = list(FitAnswer(sample, analytic.fit(model)).pairs())
    sampled = [np.corrcoef(*(values.ravel() for values in pair.draws))[0, 1] for pair in pairs]
    assert len(pairs) == 13
    assert [pair.exact for pair in pairs] == pytest.approx(sampled, abs=0.04)


def test_a_wrong_sd_is_never_called_right_because_a_shift_hid_it_from_its_check(with_scales):
    draws, model, var = with_scales
    for factor in (1.2, 1.3, 1.5, 2):
        result = comparisons.check(draws | {"beta": factor * draws["beta"]}, model, var=var)
        assert not any("sd" in part and "beta" in part for part in result.explanation.right)


def test_a_wrong_noise_scale_shows_in_the_predictive_variance(with_scales):
    draws, model, var = with_scales
    run = comparisons.examine(draws | {"sigma": draws["sigma"] / 3}, model, var=var)
    assert re.search(r"do not match: at row \d+ \(.+\) their variance", " ".join(run.opening))


def test_a_pass_of_a_part_says_what_was_left_out(with_scales):
    draws, model, var = with_scales
    said = opening(comparisons.check(draws, model, var=var, only=["weights"]), "pass")
    assert said[1].startswith("Not checked: tau, sigma")


def test_the_gap_follows_the_pass_and_is_no_verdict(with_scales):
    draws, model, var = with_scales
    run = comparisons.examine(draws, model, var=var)
    match, gap = opening(run, "pass")[:2]
    assert match.startswith("With hyperpriors, the sampled mean and variance match their own")
    excess = np.divide(run.predictive.exact_var, run.predictive.s2).max() - 1
    assert f"up to {excess:.0%} above s²(x), because s²(x) treats α and β as known" in gap
    assert gap.endswith("not a sampling error.")


def test_only_estimated_scales_follow_em():
    assert "EM" not in repr(comparisons.examine({"weights": RIGHT}, MODEL))
    model = Model(MODEL.rows.design, Y, weight_sd=5, noise_sd=HalfNormal(1))
    run = comparisons.examine({"weights": RIGHT}, model, only=["weights"])
    [line] = [line for line in repr(run).splitlines() if line.startswith("EM:")]
    assert line.startswith("EM: β = ")
    assert "α" not in line


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ((3.2111, 2.01), ("3.21", "2.01")),
        ((1.7e9 + 0.25, 1.7e9), ("1700000000.2", "1700000000.0")),
        ((2310.4, 1200.0), ("2310", "1200")),
    ],
)
def test_two_values_get_the_digits_that_tell_them_apart(values, shown):
    assert text.apart(*values) == shown

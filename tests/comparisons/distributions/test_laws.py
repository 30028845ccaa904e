"""The references that conjugate derivations give: their margins, joint checks and reports."""

import numpy as np
import pytest
from scipy import stats

import blrcheck
from analytic import InputError
from comparisons import check, examine
from comparisons.distributions.laws import law_of

SCALE = np.array([[2.0, 0.9, -0.2], [0.9, 1.0, 0.1], [-0.2, 0.1, 0.3]])
ZERO_SUM = np.eye(3) - 1 / 3
SHAPE = (4, 1000)
NIG = stats.normal_inverse_gamma(1.5, 4, 6, 3)


def drawn(exact, seed=0):
    return exact.rvs(SHAPE, random_state=np.random.default_rng(seed))


def shuffled_apart(values, seed=1):
    """The same margins, with no dependence."""
    flat = values.reshape(np.prod(SHAPE), -1)
    return np.random.default_rng(seed).permuted(flat, axis=0).reshape(values.shape)


@pytest.mark.parametrize("family", [stats.wishart, stats.invwishart])
@pytest.mark.parametrize(
    ("df", "scale"),
    [(3, SCALE), (4.5, SCALE), (200, SCALE * 1e-12), (5, [[1, 0.999], [0.999, 1]]), (3, 2.0)],
)
def test_right_matrices_pass(family, df, scale):
    result = check({"W": drawn(exact := family(df, scale))}, {"W": exact})
    assert (result.verdict, result.unchecked) == ("pass", ()), result


@pytest.mark.parametrize("family", [stats.wishart, stats.invwishart])
@pytest.mark.parametrize("df", [3, 12])
def test_an_entrys_margin_is_that_of_scipys_draws(family, df):
    exact = family(df, SCALE)
    values, margin = exact.rvs(200_000, random_state=3)[:, 0, 1], law_of("W", exact).margins[1]
    levels = np.array([0.01, 0.2, 0.5, 0.8, 0.99])
    errors = margin.cdf(np.quantile(values, levels)) - levels
    assert (np.abs(errors) < 4.5 * np.sqrt(levels * (1 - levels) / len(values))).all()
    if df > 6:
        assert margin.mean() == pytest.approx(exact.mean()[0, 1])
        assert margin.std() ** 2 == pytest.approx(exact.var()[0, 1])


@pytest.mark.parametrize("family", [stats.wishart, stats.invwishart])
def test_wrong_matrices_fail(family):
    exact = family(30, SCALE)
    right = drawn(exact)
    assert check({"W": drawn(family(31, SCALE))}, {"W": exact}).verdict == "fail"
    assert check({"W": np.char.mod("%.6g", right).astype(float)}, {"W": exact}).verdict == "pass"
    assert "not symmetric" in check({"W": shuffled_apart(right)}, {"W": exact}).reasons[0]


@pytest.mark.parametrize("family", [stats.wishart, stats.invwishart])
def test_right_margins_of_a_matrix_fail_jointly(family):
    exact = family(300, [[1, 0.4], [0.4, 1]])
    apart = shuffled_apart(drawn(exact))
    apart[..., 1, 0] = apart[..., 0, 1]
    result = check({"W": apart}, {"W": exact})
    assert result.verdict == "fail"
    assert all(one.is_joint for one in result.differing)


def test_nearly_singular_draws_with_few_digits_are_not_checked_jointly():
    exact = stats.invwishart(3, SCALE)
    result = check({"S": np.char.mod("%.6g", drawn(exact)).astype(float)}, {"S": exact})
    assert result.verdict == "pass"
    assert result.unchecked == ("the dependence between the elements of 'S'",)


def test_a_normal_inverse_gamma_is_two_variables_or_one_pair():
    mu, s2 = drawn(NIG)
    result = check({"mu": mu, "s2": s2}, {("mu", "s2"): NIG})
    assert (result.verdict, result.unchecked) == ("pass", ())
    assert check({"pair": np.stack([mu, s2], -1)}, {"pair": NIG}).verdict == "pass"
    assert check({"mu": mu, "s2": np.sqrt(s2)}, {("mu", "s2"): NIG}).verdict == "fail"


def test_a_mean_that_ignores_its_variance_fails_jointly():
    mu, s2 = drawn(NIG)
    result = check({"mu": mu, "s2": shuffled_apart(s2)}, {("mu", "s2"): NIG})
    assert result.verdict == "fail"
    assert all(one.is_joint for one in result.differing)
    assert "mu given s2" in result.opening[0]


def test_a_singular_normal_is_checked_in_its_plane_and_held_to_it():
    exact = stats.multivariate_normal([1, 2, -3], ZERO_SUM, allow_singular=True)
    right = drawn(exact)
    for values in (right, right.round(4), right.astype(np.float32)):
        assert check({"x": values}, {"x": exact}).verdict == "pass"
    off = right + 1e-2 * np.random.default_rng(5).normal(size=right.shape)
    assert "leave the plane" in check({"x": off}, {"x": exact}).opening[0]

    wider = stats.multivariate_normal(cov=np.eye(4) - 1 / 4, allow_singular=True)
    pairs = np.kron([[1.2, -1], [-1, 1.2]], np.ones((2, 2))) / 20
    turned = wider.cov + pairs - pairs.mean() - np.kron(np.eye(2), [[1, -1], [-1, 1]]) * 0.055
    wrong = drawn(stats.multivariate_normal(cov=turned, allow_singular=True))
    result = check({"x": wrong}, {"x": wider})
    assert result.verdict == "fail"
    assert all(one.is_joint for one in result.differing)


def test_a_coordinate_with_no_variance_must_be_constant():
    exact = stats.multivariate_normal([0.1, 2], np.diag([0, 1]), allow_singular=True)
    assert check({"x": drawn(exact)}, {"x": exact}).verdict == "pass"
    assert check({"x": drawn(exact) + np.array([1e-3, 0])}, {"x": exact}).verdict == "fail"


def test_units_that_differ_greatly_do_not_make_a_covariance_singular():
    exact = stats.multivariate_normal(cov=np.diag([1e8, 1e-8]), allow_singular=True)
    values = np.random.default_rng(0).normal(size=(*SHAPE, 2)) * [1e4, 1e-4]
    assert check({"x": values}, {"x": exact}).verdict == "pass"


@pytest.mark.parametrize(
    ("exact", "said"),
    [
        ({("a", "b", "c"): NIG}, "names 3 numbers"),
        ({("a", "b"): NIG, "a": stats.norm()}, "two exact distributions"),
        ({("a", "b"): stats.normal_inverse_gamma([0, 1])}, "single numbers"),
        ({("a", "b"): stats.normal_inverse_gamma(a=-1)}, "invalid parameters"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused(exact, said):
    with pytest.raises(InputError, match=said):
        check(dict.fromkeys("abc", np.ones(SHAPE)), exact)


def test_a_dict_of_references_gets_a_report_that_can_be_read_back(tmp_path):
    mu, s2 = drawn(NIG)
    exact = {("mu", "s2"): NIG, "a/<b>": stats.poisson(3), "W": stats.wishart(5, SCALE)}
    draws = {"mu": mu + 0.1, "s2": s2} | {name: drawn(exact[name]) for name in ("a/<b>", "W")}
    run = examine(draws, exact)
    assert run.opening == check(draws, exact).opening
    page = blrcheck.write_report(run, tmp_path).read_text("utf-8")
    assert "The mean of mu is too high" in page
    assert "a/<b>" not in page
    assert all(f'id="figure-{name}"' in page for name in ("trace", "checks", "marginals"))
    assert repr(blrcheck.read_run(tmp_path)) == repr(run)

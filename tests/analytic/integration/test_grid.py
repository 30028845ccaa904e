from itertools import pairwise

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import analytic
from analytic import Flat, Gamma, HalfCauchy, HalfNormal, InputError, Model, Normal, fit
from analytic.spec.blocks import Scaled
from tests.cases import DEFAULTS, PRIOR_MIXES, THREE_ROWS, random_rows, sine

FAMILIES = [
    (Gamma(2.5, 3), stats.gamma(2.5, scale=1 / 3)),
    (analytic.Exponential(2), stats.expon(scale=0.5)),
    (HalfNormal(2), stats.halfnorm(scale=2)),
    (HalfCauchy(2), stats.halfcauchy(scale=2)),
    (analytic.HalfStudentT(1, 3), stats.halfcauchy(scale=3)),
    (analytic.LogNormal(1, 0.5), stats.lognorm(0.5, scale=np.e)),
]


@pytest.mark.parametrize(("ours", "theirs"), FAMILIES)
def test_priors_are_scipys(ours, theirs):
    values = np.array([0.01, 0.7, 5])
    assert_allclose(ours.log_density(np.log(values)), theirs.logpdf(values) + np.log(values))
    rng = np.random.default_rng(0)
    assert stats.kstest([ours.draw(rng) for _ in range(3000)], theirs.cdf).pvalue > 1e-4
    far = np.array([-41.0, -40, 40, 41])
    slopes = np.diff(ours.log_density(far))[[0, 2]] * [1, -1]
    assert_allclose(np.minimum(slopes, 50), np.minimum(ours.decay, 50))


def _by_brute_force(model, step=0.07):
    """An even grid over both log sds, with N × N algebra at each node."""
    rows = model.rows
    prior_mean, own_sd = model.own_moments()
    shared = np.isin(np.arange(len(own_sd)), model.columns_with(Scaled))
    logs = np.arange(-22, 9, step)
    total = first = second = 0
    for log_weight in logs:
        variance = np.where(shared, np.exp(log_weight), own_sd) ** 2
        left, values, _ = np.linalg.svd(rows.design * np.sqrt(variance))
        spread = np.r_[values, np.zeros(len(left) - len(values))] ** 2 + np.exp(2 * logs)[:, None]
        projected = left.T @ (rows.targets - rows.design @ prior_mean)
        log_mass = stats.norm.logpdf(projected, scale=np.sqrt(spread)).sum(1)
        log_mass += model.scales["weight"].log_density(log_weight)
        mass = np.exp(log_mass + model.scales["noise"].log_density(logs)) * step**2
        gain = ((rows.design * variance).T @ left)[:, : len(values)]
        mean = prior_mean + (projected / spread)[:, : len(values)] @ gain.T
        within = variance - (1 / spread[:, : len(values)]) @ gain.T**2
        total, first, second = (
            total + mass.sum(),
            first + mass @ mean,
            second + mass @ (within + mean**2),
        )
    return np.log(total), first / total, np.sqrt(second / total - (first / total) ** 2)


HARD = {
    "two modes": Model([[30, 0], [0, 1], [0, 0], [0, 0]], [10, 5, 0.5, -0.5], **DEFAULTS),
    "far-apart modes": Model(
        np.r_[np.diag([3000.0, 1]), np.zeros((6, 2))], [10, 2.5, *[0.5, -0.5] * 3], **DEFAULTS
    ),
    "funnel": Model(sine()[0], np.random.default_rng(0).normal(size=25), **DEFAULTS),
    "heavy tails": Model(*THREE_ROWS, weight_sd=HalfCauchy(1), noise_sd=HalfCauchy(1)),
    "wide": Model(*random_rows(8, 20), **DEFAULTS),
    "own priors": Model(*random_rows(6, 8), priors={0: Normal(1, 2), 1: Normal(0, 1)}, **DEFAULTS),
    "mostly own": Model(*random_rows(9, 3), priors={0: Normal(1, 2), 1: Normal(0, 1)}, **DEFAULTS),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_posteriors_match_an_even_grid(name):
    exact = fit(HARD[name])
    log_evidence, mean, sd = _by_brute_force(HARD[name])
    assert_allclose(exact.log_evidence, log_evidence, atol=1e-6, rtol=0)
    assert_allclose(exact.mean / sd, mean / sd, atol=1e-6, rtol=0)
    assert_allclose(exact.sd, sd, rtol=1e-6)


@pytest.mark.parametrize("rows", [7, 30, 1_000_000])
def test_the_conjugate_case_is_student_t(rows):
    design, targets = random_rows(rows, 3)
    exact = fit(Model(design, targets, priors={"*": Flat()}, noise_precision=Gamma(2, 3)))
    weights, (squares,), *_ = np.linalg.lstsq(design, targets)
    shape, rate = 2 + (rows - 3) / 2, 3 + squares / 2
    precision = stats.gamma(shape, scale=1 / rate)
    scale = np.sqrt(rate / shape * np.linalg.inv(design.T @ design)[0, 0])
    new = np.sqrt(rate / shape + scale**2)
    pairs = [
        (exact.scale_marginal("noise_precision"), precision),
        (exact.weight_marginal(0), stats.t(2 * shape, weights[0], scale)),
        (next(exact.predict([[1, 0, 0]]).marginals()), stats.t(2 * shape, weights[0], new)),
    ]
    levels = np.array([0.001, 0.1, 0.5, 0.9, 0.999])
    for ours, theirs in pairs:
        points = theirs.ppf(levels)
        assert_allclose([ours.mean(), ours.std()], [theirs.mean(), theirs.std()], rtol=1e-7)
        assert_allclose(ours.cdf(points), levels, atol=1e-7)
        assert_allclose(
            ours.pdf(points) * theirs.std(), theirs.pdf(points) * theirs.std(), atol=1e-6
        )
        assert_allclose(ours.ppf(levels), points, atol=1e-4 * theirs.std(), rtol=0)


def test_a_needle_in_two_dimensions_agrees_with_mpmath():
    design, targets = random_rows(1_000_000, 1)
    exact = fit(Model(design, targets, weight_sd=HalfNormal(1), noise_sd=HalfNormal(1)))
    [weight], [squares], *_ = np.linalg.lstsq(design, targets)
    norm, rows = float(design[:, 0] @ design[:, 0]), len(targets)
    centre = np.sqrt(squares / rows)
    top = -(rows - 1) * np.log(centre) - rows / 2

    def density(tau, sigma):
        variance = sigma**2 + tau**2 * norm
        noise = -(rows - 1) * mpmath.log(sigma) - squares / sigma**2 / 2 - top
        signal = -mpmath.log(variance) / 2 - weight**2 * norm / variance / 2
        return mpmath.exp(noise + signal - (tau**2 + sigma**2) / 2) * 2 / mpmath.pi

    spans = [0, 0.03, 0.1, 0.3, 1, 3, 9], centre * np.array([0.993, 0.998, 1, 1.002, 1.007])
    total = mpmath.quad(density, *map(list, spans), method="gauss-legendre", maxdegree=3)
    expected = float(mpmath.log(total)) + top - rows / 2 * np.log(2 * np.pi)
    assert_allclose(exact.log_evidence, expected, atol=1e-6, rtol=0)


def test_marginals_integrate_to_their_moments():
    exact = fit(HARD["two modes"])
    for marginal, low in (
        (exact.weight_marginal(1), -np.inf),
        (exact.scale_marginal("noise_sd"), 0),
    ):
        edges = [low, *marginal.ppf([0.1, 0.5, 0.9]), marginal.ppf(1 - 1e-6)]
        pieces = [integrate.quad(marginal.pdf, a, b)[0] for a, b in pairwise(edges)]
        assert_allclose(pieces, [0.1, 0.4, 0.4, 0.1], atol=1e-5)


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        ((THREE_ROWS[0], [5, 5, 5]), DEFAULTS, "fit the targets exactly"),
        (THREE_ROWS, {"priors": {"*": Flat()}, "noise_sd": Flat()}, "too few rows"),
        (THREE_ROWS, {"priors": {0: Flat()}, "weight_sd": Flat(), "noise_sd": 1}, "shared columns"),
        (THREE_ROWS, {"weight_precision": Flat(), "noise_sd": 1}, "weight sd of 0"),
    ],
)
def test_an_improper_posterior_is_refused(rows, settings, cause):
    with pytest.raises(InputError, match=f"improper.*{cause}"):
        fit(Model(*rows, **settings))


def test_moments_that_do_not_exist_are_not_numbers():
    flat = {"priors": {"*": Flat()}, "noise_sd": Flat()}
    cauchy, two, three = (fit(Model(*random_rows(rows, 2), **flat)) for rows in (4, 5, 6))
    assert np.isnan(cauchy.mean).all()
    assert np.isfinite(two.mean).all()
    assert np.isinf([*two.sd, *two.predict([[1, 1]]).var, two.scales["noise_sd"].sd]).all()
    assert "does not exist" in two.notes[-1]
    assert np.isfinite(three.cov).all()


def test_only_the_unseen_directions_lack_a_variance():
    exact = fit(Model([[1, 1]], [3], weight_sd=HalfCauchy(1), noise_sd=1))
    seen, unseen = exact.predict([[1, 1], [1, -1]]).var
    assert np.isfinite(seen)
    assert np.isinf(unseen)


def test_tails_beyond_the_grid_are_withheld_or_refused():
    vague = Gamma(0.001, 0.001)
    exact = fit(Model(*random_rows(10, 2), weight_precision=vague, noise_precision=vague))
    assert np.isnan(exact.scales["weight_sd"].sd)
    assert "withheld" in exact.notes[-1]
    with pytest.raises(InputError, match="too heavy"):
        fit(Model(np.zeros((3, 1)), [1, 2, 3], weight_precision=vague, noise_sd=1))


@pytest.mark.parametrize("priors", PRIOR_MIXES.values(), ids=PRIOR_MIXES)
@pytest.mark.parametrize(
    "scales", [{"weight_sd": 2, "noise_sd": 0.5}, DEFAULTS], ids=["fixed", "free"]
)
@pytest.mark.parametrize("shape", [(14, 5), (5, 8)])
def test_leave_one_out_equals_refitting(priors, scales, shape):
    design, targets = random_rows(*shape)
    targets[0] += 15  # an outlier moves the scales far
    row_sd = np.linspace(1, 2, len(targets))
    model = Model(design, targets, priors=priors, row_sd=row_sd, **scales).frozen()
    found = analytic.leave_one_out(fit(model), rows=[0, 1, 4])
    for index, row in enumerate([0, 1, 4]):
        others = fit(model.with_rows(model.rows[np.arange(len(targets)) != row]))
        [marginal] = others.predict(design[[row]], row_sd[[row]]).marginals()
        assert_allclose(
            found.log_density[index], fit(model).log_evidence - others.log_evidence, atol=1e-6
        )
        assert_allclose(found.pit[index], marginal.cdf(targets[row]), atol=1e-6)


def test_ranking():
    design, targets = random_rows(40, 3)
    fits = {"short": fit(Model(design[:, :1], targets)), "true": fit(Model(design, targets))}
    short, true = analytic.rank(fits).standings
    assert (true.evidence_rank, true.loo_rank, short.evidence_rank, short.loo_rank) == (1, 1, 2, 2)
    assert short.elpd_difference < 0 == true.elpd_difference

    improper = analytic.rank(fits | {"flat": fit(Model(design, targets, priors={0: Flat()}))})
    assert [standing.evidence_rank for standing in improper.standings] == [None] * 3
    assert "No ranking by evidence" in improper.notes[0]
    with pytest.raises(InputError, match="same response"):
        analytic.rank(fits | {"other": fit(Model(design, 2 * targets))})


def test_a_row_that_a_flat_column_needs_cannot_be_left_out():
    design, targets = random_rows(8, 2)
    model = Model(np.c_[design, np.eye(8)[0]], targets, priors={2: Flat()})
    assert np.isnan(analytic.leave_one_out(fit(model)).log_density).tolist() == [True] + [False] * 7

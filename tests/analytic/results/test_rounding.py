"""Seeded properties against mpmath: the answer is right, or the fit says that it may not be."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from analytic import Flat, HalfNormal, LogNormal, Model, Normal, RowSummary, fit
from analytic.spec.blocks import Scaled
from analytic.spec.rows import Rows
from tests.cases import DEFAULTS, dense, random_rows


def precisely(model, weight_sd, noise_sd):
    """The mean, the sds and the precision matrix, in 150 digits."""
    rows, (prior_mean, sd) = model.rows, model.own_moments()
    sd[model.columns_with(Scaled)], sd[model.columns_with(Flat)] = weight_sd, np.inf
    design, targets = (mpmath.matrix(a.tolist()) / noise_sd for a in (rows.design, rows.targets))
    prior = mpmath.diag([1 / mpmath.mpf(one) ** 2 for one in sd])
    precision = design.T * design + prior
    cov = precision**-1
    mean = cov * (design.T * targets + prior * mpmath.matrix(prior_mean.tolist()))
    return mean, [mpmath.sqrt(cov[j, j]) for j in range(len(sd))]


def true_error(exact):
    """The worst error of a weight's mean or sd, in its own sds."""
    with mpmath.workdps(150):
        mean, sd = precisely(exact.model, exact.weight_sd or 1.0, exact.noise_sd)
        pairs = zip(exact.mean, exact.sd, mean, sd, strict=True)
        return float(max(max(abs(m - M), abs(s - S)) / S for m, s, M, S in pairs))


def awkward(seed, kind):
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    count, size = int(10 ** rng.uniform(0.3, 2.7)), int(rng.integers(2, 7))
    design, units = KINDS[kind](rng, rng.normal(size=(count, size)))
    noise_sd = 10 ** rng.uniform(-4, 0)
    targets = design @ (rng.normal(size=size) / units) + noise_sd * rng.normal(size=count)
    priors = [{}, {0: Normal(1, 10 ** rng.uniform(-2, 6))}, {0: Flat()}][seed % 3]
    weight_sd = 10 ** rng.uniform(-1, 8)
    return Model(design, targets, weight_sd=weight_sd, noise_sd=noise_sd, priors=priors)


def scaled(rng, design):
    units = 10 ** rng.uniform(-6, 18, design.shape[1])
    return design * units, units


def offset(rng, design):
    return np.c_[np.ones(len(design)), design[:, 1:] + 10 ** rng.uniform(0, 12)], 1.0


def collinear(rng, design):
    design[:, -1] = design[:, 0] + 10 ** rng.uniform(-15, -2) * design[:, -1]
    return design, 1.0


def powers(rng, design):
    design = np.vander(10 ** rng.uniform(0, 3.5) + 10 * design[:, 0], design.shape[1], True)
    return design, np.abs(design).max(0)


KINDS = {"scaled": scaled, "offset": offset, "collinear": collinear, "powers": powers}


@pytest.mark.parametrize("kind", KINDS)
def test_the_estimate_bounds_the_error_and_a_large_one_is_noted(kind):
    quiet = 0
    for seed in range(60):
        exact = fit(awkward(seed, kind))
        error, is_noted = true_error(exact), any("rounding" in note for note in exact.notes)
        assert error <= max(exact.rounding_error, 1e-6) or exact.rounding_error > 1, seed
        assert is_noted == (exact.rounding_error > 0.01), seed
        quiet += not is_noted
    assert quiet >= 30  # the note is not simply always given


@pytest.mark.parametrize("unit", [1e-20, 1e-9, 3e15, 1e25])
@pytest.mark.parametrize("scales", [{"weight_sd": 2, "noise_sd": 0.5}, {}, DEFAULTS])
@pytest.mark.parametrize("prior", [lambda _: Flat(), lambda unit: Normal(1 / unit, 2 / unit)])
def test_one_columns_units_change_nothing(unit, scales, prior):
    design, targets = random_rows(30, 4)
    units = np.array([1, unit, 1, 1])
    usual = fit(Model(design, targets, priors={1: prior(1)}, **scales))
    other = fit(Model(design * units, targets, priors={1: prior(unit)}, **scales))
    assert_allclose([other.mean * units, other.sd * units], [usual.mean, usual.sd], rtol=1e-6)
    assert not any("rounding" in note for note in other.notes)


def test_a_shared_column_of_nanoseconds_keeps_its_slope():
    u, z = np.linspace(0, 1, 40), np.random.default_rng(0).normal(size=40)
    exact = fit(Model(np.c_[np.ones(40), 3e15 * u, z], 3 + u + z, weight_sd=10, noise_sd=0.1))
    assert true_error(exact) < 1e-9


@pytest.mark.parametrize(("count", "noise_sd"), [(1_000, 1e-3), (100_000, 1e-3), (10**6, 1e-4)])
def test_small_noise_on_a_clock_is_not_taken_for_a_perfect_fit(count, noise_sd):
    ticks, noise = np.arange(float(count)), np.random.default_rng(0).normal(0, noise_sd, count)
    exact = fit(Model(np.c_[np.ones(count), ticks], 1.7e9 + 0.01 * ticks + noise))
    assert exact.noise_sd == pytest.approx(noise.std(), rel=0.01)


@pytest.mark.one_solver
@pytest.mark.parametrize("count", [35, 200])
def test_many_own_priors_give_the_dense_answer(count):
    """So many that the search slices the spectrum."""
    priors = {j: Normal(0.1 * j, 1 + j / 10) for j in range(20)}
    scales = {
        "weight_sd": HalfNormal(2),
        "noise_sd": LogNormal(0, 1),
    }  # the dense inverse needs noise
    model = Model(*random_rows(count, 40), priors=priors, **scales)
    exact = fit(model)
    assert exact.solver.is_sliced
    *sds, mass = (nodes[exact.scale_nodes()[2] > 1e-11] for nodes in exact.scale_nodes())
    means, covs, _ = map(np.array, zip(*map(dense, [model] * len(mass), *sds), strict=True))
    mean = mass @ means
    cov = np.tensordot(mass, covs, 1) + (means - mean).T * mass @ (means - mean)
    assert_allclose(exact.mean, mean, atol=1e-6)
    assert_allclose(exact.cov, cov, atol=1e-5)
    [marginal] = exact.predict(np.ones((1, 40))).marginals(noise=False)
    assert_allclose(marginal.mass @ marginal.sds**2, np.tensordot(mass, covs, 1).sum(), rtol=1e-5)

    best = fit(Model(*random_rows(count, 40), priors=priors, noise_sd=0.5))
    heights = [dense(model, best.weight_sd * step, 0.5)[2] for step in (0.99, 1, 1.01)]
    assert heights[0] < heights[1] == pytest.approx(best.log_evidence)
    assert heights[2] < heights[1]


def tall(offset, order="C", row_sd=False):
    rng = np.random.default_rng(5)
    design = np.array(np.c_[np.ones(60_000), rng.normal(size=(60_000, 39)) + offset], order=order)
    targets = design @ rng.normal(size=40) + rng.normal(size=60_000)
    return Rows.of(design, targets, rng.uniform(0.5, 2, 60_000) if row_sd else None)


@pytest.mark.one_solver
@pytest.mark.parametrize(("order", "row_sd"), [("C", False), ("F", False), ("C", True)])
def test_the_normal_equations_give_the_fit_of_qr_within_their_stated_rounding(order, row_sd):
    rows = tall(1.0, order, row_sd)
    fast = fit(Model(rows.design, rows.targets, row_sd=rows.row_sd))
    factor = np.linalg.qr(rows.standardised(), mode="r")
    by_qr = RowSummary(factor, len(rows), fast.model.summary.log_row_sd)
    slow = fit(fast.settled.with_rows(by_qr))
    assert fast.model.summary.rounding > 5 * by_qr.rounding
    assert np.abs((fast.mean - slow.mean) / slow.sd).max() < fast.rounding_error < 1e-6
    assert_allclose(fast.sd, slow.sd, rtol=1e-10)
    assert_allclose(fast.log_evidence, slow.log_evidence, atol=1e-5, rtol=0)
    assert by_qr.merge(fast.model.summary).rounding_growth == fast.model.summary.rounding_growth


@pytest.mark.one_solver
def test_rows_that_the_normal_equations_would_spoil_go_to_qr():
    good = tall(0.0)
    late = good.design.copy()
    late[-5_000:] += 1e6
    for design, targets in [
        (tall(1e3).design, good.targets),
        (late, good.targets),
        (good.design, good.design.sum(1) + 1e-6 * good.targets**2),
        (good.design * 1e-165, good.targets),
    ]:
        assert RowSummary.of(design, targets).rounding_growth == 1


@pytest.mark.one_solver
@pytest.mark.parametrize("spread", [1, 1e6], ids=["by eigenvectors", "by SVD"])
def test_many_columns_keep_their_digits(spread):
    rng = np.random.default_rng(6)
    units = np.geomspace(1, spread, 120)
    design, targets = rng.normal(size=(400, 120)), rng.normal(size=400)
    exact = fit(Model(design * units, targets, weight_sd=0.5, noise_sd=2))
    cov = np.linalg.inv(design.T @ design / 4 + np.diag(4 / units**2))
    assert_allclose(exact.mean * units, cov @ design.T @ targets / 4, atol=1e-12)
    assert_allclose(exact.cov * np.outer(units, units), cov, atol=1e-13)

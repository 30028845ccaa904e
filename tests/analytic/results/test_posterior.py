import pickle

import dask.array
import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import analytic
from analytic import Flat, InputError, Model, Normal, RowSummary, fit
from tests.cases import DEFAULTS, PRIOR_MIXES, THREE_ROWS, dense, random_rows

TREATMENTS = {"fixed": {"weight_sd": 1.5, "noise_sd": 0.4}, "estimated": {}, "integrated": DEFAULTS}


@pytest.mark.parametrize("priors", PRIOR_MIXES.values(), ids=PRIOR_MIXES)
@pytest.mark.parametrize("shape", [(30, 5), (5, 5), (3, 5), (4, 9), (1500, 5)])
def test_matches_the_dense_formulas(shape, priors):
    design, targets = random_rows(*shape)
    row_sd = np.linspace(0.5, 2, shape[0])
    model = Model(design, targets, weight_sd=1.5, noise_sd=0.4, priors=priors, row_sd=row_sd)
    exact = fit(model)
    mean, cov, log_evidence = dense(model, 1.5, 0.4)
    assert_allclose(exact.mean, mean, atol=1e-11)
    assert_allclose(exact.cov, cov, atol=1e-11)
    assert_allclose(exact.log_evidence, log_evidence, atol=1e-9)
    at = random_rows(4, shape[1], seed=1)[0]
    prediction = exact.predict(at, row_sd=3)
    assert_allclose(prediction.var, 1.2**2 + np.diag(at @ cov @ at.T), rtol=1e-10)
    white = exact.whiten(mean + np.linalg.cholesky(cov).T, 1.5, 0.4)
    assert_allclose(white.T @ white, np.eye(shape[1]), atol=1e-9)


@pytest.mark.parametrize("shape", [(12, 4), (4, 12)])
def test_evidence_is_the_density_of_the_targets(shape):
    design, targets = random_rows(*shape)
    density = stats.multivariate_normal(cov=design @ design.T / 2 + np.eye(shape[0]) / 5)
    exact = fit(Model(design, targets, weight_precision=2, noise_precision=5))
    assert_allclose(exact.log_evidence, density.logpdf(targets), rtol=1e-12)


def _hard_designs():
    x = np.linspace(0, 1, 15)
    design = random_rows(15, 6)[0]
    return {
        "order 9": (np.vander(x, 10, increasing=True), 1e5, 1e-3),
        "years": (np.vander(2000 + 20 * x, 4, increasing=True), 1e6, 0.1),
        "sixteen decades": (design * np.logspace(-8, 8, 6), 1e8, 0.1),
        "wide and graded": (design.T * np.logspace(-5, 5, 15), 1e3, 1e-4),
        "duplicates": (np.c_[design, design[:, 0], np.ones(15), np.zeros(15)], 1e3, 0.01),
    }


@pytest.mark.parametrize("name", _hard_designs())
def test_hard_designs_agree_with_mpmath(name):
    design, weight_sd, noise_sd = _hard_designs()[name]
    rows, columns = design.shape
    targets = np.sin(np.arange(rows))
    exact = fit(Model(design, targets, weight_sd=weight_sd, noise_sd=noise_sd))
    with mpmath.workdps(80):
        phi, t = mpmath.matrix(design), mpmath.matrix(targets)
        alpha, beta = mpmath.mpf(weight_sd) ** -2, mpmath.mpf(noise_sd) ** -2
        cov = (alpha * mpmath.eye(columns) + beta * phi.T * phi) ** -1
        marginal = phi * phi.T / alpha + mpmath.eye(rows) / beta
        squares = (t.T * marginal**-1 * t)[0]
        log_evidence = -(mpmath.log(mpmath.det(2 * mpmath.pi * marginal)) + squares) / 2
        mean = np.array(list(beta * cov * phi.T * t), dtype=float)
        sd = np.array([mpmath.sqrt(cov[j, j]) for j in range(columns)], dtype=float)
        fitted = phi * cov * phi.T
        curve_var = np.array([fitted[n, n] for n in range(rows)], dtype=float)
    assert_allclose(exact.mean / sd, mean / sd, rtol=1e-7, atol=1e-6)
    assert_allclose(exact.sd, sd, rtol=1e-7)
    assert_allclose(exact.predict(design).curve_var, curve_var, rtol=1e-6)
    assert_allclose(exact.log_evidence, float(log_evidence), rtol=1e-7)


@pytest.mark.parametrize("scales", TREATMENTS.values(), ids=TREATMENTS)
@pytest.mark.parametrize("seed", range(6))
def test_row_order_and_batching_change_nothing(scales, seed):
    rng = np.random.default_rng(seed)
    design, targets = random_rows(40, 5, seed)
    row_sd = rng.uniform(0.5, 2, 40)
    settings = {"priors": list(PRIOR_MIXES.values())[seed % 4], **scales}
    whole = fit(Model(design, targets, row_sd=row_sd, **settings))
    first, *rest = (
        (design[part], targets[part], row_sd[part])
        for part in np.split(rng.permutation(40), [12, 13, 15, 30])
    )
    learnt = fit(Model(*first[:2], row_sd=first[2], **settings))
    for chunk in rest:
        learnt = learnt.update(*chunk)
    for other in (learnt, fit(Model.from_chunks(iter([*rest, first]), **settings))):
        assert_allclose(other.mean, whole.mean, rtol=1e-8, atol=1e-10)
        assert_allclose(other.cov, whole.cov, rtol=1e-7, atol=1e-11)
        assert_allclose(other.log_evidence, whole.log_evidence, rtol=1e-11)


@pytest.mark.parametrize("scales", [{}, DEFAULTS], ids=["estimated", "integrated"])
@pytest.mark.parametrize("shape", [(20, 4), (6, 9)])
@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("seed", range(3))
def test_units_scale_through(scales, shape, factor, seed):
    design, targets = random_rows(*shape, seed)
    plain, scaled = (fit(Model(design, k * targets, **scales)) for k in (1, factor))
    assert_allclose(scaled.mean / factor, plain.mean, rtol=1e-7)
    assert_allclose(scaled.sd / factor, plain.sd, rtol=1e-7)
    assert_allclose(scaled.noise_sd / factor, plain.noise_sd, rtol=1e-7)
    assert_allclose(scaled.log_evidence + shape[0] * np.log(factor), plain.log_evidence, atol=1e-8)


def test_dask_blocks_give_the_batch_answer():
    design, targets = random_rows(5000, 4)
    lazy = dask.array.from_array(design, (700, 4)), dask.array.from_array(targets, 700)
    model = Model.from_chunks(zip(lazy[0].blocks.ravel(), lazy[1].blocks.ravel(), strict=True))
    assert_allclose(fit(model).mean, fit(Model(design, targets)).mean, rtol=1e-10)
    with pytest.raises(InputError, match="raw rows"):
        analytic.leave_one_out(fit(model))


def test_dependent_flat_columns_are_named():
    design, targets = random_rows(10, 2)
    design = np.c_[design, 1e9 * design[:, 0]]
    with pytest.raises(InputError, match="columns 'a', 'c' have flat priors"):
        fit(Model(design, targets, names="abc", priors={"*": Flat}, noise_sd=1))


def test_a_shrunken_intercept_is_noted_and_a_free_one_is_not():
    x = np.linspace(-1, 1, 20)
    rows = pd.DataFrame({"Intercept": 1.0, "x": x}), 100 + x + np.sin(50 * x)
    assert "--prior Intercept=Flat" in fit(Model(*rows, weight_sd=1, noise_sd=1)).notes[0]
    assert fit(Model(*rows, weight_sd=1000, noise_sd=1)).notes == ()


def test_without_shared_columns_there_is_no_weight_scale():
    exact = fit(Model(*THREE_ROWS, priors={"*": Normal(0, 5)}))
    assert exact.weight_sd is None
    assert list(exact.scales) == ["noise_sd", "noise_precision"]


def test_new_rows_without_a_row_sd_get_a_note():
    exact = fit(Model(*THREE_ROWS, row_sd=[1, 2, 3]))
    assert "taken to be 1" in exact.predict([[1, 2]]).notes[0]
    assert exact.predict([[1, 2]], row_sd=[2]).notes == ()


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, np.int64, np.float32, pd.DataFrame, np.asfortranarray]
)
def test_any_array_like_works_and_is_left_alone(convert):
    design, targets = convert(THREE_ROWS[0].copy()), convert(THREE_ROWS[1][:, None].copy())
    assert_allclose(fit(Model(design, targets)).mean, fit(Model(*THREE_ROWS)).mean, rtol=1e-12)
    assert np.array_equal(design, THREE_ROWS[0])
    assert np.array_equal(np.ravel(targets), THREE_ROWS[1])
    assert not isinstance(design, np.ndarray) or design.flags.writeable


def test_a_data_frame_is_matched_by_name():
    table = pd.DataFrame(THREE_ROWS[0], columns=["one", "x"])
    exact = fit(Model(table, THREE_ROWS[1]))
    assert_allclose(exact.predict(table[["x", "one"]]).mean, exact.predict(table).mean)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"design": [[1, 0], [1, np.nan], [1, 2]]}, "row 2, column 2"),
        ({"design": [1, 2, 3]}, "shape is"),
        ({"design": [["a"], ["b"], ["c"]]}, "real numbers"),
        ({"design": np.ones((3, 5001))}, "limit of 5,000"),
        ({"design": np.full((3, 2), 1e200)}, "Rescale"),
        ({"targets": [0, np.inf, 1]}, "row 2"),
        ({"targets": np.ma.masked_equal([0, 1, 2], 1)}, "row 2"),
        ({"targets": [0, 1]}, "each of the 3 rows"),
        ({"row_sd": [1, 0, 1]}, "row 2 has 0"),
        ({"noise_precision": -1}, "positive"),
        ({"noise_sd": 1, "noise_precision": 1}, "not both"),
        ({"noise_sd": Normal(0, 1)}, "HalfNormal"),
        ({"names": ["a", "a"]}, "repeated"),
        ({"priors": {"w7": Flat()}}, "no column 'w7'"),
        ({"priors": {"w0": analytic.HalfNormal(1)}}, "Normal.* or Flat"),
        ({"priors": {"*": Flat()}, "weight_sd": 1}, "no effect"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        Model(**{"design": THREE_ROWS[0], "targets": THREE_ROWS[1]} | change)


def test_summaries_of_different_widths_do_not_merge():
    with pytest.raises(InputError, match="3 columns cannot join"):
        RowSummary.of(*THREE_ROWS).merge(RowSummary.of(*random_rows(4, 3)))


def test_bases():
    assert_allclose(analytic.polynomial(3)([2]), [[2, 4, 8]])
    bumps = analytic.gaussian([0, 1, 4], 3)
    assert (bumps.centres, bumps.width) == ((0, 2, 4), 2)
    assert_allclose(bumps([6]), np.exp([[-4.5, -2, -0.5]]))
    assert_allclose(analytic.sigmoid([0, 4], 2, width=1)([0]), [[0.5, 1 / (1 + np.exp(4))]])
    with pytest.raises(InputError, match="limit"):
        analytic.gaussian([0, 1], 100_000_000)


def test_a_prediction_does_not_keep_the_rows():
    design, targets = random_rows(20_000, 3)
    assert len(pickle.dumps(fit(Model(design, targets)).predict(design[:2]))) < 20_000

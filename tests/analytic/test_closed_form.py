"""The textbook's equations: right by hand, and the oracle for every solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from analytic import InputError, Model, closed_form, em, fit, solvers
from tests.cases import AT_TWO, THREE_ROWS, random_rows

ALPHA, BETA = 0.37, 5.3
SHAPES = [(30, 4), (4, 4), (3, 7), (1, 1)]


def test_three_rows_by_hand():
    mean, cov = closed_form.posterior(*THREE_ROWS, 2, 4)
    assert_allclose(mean, [8 / 7, 6 / 5])
    assert_allclose(cov, np.diag([1 / 14, 1 / 10]))
    assert_allclose(
        closed_form.predictive(*THREE_ROWS, 2, 4, AT_TWO), [[3.542857143], [0.721428571]]
    )
    assert_allclose(closed_form.log_evidence(*THREE_ROWS, 2, 4), -6.112190946)
    assert_allclose(closed_form.em_step(*THREE_ROWS, 1, 1), [0.7742, 1.2414], atol=5e-5)
    # At α = β = 1: m = [1, 1], γ = 3/4 + 2/3, and the misfit is 1.
    assert_allclose(closed_form.mackay_step(*THREE_ROWS, 1, 1), [17 / 24, 19 / 12])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_evidence_is_the_targets_density(shape):
    design, targets = random_rows(*shape)
    density = stats.multivariate_normal(cov=design @ design.T / ALPHA + np.eye(shape[0]) / BETA)
    assert_allclose(closed_form.log_evidence(design, targets, ALPHA, BETA), density.logpdf(targets))


@pytest.mark.parametrize("shape", SHAPES)
def test_each_solver_gives_the_closed_forms(shape, solver):
    given, new = (*random_rows(*shape), ALPHA, BETA), random_rows(5, shape[1], seed=1)[0]
    exact = fit(Model(*given[:2], weight_precision=ALPHA, noise_precision=BETA))
    assert type(exact.solver) is {"spectral": solvers.Spectral, "dense": solvers.Dense}[solver]
    assert_allclose(exact.mean, closed_form.posterior(*given).mean, atol=1e-12)
    assert_allclose(exact.cov, closed_form.posterior(*given).cov, atol=1e-12)
    assert_allclose(exact.log_evidence, closed_form.log_evidence(*given), rtol=1e-12)
    found = exact.predict(new)
    assert_allclose([found.mean, found.var], closed_form.predictive(*given, new), rtol=1e-11)
    for method, step in (("em", closed_form.em_step), ("mackay", closed_form.mackay_step)):
        last = em(Model(*given[:2]), (ALPHA, BETA), method, max_iterations=1)
        assert_allclose([last.weight_precision, last.noise_precision], step(*given), rtol=1e-10)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"alpha": 0}, "alpha"),
        ({"beta": np.nan}, "beta"),
        ({"targets": [1, 2]}, "target"),
        ({"design": [[1, np.inf]] * 3}, "design"),
        ({"new": [[1, 2, 3]]}, "3 columns"),
    ],
)
def test_bad_arguments_are_named(change, cause):
    given = dict(zip(["design", "targets"], THREE_ROWS, strict=True), alpha=2, beta=4, new=AT_TWO)
    with pytest.raises(InputError, match=cause):
        closed_form.predictive(**given | change)

"""The coordinates that straighten the ridge of an uncentred slope."""

import numpy as np
import pytest

import blrcheck
from analytic import fit
from analytic.integration import charts
from analytic.integration.charts import Elliptic


@pytest.mark.parametrize("mean", [11.0, -0.4, 2000.0])
def test_the_jacobian_and_the_inverse_are_the_maps_own(mean):
    chart, steps = Elliptic([0, 1, 3], mean), 1e-6 * np.eye(4)
    for theta in np.random.default_rng(0).normal(0, 2, (5, 4)):
        [plain], [log_jacobian] = chart.plain(theta[None])
        slopes = (chart.plain(theta + steps)[0] - chart.plain(theta - steps)[0]) / 2e-6
        assert np.linalg.slogdet(slopes).logabsdet == pytest.approx(log_jacobian, abs=1e-6)
        assert chart.charted(plain) == pytest.approx(theta, abs=1e-7)
        (intercept, slope), correlation = np.exp(plain[:2]), np.tanh(plain[3])
        at_mean = intercept**2 + 2 * correlation * intercept * slope * mean + (slope * mean) ** 2
        assert np.log(at_mean) / 2 == pytest.approx(theta[0])


def growth(start):
    rng = np.random.default_rng(1)
    child, step = np.indices((10, 4)).reshape(2, -1)
    y = 2 * rng.normal(size=10)[child] + 0.5 * (step - 1.5) * rng.normal(size=10)[child]
    data = {"child": child, "age": start + step, "y": 5 + y + rng.normal(size=40)}
    return blrcheck.from_formula("y ~ age + (age | child)", data).model.integrating_estimates()


def test_the_answer_is_that_of_the_plain_coordinates(monkeypatch):
    charted = fit(growth(0.0))
    monkeypatch.setattr(charts, "_SLIGHT", 0.0)
    plain = fit(growth(0.0))
    assert charted.log_evidence != plain.log_evidence
    assert charted.log_evidence == pytest.approx(plain.log_evidence, abs=0.01)
    assert np.abs((charted.mean - plain.mean) / plain.sd).max() < 0.01
    for name, one in (plain.scales | plain.correlations).items():
        other = (charted.scales | charted.correlations)[name]
        assert "precision" in name or abs(other.mean - one.mean) < 0.015 * one.sd


@pytest.mark.parametrize("start", [8.0, -30.0, 1990.0])
def test_a_ridge_is_integrated_finely(start):
    assert fit(growth(start)).error < 0.003

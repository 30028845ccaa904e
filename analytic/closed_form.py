"""The equations of Bayesian linear regression, as Bishop (2006, "PRML") writes them.

    t ~ Normal(Φw, β⁻¹I),    w ~ Normal(0, α⁻¹I)

Every function takes the `design` Φ (N × M), the `targets` t (N), the weights' precision `alpha` and
the noise's precision `beta`. They are dense and literal, so they are for reading and for small,
well-conditioned problems. `analytic.fit` gives the same answers on any problem, and faster.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec.arrays import Array, as_matrix, as_number, as_vector, require_finite
from analytic.spec.errors import InputError

__all__ = ["em_step", "log_evidence", "mackay_step", "posterior", "predictive"]


class Weights(NamedTuple):
    mean: Array  # m_N, of shape (M,)
    cov: Array  # S_N, of shape (M, M)


class Predictions(NamedTuple):
    mean: Array  # m(x), of shape (K,)
    var: Array  # s²(x), of shape (K,)


class Precisions(NamedTuple):
    alpha: float
    beta: float


def posterior(design: ArrayLike, targets: ArrayLike, alpha: float, beta: float) -> Weights:
    """The weights' posterior mean m_N (M) and covariance S_N (M × M): PRML 3.53 and 3.54."""
    phi, t, (_, m) = _checked(design, targets, alpha, beta)
    cov = np.linalg.inv(alpha * np.eye(m) + beta * phi.T @ phi)
    return Weights(beta * cov @ phi.T @ t, cov)


def predictive(
    design: ArrayLike, targets: ArrayLike, alpha: float, beta: float, new: ArrayLike
) -> Predictions:
    """A new target's mean m(x) and variance s²(x) at each row of `new` (K × M): PRML 3.58, 3.59."""
    mean, cov = posterior(design, targets, alpha, beta)
    phi = _rows(new, "The new design", len(mean))
    return Predictions(phi @ mean, 1 / beta + np.sum(phi @ cov * phi, axis=1))


def log_evidence(design: ArrayLike, targets: ArrayLike, alpha: float, beta: float) -> float:
    """log p(t | α, β): PRML 3.86, with the error E(m_N) of 3.82 and A = S_N⁻¹."""
    phi, t, (n, m) = _checked(design, targets, alpha, beta)
    mean, cov = posterior(phi, t, alpha, beta)
    error = beta / 2 * np.sum((t - phi @ mean) ** 2) + alpha / 2 * mean @ mean
    log_det_a = -np.linalg.slogdet(cov).logabsdet
    constants = m / 2 * np.log(alpha) + n / 2 * np.log(beta) - n / 2 * np.log(2 * np.pi)
    return float(constants - error - log_det_a / 2)


def em_step(design: ArrayLike, targets: ArrayLike, alpha: float, beta: float) -> Precisions:
    """The next α and β by expectation maximisation: PRML 9.63 and exercise 9.21."""
    phi, t, (n, m) = _checked(design, targets, alpha, beta)
    mean, cov = posterior(phi, t, alpha, beta)
    weight_squares = mean @ mean + np.trace(cov)  # E[wᵀw]
    residual_squares = np.sum((t - phi @ mean) ** 2) + np.trace(phi @ cov @ phi.T)  # E‖t − Φw‖²
    return Precisions(float(m / weight_squares), float(n / residual_squares))


def mackay_step(design: ArrayLike, targets: ArrayLike, alpha: float, beta: float) -> Precisions:
    """The next α and β by MacKay's update: PRML 3.92 and 3.95, with γ of 3.91."""
    phi, t, (n, _) = _checked(design, targets, alpha, beta)
    mean = posterior(phi, t, alpha, beta).mean
    eigenvalues = np.linalg.eigvalsh(beta * phi.T @ phi)
    gamma = np.sum(eigenvalues / (alpha + eigenvalues))  # how many weights the data determines
    misfit = np.sum((t - phi @ mean) ** 2)
    return Precisions(float(gamma / (mean @ mean)), float((n - gamma) / misfit))


def _checked(
    design: ArrayLike, targets: ArrayLike, alpha: float, beta: float
) -> tuple[Array, Array, tuple[int, ...]]:
    """Φ, t and (N, M), or an `InputError` that names what is wrong with the arguments."""
    as_number(alpha, "alpha"), as_number(beta, "beta")
    phi = _rows(design, "The design")
    return phi, as_vector(targets, "The target", len(phi)), phi.shape


def _rows(given: ArrayLike, what: str, columns: int | None = None) -> Array:
    phi = as_matrix(given, what)
    require_finite(phi, what)
    if columns not in (None, phi.shape[1]):
        raise InputError(f"{what} has {phi.shape[1]} columns, but the design has {columns}.")
    return phi

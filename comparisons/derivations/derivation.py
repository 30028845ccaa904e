"""PRML's equations taken apart, one symbol at a time, so that a slip can replace any of them.

Nothing is judged against these. They only put a name to what is already known to be wrong.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from analytic.spec.arrays import Array
from comparisons.derivations.examples import Example

type Rule = Callable[["Derivation"], Any]

# Each formula's outputs, in order: their symbols here, and their names in sentences.
OUTPUTS = {
    "posterior": {"mean": "the mean m_N", "cov": "the covariance S_N"},
    "predictive": {"m": "the mean m(x)", "s2": "the variance s²(x)"},
    "log_evidence": {"log_evidence": "the log evidence"},
    "em_step": {"em_alpha": "the new α", "em_beta": "the new β"},
    "mackay_step": {"mackay_alpha": "the new α", "mackay_beta": "the new β"},
}


def inverse(matrix: Array) -> Array:
    """It raises for a singular matrix, where NumPy may return noise."""
    sizes = np.sqrt(np.abs(np.diag(matrix)))
    if not np.linalg.cond(matrix / np.outer(sizes, sizes)) < 1e13:
        raise np.linalg.LinAlgError("The matrix is singular.")
    return np.linalg.inv(matrix).astype(float)


def spread(rows: Array, matrix: Array) -> Array:
    """φᵀ matrix φ, for each row φ."""
    return np.asarray(np.sum(rows @ matrix * rows, axis=1))


RULES: dict[str, Rule] = {
    "phi": lambda d: d.given.design,
    "t": lambda d: d.given.targets,
    "alpha": lambda d: d.given.alpha,
    "beta": lambda d: d.given.beta,
    "new": lambda d: d.given.new,
    "N": lambda d: d.phi.shape[0],
    "M": lambda d: d.phi.shape[1],
    # The posterior
    "gram": lambda d: d.phi.T @ d.phi,
    "prior_precision": lambda d: d.alpha * np.eye(d.M),
    "data_precision": lambda d: d.beta * d.gram,
    "A": lambda d: d.prior_precision + d.data_precision,
    "S": lambda d: inverse(d.A),
    "mean": lambda d: d.beta * d.S @ (d.phi.T @ d.t),
    "cov": lambda d: d.S,
    # The predictive
    "m": lambda d: d.new @ d.mean,
    "noise_part": lambda d: 1 / d.beta,
    "weights_part": lambda d: spread(d.new, d.cov),
    "s2": lambda d: d.noise_part + d.weights_part,
    # The evidence
    "misfit": lambda d: np.sum((d.t - d.phi @ d.mean) ** 2),
    "size": lambda d: d.mean @ d.mean,
    "alpha_term": lambda d: d.M / 2 * np.log(d.alpha),
    "beta_term": lambda d: d.N / 2 * np.log(d.beta),
    "misfit_term": lambda d: -d.beta / 2 * d.misfit,
    "size_term": lambda d: -d.alpha / 2 * d.size,
    "determinant_term": lambda d: -np.linalg.slogdet(d.A).logabsdet / 2,
    "constant_term": lambda d: -d.N / 2 * np.log(2 * np.pi),
    "log_evidence": lambda d: (
        (d.alpha_term + d.beta_term + d.constant_term)
        + (d.misfit_term + d.size_term + d.determinant_term)
    ),
    # EM's step
    "weights_trace": lambda d: np.trace(d.cov),
    "fit_trace": lambda d: np.trace(d.cov @ d.gram),
    "em_alpha": lambda d: d.M / (d.size + d.weights_trace),
    "em_beta": lambda d: d.N / (d.misfit + d.fit_trace),
    # MacKay's step
    "eigenvalues": lambda d: np.linalg.eigvalsh(d.data_precision),
    "gamma": lambda d: np.sum(d.eigenvalues / (d.alpha + d.eigenvalues)),
    "mackay_alpha": lambda d: d.gamma / d.size,
    "mackay_beta": lambda d: (d.N - d.gamma) / d.misfit,
}


class Derivation:
    """The symbols of `RULES` as attributes, each worked out when it is first needed."""

    given: Example

    def __init__(self, given: Example, changes: Mapping[str, Rule]) -> None:
        self.given, self._rules = given, {**RULES, **changes}

    def __getattr__(self, symbol: str) -> Any:
        vars(self)[symbol] = value = self._rules[symbol](self)
        return value

    def outputs(self, formula: str) -> dict[str, Array] | None:
        """None if the changes make the problem impossible, as by a singular matrix."""
        try:
            with np.errstate(all="ignore"):
                return {symbol: np.asarray(getattr(self, symbol)) for symbol in OUTPUTS[formula]}
        except np.linalg.LinAlgError:
            return None

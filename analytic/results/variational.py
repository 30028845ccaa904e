"""Variational linear regression (PRML 10.3): q(w) × a Gamma for each precision."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic import display, solvers
from analytic.estimation.em import expectations
from analytic.results.posterior import Posterior, fit
from analytic.results.prediction import Prediction
from analytic.spec.arrays import Array, as_count, as_number
from analytic.spec.errors import InputError
from analytic.spec.model import Model, as_model
from analytic.spec.priors import Exponential, Gamma, InverseGamma
from analytic.spec.scales import Fixed, Hyperprior


@dataclass(frozen=True)
class Gap:
    """From the exact posterior. The errors are the largest of any weight's, in its exact sd."""

    mean_error: float
    sd_error: float
    divergence: float  # KL(q ‖ posterior): the log evidence less the lower bound


@dataclass(frozen=True, eq=False, repr=False)
class Variational:
    """What `variational` returns. `precisions` has a Gamma for each scale with a hyperprior."""

    model: Model
    history: tuple[float, ...]  # the lower bound after each update
    precisions: dict[str, Gamma]
    converged: bool
    _weights: Posterior = field(repr=False)

    @property
    def mean(self) -> Array:
        """m_N (PRML 10.100), of shape (M,)."""
        return self._weights.mean

    @property
    def cov(self) -> Array:
        """S_N (PRML 10.101), of shape (M, M)."""
        return self._weights.cov

    @property
    def lower_bound(self) -> float:
        """On the log evidence (PRML 10.107)."""
        return self.history[-1]

    def _repr_html_(self) -> str:
        rows = zip(self.model.names, self.mean, self._weights.sd, strict=True)
        return display.as_html(
            display.title(f"Variational fit, lower bound {self.lower_bound:.6g}"),
            display.table(["", "mean", "sd"], rows),
            display.sentences(f"{name} precision ~ {q}" for name, q in self.precisions.items()),
        )

    def predict(
        self, design: ArrayLike, row_sd: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Prediction:
        """PRML 10.105 and 10.106, with E[β] for a β that has a hyperprior."""
        return self._weights.predict(design, row_sd, offset)

    @cached_property
    def gap(self) -> Gap:
        """A measurement, and no verdict. Estimated scales keep this fit's values on both sides."""
        held = {name: self._weights.model.scales[name] for name in self.model.estimated}
        exact = fit(self.model.with_scales(**held))
        errors = (self.mean - exact.mean) / exact.sd, self._weights.sd / exact.sd - 1
        mean_error, sd_error = np.abs(errors).max(1).tolist()
        return Gap(mean_error, sd_error, exact.log_evidence - self.lower_bound)

    def __repr__(self) -> str:
        ending = "converged" if self.converged else "NOT converged"
        return (
            f"Variational(lower_bound={self.lower_bound:.6g}, {ending} after {len(self.history):,} "
            f"updates)\nThe bound is {self.gap.divergence:.2g} below the exact log evidence. The "
            f"weights' means are off by up to {self.gap.mean_error:.2g} sd, and their sds by "
            f"{self.gap.sd_error:.1%}."
        )


def variational(
    model: Model, *, max_iterations: int = 10_000, tolerance: float = 1e-10
) -> Variational:
    """The factorised approximation to a model whose hyperpriors are Gammas on precisions.

    Updates alternate until no expected precision changes by `tolerance`, relatively. A fixed scale
    stays fixed, and an estimated one maximises the bound.
    """
    model = as_model(model, "variational")
    tolerance = as_number(tolerance, "The tolerance", positive=False)
    if model.correlated or model.has_relevance:
        raise InputError("variational takes neither correlated groups nor Relevance. Use fit.")
    priors = {name: _as_gamma(name, scale) for name, scale in model.hyperpriors.items()}
    solver, scales, history = solvers.solver_for(model), model.scales, []
    expected = {n: s.sd**-2 if isinstance(s, Fixed) else 1.0 for n, s in scales.items()}
    counts = {n: len(c) for n, c in model.scaled_columns.items()} | {"noise": model.summary.count}
    for _ in range(as_count(max_iterations, "max_iterations")):
        used = dict(expected)
        given = solver.given({n: value**-0.5 for n, value in expected.items()})
        # 10.94 and 10.95: a Gamma's shape is fixed, so its mean sets its rate.
        shapes = {name: prior.shape + counts[name] / 2 for name, prior in priors.items()}
        factors = {name: Gamma(shape, shape / used[name]) for name, shape in shapes.items()}
        slack = sum(_slack(priors[name], factor, counts[name]) for name, factor in factors.items())
        history.append(float(given.log_evidence[0]) - slack)
        for name, squares in expectations(given).items():
            if name in priors:
                expected[name] = shapes[name] / (priors[name].rate + squares / 2)
            elif name in model.estimated:
                expected[name] = min(counts[name] / squares, 1e100)
        if converged := all(abs(expected[name] / used[name] - 1) <= tolerance for name in used):
            break
    weights = fit(model.with_scales(**{n: Fixed(value, "precision") for n, value in used.items()}))
    return Variational(model, tuple(history), factors, converged, weights)


def _as_gamma(name: str, scale: Hyperprior) -> Gamma:
    match scale.prior, scale.on:
        case Gamma() as prior, "precision":
            return prior
        case Exponential(rate=rate), "precision":
            return Gamma(1, rate)
        case InverseGamma(shape=shape, scale=rate), "variance":
            return Gamma(shape, rate)
    raise InputError(
        f"The variational updates need a Gamma on each precision, but the {name} {scale}. "
        f"State it as precision=Gamma(shape, rate)."
    )


def _slack(prior: Gamma, factor: Gamma, count: int) -> float:
    """What q(α) costs the bound, beside the log evidence at α = E[α], when q(w) is the best."""
    (a0, b0), (a, b) = (prior.shape, prior.rate), (factor.shape, factor.rate)
    digamma = float(scipy.special.digamma(a))
    divergence = (
        (a - a0) * digamma
        - math.lgamma(a)
        + math.lgamma(a0)
        + a0 * math.log(b / b0)
        + a * (b0 / b - 1)
    )
    return divergence - count / 2 * (digamma - math.log(a))

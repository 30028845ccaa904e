"""The exact regression as a scikit-learn estimator, in place of `BayesianRidge`."""

import copy
import dataclasses
import warnings
from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'This needs scikit-learn 1.7 or newer. In a clone of blrcheck: pip install ".[sklearn]"'
    ) from error

from analytic import Flat, InputError, Model, fit
from analytic.results import notes
from analytic.spec.arrays import Array, as_each, as_flag
from analytic.spec.scales import ScaleArgument

__all__ = ["BayesianRegression"]

_MOST_ROWS = 1e9  # past this, rounding in the likelihood would drown what the weights' prior adds


class BayesianRegression(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Bayesian linear regression at the evidence's global maximum, or with its scales integrated.

    Parameters
    ----------
    fit_intercept
        The intercept has a flat prior. Unlike `BayesianRidge`, which only centres the data, this
        counts the row that it uses up, and its uncertainty is part of a prediction's sd.
    integrate
        Integrate out, under the default hyperprior, each scale that is not stated.
    weight_sd, noise_sd
        A number or a hyperprior, as for `analytic.Model`.

    Attributes
    ----------
    coef_, sigma_, intercept_
        The weights' posterior mean and covariance, and the intercept's mean.
    alpha_, lambda_
        The precisions of the noise and of the weights: scikit-learn's names for β and α. Either is
        infinite at a limit. If it is integrated out, it is one over the variance's posterior mean.
    posterior_
        The `analytic.Posterior`, for its `.notes`, `.maxima` and `.log_evidence`. With an
        intercept, that is its last column, and it is of the centred data.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        integrate: bool = False,
        weight_sd: ScaleArgument = None,
        noise_sd: ScaleArgument = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.integrate = integrate
        self.weight_sd = weight_sd
        self.noise_sd = noise_sd

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row with a `sample_weight` of 3 counts as three rows, as in scikit-learn."""
        # A copy does the work, so that a refusal leaves this one as it was.
        self.__dict__.update(vars(fitted := copy.copy(self)._fit(X, y, sample_weight)))
        if not hasattr(fitted, "feature_names_in_"):
            self.__dict__.pop("feature_names_in_", None)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        self._has_intercept = has_intercept = as_flag(self.fit_intercept, "fit_intercept")
        X, y = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=1 + has_intercept
        )
        size, counts = X.shape[1], None
        if sample_weight is not None:
            counts = as_each(np.asarray(sample_weight), "sample_weight", len(y))
            _require_usable(counts, size + has_intercept)
            X, y, counts = (values[counts > 0] for values in (X, y, counts))
        self.X_offset_ = np.average(X, 0, counts) if has_intercept else np.zeros(size)
        self._y_offset = float(np.average(y, 0, counts)) if has_intercept else 0.0
        model = Model(
            self._design(X), np.asarray(y, dtype=float) - self._y_offset,
            weight_sd=self.weight_sd, noise_sd=self.noise_sd,
            priors={size: Flat()} if has_intercept else None,
            row_sd=None if counts is None else counts**-0.5,
        )  # fmt: skip
        rows: Any = len(y) if counts is None else float(counts.sum())
        model = model.with_rows(dataclasses.replace(model.summary, count=rows, log_row_sd=None))
        is_integrated = as_flag(self.integrate, "integrate")
        if is_integrated and has_intercept and np.ptp(y) == 0:
            raise InputError(
                "y is constant, so there is no noise whose sd could be integrated out."
            )
        self.posterior_ = exact = fit(model.integrating_estimates() if is_integrated else model)
        if exact.noise_sd == 0 or len(exact.maxima) > 1:
            said = notes.on_maxima(exact.model, exact.solver.frame, exact.maxima)
            warnings.warn(" ".join(said), stacklevel=3)

        self.coef_, self.sigma_ = exact.mean[:size].copy(), exact.cov[:size, :size].copy()
        level = self._y_offset + exact.mean[size:].sum()
        self.intercept_ = float(level - self.X_offset_ @ self.coef_)
        self.alpha_, self.lambda_ = (
            1 / variance if (variance := sd.mean**2 + sd.sd**2) else np.inf
            for sd in (exact.scales["noise_sd"], exact.scales["weight_sd"])
        )
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean m(x) and, if asked for, the sd s(x) of a new observation, with its noise."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        mean = X @ self.coef_ + self.intercept_
        return (mean, np.sqrt(self.posterior_.predict(self._design(X)).var)) if return_std else mean

    def _design(self, X: Array) -> Array:
        return np.column_stack([X - self.X_offset_, np.ones(len(X))]) if self._has_intercept else X


def _require_usable(counts: Array, columns: int) -> None:
    if counts.min() < 0 or not counts.any():
        raise InputError("The sample weights must not be negative, nor all be zero.")
    # With fewer rows' worth than the rows have dimensions, the evidence has no meaning.
    if counts.sum() < min(int(np.count_nonzero(counts)), columns + 1) - 1e-9:
        raise InputError(
            f"The sample weights count rows, and sum to only {counts.sum():.3g}. If they are "
            "relative, divide them by their mean."
        )
    if counts.sum() > _MOST_ROWS:
        raise InputError(
            f"The sample weights count rows, and sum to {counts.sum():.3g}, where the limit is "
            f"{_MOST_ROWS:.0e}. If they are relative, divide them by their mean."
        )

"""Bayesian linear regression, exactly. This package needs NumPy and SciPy alone."""

from analytic.iteration import EMResult, em
from analytic.loo import LeaveOneOut, leave_one_out
from analytic.marginals import Marginal
from analytic.posterior import Posterior, fit
from analytic.predictive import Prediction
from analytic.ranking import Ranking, rank
from analytic.spec.bases import gaussian, polynomial, sigmoid
from analytic.spec.errors import InputError
from analytic.spec.model import Model
from analytic.spec.priors import (
    Exponential,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    Jeffreys,
    LogNormal,
    Normal,
    Uniform,
)
from analytic.spec.rows import RowSummary
from analytic.spec.scales import DefaultPrior, Estimate

__all__ = [
    "DefaultPrior",
    "EMResult",
    "Estimate",
    "Exponential",
    "Flat",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "InputError",
    "InverseGamma",
    "Jeffreys",
    "LeaveOneOut",
    "LogNormal",
    "Marginal",
    "Model",
    "Normal",
    "Posterior",
    "Prediction",
    "Ranking",
    "RowSummary",
    "Uniform",
    "em",
    "fit",
    "gaussian",
    "leave_one_out",
    "polynomial",
    "rank",
    "sigmoid",
]

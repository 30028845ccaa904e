"""Bayesian linear regression, exactly. This package needs NumPy and SciPy alone.

Read `closed_form` first: it has the textbook's equations. The rest computes them for any model.
`spec` says what a model is. `solvers` give the weights' posterior at given hyperparameters, which
`estimation` estimates or `integration` integrates out, both with the help of `search`. `results`
joins them, in `fit`.
"""

from analytic import closed_form
from analytic.estimation.em import EMResult, em
from analytic.results.loo import LeaveOneOut, leave_one_out
from analytic.results.marginals import Marginal
from analytic.results.posterior import Posterior, fit
from analytic.results.predictive import Prediction
from analytic.results.ranking import Ranking, rank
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
    "closed_form",
    "em",
    "fit",
    "gaussian",
    "leave_one_out",
    "polynomial",
    "rank",
    "sigmoid",
]

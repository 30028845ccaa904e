"""Bayesian linear regression, exactly, on NumPy and SciPy alone. Start with `closed_form`.

closed_form  the textbook's equations
spec         what a model is
solvers      the weights' posterior, given the hyperparameters
search       the peaks of a function of one log scale
integration  hyperparameters that have priors, integrated out
estimation   hyperparameters that maximise the evidence
results      `fit`, and all that follows from it
display      results as tables in a notebook
"""

from analytic import closed_form
from analytic.estimation.em import EMResult, em
from analytic.results.loo import LeaveOneOut, leave_one_out
from analytic.results.marginals import Marginal
from analytic.results.posterior import Posterior, fit
from analytic.results.prediction import Prediction
from analytic.results.ranking import Ranking, rank
from analytic.results.variational import Variational, variational
from analytic.spec.bases import gaussian, polynomial, sigmoid
from analytic.spec.blocks import Group, MultivariateNormal, Relevance
from analytic.spec.correlations import LKJ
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
    "LKJ",
    "DefaultPrior",
    "EMResult",
    "Estimate",
    "Exponential",
    "Flat",
    "Gamma",
    "Group",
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
    "MultivariateNormal",
    "Normal",
    "Posterior",
    "Prediction",
    "Ranking",
    "Relevance",
    "RowSummary",
    "Uniform",
    "Variational",
    "closed_form",
    "em",
    "fit",
    "gaussian",
    "leave_one_out",
    "polynomial",
    "rank",
    "sigmoid",
    "variational",
]

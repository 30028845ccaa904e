"""ArviZ's groups for a regression, from NumPy, and its exact leave-one-out."""

from functools import cached_property

import numpy as np
import pandas as pd
import scipy
import xarray as xr
from arviz_stats.base import array_stats

import analytic
from analytic import LKJ, InputError, Model, Posterior, Uniform
from analytic.spec import limits
from analytic.spec.arrays import Array, Design, Indices, dense
from analytic.spec.blocks import NOISE
from analytic.spec.rows import Rows
from analytic.spec.scales import fixed_sds
from comparisons.criticism import exhibits, psis
from comparisons.criticism.arviz_groups import Groups
from comparisons.regression import forward
from comparisons.regression.sample import Sample
from comparisons.run.figure_values import ExactLoo, Replicates, ShownRows, numbers

_MOST_ROWS, _WORST_ROWS, _REPLICATES = 300, 20, 400
_MOST_COLUMNS = 6


def shown_rows(model: Model, exact: Posterior | None, seed: int) -> ShownRows:
    """A random few of the rows and, given a fit, the worst fitted of the others."""
    data = model.rows
    rows = np.arange(len(data))
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(seed).choice(len(data), _MOST_ROWS, replace=False))
    unselected = len(rows)
    if exact is not None and unselected < len(data):
        misfit = np.abs(data.targets - data.design @ exact.mean) / data.relative_sd
        rows = np.append(rows, np.setdiff1d(np.argsort(misfit)[-_WORST_ROWS:], rows))
    return ShownRows(tuple(rows.tolist()), numbers(data.targets[rows]), unselected)


def predictors_of(model: Model, design: Design) -> pd.DataFrame:
    """The design's columns that vary. If they are many, they are a basis or a group's levels."""
    index = range(1, design.shape[0] + 1)
    if len(model.names) > _MOST_COLUMNS:
        return pd.DataFrame(index=index)
    names = [f"column {name}" if name.isdecimal() else name for name in model.names]
    table = pd.DataFrame(dense(design), index, names)
    return table.loc[:, np.ptp(dense(model.rows.design), axis=0) > 0]


def observed_of(model: Model) -> pd.Series:
    return pd.Series(model.rows.response, name="t")


def prior_predictive(model: Model, seed: int) -> Replicates:
    """At the same random rows as all else."""
    rows = model.rows[np.array(shown_rows(model, None, seed).rows)]
    return exhibits.replicates("", _from_prior(model, rows, seed), rows.targets)


def _from_prior(model: Model, rows: Rows, seed: int) -> Array:
    if not model.is_proper:
        raise InputError("A prior is improper, so no data can be simulated from it.")
    rng = np.random.default_rng(seed)
    weights, sds = zip(*(forward.draw_prior(model, rng) for _ in range(_REPLICATES)), strict=True)
    return forward.replicate(rows, np.array(weights), np.array([sd[NOISE] for sd in sds]), rng)


class RegressionGroups(Groups):
    """At all the rows or, given the fit, at those that its report shows."""

    def __init__(self, sample: Sample, seed: int, exact: Posterior | None) -> None:
        super().__init__(sample.found.draws, self._supply, trusts_draws=False)
        self._sample, self._model, self._seed, self._exact = sample, sample.model, seed, exact

    @cached_property
    def shown(self) -> ShownRows:
        return shown_rows(self._model, self._exact, self._seed)

    def label(self, _: str) -> str:
        """The run has the response's name."""
        return ""

    def places(self, count: int) -> Indices:
        return np.array(self.shown.rows[:count]) if self._exact else np.arange(count)

    def table(self) -> tuple[pd.DataFrame, pd.Series]:
        return predictors_of(self._model, self._model.rows.design), observed_of(self._model)

    def total(self, name: str) -> Array:
        """The likelihood's comes from the rows' summary, however many they are."""
        if name == "log_likelihood":
            return forward.log_likelihood(self._model, *self._complete)
        return super().total(name)

    def leave_one_out(self, exact: Posterior) -> ExactLoo:
        shown, (weights, noise_sd) = self.shown, self._complete
        found = analytic.leave_one_out(exact, shown.rows)
        if np.isnan(found.pit).any():
            raise InputError("Leaving out some row makes the posterior improper.")
        sampled = psis.loo(_pointwise(self._model.rows[np.array(shown.rows)], weights, noise_sd))
        p_value = array_stats.uniformity_test(found.pit[: shown.unselected])[0]
        return ExactLoo(
            numbers(found.log_density), numbers(found.pit), float(p_value),
            numbers(sampled.elpd_i), numbers(sampled.pareto_k), float(sampled.good_k),
        )  # fmt: skip

    def _supply(self, name: str, _: slice) -> xr.Dataset:
        if name == "log_prior":
            return xr.Dataset({"all": (("chain", "draw"), self._log_prior())})
        rows = self._model.rows
        rows = rows[np.array(self.shown.rows[: self.shown.unselected])] if self._exact else rows
        if name == "observed_data":
            return xr.Dataset({"t": ("row", rows.targets)})
        limits.require_within(
            len(rows) * self.count, limits.MAX_CRITICISED, "numbers", "Use examine."
        )
        if name == "prior_predictive":
            values = _from_prior(self._model, rows, self._seed)[None]
        elif name == "posterior_predictive":
            values = forward.replicate(rows, *self._complete, np.random.default_rng(self._seed))
        else:
            values = _pointwise(rows, *self._complete)
        return xr.Dataset({"t": (("chain", "draw", "row"), values)})

    @cached_property
    def _complete(self) -> tuple[Array, Array]:
        """The kept draws of the weights, and of the noise's sd."""
        sample, weights = self._sample, self._sample.weights
        if weights is None or not sample.is_complete:
            raise InputError("It needs draws of every weight and free scale.")
        if not sample.is_usable():
            raise InputError("Some draws are NaN, infinite, constant or impossible.")
        if weights[..., 0].size < psis.LEAST_DRAWS:
            raise InputError("There are too few draws.")
        noise_sd = np.broadcast_to(sample.with_fixed[NOISE], weights.shape[:2])
        return weights[:, self.kept], noise_sd[:, self.kept]

    def _log_prior(self) -> Array:
        """Of the priors that the user chose. A block's under a hyperprior is structure."""
        model, sample, weights = self._model, self._sample, self._complete[0]
        mean, sd = model.prior_given(dict.fromkeys(model.scales, np.inf) | fixed_sds(model.scales))
        standard, prior = (weights - mean) / sd, np.zeros(weights.shape[:2])
        for columns, joint in model.joint_priors:
            standard[..., columns] = standard[..., columns] @ np.linalg.inv(joint.root).T
        for term in model.correlated:
            if isinstance(term.prior, LKJ):
                matrices = term.matrix({n: v[:, self.kept] for n, v in sample.correlations.items()})
                prior += (term.prior.eta - 1) * np.linalg.slogdet(matrices).logabsdet
            else:
                sets, root = model.levels_of(term), np.linalg.cholesky(term.matrix(term.fixed))
                standard[..., sets] = standard[..., sets] @ np.linalg.inv(root).T
        for which, scale in model.hyperpriors.items():
            if scale.is_proper and not isinstance(scale.prior, Uniform):
                log_value = scale.power * np.log(sample.sds[which][:, self.kept])
                prior += scale.prior.log_density(log_value) - log_value
        return np.asarray(prior - (standard**2).sum(-1) / 2)


def _pointwise(rows: Rows, weights: Array, noise_sd: Array) -> Array:
    sd = noise_sd[..., None] * rows.relative_sd
    return np.asarray(scipy.stats.norm.logpdf(rows.targets, rows.curves(weights), sd))

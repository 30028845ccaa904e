"""The exact posterior of a model, whichever way its scales are treated."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic import display, solvers
from analytic.estimation import climbing, relevance
from analytic.estimation.maxima import Maximum, maxima
from analytic.integration import grid, hyperposterior
from analytic.integration.nodes import Nodes
from analytic.integration.thinning import thinned
from analytic.results import notes, rounding
from analytic.results.hyperparameters import Hyperparameters, ScaleMoments
from analytic.results.marginals import Marginal
from analytic.results.moments import Moments
from analytic.results.prediction import Prediction
from analytic.results.sparse_moments import SparseMoments
from analytic.solvers.interface import Solver, sds_at
from analytic.solvers.spans import log_spans
from analytic.solvers.sparse import ByLevels
from analytic.spec import limits, progress
from analytic.spec.arrays import (
    Array,
    as_count,
    as_each,
    as_floats,
    as_matrix,
    as_row_sd,
    copied_if_small,
    in_parts,
    read_only,
    row_width,
)
from analytic.spec.blocks import NOISE, WEIGHT, Relevance
from analytic.spec.errors import InputError, suggest
from analytic.spec.labels import require_aligned
from analytic.spec.model import Model, as_model
from analytic.spec.rows import Rows
from analytic.spec.scales import POWERS, Fixed, Scale, fixed_sds
from analytic.spec.stating import column_position


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """What `fit` returns: the posterior of a model's M weights, and of its scales.

    Given the scales, the weights are Gaussian (`closed_form.posterior`). Every value here averages
    that over `scale_nodes()`. A mean that does not exist is NaN, and such a variance is infinite.
    """

    model: Model
    log_evidence: float
    maxima: tuple[Maximum, ...]  # over the estimated scales, the highest first
    settled: Model = field(repr=False)  # with its estimates fixed, and its default priors pinned
    solver: Solver = field(repr=False)
    _nodes: Nodes = field(repr=False)

    def __repr__(self) -> str:
        scales = {name: moments.mean for name, moments in self.scales.items()}
        return (
            f"Posterior({len(self.model.names)} weights, log_evidence={self.log_evidence:.6g}, "
            + ", ".join(f"{name}={value:.6g}" for name, value in scales.items() if "_sd" in name)
            + ")"
        )

    def _repr_html_(self) -> str:
        sds = {name: one for name, one in self.scales.items() if name.endswith("_sd")}
        rows = [(name, one.mean, one.sd or None) for name, one in (sds | self.correlations).items()]
        rows += zip(self.model.names, self.mean, self.sd, strict=True)
        count = self.model.summary.count
        return display.as_html(
            display.title(f"Posterior from {count:,} rows, log evidence {self.log_evidence:z.6g}"),
            display.table(["", "mean", "sd"], rows),
            display.sentences(self.notes),
        )

    @cached_property
    def mean(self) -> Array:
        """m_N, the weights' means, of shape (M,)."""
        return read_only(self._moments.of_weights()[0])

    @cached_property
    def sd(self) -> Array:
        """The weights' sds, of shape (M,)."""
        _, within, between = self._moments.of_weights()
        return read_only(np.sqrt(within + between))

    @cached_property
    def cov(self) -> Array:
        """S_N, the weights' covariance, of shape (M, M)."""
        size = len(self.model.names)
        remedy = "Use .sd, or predict at the combinations of weights that you need."
        limits.require_within(size**2, limits.MAX_NUMBERS // 4, "covariances", remedy)
        return self.cov_of(slice(None))

    def cov_of(self, columns: slice | np.ndarray) -> Array:
        """The covariance of the weights at these positions alone."""
        return read_only(self._moments.covariance(columns))

    @property
    def error(self) -> float:
        """The quadrature's error, or 0 without one.

        For one or two scales it is relative, and cautious. For more it is a standard error, in sds.
        """
        is_thinned = self.weight_nodes is not self._nodes
        return math.hypot(self._nodes.error, self._moments.error if is_thinned else 0.0)

    @cached_property
    def rounding_error(self) -> float:
        """A cautious estimate of how far rounding may have moved any mean or sd, in posterior sds.

        It is 0 in the limit of no noise, where there is no sd to measure by.
        """
        if self._scales[NOISE] == Fixed(0.0):
            return 0.0
        return rounding.error(self.settled, self.solver.given(self._nodes.mode))

    @property
    def reference_error(self) -> float:
        """All that may have moved a mean or an sd, in posterior sds."""
        return self.rounding_error + self.error

    @property
    def scales(self) -> dict[str, ScaleMoments]:
        """Each scale's mean and sd, under names such as "noise_sd" and "noise_precision"."""
        names = (f"{which}_{on}" for on in ("sd", "precision") for which in self._scales)
        return {name: self._scale_moments(name) for name in names}

    @property
    def correlations(self) -> dict[str, ScaleMoments]:
        """Each correlation's mean and sd, under names such as "corr(1|g, x|g)"."""
        names = (name for term in self.settled.correlated for name in term.pairs)
        return {name: self._hyperparameters.of_correlation(name) for name in names}

    @property
    def relevance_sd(self) -> dict[str, float]:
        """The estimated prior sd of each weight that has `Relevance`, by its column's name."""
        sds = self.settled.own_moments()[1]
        return {self.model.names[j]: float(sds[j]) for j in self.model.columns_with(Relevance)}

    @property
    def pruned(self) -> tuple[str, ...]:
        """The columns whose weights `Relevance` holds at 0."""
        return tuple(name for name, sd in self.relevance_sd.items() if sd == 0)

    @property
    def noise_sd(self) -> float:
        """The noise's sd: its fixed or estimated value, or else its posterior mean."""
        return self._scale_moments("noise_sd").mean

    @property
    def noise_precision(self) -> float:
        """β: its fixed or estimated value, or else its posterior mean."""
        return self._scale_moments("noise_precision").mean

    @property
    def weight_sd(self) -> float | None:
        """The shared prior's sd, likewise. None if every column has its own prior."""
        return self._scale_moments("weight_sd").mean if WEIGHT in self._scales else None

    @property
    def weight_precision(self) -> float | None:
        """α, likewise. None if every column has its own prior."""
        return self._scale_moments("weight_precision").mean if WEIGHT in self._scales else None

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a careful reader should know about this fit, in sentences."""
        return (
            *["There are no rows, so this is the prior."] * (not self.model.summary.count),
            *notes.on_rounding(self.rounding_error),
            *notes.on_integral(self.error),
            *notes.on_maxima(self.model, self.solver.frame, self.maxima),
            *notes.on_relevance(self.model, self.relevance_sd, self.noise_sd),
            *notes.on_groups(self.model, self.solver.frame),
            *self.intercept_notes,
            *notes.on_existence(self.model, self.sd, {n: m.sd for n, m in self.scales.items()}),
        )

    @cached_property
    def intercept_notes(self) -> tuple[str, ...]:
        """The note, if any, that the shared prior shrinks the intercept."""
        return tuple(notes.on_intercept(self.model, self.solver, self._nodes))

    def predict(
        self, design: ArrayLike, row_sd: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Prediction:
        """m(x) and s²(x) at each row of `design` (K × M): PRML 3.58 and 3.59.

        `row_sd` is the new rows' noise sd relative to the model's, and `offset` is added to their
        mean. Each is one number or K.
        """
        rows = copied_if_small(self.model.as_design(design))
        count = rows.shape[0]
        relative = as_row_sd(row_sd, count)
        remarks = []
        if relative is None:
            relative = np.ones(count)
            if self.model.summary.log_row_sd is not None:
                remarks.append("The new rows have no row sd, so theirs is taken to be 1.")
        if offset is None and self.model.has_offset:
            raise InputError("The model has an offset, so give that of the new rows too, or 0.")
        known = as_each(0.0 if offset is None else offset, "The offset", count)
        mean, within, between = np.empty((3, count))
        for part in in_parts(count, row_width(rows) if self.solver.is_sparse else rows.shape[1]):
            mean[part], within[part], between[part] = self._moments.at(rows[part])
        noise = self._scale_moments("noise_sd")
        noise_var = (noise.mean**2 + noise.sd**2) * relative**2
        curve_var = within + between
        if not np.isfinite(curve_var + noise_var).all():
            remarks.append("The predictive variance is not finite: the tails are too heavy.")
        arrays = mean + known, curve_var + noise_var, curve_var, noise_var, within, between
        m, var, curve_var, noise_var, within, between = map(read_only, arrays)
        return Prediction(
            m, var, curve_var, noise_var, within, between, tuple(remarks),
            rows, relative, known, self.solver, self.weight_nodes, self.reference_error,
        )  # fmt: skip

    def sample(
        self, n: int, seed: int | np.random.Generator | None = None, at: ArrayLike | None = None
    ) -> Array:
        """Independent draws of the weights (n × M) or, at K rows `at`, of the curve (n × K).

        They come from the closed form. So they are for pictures and exercises: holding them against
        this same posterior would test nothing. Without a seed, each call gives new ones. The curve
        is wᵀφ, to which any offset is still to be added.
        """
        if not isinstance(seed, np.random.Generator | None):
            as_count(seed, "seed", 0)
        frame, rng = self.solver.frame, np.random.default_rng(seed)
        design = None if at is None else self.model.as_design(at)
        numbers = as_count(n, "n") * max(frame.columns, 0 if design is None else design.shape[0])
        limits.require_within(numbers, limits.MAX_NUMBERS, "numbers", "Use fewer draws.")
        chosen, x = (
            rng.choice(len(self._nodes.mass), n, p=self._nodes.mass),
            np.empty((n, frame.columns)),
        )
        for node in np.unique(chosen):
            given, own = self.solver.given(sds_at(self._nodes.sds, node)), chosen == node
            x[own] = given.at(rng.normal(size=(own.sum(), frame.columns)))
        weights = frame.offset + x @ frame.loadings.T
        return np.asarray(weights if design is None else weights @ design.T)

    def weight_marginal(self, column: str | int) -> Marginal:
        """The distribution of one weight, by its column's name or position."""
        return next(self.weight_marginals([column_position(column, self.model.names)]))

    def weight_marginals(self, columns: Sequence[int]) -> Iterator[Marginal]:
        """Those of the weights at these positions, which cost far less together."""
        units = scipy.sparse.eye_array(len(self.model.names), format="csr")[list(columns)]
        return self.predict(units, offset=0).marginals(noise=False)

    def scale_marginal(self, name: str) -> Marginal:
        """The distribution of a correlation, or a scale such as "weight_sd" or "noise_variance"."""
        if isinstance(name, str) and name in self.correlations:
            return self._hyperparameters.correlation_marginal(name, self.rounding_error)
        known = [f"{which}_{on}" for which in self._scales for on in POWERS]
        if not isinstance(name, str) or name not in known:
            raise InputError(f"There is no scale {name!r}. {suggest(name, known)}")
        which, on = name.rsplit("_", 1)
        return self._hyperparameters.scale_marginal(which, on, self.rounding_error)

    def scale_nodes(self) -> Nodes:
        """The scales' joint posterior: K values of each in `.sds`, and their probabilities `.mass`.

        It unpacks as each scale's sds, with the noise's last, then any correlations, then the mass.
        """
        return self._nodes

    @cached_property
    def weight_nodes(self) -> Nodes:
        """The nodes over which the weights' posterior is averaged: all, or a few if it is large."""
        return thinned(self._nodes, list(self._scales)) if self.solver.is_sparse else self._nodes

    def whiten(
        self,
        weights: ArrayLike,
        weight_sd: ArrayLike | None = None,
        noise_sd: ArrayLike | None = None,
        **others: ArrayLike,
    ) -> Array:
        """Standardise each row of `weights` (K × M) by the exact posterior given its own scales.

        Each sd is one number or K. Correct draws become Normal(0, I), independent of the scales.
        `others` are groups' sds and correlations, named as in `.scales` and `.correlations`. One
        that is fixed or estimated may be left out.
        """
        solver, count = self._for_draws, len(weights := as_matrix(weights, "The weights"))
        if weights.shape[1] != (size := solver.frame.columns):
            raise InputError(f"Each row needs {size} weights, not {weights.shape[1]}.")
        keywords = {f"{name}_sd": name for name in self._scales} | {n: n for n in self.correlations}
        for name in others.keys() - keywords:
            raise InputError(f"There is no scale {name!r}. {suggest(name, keywords)}")
        given, each = {"weight_sd": weight_sd, "noise_sd": noise_sd, **others}, {}
        for keyword, name in keywords.items():
            if (value := given.get(keyword)) is None:
                if np.ptp(self._nodes.sds[name]):
                    raise InputError(f"{keyword} is integrated out, so whiten needs its values.")
                value = self._nodes.sds[name][0]
            values = np.squeeze(as_floats(value, keyword))
            each[name] = as_each(values, keyword, count)
        coordinates = solver.frame.coordinates(weights)
        for part in solver.batches(each):
            coordinates[part] = solver.given(sds_at(each, part)).whiten(coordinates[part])
        return coordinates

    def whitening_root(self) -> Array:
        """The M × M matrix that undoes `whiten` at the likeliest scales: w = mean + root @ u."""
        solver = self._for_draws
        return np.asarray(solver.frame.loadings @ solver.given(self._nodes.mode).root())

    def update(
        self,
        design: ArrayLike,
        targets: ArrayLike,
        row_sd: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> "Posterior":
        """The posterior after K more rows (K × M and K). It equals the fit to all the rows.

        It keeps their summary alone, so it cannot be sampled.
        """
        require_aligned(design, targets, "The target")
        require_aligned(design, row_sd, "row_sd")
        require_aligned(design, offset, "The offset")
        if offset is None and self.model.has_offset:
            raise InputError("The model has an offset, so give that of the new rows too.")
        more = Rows.of(self.model.as_design(design), targets, row_sd, offset)
        return fit(self.model.with_more_rows(more))

    @cached_property
    def _for_draws(self) -> Solver:
        """A solver that is cheap at any values of the scales, since every draw has its own."""
        return solvers.solver_for(self.settled) if self.solver.slow_scale else self.solver

    @cached_property
    def _scales(self) -> dict[str, Scale]:
        return self.settled.scales

    @cached_property
    def _hyperparameters(self) -> Hyperparameters:
        return Hyperparameters(
            self._scales, self.settled.correlated, self.solver.frame, self._nodes
        )

    @cached_property
    def _moments(self) -> Moments | SparseMoments:
        if isinstance(self.solver, ByLevels):
            return SparseMoments(self.solver, self.weight_nodes, self._hyperparameters.tails)
        return Moments.of(self.solver, self._nodes, self._hyperparameters.tails)

    def _scale_moments(self, name: str) -> ScaleMoments:
        which, on = name.rsplit("_", 1)
        return self._hyperparameters.of_scale(which, on)


def fit(model: Model) -> Posterior:
    """The exact posterior of a model, with its log evidence (PRML 3.53, 3.54 and 3.86).

    A scale or a correlation that is a number stays fixed, and one with a hyperprior is integrated
    out. Any other takes the evidence's maximum, or its limit. With at most one scaled block that
    maximum is the global one. With more, it is at least as high as that of each block alone.
    """
    with progress.shown("Fitting"):
        return fitted(as_model(model, "fit"), hyperposterior.TOLERANCE)


def fitted(model: Model, tolerance: float) -> Posterior:
    """`fit`, with the error in sds that will do if the integral needs Sobol's points."""
    if model.is_estimated:
        model.require_rows("estimate a scale that is neither a number nor given a hyperprior")
    settled = relevance.learnt(model) if model.has_relevance else model
    scales = settled.scales
    is_searched = any(not isinstance(scales[name], Fixed) for name in model.scaled_columns)
    solver = solvers.solver_for(settled, for_search=is_searched)
    found = maxima(solver, scales, model.correlated)
    settled = settled.with_scales(**scales).with_values(found[0].values if found else {})
    nodes = _nodes(solver, settled, found[0].log_evidence if found else None, tolerance)
    is_placed_anew = isinstance(nodes, hyperposterior.ScrambledNodes) or not found
    log_evidence = nodes.log_evidence if is_placed_anew else found[0].log_evidence
    in_order = {name: nodes.sds[name] for name in [*scales, *nodes.sds]}
    return Posterior(model, log_evidence, found, settled, solver, replace(nodes, sds=in_order))


def _nodes(solver: Solver, model: Model, log_evidence: float | None, tolerance: float) -> Nodes:
    """The nodes for hyperparameters that are each fixed or have a hyperprior."""
    scales, terms = model.scales, model.correlated
    if scales[NOISE] == Fixed(0.0):
        # At the foot of its span the noise has stopped mattering, and nothing divides by zero.
        foot = log_spans(solver.frame, scales)[NOISE][0]
        scales = scales | {NOISE: Fixed(math.exp(foot))}
    values = fixed_sds(scales)
    if len(values) == len(scales) and all(term.fixed for term in terms):
        values |= {name: value for term in terms for name, value in term.fixed.items()}
        height = float(solver.log_evidence(values)) if log_evidence is None else log_evidence
        return Nodes.point(values, height)
    # The grid scans each scale over a range that the normal equations cannot follow.
    if terms or len(scales) - len(values) > 2 or solver.is_sparse:
        likely = partial(climbing.likeliest, solver, scales, terms)
        return hyperposterior.integrate(solver, scales, terms, likely, tolerance)
    return grid.integrate(solver, scales)


def as_posterior(given: object, taker: str) -> Posterior:
    """The fit itself, or that of a model."""
    return given if isinstance(given, Posterior) else fit(as_model(given, taker))

"""The exact posterior of a model, whichever way its scales are treated."""

import math
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from analytic import evidence, notes, quadrature, rounding, search
from analytic.conditional import Conditional, in_blocks, log_evidence
from analytic.marginals import Marginal, ScaleMarginal
from analytic.moments import Moments
from analytic.predictive import Prediction
from analytic.spec.arrays import (
    Array,
    as_each,
    as_floats,
    as_matrix,
    as_row_sd,
    blocks,
    copied_if_small,
    read_only,
)
from analytic.spec.errors import InputError, suggest
from analytic.spec.labels import require_aligned
from analytic.spec.model import Model, as_model, column_position
from analytic.spec.rows import RowSummary
from analytic.spec.scales import POWERS, Fixed, Hyperprior, Scale
from analytic.spectrum import Spectrum
from analytic.tails import Tails

SCALE_NAMES = ("weight_sd", "noise_sd", "weight_precision", "noise_precision")


@dataclass(frozen=True)
class ScaleMoments:
    mean: float
    sd: float  # 0 unless the scale is integrated out


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """What `fit` returns. A mean that does not exist is NaN, and such a variance is infinite."""

    model: Model
    log_evidence: float
    maxima: tuple[evidence.Maximum, ...]  # over the estimated scales, the highest first
    _scales: dict[str, Scale] = field(repr=False)  # with the estimates fixed
    _spectrum: Spectrum = field(repr=False)
    _mixture: quadrature.Mixture = field(repr=False)

    def __repr__(self) -> str:
        scales = {name: moments.mean for name, moments in self.scales.items()}
        return (
            f"Posterior({len(self.model.names)} weights, log_evidence={self.log_evidence:.6g}, "
            + ", ".join(f"{name}={value:.6g}" for name, value in scales.items() if "_sd" in name)
            + ")"
        )

    @cached_property
    def mean(self) -> Array:
        """m_N, the weights' means."""
        return read_only(self._moments.of_weights()[0])

    @cached_property
    def sd(self) -> Array:
        _, within, between = self._moments.of_weights()
        return read_only(np.sqrt(within + between))

    @cached_property
    def cov(self) -> Array:
        """S_N, the weights' covariance."""
        return read_only(self._moments.covariance())

    @property
    def error(self) -> float:
        """An estimate, on the cautious side, of the quadrature's relative error. 0 without one."""
        return self._mixture.error

    @cached_property
    def rounding_error(self) -> float:
        """A cautious estimate of how far rounding may have moved any mean or sd, in posterior sds.

        It is 0 in the limit of no noise, where there is no sd to measure by.
        """
        if self._scales["noise"] == Fixed(0.0):
            return 0.0
        return rounding.error(self.model, self._at_mode(self._spectrum))

    @property
    def scales(self) -> dict[str, ScaleMoments]:
        """The mean and sd of "noise_sd" and "noise_precision", and of the weights' two, if any."""
        return {name: self._scale_moments(name) for name in self._scale_names}

    @property
    def noise_sd(self) -> float:
        """The fixed or estimated value, or else the posterior mean. So are the next three."""
        return self._scale_moments("noise_sd").mean

    @property
    def noise_precision(self) -> float:
        return self._scale_moments("noise_precision").mean

    @property
    def weight_sd(self) -> float | None:
        return self._scale_moments("weight_sd").mean if "weight" in self._scales else None

    @property
    def weight_precision(self) -> float | None:
        return self._scale_moments("weight_precision").mean if "weight" in self._scales else None

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a careful reader should know about this fit, in sentences."""
        return (
            *notes.on_rounding(self.rounding_error),
            *notes.on_maxima(self.model, self._spectrum, self.maxima),
            *notes.on_intercept(self.model, self._spectrum, self._mixture),
            *notes.on_existence(self.model, self.sd, {n: m.sd for n, m in self.scales.items()}),
        )

    def predict(self, design: ArrayLike, row_sd: ArrayLike | None = None) -> Prediction:
        """The predictive distribution at each row of `design`, with its relative noise sd."""
        rows = copied_if_small(self.model.as_design(design))
        relative = as_row_sd(row_sd, len(rows))
        remarks = []
        if relative is None:
            relative = np.ones(len(rows))
            if self.model.summary.log_row_sd is not None:
                remarks.append("The new rows have no row sd, so theirs is taken to be 1.")
        mean, within, between = np.empty((3, len(rows)))
        for part in blocks(*rows.shape):
            mean[part], within[part], between[part] = self._moments.at(rows[part])
        noise = self._scale_moments("noise_sd")
        noise_var = (noise.mean**2 + noise.sd**2) * relative**2
        curve_var = within + between
        if not np.isfinite(curve_var + noise_var).all():
            remarks.append("The predictive variance is not finite: the tails are too heavy.")
        arrays = mean, curve_var + noise_var, curve_var, noise_var, within, between
        m, var, curve_var, noise_var, within, between = map(read_only, arrays)
        return Prediction(
            m, var, curve_var, noise_var, within, between, tuple(remarks),
            rows, relative, self._spectrum, self._mixture,
        )  # fmt: skip

    def weight_marginal(self, column: str | int) -> Marginal:
        """The distribution of one weight, by its column's name or position."""
        unit = np.eye(1, len(self.model.names), column_position(column, self.model.names))
        return next(self.predict(unit).marginals(noise=False))

    def scale_marginal(self, name: str) -> Marginal:
        """The distribution of a scale, such as "weight_sd" or "noise_variance"."""
        known = [f"{which}_{on}" for which in self._scales for on in POWERS]
        if not isinstance(name, str) or name not in known:
            raise InputError(f"There is no scale {name!r}. {suggest(name, known)}")
        which, on = name.split("_")
        if self._tails is None or which not in self._mixture.axes:
            raise InputError(f"The {which} scale has no distribution, since it has no hyperprior.")
        has_moment = partial(self._tails.has_moment, which)
        return ScaleMarginal(*self._mixture.axes[which], POWERS[on], has_moment)

    def scale_nodes(self) -> tuple[Array, Array, Array]:
        """The joint posterior of the scales, as weight sds, noise sds and their probabilities."""
        mixture = self._mixture
        return read_only(mixture.weight_sd), read_only(mixture.noise_sd), read_only(mixture.mass)

    def whiten(self, weights: Array, weight_sd: ArrayLike, noise_sd: ArrayLike) -> Array:
        """Standardise each row of `weights` by the exact posterior given its own scales.

        Correct draws become Normal(0, I), independent of the scales.
        """
        spectrum, count = self._unsliced, len(weights := as_matrix(weights, "The weights"))
        if weights.shape[1] != spectrum.columns:
            raise InputError(f"Each row needs {spectrum.columns} weights, not {weights.shape[1]}.")
        weight, noise = (  # a model without shared columns has the weight sd None
            as_each(1.0 if sd is None else np.squeeze(as_floats(sd, what)), what, count)
            for sd, what in ((weight_sd, "weight_sd"), (noise_sd, "noise_sd"))
        )
        coordinates = spectrum.coordinates(weights)
        for part in in_blocks(spectrum, count):
            given = Conditional(spectrum, weight[part], noise[part])
            coordinates[part] = given.whiten(coordinates[part])
        return coordinates

    def whitening_root(self) -> Array:
        """The M × M matrix that undoes `whiten` at the likeliest scales: w = mean + root @ u."""
        return self._unsliced.loadings @ self._at_mode(self._unsliced).root()

    def update(
        self, design: ArrayLike, targets: ArrayLike, row_sd: ArrayLike | None = None
    ) -> "Posterior":
        """The posterior after more rows. It equals the fit to all rows, but keeps none of them."""
        require_aligned(design, targets, "The target")
        require_aligned(design, row_sd, "row_sd")
        more = RowSummary.of(self.model.as_design(design), targets, row_sd)
        return fit(self.model.with_rows(self.model.summary.merge(more)))

    @property
    def _scale_names(self) -> list[str]:
        return [name for name in SCALE_NAMES if name.split("_")[0] in self._scales]

    @cached_property
    def _unsliced(self) -> Spectrum:
        """Slices do not repay their cost where every draw has a noise sd of its own."""
        return Spectrum(self.model) if self._spectrum.is_sliced else self._spectrum

    def _at_mode(self, spectrum: Spectrum) -> Conditional:
        top = np.argmax(self._mixture.mass)
        return Conditional(spectrum, self._mixture.weight_sd[top], self._mixture.noise_sd[top])

    @cached_property
    def _tails(self) -> Tails | None:
        return Tails(self._spectrum, self._scales) if self._mixture.axes else None

    @cached_property
    def _moments(self) -> Moments:
        return Moments.of(self._spectrum, self._mixture, self._tails)

    def _scale_moments(self, name: str) -> ScaleMoments:
        which, on = name.split("_")
        scale = self._scales[which]
        if not isinstance(scale, Fixed):
            marginal = self.scale_marginal(name)
            return ScaleMoments(marginal.mean(), marginal.std())
        if scale.on == on:
            return ScaleMoments(scale.value, 0.0)
        return ScaleMoments(scale.sd ** POWERS[on] if scale.sd else math.inf, 0.0)


def fit(model: Model) -> Posterior:
    """The exact posterior. Estimated scales take the evidence's global maximum, or its limit."""
    model = as_model(model, "fit")
    scales = model.scales
    spectrum = Spectrum(model, for_search=not isinstance(scales.get("weight"), Fixed | None))
    maxima = evidence.maxima(spectrum, scales)
    for which in model.estimated:
        scales[which] = Fixed(getattr(maxima[0], f"{which}_sd"))

    working = dict(scales)
    if scales["noise"] == Fixed(0.0):
        # At the foot of its span the noise has stopped mattering, and nothing divides by zero.
        foot = search.log_spans(spectrum, scales)["noise"][0]
        working["noise"] = Fixed(math.exp(foot))
    if any(isinstance(scale, Hyperprior) for scale in scales.values()):
        mixture = quadrature.integrate(spectrum, working)
        height = maxima[0].log_evidence if maxima else mixture.log_evidence
    else:
        sds = {which: scale.sd for which, scale in working.items() if isinstance(scale, Fixed)}
        pair = sds.get("weight", 0.0), sds["noise"]
        height = maxima[0].log_evidence if maxima else float(log_evidence(spectrum, *pair))
        mixture = quadrature.Mixture.point(*pair, height)
    return Posterior(model, height, maxima, scales, spectrum, mixture)


def as_posterior(given: object, taker: str) -> Posterior:
    """The fit itself, or that of a model."""
    return given if isinstance(given, Posterior) else fit(as_model(given, taker))

"""The Gaussian posterior of the weights, and the evidence, at many pairs of scales at once."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from analytic.minor import ByNoise, ByPair
from analytic.spec.arrays import Array, Indices, blocks
from analytic.spectrum import Spectrum


class Conditional:
    """In the spectrum's coordinates, x = mean + spread * e + tie @ e' for standard normal e, e'.

    Every array's first axis runs over the pairs of scales. `tie` has one column for each minor
    direction, so usually none. Variances are sums of squares, and nothing cancels.
    """

    def __init__(self, spectrum: Spectrum, weight_sd: ArrayLike, noise_sd: ArrayLike) -> None:
        self.spectrum = spectrum
        self.weight_sd = np.asarray(weight_sd, dtype=float).reshape(-1, 1)
        self.noise_sd = np.asarray(noise_sd, dtype=float).reshape(-1, 1)
        one = np.ones_like(self.weight_sd)
        self._major_sd: Array = self.weight_sd if spectrum.shared_is_major else one
        self._minor_sd: Array = one if spectrum.shared_is_major else self.weight_sd
        self._signal = (self._major_sd * spectrum.singular) ** 2
        self.row_variance = self._signal + self.noise_sd**2

    @cached_property
    def _minor(self) -> ByPair | ByNoise:
        if self.spectrum.is_sliced:
            return ByNoise(self.spectrum, self.weight_sd, self.noise_sd)
        return ByPair(self.spectrum, self._minor_sd, self.row_variance)

    @property
    def minor_root(self) -> Array:
        """A square root of the covariance of the minor coordinates."""
        if not self.spectrum.minor.rank:
            return np.empty((len(self.weight_sd), 0, 0))
        return np.asarray(self._minor.axes * self._minor.lengths[:, None, :])

    @cached_property
    def _minor_mean(self) -> Array:
        return self._minor.mean if self.spectrum.minor.rank else np.empty((len(self.weight_sd), 0))

    @cached_property
    def unexplained(self) -> Array:
        """The projected targets, less what the minor directions explain."""
        return self.spectrum.projected - self._minor_mean @ self.spectrum.coupling.T

    @cached_property
    def _gain(self) -> Array:
        rank = self.spectrum.major.rank
        gain = self._major_sd**2 * self.spectrum.major.values / self.row_variance[:, :rank]
        return np.asarray(gain)

    def evidence_terms(self) -> tuple[Array, Array]:
        """log det C and tᵀC⁻¹t, where C is the covariance of the targets."""
        spectrum, noise_variance = self.spectrum, self.noise_sd[:, 0] ** 2
        log_det = np.log(self.row_variance).sum(1) + spectrum.residual_rows * np.log(noise_variance)
        if spectrum.minor.rank:
            more, squares = self._minor.terms
            log_det += more
        else:
            squares = (1 / self.row_variance) @ spectrum.projected**2
        return log_det, squares + spectrum.residual_squares / noise_variance

    @property
    def log_evidence(self) -> Array:
        log_det, squares = self.evidence_terms()
        return self.spectrum.log_constant - (log_det + squares) / 2

    @cached_property
    def mean(self) -> Array:
        major, minor = self.spectrum.major.rank, self.spectrum.minor.rank
        mean = np.zeros((len(self.weight_sd), self.spectrum.columns))
        mean[:, :major] = self._gain * self.unexplained[:, :major]
        mean[:, major : major + minor] = self._minor_mean
        return mean

    @cached_property
    def spread(self) -> Array:
        major, *others = self.spectrum.part_sizes
        informed = self._major_sd * (self.noise_sd / np.sqrt(self.row_variance[:, :major]))
        one = np.ones_like(self.noise_sd)
        rest = np.hstack([0 * one, self.weight_sd, one, self.noise_sd])
        return np.hstack([informed, np.repeat(rest, others, axis=1)])

    @cached_property
    def _tie_axes(self) -> Array:
        """`tie` for lengths of 1. Pairs that share a slice share this too, and cost far less."""
        major, minor = self.spectrum.major.rank, self.spectrum.minor.rank
        axes = self._minor.axes
        tie = np.zeros((len(axes), self.spectrum.columns, minor))
        tie[:, :major] = -self._gain[: len(axes), :, None] * (self.spectrum.coupling[:major] @ axes)
        tie[:, major : major + minor] = axes
        return tie

    @cached_property
    def tie(self) -> Array:
        if not self.spectrum.minor.rank:
            return np.empty((len(self.weight_sd), self.spectrum.columns, 0))
        return np.asarray(self._tie_axes * self._minor.lengths[:, None, :])

    def average_tie(self, mass: Array) -> Array:
        """Rows T such that TᵀT is the sum of mass × tie @ tieᵀ over the pairs."""
        squares = mass[:, None] * self._minor.lengths**2
        if len(self._tie_axes) == 1:
            squares = squares.sum(0, keepdims=True)
        return np.hstack(list(self._tie_axes * np.sqrt(squares)[:, None, :])).T

    def _tied_variance(self, directions: Array | None) -> Array | float:
        if not self.spectrum.minor.rank:
            return 0.0
        axes = self._tie_axes if directions is None else directions @ self._tie_axes
        return np.asarray((axes**2 @ self._minor.lengths[:, :, None] ** 2)[:, :, 0])

    @property
    def variance(self) -> Array:
        return np.asarray(self.spread**2 + self._tied_variance(None))

    def along(self, directions: Array) -> tuple[Array, Array]:
        """The mean and variance of x @ direction, for each row of `directions`."""
        variance = self.spread**2 @ directions.T**2 + self._tied_variance(directions)
        return self.mean @ directions.T, variance

    def root(self) -> Array:
        """At the first pair of scales, the matrix that undoes `whiten`: x = mean + root @ white."""
        root, start = np.diag(self.spread[0]), self.spectrum.major.rank
        root[:, start : start + self.spectrum.minor.rank] = self.tie[0]
        return root

    def whiten(self, coordinates: Array) -> Array:
        """Map one x for each pair of scales to what is Normal(0, I) if x follows this posterior."""
        centred = coordinates - self.mean
        spread = self.spread.copy()
        if self.spectrum.minor.rank:
            start = self.spectrum.major.rank
            minor = slice(start, start + self.spectrum.minor.rank)
            standard = np.linalg.solve(self.minor_root, centred[:, minor, None])
            centred -= (self.tie @ standard)[:, :, 0]
            centred[:, minor], spread[:, minor] = standard[:, :, 0], 1.0
        return centred / spread

    @property
    def misfit(self) -> Array:
        """‖t − Φm‖²."""
        residual = self.unexplained * (self.noise_sd**2 / self.row_variance)
        return np.asarray((residual**2).sum(1) + self.spectrum.residual_squares)

    def determined(self) -> tuple[Array, Array]:
        """MacKay's γ, the number of weights that the data determines: of the shared, and of all."""
        spectrum = self.spectrum
        major, minor = (self._signal / self.row_variance).sum(1), np.zeros(len(self.weight_sd))
        if spectrum.minor.rank:
            # γ of a group is Tr(its share of C × C⁻¹).
            pulled = (spectrum.coupling / self.row_variance[:, :, None]) @ self.minor_root
            major -= (self._signal * (pulled**2).sum(2)).sum(1)
            minor = (pulled * (spectrum.coupling @ self.minor_root)).sum((1, 2))
        return major if spectrum.shared_is_major else minor, major + minor + spectrum.flat_count


def in_blocks(spectrum: Spectrum, count: int) -> list[slice]:
    """Slices of `count` pairs of scales whose conditionals fit in memory."""
    return blocks(count, spectrum.columns * (1 + spectrum.minor.rank), 500_000)


def in_groups(spectrum: Spectrum, noise_sd: Array) -> list[slice] | list[Indices]:
    """As `in_blocks`, but a sliced spectrum gets the pairs that share a noise sd together."""
    if not spectrum.is_sliced:
        return in_blocks(spectrum, len(noise_sd))
    return [np.flatnonzero(noise_sd == sd) for sd in np.unique(noise_sd)]


def log_evidence(spectrum: Spectrum, weight_sd: ArrayLike, noise_sd: ArrayLike) -> Array:
    """log p(t | weight sd, noise sd) (PRML 3.86), broadcast over the scales."""
    weight, noise = np.broadcast_arrays(weight_sd, noise_sd)
    shape, weight, noise = weight.shape, weight.ravel(), noise.ravel()
    count = len(weight)
    parts = (
        blocks(count, 10 * spectrum.columns) if spectrum.is_sliced else in_blocks(spectrum, count)
    )
    with np.errstate(over="ignore"):
        heights = [Conditional(spectrum, weight[part], noise[part]).log_evidence for part in parts]
    return np.concatenate(heights).reshape(shape)

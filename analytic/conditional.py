"""The Gaussian posterior of the weights, and the evidence, at many pairs of scales at once."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec.arrays import Array, blocks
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
    def _minor_factor(self) -> Array:
        """R of the least-squares problem for the minor directions, the major integrated out."""
        spectrum, size = self.spectrum, self.spectrum.minor.rank
        rows = len(spectrum.projected)
        stacked = np.zeros((len(self.weight_sd), rows + size, size + 1))
        stacked[:, :rows, :size] = self._minor_sd[:, :, None] * spectrum.coupling
        stacked[:, :rows, size] = spectrum.projected
        # The last rows weigh most, and Householder QR is accurate when those come first.
        stacked[:, :rows] = (stacked[:, :rows] / np.sqrt(self.row_variance)[:, :, None])[:, ::-1]
        stacked[:, rows:, :size] = np.eye(size)
        return np.linalg.qr(stacked, mode="r")

    @cached_property
    def minor_root(self) -> Array:
        """A square root of the covariance of the minor coordinates."""
        if not self.spectrum.minor.rank:
            return np.empty((len(self.weight_sd), 0, 0))
        return self._minor_sd[:, :, None] * np.linalg.inv(self._minor_factor[:, :-1, :-1])

    @cached_property
    def _minor_mean(self) -> Array:
        if not self.spectrum.minor.rank:
            return np.empty((len(self.weight_sd), 0))
        return (self.minor_root @ self._minor_factor[:, :-1, -1:])[:, :, 0]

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
            diagonal = np.diagonal(self._minor_factor, axis1=1, axis2=2)
            log_det += 2 * np.log(np.abs(diagonal[:, :-1])).sum(1)
            squares = diagonal[:, -1] ** 2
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
    def tie(self) -> Array:
        major, minor = self.spectrum.major.rank, self.spectrum.minor.rank
        tie = np.zeros((len(self.weight_sd), self.spectrum.columns, minor))
        if minor:
            pull = self.spectrum.coupling[:major] @ self.minor_root
            tie[:, :major] = -self._gain[:, :, None] * pull
            tie[:, major : major + minor] = self.minor_root
        return tie

    @property
    def variance(self) -> Array:
        return np.asarray(self.spread**2 + (self.tie**2).sum(2))

    def along(self, directions: Array) -> tuple[Array, Array]:
        """The mean and variance of x @ direction, for each row of `directions`."""
        variance = self.spread**2 @ directions.T**2 + ((directions @ self.tie) ** 2).sum(2)
        return self.mean @ directions.T, variance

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


def log_evidence(spectrum: Spectrum, weight_sd: ArrayLike, noise_sd: ArrayLike) -> Array:
    """log p(t | weight sd, noise sd) (PRML 3.86), broadcast over the scales."""
    weight, noise = np.broadcast_arrays(weight_sd, noise_sd)
    shape, weight, noise = weight.shape, weight.ravel(), noise.ravel()
    with np.errstate(over="ignore"):
        parts = [
            Conditional(spectrum, weight[part], noise[part]).log_evidence
            for part in in_blocks(spectrum, len(weight))
        ]
    return np.concatenate(parts).reshape(shape)

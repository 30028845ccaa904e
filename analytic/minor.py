"""The least-squares problem for the spectrum's minor directions, with the major integrated out.

    projected / √(row variance) ≈ coupling / √(row variance) @ x,    x ~ Normal(0, minor sd)

Both classes solve it at many pairs of scales, which run along every array's first axis. They give
the posterior's `mean`, its covariance as `axes` with their `lengths`, and the evidence's `terms`:
what the minor directions add to log det C, and tᵀC⁻¹t over the projected rows.
"""

from functools import cached_property

import numpy as np

from analytic.spec.arrays import Array
from analytic.spectrum import Spectrum


class ByPair:
    """One QR factorisation for each pair of scales."""

    def __init__(self, spectrum: Spectrum, minor_sd: Array, row_variance: Array) -> None:
        rows, size = spectrum.coupling.shape
        stacked = np.zeros((len(minor_sd), rows + size, size + 1))
        stacked[:, :rows, :size] = minor_sd[:, :, None] * spectrum.coupling
        stacked[:, :rows, size] = spectrum.projected
        # The last rows weigh most, and Householder QR is accurate when those come first.
        stacked[:, :rows] = (stacked[:, :rows] / np.sqrt(row_variance)[:, :, None])[:, ::-1]
        stacked[:, rows:, :size] = np.eye(size)
        self._factor = np.linalg.qr(stacked, mode="r")
        self.lengths = np.repeat(minor_sd, size, axis=1)

    @cached_property
    def axes(self) -> Array:
        return np.linalg.inv(self._factor[:, :-1, :-1]).astype(float, copy=False)

    @property
    def mean(self) -> Array:
        return np.asarray(self.lengths * (self.axes @ self._factor[:, :-1, -1:])[:, :, 0])

    @property
    def terms(self) -> tuple[Array, Array]:
        diagonal = np.diagonal(self._factor, axis1=1, axis2=2)
        return 2 * np.log(np.abs(diagonal[:, :-1])).sum(1), diagonal[:, -1] ** 2


class ByNoise:
    """One SVD for each noise sd, after which every weight sd is diagonal. See `Spectrum.slice`."""

    def __init__(self, spectrum: Spectrum, weight_sd: Array, noise_sd: Array) -> None:
        distinct, self._which = np.unique(noise_sd.ravel(), return_inverse=True)
        self._slices = [spectrum.slice(float(sd)) for sd in distinct]
        self._values = np.array([one.values for one in self._slices])[self._which]
        self._projected = np.array([one.projected for one in self._slices])[self._which]
        self._sd, self._inflation = weight_sd, 1 + (weight_sd * self._values) ** 2

    @cached_property
    def axes(self) -> Array:
        """One matrix serves all the pairs if they share their noise sd."""
        axes = np.array([one.axes for one in self._slices])
        return axes if len(axes) == 1 else np.asarray(axes[self._which])

    @cached_property
    def lengths(self) -> Array:
        return np.asarray(self._sd / np.sqrt(self._inflation))

    @property
    def mean(self) -> Array:
        along = self.lengths**2 * self._values * self._projected
        return np.asarray((self.axes @ along[:, :, None])[:, :, 0])

    @property
    def terms(self) -> tuple[Array, Array]:
        beyond = np.array([one.residual_squares for one in self._slices])[self._which]
        squares = (self._projected**2 / self._inflation).sum(1) + beyond
        return np.log(self._inflation).sum(1), squares

"""The dense solver: one QR factorisation for each value of the hyperparameters. Any model will do.

With x = prior sd × z, the posterior of the informed coordinates is the least-squares problem

    [ design × prior sd / noise sd ] z ≈ [ projected / noise sd ]
    [              I               ]     [          0           ]

It costs O(M³) for each value, where the spectral solver costs O(M).
"""

from functools import cached_property

import numpy as np

from analytic.solvers.frame import Frame
from analytic.solvers.interface import Gaussians, Sds, Solver
from analytic.spec.arrays import Array
from analytic.spec.model import Model


class Dense(Solver):
    def __init__(self, model: Model) -> None:
        self.frame = Frame(model)

    def given(self, sds: Sds) -> Gaussians:
        return _Factorised(self.frame, sds)

    @property
    def numbers_each(self) -> int:
        return 4 * self.frame.columns**2


class _Factorised(Gaussians):
    def __init__(self, frame: Frame, sds: Sds) -> None:
        super().__init__(frame, sds)
        self._rows, size = frame.design.shape
        self.tied = slice(0, size)
        self._lengths = self._prior_sds()[:, self.tied]
        stacked = np.zeros((len(self.noise_sd), self._rows + size, size))
        stacked[:, : self._rows] = frame.design * (self._lengths / self.noise_sd)[:, None, :]
        stacked[:, self._rows :] = np.eye(size)
        # Householder QR keeps each row's own digits if the heaviest rows come first.
        order = np.argsort(-np.abs(stacked).max(2, initial=0.0), axis=1, kind="stable")[:, :, None]
        q, triangle = np.linalg.qr(np.take_along_axis(stacked, order, 1), mode="complete")
        self._q = np.take_along_axis(q, np.argsort(order, axis=1), 1)
        self._triangle = triangle[:, :size]

    @cached_property
    def _inverse_root(self) -> Array:
        """W, such that C⁻¹ = WWᵀ: the part of Q that is orthogonal to the stacked columns."""
        return np.asarray(self._q[:, : self._rows, self.tied.stop :] / self.noise_sd[:, :, None])

    @cached_property
    def _whitened_targets(self) -> Array:
        return np.asarray(self.frame.projected @ self._inverse_root)

    @cached_property
    def _root(self) -> Array:
        return np.asarray(self._lengths[:, :, None] * np.linalg.inv(self._triangle))

    @cached_property
    def mean(self) -> Array:
        rotated = self.frame.projected @ self._q[:, : self._rows, self.tied] / self.noise_sd
        return np.asarray((self.tie @ rotated[:, :, None])[:, :, 0])

    @cached_property
    def spread(self) -> Array:
        spread = self._prior_sds()
        spread[:, self.tied] = 0.0
        return spread

    @cached_property
    def tie(self) -> Array:
        return np.pad(self._root, ((0, 0), (0, self.frame.columns - self.tied.stop), (0, 0)))

    def informed_terms(self) -> tuple[Array, Array]:
        log_det = 2 * np.log(np.abs(np.diagonal(self._triangle, axis1=1, axis2=2))).sum(1)
        log_det += 2 * self._rows * np.log(self.noise_sd[:, 0])
        return log_det, (self._whitened_targets**2).sum(1)

    def inverse_products(self, vectors: Array) -> tuple[Array, Array]:
        whitened = vectors @ self._inverse_root
        return (whitened @ self._whitened_targets[:, :, None])[:, :, 0], (whitened**2).sum(2)

    def determined(self) -> dict[str | None, Array]:
        each = self._lengths**2 * self.inverse_products(self.frame.design.T)[1]
        return {name: each[:, part].sum(1) for name, part in self.frame.informed.items()}

    @property
    def misfit(self) -> Array:
        residual = self.noise_sd**2 * self.inverse_products(np.eye(self._rows))[0]
        return np.asarray((residual**2).sum(1) + self.frame.residual_squares)

"""The solver interface: given the hyperparameters, the evidence and the weights' Gaussian.

A solver works on a batch of K values of the hyperparameters at once, given as `Sds`. The first axis
of every array that it returns runs over them. It works in the coordinates x of its `frame`, in
which the weights are `offset + loadings @ x`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from analytic.solvers.frame import Frame
from analytic.spec import progress
from analytic.spec.arrays import Array, Indices, in_parts
from analytic.spec.blocks import NOISE

type Sds = Mapping[str, ArrayLike]  # each scale's sd and each correlation, or K of them, by name


class Gaussians(ABC):
    """The posterior of x at each of K values: x = mean + spread * e + tie @ e', e, e' ~ N(0, I).

    The coordinates in the slice `tied` are correlated, and have no spread of their own. In this
    form every variance is a sum of squares, and nothing cancels.
    """

    tied: slice

    def __init__(self, frame: Frame, sds: Sds) -> None:
        self.frame = frame
        self.sds = {name: np.asarray(sd, dtype=float).reshape(-1, 1) for name, sd in sds.items()}
        self.noise_sd = self.sds[NOISE]

    @property
    @abstractmethod
    def mean(self) -> Array:
        """The posterior mean of x, of shape (K, M)."""

    @property
    @abstractmethod
    def spread(self) -> Array:
        """The sd of each coordinate's independent part, of shape (K, M). It is 0 if tied."""

    @property
    @abstractmethod
    def tie(self) -> Array:
        """A root of the rest of the covariance, of shape (K, M, the number that are tied)."""

    @abstractmethod
    def informed_terms(self) -> tuple[Array, Array]:
        """log det C and tᵀC⁻¹t, where t is the frame's `projected` and C is its covariance."""

    @abstractmethod
    def inverse_products(self, vectors: Array) -> tuple[Array, Array]:
        """vᵀC⁻¹t and vᵀC⁻¹v for each of the P rows v of `vectors`, as (K, P). For leave-one-out."""

    @abstractmethod
    def determined(self) -> dict[str | None, Array]:
        """MacKay's γ (PRML 3.91) of each of the frame's groups: the weights that the data fixes."""

    @property
    @abstractmethod
    def _residual(self) -> Array:
        """What the mean leaves of the frame's `projected`, of shape (K, R)."""

    @property
    def misfit(self) -> Array:
        """‖t − Φm‖², where m is the mean."""
        return np.asarray((self._residual**2).sum(1) + self.frame.residual_squares)

    def evidence_terms(self) -> tuple[Array, Array]:
        """`informed_terms`, with the rows that hold only noise added."""
        (log_det, squares), variance = self.informed_terms(), self.noise_sd[:, 0] ** 2
        log_det = log_det + self.frame.residual_rows * np.log(variance)
        return log_det, squares + self.frame.residual_squares / variance

    @property
    def log_evidence(self) -> Array:
        log_det, squares = self.evidence_terms()
        return self.frame.log_constant - (log_det + squares) / 2

    @property
    def variance(self) -> Array:
        return np.asarray(self.spread**2 + self._tied_variance(None))

    def along(self, directions: Array) -> tuple[Array, Array]:
        """The mean and variance of x @ direction, for each row of `directions`."""
        variance = self.spread**2 @ directions.T**2 + self._tied_variance(directions)
        return self.mean @ directions.T, variance

    def average_tie(self, mass: Array) -> Array:
        """Rows T such that TᵀT is the sum of mass × tie @ tieᵀ over the batch."""
        return (self.tie.mT * np.sqrt(mass)[:, None, None]).reshape(-1, self.frame.columns)

    def root(self) -> Array:
        """At the first of the K values, the matrix that undoes `whiten`: x = mean + root @ e."""
        root = np.diag(self.spread[0])
        root[:, self.tied] = self.tie[0]
        return root

    def whiten(self, coordinates: Array) -> Array:
        """Map one x for each of the K values to what is Normal(0, I) if x has this posterior."""
        centred, spread = coordinates - self.mean, self.spread.copy()
        if self.tie.size:
            standard = np.linalg.solve(self.tie[:, self.tied], centred[:, self.tied, None])
            centred -= (self.tie @ standard)[:, :, 0]
            centred[:, self.tied], spread[:, self.tied] = standard[:, :, 0], 1.0
        return centred / spread

    def _tied_variance(self, directions: Array | None) -> Array | float:
        return np.asarray(((self.tie if directions is None else directions @ self.tie) ** 2).sum(2))

    def _prior_sds(self) -> Array:
        """Each coordinate's, as (K, M). A flat one gets the noise sd, which is its posterior's."""
        sds = np.ones((len(self.noise_sd), self.frame.columns))
        for name, sd in self.sds.items():
            for part in self.frame.scaled_by(name):
                sds[:, part] = sd
        return sds


class Solver(ABC):
    """One model's rows and prior blocks, prepared for any values of its hyperparameters."""

    frame: Frame
    slow_scale: str | None = None  # each new value of it is costly, so a search varies it least

    @abstractmethod
    def given(self, sds: Sds) -> Gaussians:
        """The posterior at K values of the sds. Split a large K with `batches` first."""

    @property
    @abstractmethod
    def numbers_each(self) -> int:
        """About how many numbers `given` holds for one value."""

    def batches(self, sds: Mapping[str, Array]) -> Sequence[slice | Indices]:
        """Split K values into sets whose posteriors are cheap together, and fit in memory."""
        return in_parts(len(sds[NOISE]), self.numbers_each, 500_000)

    def log_evidence(self, sds: Sds) -> Array:
        """log p(t | sds) (PRML 3.86), in the shape to which the sds broadcast."""
        arrays = np.broadcast_arrays(*sds.values())
        flat = {name: values.ravel() for name, values in zip(sds, arrays, strict=True)}
        heights = np.empty(arrays[0].size)
        with np.errstate(over="ignore"):
            for part in self._evidence_batches(flat):
                progress.require_time()
                heights[part] = self.given(sds_at(flat, part)).log_evidence
        return heights.reshape(arrays[0].shape)

    def _evidence_batches(self, sds: Mapping[str, Array]) -> Sequence[slice | Indices]:
        return self.batches(sds)


def sds_at(sds: Mapping[str, Array], part: slice | Indices | int) -> dict[str, Array]:
    """Of K values of each sd, those at these positions."""
    return {name: values[part] for name, values in sds.items()}

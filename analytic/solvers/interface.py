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
from analytic.spec.arrays import Array, Design, Indices, in_parts
from analytic.spec.blocks import NOISE
from analytic.spec.correlations import Correlated

type Sds = Mapping[str, ArrayLike]  # each scale's sd and each correlation, or K of them, by name


class Gaussians(ABC):
    """The posterior of x at each of K values."""

    def __init__(self, frame: Frame, sds: Sds) -> None:
        self.frame = frame
        self.sds = {name: np.asarray(sd, dtype=float).reshape(-1, 1) for name, sd in sds.items()}
        self.noise_sd = self.sds[NOISE]

    @abstractmethod
    def evidence_terms(self) -> tuple[Array, Array]:
        """log det C and tᵀC⁻¹t, where t is what the flat columns leave of the targets."""

    @property
    def log_evidence(self) -> Array:
        log_det, squares = self.evidence_terms()
        return self.frame.log_constant - (log_det + squares) / 2

    @property
    @abstractmethod
    def mean(self) -> Array:
        """Of shape (K, M)."""

    @property
    @abstractmethod
    def variance(self) -> Array:
        """Of shape (K, M)."""

    @property
    @abstractmethod
    def misfit(self) -> Array:
        """‖t − Φm‖², where m is the mean."""

    @abstractmethod
    def along(self, directions: Design) -> tuple[Array, Array]:
        """The mean and variance of x @ direction, for each row of `directions`."""

    @abstractmethod
    def whiten(self, coordinates: Array) -> Array:
        """Map one x for each of the K values to what is Normal(0, I) if x has this posterior."""

    @abstractmethod
    def determined(self) -> dict[str | None, Array]:
        """MacKay's γ (PRML 3.91) of each of the frame's groups: the weights that the data fixes."""

    # The rest are for a single value of the hyperparameters.

    @abstractmethod
    def at(self, normals: Array) -> Array:
        """The x that `whiten` maps to each of these rows."""

    def root(self) -> Array:
        """The M × M matrix that undoes `whiten`: x = mean + root @ e."""
        return np.asarray((self.at(np.eye(self.frame.columns)) - self.mean).T)

    @abstractmethod
    def level_products(self, term: Correlated) -> Array:
        """The sum over the term's levels of E[bbᵀ], where b holds a level's k effects."""

    def effective_count(self) -> float:
        """γ of all the weights together."""
        return float(sum(share[0] for share in self.determined().values()) + self.frame.flat_count)


class Solver(ABC):
    """One model's rows and prior blocks, prepared for any values of its hyperparameters."""

    frame: Frame
    is_sparse = False  # it has many levels, so nothing of size M × M may be built for each node
    slow_scale: str | None = None  # each new value of it is costly, so a search varies it least

    @abstractmethod
    def given(self, sds: Sds) -> Gaussians:
        """The posterior at K values of the sds. Split a large K with `batches` first."""

    @property
    @abstractmethod
    def numbers_each(self) -> int:
        """About how many numbers `given` holds for one value."""

    @property
    def work(self) -> float:
        """About how many nanoseconds the evidence takes at one value, if the model is large."""
        return float(self.frame.columns**3 / 10)

    @property
    def is_costly(self) -> bool:
        """Whether searches and integrals must be sparing with it."""
        return False

    def batches(self, sds: Mapping[str, Array]) -> Sequence[slice | Indices]:
        """Split K values into sets whose posteriors are cheap together, and fit in memory."""
        return in_parts(len(sds[NOISE]), self.numbers_each, 500_000)

    def log_evidence(self, sds: Sds) -> Array:
        """log p(t | sds) (PRML 3.86), in the shape to which the sds broadcast."""
        log_det, squares = self.evidence_terms(sds)
        return np.asarray(self.frame.log_constant - (log_det + squares) / 2)

    def evidence_terms(self, sds: Sds) -> tuple[Array, Array]:
        """Those of `Gaussians`, for any number of values."""
        arrays = np.broadcast_arrays(*sds.values())
        flat = {name: values.ravel() for name, values in zip(sds, arrays, strict=True)}
        log_det, squares = np.empty((2, arrays[0].size))
        with np.errstate(over="ignore"):
            for part in self._evidence_batches(flat):
                progress.require_time()
                log_det[part], squares[part] = self.given(sds_at(flat, part)).evidence_terms()
        return log_det.reshape(arrays[0].shape), squares.reshape(arrays[0].shape)

    def _evidence_batches(self, sds: Mapping[str, Array]) -> Sequence[slice | Indices]:
        return self.batches(sds)


def sds_at(sds: Mapping[str, Array], part: slice | Indices | int) -> dict[str, Array]:
    """Of K values of each sd, those at these positions."""
    return {name: values[part] for name, values in sds.items()}

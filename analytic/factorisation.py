"""Singular values and rank decisions that do not depend on the columns' units."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from analytic.spec.arrays import Array, Indices

# The ordinary SVD errs by rounding × the largest value, so up to here it keeps eleven digits.
_WELL_CONDITIONED = 1e5


@dataclass(frozen=True, eq=False)
class Svd:
    """matrix = left[:, :rank] @ diag(values) @ right[:, :rank].T; left and right are square."""

    left: Array
    values: Array
    right: Array

    @property
    def rank(self) -> int:
        return len(self.values)

    @property
    def row_space(self) -> Array:
        return self.right[:, : self.rank]

    @property
    def null_space(self) -> Array:
        return self.right[:, self.rank :]


def svd(matrix: Array, norms: Array, rounding: float) -> Svd:
    """Decompose `matrix`, whose columns are known to `rounding` times their original `norms`."""
    rows, columns = matrix.shape
    if matrix.size == 0:
        return Svd(np.eye(rows), np.empty(0), np.eye(columns))
    # SciPy's, like the QR before it: NumPy has its own BLAS threads, which would compete.
    left, values, right = scipy.linalg.svd(matrix, check_finite=False)
    if values[-1] * _WELL_CONDITIONED > max(values[0], norms.max()):
        return Svd(left, values, right.T)

    units = np.where(norms > 0, norms, 1.0)
    left, triangle, order = scipy.linalg.qr(matrix / units, pivoting=True)
    rank = int((np.abs(np.diag(triangle)) > rounding).sum())
    if rank == 0:
        return Svd(left, np.empty(0), np.eye(columns))
    # Jacobi's SVD keeps the small values' digits however the columns are scaled (Drmač and
    # Veselić, 2008). joba=2 asks for that, and jobu=1 for the null space as well.
    kept = triangle[:rank, np.argsort(order)] * units
    values, right, turn, work, _, failed = scipy.linalg.lapack.dgejsv(
        kept.T, joba=2, jobu=1, jobv=0, jobr=0, jobt=0, jobp=0
    )
    if failed:
        raise np.linalg.LinAlgError("Jacobi's SVD did not converge.")
    left[:, :rank] = left[:, :rank] @ turn
    return Svd(left, values * (work[0] / work[1]), right)


def dependent_columns(matrix: Array, rounding: float) -> Indices:
    """The columns that take part in some linear dependency."""
    norms = np.linalg.norm(matrix, axis=0)
    null_space = scipy.linalg.null_space(matrix / np.where(norms > 0, norms, 1.0), rcond=rounding)
    return np.flatnonzero(np.linalg.norm(null_space, axis=1) > 1e-6)

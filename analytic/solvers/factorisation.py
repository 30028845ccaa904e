"""Singular values and rank decisions that do not depend on the columns' units."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from analytic.spec.arrays import Array, Indices

# The ordinary SVD errs by rounding × the largest value, so up to here it keeps eleven digits.
_WELL_CONDITIONED = 1e5
_MANY = 100  # columns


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
    if not (is_used := norms > 0).all():  # as of a pruned weight, or a level with no rows
        found, right = svd(matrix[:, is_used], norms[is_used], rounding), np.zeros((columns,) * 2)
        right[is_used, : is_used.sum()] = found.right
        right[~is_used, is_used.sum() :] = np.eye((~is_used).sum())
        return Svd(found.left, found.values, right)
    if columns >= _MANY and (quick := _by_eigenvectors(matrix, norms)):
        return quick
    # SciPy's, like the QR before it: NumPy has its own BLAS threads, which would compete.
    left, values, right = scipy.linalg.svd(matrix, check_finite=False)
    # A clean gap, as where a flat intercept takes one dimension from a group, settles the rank.
    sizeable = values[values > rounding * norms.min() / 4]
    least = norms.min(initial=sizeable.min(initial=np.inf))  # a wide matrix may hide a tiny column
    if least * _WELL_CONDITIONED > max(values[0], norms.max()):
        return Svd(left, sizeable, right.T)

    left, triangle, order = scipy.linalg.qr(matrix / norms, pivoting=True)
    rank = int((np.abs(np.diag(triangle)) > rounding).sum())
    if rank == 0:
        return Svd(left, np.empty(0), np.eye(columns))
    kept = triangle[:rank, np.argsort(order)] * norms
    right, values, turn = _jacobi(kept.T)
    left[:, :rank] = left[:, :rank] @ turn
    return Svd(left, values, _polished(right, turn.T @ kept, values))


def _by_eigenvectors(matrix: Array, norms: Array) -> Svd | None:
    """Twice as fast, for a square matrix over rows of zeros whose condition is surely under 100."""
    rows, size = matrix.shape
    if rows < size or matrix[size:].any() or not 1e-100 < norms.max() < 1e100:
        return None
    gram = scipy.linalg.blas.dsyrk(1.0, matrix[:size].T)  # its upper half
    sizes = np.abs(gram)
    largest = max((sizes.sum(0) + sizes.sum(1)).max(), norms.max() ** 2)  # over every eigenvalue
    if scipy.linalg.lapack.dpotrf(gram - 1e-4 * largest * np.eye(size))[1]:
        return None
    squares, right = scipy.linalg.eigh(gram, lower=False, driver="evd", check_finite=False)
    values, right, left = np.sqrt(squares[::-1]), right[:, ::-1], np.eye(rows)
    left[:size, :size] = scipy.linalg.blas.dgemm(1.0, matrix[:size], right) / values
    return Svd(left, values, right)


def graded_svd(matrix: Array) -> Svd:
    """Decompose a square matrix of full rank, whose columns may differ in size by any factor."""
    left, values, right = scipy.linalg.svd(matrix, check_finite=False)  # one BLAS, as in `svd`
    if values[-1] * _WELL_CONDITIONED > values[0]:
        return Svd(left, values, right.T)
    return Svd(*_jacobi(matrix))


def _jacobi(matrix: Array) -> tuple[Array, Array, Array]:
    """Jacobi's SVD keeps the small values' digits however the columns are scaled.

    See Drmač and Veselić (2008). joba=2 asks for that, and jobu=1 for all the left vectors.
    """
    values, left, right, work, _, failed = scipy.linalg.lapack.dgejsv(
        matrix, joba=2, jobu=1, jobv=0, jobr=0, jobt=0, jobp=0
    )
    if failed:
        raise np.linalg.LinAlgError("Jacobi's SVD did not converge.")
    return left, values * (work[0] / work[1]), right


def _polished(right: Array, turned: Array, values: Array) -> Array:
    """Make the tiny entries of the right vectors right, beside the size of their own columns.

    They come out to 1e-16 absolutely, and a column of size 1e16 multiplies that. So take from each
    vector what still leaks into a far larger singular value, and then restore orthogonality.
    """
    rank, size = turned.shape
    far_smaller = np.append(values, np.zeros(size - rank)) < values[:, None] / _WELL_CONDITIONED
    norms = np.linalg.norm(turned, axis=0)
    passes = math.ceil(math.log10(values[0] / min(values[-1], norms[norms > 0].min())) / 12)
    for _ in range(passes):
        right = right - right[:, :rank] @ (far_smaller * (turned @ right) / values[:, None])
        right[:, :rank] -= right @ (far_smaller * (right[:, :rank].T @ right)).T
    return right


def dependent_columns(matrix: Array, rounding: float) -> Indices:
    """The columns that take part in some linear dependency."""
    norms = np.linalg.norm(matrix, axis=0)
    null_space = scipy.linalg.null_space(matrix / np.where(norms > 0, norms, 1.0), rcond=rounding)
    return np.flatnonzero(np.linalg.norm(null_space, axis=1) > 1e-6)

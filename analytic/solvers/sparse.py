"""The sparse solver, for groups with many levels: one `Elimination` for each value of the scales.

Its time and memory grow in step with the rows and the nested levels, and with the cube and the
square of the number of other columns. It solves the normal equations, so it serves only where the
noise is not tiny beside the signal.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
import scipy

from analytic.solvers import stacks
from analytic.solvers.frame import KNOWN
from analytic.solvers.interface import Gaussians, Sds, Solver
from analytic.solvers.sparse_frame import SparseFrame
from analytic.spec.arrays import Array, Design, Indices, Sparse, in_parts
from analytic.spec.blocks import NOISE
from analytic.spec.correlations import Correlated
from analytic.spec.limits import EPSILON

_HOPELESS = 0.01  # rounding in the log evidence, past which none is given
_COSTLY = 2e6  # of `work`


class ByLevels(Solver):
    frame: SparseFrame
    is_sparse = True

    def __init__(self, frame: SparseFrame) -> None:
        self.frame = frame
        self._longest = {name: (frame.extremes(name) or [0.0])[0] for name in frame.parts}

    def given(self, sds: Sds) -> "Eliminated":
        return Eliminated(self, sds)

    def rounding(self, sds: Sds) -> Array:
        """About how far rounding moves the log evidence, and any variance beside its own size."""
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            signal = sum(np.square(np.multiply(sds[n], top)) for n, top in self._longest.items())
            return np.asarray(EPSILON * (signal + self.frame.size**2) / np.square(sds[NOISE]))

    @property
    def numbers_each(self) -> int:
        return self.frame.packing.size + 4 * self.frame.columns

    @property
    def work(self) -> float:
        frame = self.frame
        outer = frame.packing.size - frame.border_size**2
        return frame.lead.work + frame.border_size**2 * (frame.border_size / 100 + 4) + 10 * outer

    @property
    def is_costly(self) -> bool:
        return self.work > _COSTLY

    def _evidence_batches(self, sds: Mapping[str, Array]) -> Sequence[slice | Indices]:
        """Small enough to stay in the processor's cache."""
        return in_parts(len(sds[NOISE]), self.frame.packing.size + self.frame.lead.gram.size, 2**17)


class Eliminated(Gaussians):
    frame: SparseFrame

    @np.errstate(all="ignore")
    def __init__(self, solver: ByLevels, sds: Sds) -> None:
        super().__init__(frame := solver.frame, sds)
        values = {name: value[:, 0] for name, value in self.sds.items()}
        self._values, self._sd = values, values[NOISE]
        self.rounding = solver.rounding(values)
        ratios = values | {name: values[name] / self._sd for name in frame.parts}
        penalty = self.noise_sd[:, :, None] ** 2 * (frame.prior_rows.T @ frame.prior_rows)
        self._found = frame.eliminated(ratios, penalty)

    def evidence_terms(self) -> tuple[Array, Array]:
        rows = self.frame.free_rows - len(self.frame.prior_rows)
        log_det = self._found.log_det + 2 * rows * np.log(self._sd)
        squares = self._found.squares / self._sd**2
        return np.where(self.rounding < _HOPELESS, log_det, np.nan), squares

    @cached_property
    def mean(self) -> Array:
        return self.at(np.zeros((len(self._sd), self.frame.columns)))

    @cached_property
    def variance(self) -> Array:
        return self.along(scipy.sparse.eye_array(self.frame.columns, format="csr"))[1]

    @property
    def misfit(self) -> Array:
        residuals = self.frame.targets[:, None] - self.frame.design @ self.mean.T
        return np.asarray((residuals**2).sum(0))

    def at(self, normals: Array) -> Array:
        found, noise = self._found, normals.T * self._sd
        points = np.full((len(noise) + 1, len(normals)), -1.0)
        sides = noise[found.border] + found.factor[:, -1, :-1].T
        points[found.border] = found.times_root(_solved(found.factor, sides))
        for levels in reversed(found.levels):
            pull = levels.pull(points)
            standard = pull + noise[levels.part].reshape(pull.shape)
            effects = stacks.applied(stacks.transposed(levels.spread), standard)
            points[levels.part] = effects.reshape(-1, len(normals))
        return points[:-1].T

    def whiten(self, coordinates: Array) -> Array:
        found, points = self._found, np.vstack([coordinates.T, -np.ones(len(coordinates))])
        noise = np.empty((self.frame.columns, len(coordinates)))
        standard = found.times_root(points[found.border].copy(), undo=True)
        standard = np.vstack([standard, points[-1]]).T
        noise[found.border] = np.einsum("...i,...ij->j...", standard, found.factor)[:-1]
        for levels in found.levels:
            pull = levels.pull(points)
            effects = points[levels.part].reshape(pull.shape)
            standard = stacks.applied(stacks.inverted(levels.root), effects)
            own = stacks.applied(stacks.transposed(levels.lowers), standard) - pull
            noise[levels.part] = own.reshape(-1, len(coordinates))
        return np.asarray((noise / self._sd).T)

    def along(self, directions: Design) -> tuple[Array, Array]:
        variance = np.zeros((len(self._sd), directions.shape[0]))
        for row, (of_levels, left, root) in zip(variance, self.roots(directions), strict=True):
            for one in of_levels:
                row += scipy.sparse.csr_array(
                    (one.data**2, one.indices, one.indptr), one.shape
                ).sum(1)
            for part in in_parts(*left.shape):
                image = (left[part] if left.shape[0] > part.stop or part.start else left) @ root
                row[part] += np.vecdot(image, image)
        return np.asarray((directions @ self.mean.T).T), variance * self.noise_sd**2

    def roots(self, directions: Design) -> Iterator[tuple[list[Sparse], Sparse, Array]]:
        """At each value, a root of the covariance along the directions, over the noise sd.

        Its columns come as a sparse matrix for each factor, and then as a product, left @ root.
        """
        found, size = self._found, self.frame.columns + 1
        whole = scipy.sparse.csr_array(directions)
        whole.resize(whole.shape[0], size)  # the targets have a column in each coupling
        split = whole[:, found.levels[0].part], whole[:, found.levels[0].part.stop :]
        for node, factor in enumerate(found.factor):
            (own, left), of_levels = split, list[Sparse]()
            for levels in found.levels:
                spread, coupling = levels.matrices(node, size)
                if of_levels:
                    own, left = left[:, : spread.shape[0]], left[:, spread.shape[0] :]
                of_levels.append(own @ spread.T)
                left = left - of_levels[-1] @ spread @ coupling
            root = np.zeros((len(factor), len(factor) - 1))
            if len(factor) > 1:
                root[:-1] = scipy.linalg.lapack.dtrtri(factor[:-1, :-1].T)[0]
            yield of_levels, left, found.times_root(root, node=node)

    def determined(self) -> dict[str | None, Array]:
        frame, found = self.frame, dict[str | None, Array]()
        for name, part in frame.parts.items():
            found[name] = (1 - self.variance[:, part] / self.sds[name] ** 2).sum(1)
        for term, parts in frame.correlated:
            root = term.root(self._values)
            shares = np.linalg.solve(root @ root.mT, self._covariances(parts))
            levels = parts[0].stop - parts[0].start
            found |= {name: levels - shares[:, i, i] for i, name in enumerate(term.scales)}
        known = np.zeros((len(frame.prior_rows), frame.columns))
        known[:, frame.plain] = frame.prior_rows[:, :-1]
        return found | {KNOWN: (1 - self.along(known)[1]).sum(1)}

    def level_products(self, term: Correlated) -> Array:
        parts = [self.frame.parts[name] for name in term.scales]
        means = np.array([self.mean[0, part] for part in parts])
        return np.asarray(means @ means.T + self._covariances(parts)[0])

    def _covariances(self, parts: Sequence[slice]) -> Array:
        """Of these k effects, summed over the levels, as (K, k, k)."""
        units = scipy.sparse.eye_array(self.frame.columns, format="csr")
        sds = np.sqrt([self.variance[:, part].sum(1) for part in parts])
        found = np.einsum("ik,jk->kij", sds, sds)
        for i, j in combinations(range(len(parts)), 2):
            one, other = units[parts[i]] / sds[i].mean(), units[parts[j]] / sds[j].mean()
            excess = (self.along(one + other)[1] - self.along(one - other)[1]).sum(1)
            found[:, i, j] = found[:, j, i] = excess * sds[i].mean() * sds[j].mean() / 4
        return np.asarray(found)


def _solved(factors: Array, sides: Array) -> Array:
    """L⁻ᵀ @ sides, with a column for each of the K factors, or any number for a single one."""
    each = np.split(sides, len(factors), axis=1)
    return np.hstack([
        scipy.linalg.solve_triangular(factor[:-1, :-1].T, own, check_finite=False)
        for factor, own in zip(factors, each, strict=True)
    ])  # fmt: skip

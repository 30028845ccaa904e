"""Rotate the summarised rows once, so that any pair of scales then costs almost nothing.

Flat columns are projected out. The rest form two groups: those that share the weight sd, and those
with their own Normal prior, rescaled to sd 1. An SVD makes the larger ("major") group diagonal, and
the smaller ("minor") one, usually empty, stays as a few dense columns:

    projected = singular * major + coupling @ minor + noise

The weights are `offset + loadings @ x`. The coordinates x hold, in order, the major and the minor
directions that the data informs, those it does not (shared, then own), and the flat ones.

With many columns in both groups, dense algebra at every pair of scales is too slow for a search. A
"sliced" spectrum then takes the own priors as major, and makes the rest diagonal for each noise sd.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from analytic.factorisation import Svd, dependent_columns, graded_svd, svd
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError, listed
from analytic.spec.limits import EPSILON
from analytic.spec.model import Model
from analytic.spec.priors import Flat, Normal

_MANY = 16  # columns in the smaller group, from which slices repay their cost
_MOST_SLICED_NUMBERS = 50_000_000


class Slice(NamedTuple):
    """The SVD of the coupling, with each row divided by its sd at one noise sd."""

    values: Array
    axes: Array
    projected: Array  # the targets, along the left vectors
    residual_squares: float  # and beyond them


class Spectrum:
    def __init__(self, model: Model, *, for_search: bool = False) -> None:
        summary = model.summary
        design, targets = summary.factor[:, :-1], summary.factor[:, -1]
        self.columns, self.count = summary.columns, summary.count
        self._flat = model.columns_with(Flat)
        self._shared, self._own = model.columns_with(None), model.columns_with(Normal)
        self._prior_mean, self._prior_sd = model.own_moments()
        self.flat_count, self.shared_count = len(self._flat), len(self._shared)

        # Everything is measured from the prior mean, in prior sds.
        size = np.linalg.norm(targets)
        targets, design = targets - design @ self._prior_mean, design * self._prior_sd
        self._norms = np.linalg.norm(design, axis=0)
        self._rounding = 4 * summary.rounding

        design, targets = self._project_out_flat(design, targets, model)
        self.shared, self.own = (
            svd(design[:, group], self._norms[group], self._rounding)
            for group in (self._shared, self._own)
        )
        self.is_sliced = for_search and self._repays_slicing()
        self.shared_is_major = len(self._shared) >= len(self._own) and not self.is_sliced
        self._slices: dict[float, Slice] = {}
        self._diagonalise(design, targets)
        self._map_to_weights()
        self._recognise_exact_fits(targets, float(size))

        self.free_rows = self.count - self.flat_count
        self.residual_rows = self.free_rows - len(self.projected)
        self.log_constant = (
            -self.free_rows / 2 * math.log(2 * math.pi)
            - float(np.log(np.abs(np.diag(self._flat_rows[:, self._flat]))).sum())
            - (summary.log_row_sd or 0.0)
        )

    @property
    def major(self) -> Svd:
        return self.shared if self.shared_is_major else self.own

    @property
    def minor(self) -> Svd:
        return self.own if self.shared_is_major else self.shared

    @property
    def is_shared(self) -> np.ndarray:
        """Which coordinates belong to the shared columns."""
        kinds = [self.shared_is_major, not self.shared_is_major, True, False, False]
        return np.repeat(kinds, self.part_sizes)

    @property
    def part_sizes(self) -> list[int]:
        unseen = [group.null_space.shape[1] for group in (self.shared, self.own)]
        return [self.major.rank, self.minor.rank, *unseen, self.flat_count]

    def coordinates(self, weights: Array) -> Array:
        """Invert `offset + loadings @ x`, for each row of `weights`."""
        centred = (weights - self._prior_mean) / self._prior_sd
        return np.hstack([centred @ self._axes, centred @ self._flat_rows.T - self._flat_targets])

    def rotate_rows(self, rows: Array) -> Array:
        """Carry vectors over the factor's rows to the diagonal rows and, after them, the rest."""
        return (rows @ self._flat_rotation)[:, self.flat_count :] @ self._rotation

    def slice(self, noise_sd: float) -> Slice:
        if noise_sd not in self._slices:
            if len(self._slices) * self.minor.rank**2 > _MOST_SLICED_NUMBERS:
                self._slices.clear()
            rows = np.column_stack([self.coupling, self.projected])
            # The last rows weigh most, and Householder QR is accurate when those come first.
            rows = (rows / np.hypot(self.singular, noise_sd)[:, None])[::-1]
            factor, size = np.linalg.qr(rows, mode="r"), self.minor.rank
            found = graded_svd(factor[:size, :size].T)
            along, beyond = factor[:size, -1] @ found.right, factor[size:, -1]
            self._slices[noise_sd] = Slice(found.values, found.left, along, float(beyond @ beyond))
        return self._slices[noise_sd]

    def _repays_slicing(self) -> bool:
        shared, own = self.shared, self.own
        is_many = min(shared.rank, own.rank) >= _MANY and 5 * own.rank >= shared.rank
        # Slices are graded by row. Graded by column as well, their SVD would not be reliable.
        return is_many and bool(shared.values[0] < 1e8 * shared.values[-1])

    def _project_out_flat(self, design: Array, targets: Array, model: Model) -> tuple[Array, Array]:
        flat, count = self._flat, self.flat_count
        self._flat_rotation = np.eye(len(design))
        if count:
            tied = dependent_columns(design[:, flat], self._rounding)
            if len(tied):
                names = listed(model.names[j] for j in flat[tied])
                raise InputError(
                    f"The posterior is improper: the columns {names} "
                    "have flat priors, and are zero, duplicates or combinations of one another in "
                    f"these {self.count:,} rows. Remove one, or give them a proper prior."
                )
            self._flat_rotation = np.linalg.qr(design[:, flat], mode="complete").Q
            design, targets = self._flat_rotation.T @ design, self._flat_rotation.T @ targets
        self._flat_rows, self._flat_targets = design[:count], targets[:count]
        return design[count:], targets[count:]

    def _diagonalise(self, design: Array, targets: Array) -> None:
        major, minor = self.major, self.minor
        columns = self._own if self.shared_is_major else self._shared
        rotation, informed = major.left, major.rank
        if minor.rank:
            rest = rotation[:, informed:]
            beyond = svd(rest.T @ design[:, columns], self._norms[columns], self._rounding)
            rotation = np.hstack([rotation[:, :informed], rest @ beyond.left])
            informed += beyond.rank
        rotated = rotation.T @ targets
        self._rotation = rotation
        self.projected, self.residual = rotated[:informed], rotated[informed:]
        self.singular = np.concatenate([major.values, np.zeros(informed - major.rank)])
        self.coupling = rotation[:, :informed].T @ (minor.left[:, : minor.rank] * minor.values)

    def _map_to_weights(self) -> None:
        shared, own = (self._shared, self.shared), (self._own, self.own)
        ordered = [shared, own] if self.shared_is_major else [own, shared]
        parts = [(columns, group.row_space) for columns, group in ordered]
        parts += [(columns, group.null_space) for columns, group in (shared, own)]
        proper = self.columns - self.flat_count
        loadings, start = np.zeros((self.columns, self.columns)), 0
        for columns, axes in parts:
            loadings[columns, start : start + axes.shape[1]] = axes
            start += axes.shape[1]
        self._axes = loadings[:, :proper].copy()
        self.offset = self._prior_mean.copy()
        if self.flat_count:
            triangle = self._flat_rows[:, self._flat]
            pulls = np.hstack([-self._flat_rows @ self._axes, np.eye(self.flat_count)])
            loadings[self._flat] = scipy.linalg.solve_triangular(triangle, pulls)
            self.offset[self._flat] = scipy.linalg.solve_triangular(triangle, self._flat_targets)
        self.loadings = loadings * self._prior_sd[:, None]

    def _recognise_exact_fits(self, targets: Array, size: float) -> None:
        """Set to zero what is only rounding, so that an exact fit is treated as one."""
        rank = self.major.rank
        minor = np.zeros(self.minor.rank)
        if len(self.projected) > rank:
            minor = np.linalg.lstsq(self.coupling[rank:], self.projected[rank:])[0]
        major = (self.projected - self.coupling @ minor)[:rank] / self.major.values
        fitted = self.offset + self.loadings[:, : rank + len(minor)] @ np.append(major, minor)
        # Terms that cancel leave more rounding than the targets' own size suggests.
        terms = float(np.abs(fitted / self._prior_sd) @ self._norms)
        floor = EPSILON * (4 + math.sqrt(self.columns)) * (size + min(terms, 1e3 * size))
        self.least_noise_sd = floor / math.sqrt(self.count)
        self.fits_without_shared = bool(
            np.linalg.norm(targets @ self.own.left[:, self.own.rank :]) <= floor
        )
        if np.linalg.norm(self.residual) <= floor:
            self.residual = np.zeros_like(self.residual)
        if np.linalg.norm(targets) <= floor:
            self.projected = np.zeros_like(self.projected)
        self.residual_squares = float(self.residual @ self.residual)
        self.size = math.sqrt(self.projected @ self.projected + self.residual_squares)

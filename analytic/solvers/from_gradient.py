"""The solver for a model that is known only by its log density and gradient.

The unknowns split into w, in which the log density is quadratic, and θ. Differences of a
quadratic's gradient are exactly its precision, so M + 2 gradients give p(t, θ) and the Gaussian of
w. They are taken along the axes of a nearby Gaussian, so that the precision is well conditioned.
"""

import contextlib
import math
from dataclasses import dataclass

import numpy as np

from analytic.solvers.quadratic import Differentiable
from analytic.spec.arrays import Array, Indices, in_parts

_LEAST_PIVOT = 1e-11  # beside its diagonal entry; a smaller one keeps under five digits
_SETTLED = 1e-3  # what a second Newton step may add to the log density


class FlatDirection(Exception):
    """The density does not fall along a combination of the unknowns. It holds their positions."""


@dataclass(frozen=True, eq=False)
class GaussianLaws:
    """At each of K values of θ: w = mean + root @ e, with e ~ Normal(0, I)."""

    log_joint: Array  # log p(t, θ); NaN where it could not be computed
    peak: Array  # the log density at the mean
    points: Array  # (K, D): θ, and the mean of w
    root: Array  # (K, M, M)


class FromGradient:
    def __init__(self, density: Differentiable, gaussian: Indices, near: Array) -> None:
        """`gaussian` has the positions of w among the D unknowns. `near` is a typical point."""
        self.density, self.gaussian = density, gaussian
        self.others = np.setdiff1d(np.arange(len(near)), gaussian)
        self._centre, self._axes = near[gaussian], np.eye(len(gaussian))
        if len(gaussian):
            self._recentre(near[self.others])

    @property
    def cost(self) -> int:
        """The gradients that one value of θ takes."""
        return len(self.gaussian) + 2 if len(self.gaussian) else 1

    def batches(self, count: int, width: int = 0) -> list[slice]:
        """Parts of `count` values, small enough to hold `width` more numbers for each gradient."""
        return in_parts(count, self.cost * (len(self.others) + len(self.gaussian) + width))

    @np.errstate(all="ignore")
    def given(self, theta: Array) -> GaussianLaws:
        size, points = len(self.gaussian), self._points(theta)
        if not size:
            heights = self.density(points)[0]
            return GaussianLaws(heights, heights, points, np.empty((len(theta), 0, 0)))
        at_centre, slope, precision = self._quadratic(points)
        factor, is_usable = _cholesky(precision)
        inverse = np.linalg.inv(factor)
        root = self._axes @ inverse.mT
        points[:, self.gaussian] += np.matvec(root, np.matvec(inverse, slope))
        peak, gradient = self.density(points)
        rest = np.vecmat(gradient[:, self.gaussian], root)
        points[:, self.gaussian] += np.matvec(root, rest)
        gain = (rest**2).sum(1) / 2
        log_volume = self._log_volume - np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(1)
        log_joint = np.where(is_usable & (gain < _SETTLED), peak + gain + log_volume, np.nan)
        log_joint[np.isneginf(at_centre) & ~np.isfinite(peak)] = -np.inf
        return GaussianLaws(log_joint, peak + gain, points, root)

    def log_joint(self, theta: Array) -> Array:
        """log p(t, θ), for K values of θ."""
        return np.concatenate([self.given(theta[p]).log_joint for p in self.batches(len(theta))])

    @np.errstate(all="ignore")
    def gradient(self, theta: Array) -> Array:
        """Of `log_joint`, at one θ. It is the mean over w of the log density's (Fisher's identity).

        That gradient is quadratic in w, so its values one sd along each axis give its mean exactly.
        """
        given = self.given(theta[None])
        root = given.root[0].T
        at = self.moved(given.points, np.vstack([np.zeros(len(root)), root, -root])[None])[0]
        slopes = self.density(at)[1][:, self.others]
        return np.asarray(slopes[0] + (slopes[1:] - slopes[0]).sum(0) / 2)

    def moved(self, points: Array, steps: Array) -> Array:
        """Each of K points after each of its R steps in w, as (K, R, D)."""
        found = np.repeat(points[:, None], steps.shape[-2], axis=1)
        found[:, :, self.gaussian] += steps
        return found

    def _points(self, theta: Array) -> Array:
        points = np.empty((len(theta), len(self.others) + len(self.gaussian)))
        points[:, self.others], points[:, self.gaussian] = theta, self._centre
        return points

    def _quadratic(self, points: Array) -> tuple[Array, Array, Array]:
        """The log density at the centre, and its slope and precision along the axes."""
        at = self.moved(points, np.vstack([0 * self._centre, self._axes.T]))
        heights, gradients = self.density(at.reshape(-1, at.shape[-1]))
        slopes = (gradients[:, self.gaussian] @ self._axes).reshape(*at.shape[:2], -1)
        precision = slopes[:, :1] - slopes[:, 1:]
        return heights[:: at.shape[1]], slopes[:, 0], (precision + precision.mT) / 2

    @np.errstate(all="ignore")
    def _recentre(self, theta: Array) -> None:
        """The first pass copes with any units. The second sees what was too weak for it."""
        units = np.ones(len(self.gaussian))
        for is_first, least in ((True, 1e-12), (False, 1e-7)):
            _, [slope], [precision] = self._quadratic(self._points(theta[None]))
            before, units = units, np.sqrt(np.diag(precision)) if is_first else np.ones(len(slope))
            if not (is_held := np.isfinite(precision).all(0) & (units > 0)).all():
                raise FlatDirection(self.gaussian[~is_held])
            values, vectors = np.linalg.eigh(precision / np.outer(units, units))
            if values[0] < (-1e-6 if is_first else least):
                loadings = np.abs(self._axes @ vectors[:, 0]) * before
                raise FlatDirection(self.gaussian[loadings > 0.01 * loadings.max()])
            turn = vectors / np.sqrt(np.maximum(values, least)) / units[:, None]
            self._axes = self._axes @ turn
            self._centre = self._centre + self._axes @ (slope @ turn)
        log_det = np.linalg.slogdet(self._axes).logabsdet
        self._log_volume = len(self.gaussian) / 2 * math.log(2 * math.pi) + log_det


def _cholesky(precisions: Array) -> tuple[Array, np.ndarray]:
    """Each one's factor, or the identity, and whether it has one that can be trusted."""
    try:
        factors = np.linalg.cholesky(precisions).astype(float, copy=False)
    except np.linalg.LinAlgError:  # which one failure raises for the whole batch
        factors = np.full_like(precisions, np.nan)
        for factor, precision in zip(factors, precisions, strict=True):
            with contextlib.suppress(np.linalg.LinAlgError):
                factor[:] = np.linalg.cholesky(precision)
    pivots, diagonal = (np.diagonal(one, axis1=1, axis2=2) for one in (factors, precisions))
    is_usable = (pivots**2 > _LEAST_PIVOT * diagonal).all(1)
    factors[~is_usable] = np.eye(precisions.shape[-1])
    return factors, is_usable

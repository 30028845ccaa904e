"""The Wishart and the inverse Wishart: each entry's margin, and Bartlett's factor as the joint law.

See Gupta and Nagar, Matrix Variate Distributions, sections 3.3 and 3.4.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike

from analytic.results.marginals import GaussianMixture
from analytic.spec.arrays import Array
from comparisons.distributions.adapters import OldStyle
from comparisons.distributions.law import Constraint, Law
from comparisons.judge.reference import Reference
from comparisons.judge.scores import normal_score
from comparisons.matching.digits import Precision

_WISHART, _INVERSE = type(scipy.stats.wishart(1, 1)), type(scipy.stats.invwishart(1, 1))
_FINEST = 1e-3  # step of the quadrature, in normal scores


def law_of(exact: Any) -> Law | None:
    if not isinstance(exact, _WISHART | _INVERSE):
        return None
    is_inverse, size = isinstance(exact, _INVERSE), exact.dim
    entry = partial(_inverse_entry if is_inverse else _entry, exact.df, exact.scale)
    margins = [entry(*sorted(index)) for index in np.ndindex(size, size)]
    scale = np.array2string(
        exact.scale, 999, formatter={"all": "{:.4g}".format}, threshold=16, edgeitems=2
    )
    description = f"(df={exact.df:g}, scale={' '.join(scale.split())})"
    if size == 1:
        return Law((), margins, description=description)
    whiten = partial(_bartlett, exact.df, exact.scale, is_inverse)
    constraint = Constraint("are not symmetric and positive definite", _is_no_covariance)
    return Law(
        (size, size),
        margins,
        whiten,
        constraint=constraint,
        can_whiten=_has_digits,
        description=description,
    )


@dataclass(frozen=True, eq=False, repr=False)
class _StudentMixture(GaussianMixture):
    df: float

    @cached_property
    def _components(self) -> tuple[Array, Array, Array]:
        return self.mass, self.means, self.sds

    def pdf(self, x: ArrayLike) -> Array:
        return self._average(x, lambda z: scipy.stats.t.pdf(z, self.df) / self.sds)

    def cdf(self, x: ArrayLike) -> Array:
        return self._average(x, lambda z: scipy.special.stdtr(self.df, z))

    def sf(self, x: ArrayLike) -> Array:
        return self._average(x, lambda z: scipy.special.stdtr(self.df, -z))


def _entry(df: float, scale: Array, i: int, j: int) -> Reference:
    """W_ii is a multiple of χ², and given it W_ij is normal."""
    diagonal = scipy.stats.chi2(df, scale=scale[i, i])
    if i == j:
        return OldStyle(diagonal)
    slope, left = scale[i, j] / scale[i, i], scale[j, j] - scale[i, j] ** 2 / scale[i, i]
    mass, nodes, error = _nodes(diagonal, left / scale[j, j])
    moments = df * scale[i, j], math.sqrt(df * (scale[i, j] ** 2 + scale[i, i] * scale[j, j]))
    return GaussianMixture(mass, slope * nodes, np.sqrt(left * nodes), moments, error)


def _inverse_entry(df: float, scale: Array, i: int, j: int) -> Reference:
    """Σ_ii is inverse gamma, and Σ_ij / Σ_ii is Student's t, independently of it."""
    own = df - len(scale) + 1
    diagonal = scipy.stats.invgamma(own / 2, scale=scale[i, i] / 2)
    if i == j:
        return OldStyle(diagonal)
    slope, left = scale[i, j] / scale[i, i], scale[j, j] - scale[i, j] ** 2 / scale[i, i]
    width = math.sqrt(left / scale[i, i] / (own + 1))
    mass, nodes, error = _nodes(diagonal, left / scale[j, j])
    mean, sd = slope * diagonal.mean() if own > 2 else math.nan, math.inf
    if own > 4:
        ratio_var = width**2 * (own + 1) / (own - 1)
        sd = math.sqrt(diagonal.moment(2) * ratio_var + slope**2 * diagonal.var())
    return _StudentMixture(mass, slope * nodes, width * nodes, (mean, sd), error, own + 1)


def _nodes(diagonal: Any, unexplained: float) -> tuple[Array, Array, float]:
    """Even in normal scores, and closer where the diagonal entry all but fixes the other."""
    wanted = math.sqrt(unexplained) / 20
    scores = np.arange(-7.5, 7.5, max(wanted, _FINEST))
    beyond, mass = scipy.special.ndtr(-np.abs(scores)), np.exp(-(scores**2) / 2)
    nodes = np.where(scores < 0, diagonal.ppf(beyond), diagonal.isf(beyond))
    return mass / mass.sum(), nodes.clip(1e-150, 1e150), _FINEST * (wanted < _FINEST / 10)


def _bartlett(df: float, scale: Array, is_inverse: bool, values: Array) -> Array:
    """With the scale divided out, W = AAᵀ for a triangular A with independent χ and normals."""
    unscale, size = np.linalg.inv(np.linalg.cholesky(scale)), len(scale)
    # Through eigenvalues, since rounding can leave a nearly singular draw with no Cholesky factor.
    variances, axes = np.linalg.eigh(unscale @ values @ unscale.T)
    variances = np.maximum(variances, 1e-15 * variances[..., -1:] + 1e-100)
    root = axes * variances[..., None, :] ** (-0.5 if is_inverse else 0.5)
    upper = np.linalg.qr(root.mT, mode="r")
    diagonal = np.diagonal(upper, axis1=-2, axis2=-1)
    above = (upper * np.sign(diagonal)[..., None])[(..., *np.triu_indices(size, 1))]
    chis = normal_score(scipy.stats.chi2.cdf(diagonal**2, df - np.arange(size)))
    return np.concatenate([chis, above], axis=-1)


def _has_digits(values: Array) -> bool:
    """A nearly singular draw that was saved with few digits has lost its factor."""
    draws = values[np.isfinite(values).all((2, 3))]
    is_short = Precision.of(draws).is_single
    return not is_short or bool((np.linalg.eigvalsh(draws / _units(draws))[:, 0] > 1e-5).all())


def _units(values: Array) -> Array:
    sds = np.sqrt(np.abs(np.diagonal(values, axis1=1, axis2=2))) + 1e-150
    return np.asarray(sds[:, :, None] * sds[:, None, :])


def _is_no_covariance(values: Array, rounding: Array) -> np.ndarray:
    units = _units(values)
    slack = np.linalg.norm(np.minimum(rounding / units, 1e3), axis=(1, 2)) + 1e-9
    is_lopsided = (np.abs(values - values.mT) > 2 * rounding + 1e-9 * units).any((1, 2))
    return np.asarray(is_lopsided | (np.linalg.eigvalsh(values / units)[:, 0] < -slack))

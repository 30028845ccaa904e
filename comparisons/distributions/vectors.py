"""The joint laws of SciPy's distributions of a vector."""

import math
from functools import partial
from typing import Any

import numpy as np
import scipy.stats

from analytic.results.marginals import GaussianMixture
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from comparisons.distributions.adapters import OldStyle
from comparisons.distributions.law import Constraint, Law
from comparisons.judge.reference import Reference
from comparisons.judge.scores import Quantity

_NORMAL = type(scipy.stats.multivariate_normal())
_STUDENT = type(scipy.stats.multivariate_t())
_DIRICHLET = type(scipy.stats.dirichlet([1, 1]))
_NORMAL_INVERSE_GAMMA = type(scipy.stats.normal_inverse_gamma())
_FLAT = 1e-10  # the largest eigenvalue of a correlation matrix that may be 0 but for rounding
_SIMPLEX = Constraint("do not sum to 1", lambda x, slack: np.abs(x.sum(-1) - 1) > slack.sum(-1))


def law_of(name: str, exact: Any) -> Law | None:
    if isinstance(exact, _NORMAL):
        return _of_elliptical(exact.mean, exact.cov, math.inf)
    if isinstance(exact, _STUDENT):
        return _of_elliptical(exact.loc, exact.shape, exact.df)
    if isinstance(exact, _DIRICHLET):
        alpha = exact.alpha
        margins = [OldStyle(scipy.stats.beta(one, alpha.sum() - one)) for one in alpha]
        whiten = partial(_broken_stick, alpha)
        return Law(
            alpha.shape, margins, whiten, constraint=_SIMPLEX, cov=exact.cov(),
            can_whiten=lambda x: bool(x.all()),  # a part that has rounded to 0 has lost its share
        )  # fmt: skip
    if isinstance(exact, _NORMAL_INVERSE_GAMMA):
        parameters = exact._shapes  # SciPy has no public name for them
        if any(np.size(one) != 1 for one in parameters):
            raise InputError(
                f"The normal_inverse_gamma of {name!r} must have single numbers for parameters. "
                "For a vector of weights, give a multivariate_t, and an invgamma for the variance."
            )
        return _of_normal_inverse_gamma(*(np.asarray(one, float).item() for one in parameters))
    return None


def _of_normal_inverse_gamma(centre: float, count: float, shape: float, scale: float) -> Law:
    """Of the pair (x, s²), where x given s² is Normal(centre, s² / count)."""
    width = np.sqrt(np.divide(scale, shape * count))
    margins = scipy.stats.t(2 * shape, centre, width), scipy.stats.invgamma(shape, scale=scale)

    def whiten(values: Array) -> Array:
        sd = np.sqrt(np.maximum(values[..., 1:], 1e-300) / count)
        return np.asarray(np.clip((values[..., :1] - centre) / sd, -1e30, 1e30))

    description = f"(mu={centre:.4g}, lmbda={count:.4g}, a={shape:.4g}, b={scale:.4g})"
    return Law((2,), list(map(OldStyle, margins)), whiten, given=[1], description=description)


def _of_elliptical(centre: Array, matrix: Array, df: float) -> Law:
    """A singular one is whitened within the plane that holds its draws."""
    family = scipy.stats.norm if df == math.inf else partial(scipy.stats.t, df)
    sds = np.sqrt(np.diag(matrix).clip(0))
    margins = [
        OldStyle(family(mean, sd)) if sd else _constant(mean)
        for mean, sd in zip(centre, sds, strict=True)
    ]
    units = np.where(sds > 0, sds, 1e-6 * sds.max() or 1.0)
    variances, axes = np.linalg.eigh(matrix / np.outer(units, units))
    rounding = max(np.finfo(float).eps * variances[-1], -variances[0])
    is_flat, root, constraint = variances <= min(100 * rounding, _FLAT), None, None
    if is_flat.any():
        whitening = axes[:, ~is_flat] / np.sqrt(variances[~is_flat]) / units[:, None]
        constraint = Constraint(
            "leave the plane to which its singular covariance confines it",
            partial(_is_off_plane, centre, axes[:, is_flat] / units[:, None]),
        )
    else:
        whitening = np.linalg.inv(root := np.linalg.cholesky(matrix)).T
    return Law(
        centre.shape,
        margins,
        partial(_elliptical, centre, whitening, df),
        root,
        constraint=constraint,
        cov=matrix / (1 - 2 / df if df > 2 else math.nan),
        description=f"(df={df:g})" * (df < math.inf),
    )


def _constant(value: float) -> Reference:
    return GaussianMixture(np.ones(1), np.array([value]), np.zeros(1), (value, 0.0), 0.0)


def _is_off_plane(centre: Array, normals: Array, values: Array, rounding: Array) -> np.ndarray:
    slack = rounding @ np.abs(normals) + 10 * math.sqrt(_FLAT)
    return np.asarray((np.abs((values - centre) @ normals) > slack).any(-1))


def _elliptical(centre: Array, whitening: Array, df: float, values: Array) -> Array:
    """A Student-t's direction is a normal's already. Its squared radius goes from F to χ²."""
    white = np.clip((values - centre) @ whitening, -1e30, 1e30)
    if df == math.inf:
        return np.asarray(white)
    size, squares = white.shape[-1], np.maximum((white**2).sum(-1, keepdims=True), 1e-300)
    beyond = np.maximum(scipy.stats.f.sf(squares / size, size, df), 1e-300)
    return np.asarray(white * np.sqrt(scipy.stats.chi2.isf(beyond, size) / squares))


def _broken_stick(alpha: Array, values: Array) -> Array:
    """Each part's share of what the earlier ones left is Beta, independently of the others."""
    left = np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
    with np.errstate(invalid="ignore"):
        shares = values / left
    laws = [scipy.stats.beta(alpha[j], alpha[j + 1 :].sum()) for j in range(len(alpha) - 1)]
    scores = [
        Quantity("", shares[..., j], OldStyle(law), seed=(j, 0x571C)).scores
        for j, law in enumerate(laws)
    ]
    return np.stack(scores, axis=-1)

"""SciPy's distributions, of every style, as margins and (where it is known) a joint law."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import scipy.stats

from analytic.results.marginals import Marginal
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from comparisons.distributions.adapters import NewStyle, NewStyleCount, OldStyle
from comparisons.judge.reference import Reference
from comparisons.judge.scores import Quantity

_MULTIVARIATE_NORMAL = type(scipy.stats.multivariate_normal())
_MULTIVARIATE_T = type(scipy.stats.multivariate_t())
_DIRICHLET = type(scipy.stats.dirichlet([1, 1]))
_DISCRETE = scipy.stats.Binomial.__base__  # which SciPy does not export
_CIRCULAR = ("vonmises", "vonmises_line", "wrapcauchy")
_SAVED_DIGITS = 1e-5  # CmdStan writes six


@dataclass(frozen=True, eq=False)
class Law:
    """The exact distribution of one variable, which may be an array."""

    shape: tuple[int, ...]
    margins: Sequence[Reference]  # of its elements
    whiten: Callable[[Array], Array] | None = None  # takes correct draws to Normal(0, I)
    root: Array | None = None  # the linear map that undoes `whiten`, if there is one
    is_circular: bool = False
    is_simplex: bool = False
    cov: Array | None = None  # of a joint law; NaN if it has none
    description: str = ""

    def onto_support(self, values: Array) -> Array:
        """Angles a whole turn apart are one angle, and samplers differ in which turn they use."""
        if not self.is_circular:
            return values
        low, high = np.reshape(np.transpose([m.support() for m in self.margins]), (2, *self.shape))
        with np.errstate(invalid="ignore"):
            return np.asarray(low + (values - low) % (high - low))

    def off_simplex(self, values: Array) -> int:
        """How many draws should sum to 1, and do not."""
        if not self.is_simplex:
            return 0
        places = next((k for k in range(2, 7) if (values.round(k) == values).all()), math.inf)
        slack = _SAVED_DIGITS + values.shape[-1] * 10.0**-places / 2
        return int((np.abs(values.sum(-1) - 1) > slack).sum())


def law_of(name: str, exact: Any) -> Law:
    """A distribution with array parameters stands for an array of margins."""
    with np.errstate(all="ignore"):
        found = _of_vector(name, exact) or _of_margins(name, exact)
        if not all(np.isfinite(margin.ppf(0.5)) for margin in found.margins):
            raise InputError(
                f"The exact distribution of {name!r} has invalid parameters, such as a scale of 0 "
                "or a value that is NaN or not finite."
            )
        return dataclasses.replace(found, description=_described(exact, found))


def _described(exact: Any, found: Law) -> str:
    """As it was given. One variable's mean and sd expose a rate that was passed as a scale."""
    is_frozen = isinstance(exact, scipy.stats.distributions.rv_frozen)
    if is_frozen:
        given = [("", value) for value in exact.args] + [
            (f"{k}=", v) for k, v in exact.kwds.items()
        ]
        said = f"{exact.dist.name}({', '.join(key + _brief(value) for key, value in given)})"
    else:
        said = type(exact).__name__.removesuffix("_frozen")
        said += f"(df={exact.df:g})" if isinstance(exact, _MULTIVARIATE_T) else ""
    first = found.margins[:4]
    means, sds = (
        [float(moment(m)) for m in first] for moment in map(methodcaller, ("mean", "std"))
    )
    if not np.isfinite(sds).all():
        return said
    if not found.shape:
        return f"{said}, with mean {means[0]:.4g} and sd {sds[0]:.4g}"
    more = ", …" * bool(found.margins[4:])
    said += f", with means {_brief(means)[1:-1]}{more} and sds {_brief(sds)[1:-1]}{more}"
    if found.root is None or found.cov is None or len(first) == 1:
        return said
    sd = np.sqrt(np.diag(found.cov))
    pairs = (found.cov / np.outer(sd, sd))[np.triu_indices(len(sd), 1)]
    return f"{said}; correlations {_brief(pairs)[1:-1]}"


def _brief(value: Any) -> str:
    numbers = [f"{number:.4g}" for number in np.ravel(value)[:5]]
    return (
        f"[{', '.join(numbers[:4] + ['…'] * len(numbers[4:]))}]" if np.ndim(value) else numbers[0]
    )


def _of_margins(name: str, exact: Any) -> Law:
    if isinstance(exact, Marginal):
        return Law((), [exact])
    if isinstance(exact, scipy.stats.Normal):
        exact = scipy.stats.norm(exact.mean(), exact.standard_deviation())
    if hasattr(exact, "icdf") and not isinstance(exact, type):
        shape = np.shape(exact.support()[0])
        kind = NewStyleCount if isinstance(exact, _DISCRETE) else NewStyle
        return Law(shape, [kind(exact, index) for index in np.ndindex(shape)])
    is_tabulated = isinstance(exact, scipy.stats.rv_discrete | scipy.stats.rv_histogram)
    if is_tabulated and not exact.numargs:
        exact = exact()
    if not isinstance(exact, scipy.stats.distributions.rv_frozen):
        raise InputError(
            f"The exact distribution of {name!r} must be a frozen SciPy distribution of one "
            "variable, such as scipy.stats.beta(3, 9), or a multivariate_normal, multivariate_t "
            f"or dirichlet, and not {type(exact).__name__}."
        )
    shape, is_circular = np.shape(exact.support()[0]), exact.dist.name in _CIRCULAR
    family = scipy.stats.vonmises_line if exact.dist.name == "vonmises" else exact.dist
    margins = [
        family(
            *(np.broadcast_to(value, shape)[index] for value in exact.args),
            **{key: np.broadcast_to(value, shape)[index] for key, value in exact.kwds.items()},
        )
        for index in np.ndindex(shape)
    ]
    return Law(shape, list(map(OldStyle, margins)), is_circular=is_circular)


def _of_vector(name: str, exact: Any) -> Law | None:
    if isinstance(exact, _DIRICHLET):
        alpha = exact.alpha
        margins = [OldStyle(scipy.stats.beta(one, alpha.sum() - one)) for one in alpha]
        whiten = partial(_broken_stick, alpha)
        return Law(alpha.shape, margins, whiten, is_simplex=True, cov=exact.cov())
    if isinstance(exact, _MULTIVARIATE_NORMAL):
        centre, matrix, df, rank = exact.mean, exact.cov, math.inf, exact.cov_object.rank
    elif isinstance(exact, _MULTIVARIATE_T):
        centre, matrix, df, rank = exact.loc, exact.shape, exact.df, exact.shape_info.rank
    else:
        return None
    if rank < exact.dim:
        raise InputError(f"The covariance of {name!r} is singular. Leave out a coordinate.")
    family = scipy.stats.norm if df == math.inf else partial(scipy.stats.t, df)
    margins = list(map(OldStyle, map(family, centre, np.sqrt(np.diag(matrix)))))
    root = np.linalg.cholesky(matrix)
    cov = matrix / (1 - 2 / df if df > 2 else math.nan)
    return Law((exact.dim,), margins, partial(_elliptical, centre, root, df), root, cov=cov)


def _elliptical(centre: Array, root: Array, df: float, values: Array) -> Array:
    """A Student-t's direction is a normal's already. Its squared radius goes from F to χ²."""
    white = np.clip((values - centre) @ np.linalg.inv(root).T, -1e30, 1e30)
    if df == math.inf:
        return white
    size, squares = len(centre), np.maximum((white**2).sum(-1, keepdims=True), 1e-300)
    beyond = np.maximum(scipy.stats.f.sf(squares / size, size, df), 1e-300)
    return np.asarray(white * np.sqrt(scipy.stats.chi2.isf(beyond, size) / squares))


def _broken_stick(alpha: Array, values: Array) -> Array:
    """Each part's share of what the earlier ones left is Beta, independently of the others."""
    left = np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
    with np.errstate(invalid="ignore"):
        shares = values / left
    laws = [scipy.stats.beta(alpha[j], alpha[j + 1 :].sum()) for j in range(len(alpha) - 1)]
    scores = [
        Quantity("", shares[..., j], OldStyle(law), seed=(j, 0x571C)).scores()
        for j, law in enumerate(laws)
    ]
    return np.stack(scores, axis=-1)

"""From SciPy's distributions by variable, of any style, to their laws."""

import dataclasses
from collections.abc import Iterator, Mapping
from operator import methodcaller
from typing import Any

import numpy as np
import scipy.stats

from analytic.results.marginals import Marginal
from analytic.spec.errors import InputError, listed
from comparisons.distributions import matrices, vectors
from comparisons.distributions.adapters import NewStyle, NewStyleCount, OldStyle
from comparisons.distributions.law import Law

_DISCRETE = scipy.stats.Binomial.__base__  # which SciPy does not export
_CIRCULAR = ("vonmises", "wrapcauchy")

type Key = str | tuple[str, ...]  # a variable's name, or those of the variables that make a vector


def names_in(key: Key) -> tuple[str, ...]:
    return (key,) if isinstance(key, str) else key


def title(key: Key) -> str:
    return key if isinstance(key, str) else f"({', '.join(key)})"


def laws_of(exact: Mapping[Any, Any]) -> dict[Key, Law]:
    if not exact:
        raise InputError("There is nothing to check: no exact distribution was given.")
    keys = (tuple(map(str, key)) if isinstance(key, tuple) else str(key) for key in exact)
    pairs = zip(keys, exact.values(), strict=True)
    return {key: one if isinstance(one, Law) else law_of(title(key), one) for key, one in pairs}


def shapes(laws: Mapping[Key, Law]) -> dict[str, tuple[int, ...]]:
    """Of one draw of each variable. A tuple of names is one of scalars."""
    found: dict[str, tuple[int, ...]] = {}
    for key, law in laws.items():
        if not isinstance(key, str) and law.shape != (len(key),):
            raise InputError(
                f"{title(key)} names {len(key)} numbers, but its distribution has the shape "
                f"{law.shape}."
            )
        for name in names_in(key):
            if name in found:
                raise InputError(f"{name!r} is given two exact distributions. Keep one.")
            found[name] = law.shape if isinstance(key, str) else ()
    return found


def unchecked_dependence(laws: Mapping[str, Law]) -> Iterator[str]:
    """Margins say nothing of how their variables depend on each other."""
    if len(laws) > 1:
        yield f"the dependence between {listed(laws)}"
    for name, law in laws.items():
        if len(law.margins) > 1 and law.whiten is None:
            yield f"the dependence between the elements of {name!r}"


def law_of(name: str, exact: Any) -> Law:
    """A distribution with array parameters stands for an array of margins."""
    with np.errstate(all="ignore"):
        found = vectors.law_of(name, exact) or matrices.law_of(exact) or _of_margins(name, exact)
        if not all(np.isfinite(margin.ppf(0.5)) for margin in found.margins):
            raise InputError(
                f"The exact distribution of {name!r} has invalid parameters, such as a scale of 0 "
                "or a value that is NaN or not finite."
            )
        rvs = exact.rvs if found.whiten else None
        return dataclasses.replace(found, description=_described(exact, found), rvs=rvs)


def _described(exact: Any, found: Law) -> str:
    """As it was given. One variable's mean and sd expose a rate that was passed as a scale."""
    is_frozen = isinstance(exact, scipy.stats.distributions.rv_frozen)
    if is_frozen:
        given = [("", value) for value in exact.args] + [
            (f"{k}=", v) for k, v in exact.kwds.items()
        ]
        said = f"{exact.dist.name}({', '.join(key + _brief(value) for key, value in given)})"
    else:
        said = type(exact).__name__.removesuffix("_frozen") + found.description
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
            "variable, such as scipy.stats.beta(3, 9), or a multivariate_normal, multivariate_t, "
            "dirichlet, normal_inverse_gamma, wishart or invwishart, and not "
            f"{getattr(exact, 'name', type(exact).__name__).removesuffix('_frozen')}."
        )
    shape, is_circular = np.shape(exact.support()[0]), exact.dist.name in _CIRCULAR
    family = scipy.stats.vonmises_line if exact.dist.name == "vonmises" else exact.dist
    # poisson_binom alone has a parameter that is a vector for each element.
    own = ["p"] * (family.name == "poisson_binom")
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {
        name: np.broadcast_to(value, (*shape, *np.shape(value)[-1:] * (name in own)))
        for name, value in (dict(zip(names, exact.args, strict=False)) | exact.kwds).items()
    }
    margins = [
        family(**{name: v[index] for name, v in given.items()}) for index in np.ndindex(shape)
    ]
    return Law(shape, list(map(OldStyle, margins)), is_circular=is_circular)

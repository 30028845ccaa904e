"""Turn frozen SciPy distributions into quantities for the judge."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import scipy.stats

from analytic.marginals import Marginal
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from comparisons.judge import series
from comparisons.judge.scores import Quantity
from comparisons.judge.verdict import Case
from comparisons.reading.draws import Draws

_MULTIVARIATE_NORMAL = type(scipy.stats.multivariate_normal())


def case_of(draws: Draws, exact: Mapping[str, Any], independent: bool, seed: int) -> Case:
    """A distribution with array parameters stands for an array of margins."""
    if not exact:
        raise InputError("There is nothing to check: no exact distribution was given.")
    quantities: list[Quantity] = []
    joint = []
    for name, distribution in exact.items():
        shape, margins = _margins(name, distribution)
        values = draws.take(name, shape)
        for index, margin in zip(np.ndindex(shape), margins, strict=True):
            label = f"{name}[{','.join(map(str, index))}]" if index else name
            # The constant keeps these scores apart from draws made with the same seed.
            stream = (seed, len(quantities), 0xD15C)
            quantities.append(Quantity(label, values[(..., *index)], margin, seed=stream))
        if isinstance(distribution, _MULTIVARIATE_NORMAL):
            joint.append(_whitened(name, values, distribution, seed))
    return Case(quantities, itertools.chain(*joint), draws.diverging, independent)


def _margins(name: str, exact: Any) -> tuple[tuple[int, ...], list[Any]]:
    if isinstance(exact, Marginal):
        return (), [exact]
    if isinstance(exact, _MULTIVARIATE_NORMAL):
        if exact.cov_object.rank < exact.dim:
            raise InputError(f"The covariance of {name!r} is singular. Leave out a coordinate.")
        return (exact.dim,), list(map(scipy.stats.norm, exact.mean, np.sqrt(np.diag(exact.cov))))
    if isinstance(exact, scipy.stats.rv_discrete) and not exact.numargs:
        exact = exact()  # one made from a table of values
    if not isinstance(exact, scipy.stats.distributions.rv_frozen):
        raise InputError(
            f"The exact distribution of {name!r} must be a frozen SciPy distribution, such as "
            f"scipy.stats.beta(3, 9) or multivariate_normal(mean, cov), not {type(exact).__name__}."
        )
    lowest = exact.support()[0]
    if np.isnan(lowest).any():
        raise InputError(
            f"The exact distribution of {name!r} has invalid parameters, such as a scale of 0."
        )
    shape = np.shape(lowest)
    if not shape:
        return (), [exact]
    return shape, [
        exact.dist(
            *(np.broadcast_to(value, shape)[index] for value in exact.args),
            **{key: np.broadcast_to(value, shape)[index] for key, value in exact.kwds.items()},
        )
        for index in np.ndindex(shape)
    ]


def _whitened(name: str, values: Array, exact: Any, seed: int) -> Iterator[series.Series]:
    white = (values - exact.mean) @ np.linalg.inv(np.linalg.cholesky(exact.cov)).T
    yield from series.of_whitened(f"{name}: u", white, {}, np.random.default_rng(seed))

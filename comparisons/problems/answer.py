"""A problem's exact answer: each variable's own distribution, and how they depend on each other."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.results.marginals import GaussianMixture
from analytic.spec.arrays import Array
from comparisons.distributions.adapters import OldStyle
from comparisons.judge.reference import Reference

if TYPE_CHECKING:
    from comparisons.judge.series import Series


@dataclass(frozen=True, eq=False)
class Answer:
    """`whiten` takes correct draws of x to Normal(0, I), independent of the variables `given`."""

    margins: Mapping[str, Reference]  # of each scalar variable, by its name
    values: Callable[[Array], Array] = lambda x: x  # of those variables, along the last axis
    whiten: Callable[[Array], Array] | None = None
    given: tuple[str, ...] = ()
    root: Array | None = None  # about the linear map from whitened values to the last variables
    cov: Array | None = None  # of the last so many variables, to explain a failure with
    # Further checks, from the variables' draws and the normal scores of those `given`.
    more: "Callable[[Array, Mapping[str, Array]], Iterable[Series]]" = lambda *_: ()


def from_scipy(name: str, frozen: Iterable[Any]) -> dict[str, Reference]:
    return {f"{name}[{j}]": OldStyle(one) for j, one in enumerate(frozen)}


def mixture(mass: Array, means: Array | float, sds: Array | float) -> GaussianMixture:
    mass, means, sds = np.broadcast_arrays(mass / mass.sum(), means, sds)
    mean = round(float(mass @ means), 10) + 0.0  # so that a mean of 0 is shown as 0
    sd = math.sqrt(mass @ (sds**2 + (means - mean) ** 2))
    return GaussianMixture(mass, means, sds, (mean, sd), 0.0)

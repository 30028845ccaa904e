"""SciPy's distributions of one scalar, of either style, as references for the judge."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


class OldStyle:
    """A frozen distribution such as `scipy.stats.beta(3, 9)`, which has the methods already."""

    error, is_costly = 0.0, False

    def __init__(self, frozen: Any) -> None:
        self._frozen = frozen
        self.is_gaussian, self.is_discrete = frozen.dist.name == "norm", hasattr(frozen, "pmf")

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):  # as when it is being copied
            raise AttributeError(method)
        return getattr(self._frozen, method)


@dataclass(frozen=True, eq=False)
class NewStyle:
    """One element of a distribution such as `scipy.stats.Uniform(a=0, b=1)`, in the old style."""

    whole: Any
    index: tuple[int, ...]
    error = 0.0
    is_gaussian = is_discrete = is_costly = False

    def cdf(self, x: Any) -> Any:
        return self._at(self.whole.cdf, x)

    def sf(self, x: Any) -> Any:
        return self._at(self.whole.ccdf, x)

    def ppf(self, probability: Any) -> Any:
        return self._at(self.whole.icdf, probability)

    def mean(self) -> Any:
        return np.asarray(self.whole.mean())[self.index]

    def std(self) -> Any:
        return np.asarray(self.whole.standard_deviation())[self.index]

    def support(self) -> tuple[Any, ...]:
        return tuple(np.asarray(end)[self.index] for end in self.whole.support())

    def _at(self, method: Callable[[Any], Any], x: Any) -> Any:
        spread_out = np.reshape(x, np.shape(x) + (1,) * len(self.index))
        return method(spread_out)[(..., *self.index)]


class NewStyleCount(NewStyle):
    """SciPy interpolates these between whole numbers, so the steps are restored."""

    is_discrete = True

    def cdf(self, x: Any) -> Any:
        return super().cdf(np.floor(x))

    def sf(self, x: Any) -> Any:
        return super().sf(np.floor(x))

    def pmf(self, x: Any) -> Any:
        return self._at(self.whole.pmf, x)

    def logpmf(self, x: Any) -> Any:
        return self._at(self.whole.logpmf, x)

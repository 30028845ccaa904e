"""All that the judge knows of one scalar's exact distribution."""

from typing import Any, Protocol

from numpy.typing import ArrayLike


class Reference(Protocol):
    """One scalar's exact distribution. The methods are those of a frozen SciPy distribution."""

    @property
    def error(self) -> float:
        """How far off the reference itself may be, in its own sds."""

    @property
    def is_gaussian(self) -> bool: ...

    @property
    def is_discrete(self) -> bool:
        """If so, it also has `pmf` and `logpmf`."""

    @property
    def is_costly(self) -> bool:
        """Whether its CDF is too slow to evaluate at every draw."""

    def mean(self) -> float:
        """Not finite if it does not exist. Nor is `std`."""

    def std(self) -> float: ...

    def cdf(self, x: ArrayLike) -> Any: ...

    def sf(self, x: ArrayLike) -> Any: ...

    def ppf(self, probability: ArrayLike) -> Any: ...

    def support(self) -> tuple[float, ...]: ...

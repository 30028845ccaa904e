"""The values behind a report's figures. Run folders store them, so change them with care."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

type Numbers = tuple[float, ...]
type Grid = tuple[Numbers, ...]

SENSITIVE = 0.05  # ArviZ's threshold for prior sensitivity, from Kallioinen and others (2023)
_MOST_PREDICTORS = 8


def numbers(values: ArrayLike) -> Numbers:
    return tuple(np.asarray(values, dtype=float).tolist())


def grid(values: ArrayLike) -> Grid:
    return tuple(map(numbers, np.asarray(values)))


@dataclass(frozen=True)
class NamedRows:
    """Some rows of a table, with what a reader needs to find them there."""

    places: tuple[int, ...]  # among the model's rows, from 0
    numbers: tuple[int, ...]  # in the user's table, from 1
    predictors: dict[str, Numbers | tuple[str, ...]]
    response: str = ""
    observed: Numbers = ()  # none if they are new rows, at which to predict

    @classmethod
    def of(
        cls, predictors: pd.DataFrame, places: Iterable[int], observed: pd.Series | None = None
    ) -> Self:
        """The table's index has the rows' numbers. `observed` is named, and has every row."""
        chosen = list(map(int, places))
        columns = {
            str(name): numbers(column) if column.dtype.kind in "fiu" else tuple(map(str, column))
            for name, column in predictors.iloc[chosen, :_MOST_PREDICTORS].items()
        }
        found = cls(tuple(chosen), tuple(predictors.index[chosen].tolist()), columns)
        if observed is None:
            return found
        return replace(found, response=str(observed.name), observed=numbers(observed.iloc[chosen]))

    @property
    def noun(self) -> str:
        return "row" if self.observed else "new row"

    @property
    def columns(self) -> dict[str, Numbers | tuple[str, ...]]:
        return self.predictors | ({self.response: self.observed} if self.observed else {})

    def cells(self, index: int) -> list[str]:
        """The values in the `columns` of one of these rows."""
        values = (column[index] for column in self.columns.values())
        return [value if isinstance(value, str) else f"{value:.6g}" for value in values]

    def described(self, index: int) -> str:
        """As in "row 45 (Days = 4, Reaction = 309.8)"."""
        values = ", ".join(map("{} = {}".format, self.columns, self.cells(index)))
        return f"{self.noun} {self.numbers[index]}" + f" ({values})" * bool(values)

    def indices(self, places: Iterable[int]) -> list[int]:
        known = {place: index for index, place in enumerate(self.places)}
        return [known[place] for place in places]


@dataclass(frozen=True)
class Fitted:
    """At some of the data's rows: the mean and central 89% of new data simulated there."""

    name: str  # of the observed variable
    places: tuple[int, ...]
    observed: Numbers
    mean: Numbers
    low: Numbers
    high: Numbers
    count: int  # of all the rows


@dataclass(frozen=True)
class ShownRows:
    """The rows that figures use: all of them, or a random sample followed by the worst fitted."""

    rows: tuple[int, ...]
    targets: Numbers
    unselected: int  # how many come before the worst; only these may stand for the whole


@dataclass(frozen=True)
class Replicates:
    """Simulated data sets, and how often each statistic exceeds the data's."""

    examples: Grid
    exceedance: dict[str, float]
    name: str  # of the observed variable
    observed: Numbers  # some of its values
    rows: int  # all of them


@dataclass(frozen=True)
class Surface:
    """Log heights over the logs of the free precisions. An axis of length 1 is a fixed scale."""

    log_alpha: Numbers
    log_beta: Numbers
    heights: Grid


@dataclass(frozen=True)
class Path:
    log_alpha: Numbers
    log_beta: Numbers
    log_evidence: Numbers
    iterations: int
    converged: bool


@dataclass(frozen=True)
class Surfaces:
    evidence: Surface
    posterior: Surface
    paths: dict[str, Path]
    maxima: Grid  # (log α, log β, log evidence), the highest first; infinite at a limit


@dataclass(frozen=True)
class ScalePosterior:
    """Of an sd or a correlation. `estimate` is NaN if there is none."""

    name: str
    edges: Numbers
    density: Numbers
    quantiles: Numbers  # at 5.5%, 50% and 94.5%
    estimate: float


@dataclass(frozen=True)
class Effects:
    """A group's weights: from each level's rows alone, and in the posterior."""

    name: str
    levels: tuple[str, ...]
    alone: Numbers
    mean: Numbers
    sd: Numbers
    count: int = 0  # of all the levels, if these are only some, spread evenly over their ranks


@dataclass(frozen=True)
class Margin:
    """One quantity's exact density, and the error of its mean score as draws are added."""

    name: str
    edges: Numbers
    exact: Numbers  # the density averaged over each bin, as is the sampled one
    sampled: Numbers
    draws: Numbers
    errors: Numbers
    mcse: float  # of the last error
    is_log: bool = False  # the bins are even in the log, and the densities are those of the log


@dataclass(frozen=True)
class ExactLoo:
    """At the shown rows. PSIS is ArviZ's, from the draws."""

    exact: Numbers
    pit: Numbers
    pit_p_value: float
    psis: Numbers
    pareto_k: Numbers
    good_k: float


@dataclass(frozen=True)
class Psis:
    """ArviZ's leave-one-out of the observed variables, where there is no exact one."""

    name: str
    count: int
    elpd: float
    se: float
    parameters: float
    good_k: float
    unreliable: int  # the rows with a higher k
    rows: tuple[int, ...]  # some, with the worst among them
    pareto_k: Numbers
    pit: Numbers = ()
    pit_p_value: float = 1.0
    no_pit: str = ""  # why there is none


@dataclass(frozen=True)
class LooRank:
    """One of several fits, by leave-one-out. `difference` is from the best."""

    name: str
    elpd: float
    se: float
    difference: float
    difference_se: float
    unreliable: int


@dataclass(frozen=True)
class Sensitivity:
    """ArviZ's power-scaling sensitivity of one quantity."""

    name: str
    prior: float
    likelihood: float  # NaN if it is high, but no higher than chance could make it


@dataclass(frozen=True)
class Exhibits:
    shown: ShownRows | None = None
    prior_predictive: Replicates | None = None
    hyperparameters: Surfaces | None = None
    margins: tuple[Margin, ...] | None = None
    posterior_predictive: Replicates | None = None
    leave_one_out: ExactLoo | None = None
    sensitivity: tuple[Sensitivity, ...] | None = None
    scales: tuple[ScalePosterior, ...] | None = None
    shrinkage: tuple[Effects, ...] | None = None
    psis: Psis | None = None
    ranking: tuple[LooRank, ...] | None = None
    fitted: Fitted | None = None
    rows: NamedRows | None = None  # all that the others refer to
    together: dict[str, Numbers] | None = None  # the answer's own sample of the slowest parameters
    absent: dict[str, str] = field(default_factory=dict)  # why each missing one is missing
    broken: tuple[str, ...] = ()  # those of them that should be there, and could not be computed

"""The values behind a report's figures. Run folders store them, so change them with care."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec.blocks import NOISE, WEIGHT

type Numbers = tuple[float, ...]
type Grid = tuple[Numbers, ...]

PLUG_IN_LIMIT = 0.05  # in predictive sds
AT_LIMIT = "the limit of the evidence"
BROKEN = "It could not be computed"  # how the absence of an exhibit that should be there begins


def numbers(values: ArrayLike) -> Numbers:
    return tuple(np.asarray(values, dtype=float).tolist())


def grid(values: ArrayLike) -> Grid:
    return tuple(map(numbers, np.asarray(values)))


@dataclass(frozen=True)
class Estimates:
    """The scales of the plug-in: fixed, or at the evidence's global maximum."""

    weight_precision: float | None
    noise_precision: float
    weight_sd: float | None
    noise_sd: float
    log_evidence: float
    status: str
    sds: dict[str, float] = field(default_factory=dict)  # of every scale, by its name

    def __post_init__(self) -> None:
        if not self.sds:  # a run folder may record only the two above
            known = {WEIGHT: self.weight_sd, NOISE: self.noise_sd}
            self.sds.update({name: sd for name, sd in known.items() if sd is not None})

    @property
    def is_limit(self) -> bool:
        return self.status == AT_LIMIT


@dataclass(frozen=True)
class Inputs:
    """The one input that predictions are drawn against."""

    name: str
    at: Numbers
    data: Numbers  # at the rows of `Exhibits.shown`


@dataclass(frozen=True)
class Predictive:
    """At each point: the plug-in's moments, the exact ones, and the sampled ones.

    sampled − plug-in = (exact − plug-in) + (sampled − exact): a known error, and Monte Carlo error.
    """

    source: str  # the comparison whose draws were used
    m: Numbers
    s2: Numbers
    exact_mean: Numbers
    exact_var: Numbers
    sampled_mean: Numbers
    sampled_var: Numbers
    mcse_mean: Numbers
    mcse_var: Numbers
    noise_var: Numbers
    weights_var: Numbers
    scales_var: Numbers
    # The plug-in's largest exact errors, in predictive sds. None if no scale is integrated out.
    mean_error: float | None
    sd_error: float | None

    @property
    def adequate(self) -> bool | None:
        if self.mean_error is None or self.sd_error is None:
            return None
        return self.mean_error <= PLUG_IN_LIMIT and self.sd_error <= PLUG_IN_LIMIT


@dataclass(frozen=True)
class Shown:
    """The rows that figures use: all of them, or a random sample followed by the worst fitted."""

    rows: tuple[int, ...]
    targets: Numbers
    unselected: int  # how many come before the worst; only these may stand for the whole


@dataclass(frozen=True)
class Replicates:
    """Simulated targets at the unselected rows, and how often each statistic exceeds the data's."""

    examples: Grid
    exceedance: dict[str, float]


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
class Hyperparameters:
    evidence: Surface
    posterior: Surface
    paths: dict[str, Path]
    maxima: Grid  # (log α, log β, log evidence), the highest first; infinite at a limit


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


@dataclass(frozen=True)
class LeaveOneOut:
    """At the shown rows. PSIS is ArviZ's, from the draws."""

    exact: Numbers
    pit: Numbers
    pit_p_value: float
    psis: Numbers
    pareto_k: Numbers
    good_k: float


@dataclass(frozen=True)
class Sensitivity:
    """ArviZ's power-scaling sensitivity of one quantity."""

    name: str
    prior: float
    likelihood: float


@dataclass(frozen=True)
class Exhibits:
    shown: Shown | None = None
    prior_predictive: Replicates | None = None
    hyperparameters: Hyperparameters | None = None
    margins: tuple[Margin, ...] | None = None
    posterior_predictive: Replicates | None = None
    leave_one_out: LeaveOneOut | None = None
    sensitivity: tuple[Sensitivity, ...] | None = None
    absent: dict[str, str] = field(default_factory=dict)  # why each missing one is missing

"""Prior distributions: for a column's weight, and for a scale."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields

import numpy as np

from analytic.spec.arrays import Array, as_number
from analytic.spec.errors import InputError
from analytic.spec.limits import LARGEST, SMALLEST


@dataclass(frozen=True)
class _Parameters:
    """Checks the parameters, and prints them as they are typed on the command line."""

    def __post_init__(self) -> None:
        for field in fields(self):
            what = f"{type(self).__name__}'s {field.name}"
            positive = field.name not in ("mean", "mu", "lower")
            value = as_number(getattr(self, field.name), what, positive=positive)
            if abs(value) > LARGEST or (positive and value < SMALLEST):
                raise InputError(f"{what} is {value:g}. Keep it from {SMALLEST:g} to {LARGEST:g}.")
            object.__setattr__(self, field.name, value)

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value:.6g}" for name, value in vars(self).items())
        return type(self).__name__ + (f"({arguments})" if arguments else "")


@dataclass(frozen=True)
class Normal(_Parameters):
    """A column's own prior, Normal(mean, sd), in place of the shared one.

    Pass it to `Model` as `priors={column: Normal(0, 5)}`. The sd is a number, not a hyperparameter.
    """

    mean: float
    sd: float


class ScalePrior(_Parameters, ABC):
    """A distribution of a positive θ, described through log θ, where the quadrature works."""

    is_proper = True

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf

    @abstractmethod
    def log_density(self, log_value: Array) -> Array:
        """The log density of log θ, so with the Jacobian θ."""

    @property
    @abstractmethod
    def decay(self) -> tuple[float, float]:
        """How fast `log_density` falls per unit of log θ, as θ → 0 and as θ → ∞."""

    @property
    @abstractmethod
    def log_mode(self) -> float | None:
        """Where `log_density` is highest, if anywhere."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> float:
        """One random θ."""


@dataclass(frozen=True)
class Flat(ScalePrior):
    """An improper uniform prior: on a column's weight, or on a positive scale.

    The evidence is then defined only up to a constant.
    """

    is_proper = False
    decay = (1.0, -1.0)
    log_mode = None

    def log_density(self, log_value: Array) -> Array:
        return log_value

    def draw(self, rng: np.random.Generator) -> float:  # noqa: ARG002
        raise InputError("Nothing can be drawn from a Flat prior. Use a proper one.")


@dataclass(frozen=True)
class Jeffreys(ScalePrior):
    """A hyperprior for a scale θ: density ∝ 1 / θ, which is improper.

    It is the same prior whether θ is an sd, a variance or a precision.
    """

    is_proper = False
    decay = (0.0, 0.0)
    log_mode = None

    def log_density(self, log_value: Array) -> Array:
        return np.zeros_like(log_value, dtype=float)

    def draw(self, rng: np.random.Generator) -> float:  # noqa: ARG002
        raise InputError("Nothing can be drawn from Jeffreys' prior. Use a proper one.")


@dataclass(frozen=True)
class Uniform(ScalePrior):
    """A hyperprior for a scale θ: uniform from `lower`, which may be 0, to `upper`."""

    lower: float
    upper: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.lower == 0 or SMALLEST <= self.lower < self.upper):
            raise InputError(f"A scale's {self} needs 0 ≤ lower < upper.")

    @property
    def support(self) -> tuple[float, float]:
        return self.lower, self.upper

    def log_density(self, log_value: Array) -> Array:
        # The slack keeps a value on a bound inside, whatever its logarithm's rounding.
        lowest = math.log(self.lower) if self.lower else -math.inf
        inside = (lowest - 1e-12 <= log_value) & (log_value <= self.log_mode + 1e-12)
        return np.where(inside, log_value - math.log(self.upper - self.lower), -np.inf)

    @property
    def decay(self) -> tuple[float, float]:
        return math.inf if self.lower else 1.0, math.inf

    @property
    def log_mode(self) -> float:
        return math.log(self.upper)

    def draw(self, rng: np.random.Generator) -> float:
        return rng.uniform(self.lower, self.upper)


@dataclass(frozen=True)
class InverseGamma(ScalePrior):
    """A hyperprior for a scale θ: density ∝ θ^(−shape − 1) exp(−scale / θ).

    Then 1 / θ ~ Gamma(shape, rate = scale). It is the usual prior for a variance.
    """

    shape: float
    scale: float

    def log_density(self, log_value: Array) -> Array:
        return Gamma(self.shape, self.scale).log_density(-log_value)

    @property
    def decay(self) -> tuple[float, float]:
        return math.inf, self.shape

    @property
    def log_mode(self) -> float:
        return math.log(self.scale / self.shape)

    def draw(self, rng: np.random.Generator) -> float:
        inverse = rng.gamma(self.shape)
        return self.scale / inverse if inverse else math.inf


@dataclass(frozen=True)
class Gamma(ScalePrior):
    """A hyperprior for a scale θ: density ∝ θ^(shape − 1) exp(−rate θ) (PRML B.26).

    Its mean is shape / rate. θ is whichever it is given for: `noise_precision=Gamma(2, 1)` puts it
    on the precision, and `noise_sd=Gamma(2, 1)` on the sd. So it is with every hyperprior.
    """

    shape: float
    rate: float

    def log_density(self, log_value: Array) -> Array:
        log_scaled = log_value + math.log(self.rate)
        return self.shape * log_scaled - np.exp(log_scaled) - math.lgamma(self.shape)

    @property
    def decay(self) -> tuple[float, float]:
        return self.shape, math.inf

    @property
    def log_mode(self) -> float:
        return math.log(self.shape / self.rate)

    def draw(self, rng: np.random.Generator) -> float:
        return rng.gamma(self.shape) / self.rate


@dataclass(frozen=True)
class Exponential(ScalePrior):
    """A hyperprior for a scale θ: density ∝ exp(−rate θ), with mean 1 / rate."""

    rate: float
    decay = (1.0, math.inf)

    def log_density(self, log_value: Array) -> Array:
        return Gamma(1, self.rate).log_density(log_value)

    @property
    def log_mode(self) -> float:
        return -math.log(self.rate)

    def draw(self, rng: np.random.Generator) -> float:
        return rng.exponential() / self.rate


@dataclass(frozen=True)
class HalfNormal(ScalePrior):
    """A hyperprior for a scale θ: the absolute value of a Normal(0, sd = scale)."""

    scale: float
    decay = (1.0, math.inf)

    def log_density(self, log_value: Array) -> Array:
        log_scaled = log_value - math.log(self.scale)
        return math.log(2 / math.pi) / 2 + log_scaled - np.exp(2 * log_scaled) / 2

    @property
    def log_mode(self) -> float:
        return math.log(self.scale)

    def draw(self, rng: np.random.Generator) -> float:
        return abs(rng.normal()) * self.scale


@dataclass(frozen=True)
class HalfStudentT(ScalePrior):
    """A hyperprior for a scale θ: |scale × a Student-t with df degrees of freedom|."""

    df: float
    scale: float

    def log_density(self, log_value: Array) -> Array:
        df, log_scaled = self.df, log_value - math.log(self.scale)
        constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df * math.pi / 4) / 2
        return constant + log_scaled - (df + 1) / 2 * np.logaddexp(0, 2 * log_scaled - math.log(df))

    @property
    def decay(self) -> tuple[float, float]:
        return 1.0, self.df

    @property
    def log_mode(self) -> float:
        return math.log(self.scale)

    def draw(self, rng: np.random.Generator) -> float:
        return abs(rng.standard_t(self.df)) * self.scale


@dataclass(frozen=True)
class HalfCauchy(ScalePrior):
    """A hyperprior for a scale θ: density ∝ 1 / (1 + (θ / scale)²), for θ > 0."""

    scale: float
    decay = (1.0, 1.0)

    def log_density(self, log_value: Array) -> Array:
        return HalfStudentT(1, self.scale).log_density(log_value)

    @property
    def log_mode(self) -> float:
        return math.log(self.scale)

    def draw(self, rng: np.random.Generator) -> float:
        return abs(rng.standard_cauchy()) * self.scale


@dataclass(frozen=True)
class LogNormal(ScalePrior):
    """A hyperprior for a scale θ: log θ ~ Normal(mu, sd = sigma)."""

    mu: float
    sigma: float
    decay = (math.inf, math.inf)

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.mu) > math.log(LARGEST):
            raise InputError(f"LogNormal's mu is {self.mu:g}, but it is the mean of a logarithm.")

    def log_density(self, log_value: Array) -> Array:
        standard = (log_value - self.mu) / self.sigma
        return -(standard**2) / 2 - math.log(2 * math.pi * self.sigma**2) / 2

    @property
    def log_mode(self) -> float:
        return self.mu

    def draw(self, rng: np.random.Generator) -> float:
        return rng.lognormal(self.mu, self.sigma)

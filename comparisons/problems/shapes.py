"""Densities with no data, each made to be awkward in one way."""

import math
from typing import Any, ClassVar

import numpy as np
import scipy

from analytic.results.marginals import GaussianMixture
from analytic.spec.arrays import Array
from comparisons.distributions.adapters import OldStyle
from comparisons.distributions.law import Law
from comparisons.problems.definition import Definition, Unknown, joined, log_normal


def _mixture(mass: Array, means: Array | float, sds: Array | float) -> GaussianMixture:
    mass, means, sds = np.broadcast_arrays(mass / mass.sum(), means, sds)
    mean = round(float(mass @ means), 10) + 0.0  # so that a mean of 0 is shown as 0
    sd = math.sqrt(mass @ (sds**2 + (means - mean) ** 2))
    return GaussianMixture(mass, means, sds, (mean, sd), 0.0)


class Gaussian(Definition):
    """With mean 0, these sds, and a correlation of `neighbours` to the power |i − j|."""

    def __init__(self, sds: Array, neighbours: float = 0.0) -> None:
        self.variables, self.reach = (Unknown("x", sds.shape),), 2 * sds
        places = np.arange(len(sds))
        self.sds, self._is_correlated = sds, bool(neighbours)
        self.cov = np.outer(sds, sds) * neighbours ** np.abs(places[:, None] - places)
        self._root = np.linalg.cholesky(self.cov)
        self._whitening, self._precision = np.linalg.inv(self._root).T, np.linalg.inv(self.cov)

    def log_density(self, x: Array) -> Array:
        return log_normal(x @ self._whitening, np.log(np.diag(self._root)))

    def gradient(self, x: Array) -> Array:
        return -x @ self._precision

    def declare(self, pm: Any) -> None:
        if self._is_correlated:
            pm.MvNormal("x", np.zeros(len(self.sds)), self.cov)
        else:
            pm.Normal("x", 0, self.sds)

    def answer(self) -> dict[Any, Any]:
        return {"x": scipy.stats.multivariate_normal(0 * self.sds, self.cov)}


class StudentT(Definition):
    """Multivariate: the coordinates are uncorrelated, but are large together."""

    DEGREES, SIZE = 3, 4
    variables, reach = (Unknown("x", (SIZE,)),), 4.0

    def log_density(self, x: Array) -> Array:
        power = (self.DEGREES + self.SIZE) / 2
        constant = math.lgamma(power) - math.lgamma(self.DEGREES / 2)
        constant -= self.SIZE / 2 * math.log(self.DEGREES * math.pi)
        return np.asarray(constant - power * np.log1p((x**2).sum(-1) / self.DEGREES))

    def gradient(self, x: Array) -> Array:
        spread = self.DEGREES + (x**2).sum(-1, keepdims=True)
        return np.asarray(-(self.DEGREES + self.SIZE) * x / spread)

    def declare(self, pm: Any) -> None:
        pm.MvStudentT("x", self.DEGREES, mu=np.zeros(self.SIZE), scale=np.eye(self.SIZE))

    def answer(self) -> dict[Any, Any]:
        return {"x": scipy.stats.multivariate_t(np.zeros(self.SIZE), df=self.DEGREES)}


class Skewed(Definition):
    """wait ~ Exponential(1), rate ~ Gamma(3, 2) and share ~ Beta(1, 4), all independent."""

    variables = (
        Unknown("wait", transform="log"),
        Unknown("rate", transform="log"),
        Unknown("share", transform="logit"),
    )

    def log_density(self, x: Array) -> Array:
        wait, rate, share = np.moveaxis(x, -1, 0)
        of_share = scipy.special.log_expit(share) + 4 * scipy.special.log_expit(-share)
        return np.asarray(
            wait - np.exp(wait) + 3 * rate - 2 * np.exp(rate) + of_share + math.log(16)
        )

    def gradient(self, x: Array) -> Array:
        wait, rate, share = np.moveaxis(x, -1, 0)
        slopes = 1 - np.exp(wait), 3 - 2 * np.exp(rate), 1 - 5 * scipy.special.expit(share)
        return np.stack(slopes, axis=-1)

    def declare(self, pm: Any) -> None:
        pm.Exponential("wait", 1)
        pm.Gamma("rate", 3, 2)
        pm.Beta("share", 1, 4)

    def answer(self) -> dict[Any, Any]:
        laws = scipy.stats.expon(), scipy.stats.gamma(3, scale=0.5), scipy.stats.beta(1, 4)

        def whiten(values: Array) -> Array:
            below = [law.cdf(v) for law, v in zip(laws, np.moveaxis(values, -1, 0), strict=True)]
            return np.asarray(scipy.special.ndtri(np.stack(below, axis=-1)).clip(-8, 8))

        margins, cov = list(map(OldStyle, laws)), np.diag([law.var() for law in laws])
        return {("wait", "rate", "share"): Law((3,), margins, whiten, np.eye(3), cov=cov)}


class Banana(Definition):
    """a ~ Normal(0, 10) and b ~ Normal(0.03 (a² − 100), 1)."""

    SD, BEND = 10.0, 0.03
    variables, reach = (Unknown("a"), Unknown("b")), np.array([20.0, 8.0])

    def log_density(self, x: Array) -> Array:
        return log_normal(x[..., :1] / self.SD, math.log(self.SD)) + log_normal(self._off_ridge(x))

    def gradient(self, x: Array) -> Array:
        a, off = x[..., :1], self._off_ridge(x)
        return joined(2 * self.BEND * a * off - a / self.SD**2, -off)

    def declare(self, pm: Any) -> None:
        pm.Normal("b", self._ridge(pm.Normal("a", 0, self.SD)), 1)

    def answer(self) -> dict[Any, Any]:
        standard = (np.arange(1_000) + 0.5) / 125  # b depends on |a| alone
        of_b = _mixture(np.exp(-(standard**2) / 2), self._ridge(self.SD * standard), 1.0)
        margins: list[Any] = [OldStyle(scipy.stats.norm(0, self.SD)), of_b]
        return {("a", "b"): Law((2,), margins, self._off_ridge, given=[0])}

    def _ridge(self, a: Any) -> Any:
        return self.BEND * (a**2 - self.SD**2)

    def _off_ridge(self, x: Array) -> Array:
        return np.asarray(x[..., 1:] - self._ridge(x[..., :1]))


class Funnel(Definition):
    """v ~ Normal(0, 3), and nine of x ~ Normal(0, exp(v / 2))."""

    SD, SIZE = 3.0, 9
    centred = (("x", "v"),)
    variables, reach = (Unknown("v"), Unknown("x", (SIZE,))), np.array([5.0] + [2.0] * SIZE)

    def log_density(self, x: Array) -> Array:
        v = x[..., :1]
        return log_normal(v / self.SD, math.log(self.SD)) + log_normal(self._whiten(x), v / 2)

    def gradient(self, x: Array) -> Array:
        v, white = x[..., :1], self._whiten(x)
        of_v = (white**2 - 1).sum(-1, keepdims=True) / 2 - v / self.SD**2
        return joined(of_v, -white * np.exp(-v / 2))

    def declare(self, pm: Any) -> None:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, self.SD) / 2), shape=self.SIZE)

    def answer(self) -> dict[Any, Any]:
        standard = np.arange(-90, 121) / 10
        of_x = _mixture(np.exp(-(standard**2) / 2), 0.0, np.exp(self.SD * standard / 2))
        margins: list[Any] = [OldStyle(scipy.stats.norm(0, self.SD)), *[of_x] * self.SIZE]
        return {("v", "x"): Law((len(margins),), margins, self._whiten, given=[0])}

    def _whiten(self, x: Array) -> Array:
        return np.asarray(x[..., 1:] * np.exp(-x[..., :1] / 2))


class TwoModes(Definition):
    """Two round normals, each with its own share, centre and sd."""

    SHARES: ClassVar = np.array([0.75, 0.25])
    CENTRES: ClassVar = np.array([[-2.5, -1.0], [2.5, 1.0]])
    SDS: ClassVar = np.array([[1.0], [0.6]])
    variables, reach, modes = (Unknown("x", (2,)),), 5.0, 2

    def log_density(self, x: Array) -> Array:
        return np.asarray(np.logaddexp.reduce(self._heights(self._standard(x)), axis=-1))

    def gradient(self, x: Array) -> Array:
        standard = self._standard(x)
        shares = scipy.special.softmax(self._heights(standard), axis=-1)
        return np.asarray(-np.vecmat(shares, standard / self.SDS))

    def declare(self, pm: Any) -> None:
        pairs = zip(self.CENTRES, self.SDS, strict=True)
        modes = [pm.MvNormal.dist(centre, sd**2 * np.eye(2)) for centre, sd in pairs]
        pm.Mixture("x", self.SHARES, modes)

    def answer(self) -> dict[Any, Any]:
        margins = [_mixture(self.SHARES, centres, self.SDS[:, 0]) for centres in self.CENTRES.T]
        offsets = self.CENTRES - self.SHARES @ self.CENTRES
        cov = offsets.T * self.SHARES @ offsets + self.SHARES @ self.SDS**2 * np.eye(2)
        return {"x": Law((2,), margins, self._whiten, given=[0], cov=cov)}

    def _standard(self, x: Array) -> Array:
        return np.asarray((x[..., None, :] - self.CENTRES) / self.SDS)

    def _heights(self, standard: Array) -> Array:
        return np.asarray(np.log(self.SHARES) + log_normal(standard, np.log(self.SDS)))

    def _whiten(self, x: Array) -> Array:
        """The normal score of x[1], given x[0]."""
        standard = self._standard(x)
        shares = scipy.special.softmax(self._heights(standard[..., :1]), axis=-1)
        below = np.vecdot(shares, scipy.special.ndtr(standard[..., 1]))
        return np.asarray(scipy.special.ndtri(below.clip(0, 1)).clip(-8, 8)[..., None])

"""Posteriors of regressions. The linear ones get their answers from `analytic.fit`."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy

from analytic import Group, HalfCauchy, HalfNormal, Model, Normal, fit
from analytic.integration import modes, sobol
from analytic.results import tabulated
from analytic.spec.arrays import Array
from analytic.spec.blocks import NOISE
from comparisons import sine
from comparisons.problems.answer import Answer
from comparisons.problems.definition import Definition, Unknown, joined, log_normal

if TYPE_CHECKING:
    from comparisons.judge.series import Series


def _linear_answer(
    model: Model, scales: Mapping[str, str], names: Sequence[str], rows: Array,
    weights: Callable[[Array], Array],
) -> Answer:  # fmt: skip
    """x starts with the logs of these `scales`, each by the model's name and the problem's.

    The other variables have these `names`, and are `rows` @ the model's `weights` at x.
    """
    from comparisons.regression.quantities import between_scales  # noqa: PLC0415  as in `shapes`

    exact, count = fit(model), len(scales)
    margins = {name: exact.scale_marginal(f"{which}_sd") for which, name in scales.items()}
    margins |= dict(zip(names, exact.predict(rows).marginals(noise=False), strict=True))

    def whiten(x: Array) -> Array:
        flat = x.reshape(-1, x.shape[-1])
        sds = {NOISE: exact.noise_sd} | dict(
            zip(scales, np.exp(flat.T.clip(-99, 99)), strict=False)
        )
        white = exact.standardise(weights(flat), sds)
        return white.clip(-1e30, 1e30).reshape(*x.shape[:-1], -1)

    def more(_: Array, scores: Mapping[str, Array]) -> Iterator["Series"]:
        for a, b in itertools.combinations(scales, 2):
            product, label = scores[scales[a]] * scores[scales[b]], f"{scales[a]} × {scales[b]}"
            yield between_scales(exact, (f"{a}_sd", f"{b}_sd"), product, label)

    return Answer(
        margins,
        lambda x: joined(np.exp(x[..., :count]), weights(x) @ rows.T),
        whiten,
        tuple(scales.values()),
        rows @ exact.whitening_root(),
        rows @ exact.cov @ rows.T,
        more,
    )


def _half_normal(log_sds: Array) -> Array:
    """The log density of the logs of sds that are HalfNormal(1). Its slope is 1 − sd²."""
    return np.asarray(log_normal(np.exp(log_sds)) + (log_sds + math.log(2)).sum(-1))


class SharedScale(Definition):
    """A noisy sine on a Gaussian basis. The weights' sd and the noise's are HalfNormal(1)."""

    def __init__(self, rows: int, bumps: int) -> None:
        self.design, self.targets, _ = sine.problem(rows, bumps=bumps)
        sds = (Unknown(name, transform="log") for name in ("weight_sd", "noise_sd"))
        self.variables = (*sds, Unknown("weights", (bumps + 1,)))

    def log_density(self, x: Array) -> Array:
        prior, misfit = self._standard(x)
        of_normals = log_normal(prior, x[..., :1]) + log_normal(misfit, x[..., 1:2])
        return _half_normal(x[..., :2]) + of_normals

    def gradient(self, x: Array) -> Array:
        (prior, misfit), sds = self._standard(x), np.exp(x[..., :2])
        of_sds = np.stack([(prior**2 - 1).sum(-1), (misfit**2 - 1).sum(-1)], axis=-1) + 1 - sds**2
        return joined(of_sds, misfit @ self.design / sds[..., 1:] - prior / sds[..., :1])

    def declare(self, pm: Any) -> None:
        weight_sd, noise_sd = pm.HalfNormal("weight_sd", 1), pm.HalfNormal("noise_sd", 1)
        weights = pm.Normal("weights", 0, weight_sd, shape=self.design.shape[1])
        pm.Normal("targets", self.design @ weights, noise_sd, observed=self.targets)

    def answer(self) -> Answer:
        model = Model(self.design, self.targets, weight_sd=HalfNormal(1), noise_sd=HalfNormal(1))
        scales, names = {"weight": "weight_sd", NOISE: "noise_sd"}, self.variables[2].coordinates
        return _linear_answer(model, scales, names, np.eye(len(names)), lambda x: x[..., 2:])

    def _standard(self, x: Array) -> tuple[Array, Array]:
        weights, precisions = x[..., 2:], np.exp(-x[..., :2])
        residuals = self.targets - weights @ self.design.T
        return weights * precisions[..., :1], residuals * precisions[..., 1:]


class EightSchools(Definition):
    """tau ~ HalfCauchy(5), mu ~ Normal(0, 5), theta ~ Normal(mu, tau), y ~ Normal(theta, se)."""

    EFFECTS: ClassVar = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    ERRORS: ClassVar = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

    def __init__(self, *, centred: bool) -> None:
        self.is_centred = centred
        last = Unknown("theta" if centred else "z", (8,))
        self.variables = (Unknown("tau", transform="log"), Unknown("mu"), last)
        self.reach = np.array([2.5, 10] + [12 if centred else 2] * 8)

    def log_density(self, x: Array) -> Array:
        log_tau, mu, (z, theta) = x[..., 0], x[..., 1:2], self._effects(x)
        of_tau = (
            math.log(2 / (5 * math.pi)) + log_tau - np.logaddexp(0, 2 * (log_tau - math.log(5)))
        )
        of_priors = log_normal(mu / 5, math.log(5)) + log_normal(z, x[..., :1] * self.is_centred)
        of_data = log_normal((self.EFFECTS - theta) / self.ERRORS, np.log(self.ERRORS))
        return np.asarray(of_tau + of_priors + of_data)

    def gradient(self, x: Array) -> Array:
        tau, mu, (z, theta) = np.exp(x[..., :1]), x[..., 1:2], self._effects(x)
        pull, of_tau = (self.EFFECTS - theta) / self.ERRORS**2, np.tanh(math.log(5) - x[..., :1])
        if self.is_centred:
            on_tau, on_mu, on_effects = z**2 - 1, z / tau, pull - z / tau
        else:
            on_tau, on_mu, on_effects = pull * z * tau, pull, pull * tau - z
        sums = (each.sum(-1, keepdims=True) for each in (on_tau, on_mu))
        return joined(of_tau + next(sums), next(sums) - mu / 25, on_effects)

    def declare(self, pm: Any) -> None:
        tau, mu = pm.HalfCauchy("tau", 5), pm.Normal("mu", 0, 5)
        if self.is_centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, self.ERRORS, observed=self.EFFECTS)

    def answer(self) -> Answer:
        design = np.column_stack([np.ones(8), np.eye(8)])
        priors = {0: Normal(0, 5), "*": Group("school", sd=HalfCauchy(5))}
        model = Model(design, self.EFFECTS, priors=priors, row_sd=self.ERRORS, noise_sd=1)

        def weights(x: Array) -> Array:
            return joined(x[..., 1:2], self._effects(x)[0] * np.exp(x[..., :1]))

        names = ["mu", *(f"theta[{j}]" for j in range(8))]
        rows = np.vstack([np.eye(1, 9), design])
        return _linear_answer(model, {"school": "tau"}, names, rows, weights)

    def _effects(self, x: Array) -> tuple[Array, Array]:
        """Standardised, and as they are."""
        tau, mu, own = np.exp(x[..., :1]), x[..., 1:2], x[..., 2:]
        return ((own - mu) / tau, own) if self.is_centred else (own, mu + tau * own)


class VaryingSlopes(Definition):
    """y ~ x + (x || group), non-centred, with HalfNormal(1) sds and a known noise sd."""

    GROUPS, EACH, NOISE_SD, PRIOR_SD = 8, 5, 0.7, 2.0
    variables = (
        Unknown("intercept_sd", transform="log"),
        Unknown("slope_sd", transform="log"),
        Unknown("beta", (2,)),
        Unknown("z_intercept", (GROUPS,)),
        Unknown("z_slope", (GROUPS,)),
    )

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.group = np.arange(self.GROUPS).repeat(self.EACH)
        self.x, member = rng.normal(size=len(self.group)), np.eye(self.GROUPS)[self.group]
        self.design = np.column_stack(
            [np.ones_like(self.x), self.x, member, member * self.x[:, None]]
        )
        truth = joined(np.array([1.0, 0.5]), *rng.normal(0, [[0.8], [0.5]], (2, self.GROUPS)))
        self.targets = rng.normal(self.design @ truth, self.NOISE_SD)

    def log_density(self, x: Array) -> Array:
        of_priors = log_normal(x[..., 2:4] / self.PRIOR_SD, math.log(self.PRIOR_SD))
        of_priors += _half_normal(x[..., :2]) + log_normal(x[..., 4:])
        return of_priors + log_normal(self._misfit(x), math.log(self.NOISE_SD))

    def gradient(self, x: Array) -> Array:
        pull, z = self._misfit(x) @ self.design / self.NOISE_SD, x[..., 4:]
        on_z = pull[..., 2:] * self._sds(x)
        on_sds = (on_z * z).reshape(*x.shape[:-1], 2, self.GROUPS).sum(-1)
        on_beta = pull[..., :2] - x[..., 2:4] / self.PRIOR_SD**2
        return joined(on_sds + 1 - np.exp(2 * x[..., :2]), on_beta, on_z - z)

    def declare(self, pm: Any) -> None:
        intercept_sd, slope_sd = pm.HalfNormal("intercept_sd", 1), pm.HalfNormal("slope_sd", 1)
        beta = pm.Normal("beta", 0, self.PRIOR_SD, shape=2)
        a = pm.Deterministic(
            "intercept", intercept_sd * pm.Normal("z_intercept", shape=self.GROUPS)
        )
        b = pm.Deterministic("slope", slope_sd * pm.Normal("z_slope", shape=self.GROUPS))
        curve = beta[0] + a[self.group] + (beta[1] + b[self.group]) * self.x
        pm.Normal("y", curve, self.NOISE_SD, observed=self.targets)

    def answer(self) -> Answer:
        scales = {"intercept": "intercept_sd", "slope": "slope_sd"}
        own = {
            tuple(f"{n}[{j}]" for j in range(self.GROUPS)): Group(n, sd=HalfNormal(1))
            for n in scales
        }
        names = ["beta[0]", "beta[1]", *itertools.chain(*own)]
        priors: dict[Any, Any] = {**own, "*": Normal(0, self.PRIOR_SD)}
        model = Model(self.design, self.targets, names=names, priors=priors, noise_sd=self.NOISE_SD)
        return _linear_answer(model, scales, names, np.eye(len(names)), self._weights)

    def _sds(self, x: Array) -> Array:
        return np.exp(x[..., :2]).repeat(self.GROUPS, axis=-1)

    def _weights(self, x: Array) -> Array:
        return joined(x[..., 2:4], self._sds(x) * x[..., 4:])

    def _misfit(self, x: Array) -> Array:
        return np.asarray((self.targets - self._weights(x) @ self.design.T) / self.NOISE_SD)


class Logistic(Definition):
    """An intercept and two correlated inputs, on 40 rows, with Normal(0, 2.5) priors."""

    ROWS, PRIOR_SD = 40, 2.5
    variables = (Unknown("beta", (3,)),)

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        inputs = rng.normal(size=(self.ROWS, 2)) @ [[1, 0.6], [0, 0.8]]
        self.design = np.column_stack([np.ones(self.ROWS), inputs])
        self.outcomes = rng.binomial(1, scipy.special.expit(self.design @ [-0.5, 1.5, -1]))
        self._signed = self.design * (2 * self.outcomes[:, None] - 1)

    def log_density(self, x: Array) -> Array:
        of_data = scipy.special.log_expit(x @ self._signed.T).sum(-1)
        return np.asarray(of_data + log_normal(x / self.PRIOR_SD, math.log(self.PRIOR_SD)))

    def gradient(self, x: Array) -> Array:
        pull = scipy.special.expit(-x @ self._signed.T) @ self._signed
        return np.asarray(pull - x / self.PRIOR_SD**2)

    def declare(self, pm: Any) -> None:
        beta = pm.Normal("beta", 0, self.PRIOR_SD, shape=3)
        pm.Bernoulli("y", logit_p=self.design @ beta, observed=self.outcomes)

    def log_joint(self, theta: Array) -> Array:
        return self.log_density(theta)

    def answer(self) -> Answer:
        """By Sobol's nodes, as `solve` would. The density is log-concave, so it has one mode."""
        from comparisons.solving.whitening import Whitening  # noqa: PLC0415  as in `shapes`

        surface: Any = self
        rng, names = np.random.default_rng(0), self.variables[0].coordinates
        proposal = sobol.fitted(surface, [modes.settle(surface, np.zeros(3))], 1024, rng)
        points, log_proposal = sobol.place(proposal, 2**17, rng)
        mass = sobol.WeightedPoints.weighed(points, self.log_density(points), log_proposal).mass
        tables: list[Any] = [tabulated.of_values(column, mass) for column in points.T]
        whitening = Whitening.of(tables, points, mass)
        assert whitening is not None
        return Answer(
            dict(zip(names, tables, strict=True)),
            cov=np.cov(points.T, aweights=mass, ddof=0),
            more=lambda values, _: whitening.series(values, names),
        )

"""Posteriors of regressions. The linear ones get their answers from `analytic.fit`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import scipy

from analytic import Group, HalfCauchy, HalfNormal, Model, Normal, fit
from analytic.integration import modes, sobol
from analytic.results import tabulated
from analytic.spec.arrays import Array
from comparisons import sine
from comparisons.distributions.law import Law
from comparisons.problems.definition import Definition, Unknown, joined, log_normal


def _linear_law(model: Model, scales: Sequence[str], rows: Array) -> Law:
    """Of these free scales, and then of `rows` @ the model's weights. `rows` is invertible."""
    from comparisons.answers import fit_answer  # noqa: PLC0415  a sampler needs no judge

    exact, count = fit(model), len(scales)
    margins = [*map(exact.scale_marginal, scales), *exact.predict(rows).marginals(noise=False)]

    def whiten(values: Array) -> Array:
        sds = {name: values[..., j] for j, name in enumerate(scales)}
        return fit_answer.whiten(exact, values[..., count:] @ np.linalg.inv(rows).T, sds)

    return Law(
        (len(margins),), margins, whiten, rows @ exact.whitening_root(), range(count),
        cov=rows @ exact.cov @ rows.T, given_at_nodes=fit_answer.at_nodes(exact, scales),
    )  # fmt: skip


def _half_normal(log_sds: Array) -> Array:
    """The log density of the logs of sds that are HalfNormal(1). Its slope is 1 − sd²."""
    return np.asarray(log_normal(np.exp(log_sds)) + (log_sds + math.log(2)).sum(-1))


class SharedScale(Definition):
    """A noisy sine on a Gaussian basis. The weights' sd and the noise's are HalfNormal(1)."""

    centred = (("weights", "weight_sd"),)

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

    def answer(self) -> dict[Any, Any]:
        model = Model(self.design, self.targets, weight_sd=HalfNormal(1), noise_sd=HalfNormal(1))
        scales = "weight_sd", "noise_sd"
        return {(*scales, "weights"): _linear_law(model, scales, np.eye(len(model.names)))}

    def _standard(self, x: Array) -> tuple[Array, Array]:
        weights, precisions = x[..., 2:], np.exp(-x[..., :2])
        residuals = self.targets - weights @ self.design.T
        return weights * precisions[..., :1], residuals * precisions[..., 1:]


class EightSchools(Definition):
    """tau ~ HalfCauchy(5), mu ~ Normal(0, 5), theta ~ Normal(mu, tau), y ~ Normal(theta, se)."""

    EFFECTS: ClassVar = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    ERRORS: ClassVar = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

    def __init__(self, *, centred: bool) -> None:
        self.is_centred, self.centred = centred, [("theta", "tau")] * centred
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

    def answer(self) -> dict[Any, Any]:
        design = np.column_stack([np.ones(8), np.eye(8)])
        priors = {0: Normal(0, 5), "*": Group("school", sd=HalfCauchy(5))}
        model = Model(design, self.EFFECTS, priors=priors, row_sd=self.ERRORS, noise_sd=1)
        rows = np.vstack([np.eye(1, 9), design])
        return {("tau", "mu", "theta"): _linear_law(model, ["school_sd"], rows)}

    @property
    def derived(self) -> Mapping[str, Any]:
        theta = (8,), lambda at: at["mu"][..., None] + at["tau"][..., None] * at["z"]
        return {} if self.is_centred else {"theta": theta}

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

    def answer(self) -> dict[Any, Any]:
        priors: dict[Any, Any] = dict.fromkeys((0, 1), Normal(0, self.PRIOR_SD))
        for name, first in (("intercept", 2), ("slope", 2 + self.GROUPS)):
            priors[tuple(range(first, first + self.GROUPS))] = Group(name, sd=HalfNormal(1))
        model = Model(self.design, self.targets, priors=priors, noise_sd=self.NOISE_SD)
        scales, rows = ("intercept_sd", "slope_sd"), np.eye(len(model.names))
        return {(*scales, "beta", "intercept", "slope"): _linear_law(model, scales, rows)}

    @property
    def derived(self) -> Mapping[str, Any]:
        return {
            name: ((self.GROUPS,), lambda at, n=name: at[f"{n}_sd"][..., None] * at[f"z_{n}"])
            for name in ("intercept", "slope")
        }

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

    def answer(self) -> dict[Any, Any]:
        """By Sobol's nodes, as `solve` would. The density is log-concave, so it has one mode."""
        from comparisons.solving.whitening import Whitening  # noqa: PLC0415  as above

        rng = np.random.default_rng(0)
        proposal = sobol.fitted(self, [modes.settle(self, np.zeros(3))], 1024, rng)
        nodes = sobol.weighed(self, proposal, 2**17, rng)
        tables: list[Any] = [tabulated.of_values(column, nodes.mass) for column in nodes.points.T]
        found = Whitening.of(tables, nodes.points, nodes.mass, [False] * 3)
        assert found is not None
        cov = np.cov(nodes.points.T, aweights=nodes.mass, ddof=0)
        law = Law(
            (3,), tables, found, found.root, cov=cov, at_nodes=found.at_nodes, error=found.error
        )
        return {"beta": law}

"""Independent draws of each problem, made without its exact answer or the solvers."""

import functools
from collections.abc import Callable

import numpy as np
import scipy.special
import scipy.stats

from comparisons.problems import Problem, regressions, shapes

type Draw = Callable[[int, np.random.Generator], np.ndarray]


def exact_draws(problem: Problem, seed: int, draws: int = 1_000) -> np.ndarray:
    """A sampler, as `score` takes it."""
    x = _drawer(problem)(4 * draws, np.random.default_rng([seed, 0xE8AC7]))
    return x.reshape(4, draws, problem.dim)


@functools.cache
def _drawer(problem: Problem) -> Draw:
    definition = problem.definition
    match definition:
        case shapes.Gaussian():
            return lambda n, rng: rng.multivariate_normal(0 * definition.sds, definition.cov, n)
        case shapes.StudentT():
            return scipy.stats.multivariate_t(np.zeros(4), df=3).rvs
        case regressions.Logistic():
            return _by_cells(problem.log_density, [(-6, 4), (-2, 9), (-8, 3)], 150)
    own = {"skewed": _skewed, "banana": _banana, "funnel": _funnel, "two_modes": _two_modes}
    return own.get(problem.name) or _hierarchical(problem)


def _skewed(n: int, rng: np.random.Generator) -> np.ndarray:
    logs = np.log([rng.exponential(size=n), rng.gamma(3, 0.5, n)])
    return np.c_[logs.T, scipy.special.logit(rng.beta(1, 4, n))]


def _banana(n: int, rng: np.random.Generator) -> np.ndarray:
    a = rng.normal(0, 10, n)
    return np.c_[a, rng.normal(0.03 * (a**2 - 100))]


def _funnel(n: int, rng: np.random.Generator) -> np.ndarray:
    v = rng.normal(0, 3, (n, 1))
    return np.c_[v, np.exp(v / 2) * rng.normal(size=(n, 9))]


def _two_modes(n: int, rng: np.random.Generator) -> np.ndarray:
    first, second = rng.normal([-2.5, -1], 1, (n, 2)), rng.normal([2.5, 1], 0.6, (n, 2))
    return np.where(rng.random((n, 1)) < 0.75, first, second)


def _by_cells(log_density: Callable, spans: list[tuple[float, float]], cells: int) -> Draw:
    """A cell of a fine grid by its height, and a uniform point in it."""
    low, high = np.transpose(spans)
    steps = (high - low) / cells
    corners = low + steps * np.indices([cells] * len(spans)).reshape(len(spans), -1).T
    parts = np.array_split(corners + steps / 2, 100)
    mass = scipy.special.softmax(np.concatenate(list(map(log_density, parts))))
    return lambda n, rng: rng.choice(corners, n, p=mass) + steps * rng.random((n, len(spans)))


def _hierarchical(problem: Problem) -> Draw:
    """Given the log sds, the rest is Gaussian, and the problem's own gradient shows which."""
    count = sum(name.startswith("log ") for name in problem.coordinates)
    size = problem.dim - count

    def given(log_sds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and a root of the precision."""
        probes = np.zeros((len(log_sds), size + 1, problem.dim))
        probes[..., :count], probes[..., count:] = log_sds[:, None], np.eye(size + 1, size)
        slopes = problem.gradient(probes)[..., count:]
        precision = slopes[:, -1:] - slopes[:, :-1]
        mean = np.linalg.solve(precision, slopes[:, -1, :, None])[..., 0]
        return mean, np.linalg.cholesky(precision)

    def log_marginal(log_sds: np.ndarray) -> np.ndarray:
        mean, root = given(log_sds)
        return problem.log_density(np.c_[log_sds, mean]) - np.linalg.slogdet(root).logabsdet

    spans, cells = {
        "regression": ([(-3, 2), (-2, 0)], 200),
        "wide_regression": ([(-10, 2), (-12, 2)], 450),
        "varying_slopes": ([(-10, 2), (-10, 2)], 400),
    }.get(problem.name, ([(-12, 6)], 4_000))
    of_sds = _by_cells(log_marginal, spans, cells)

    def draw(n: int, rng: np.random.Generator) -> np.ndarray:
        mean, root = given(log_sds := of_sds(n, rng))
        return np.c_[
            log_sds, mean + np.linalg.solve(root.mT, rng.normal(size=(n, size, 1)))[..., 0]
        ]

    return draw

"""Plain HMC with an adapted dense metric: a sampler as a user would write one."""

import numpy as np

WINDOWS = (50, 100, 200, 500)  # after each, the metric is estimated anew


def sample(problem, seed, draws=2_000, power=1.0):
    """Four chains in step, on the density to this `power`."""
    rng = np.random.default_rng(seed)
    x, root, step = problem.start(seed, 4), np.eye(problem.dim), 0.1
    for window, length in enumerate([*WINDOWS, 100, draws]):
        kept, is_tuning = np.empty((4, length, problem.dim)), window <= len(WINDOWS)
        for turn in range(length):
            x, accepted = _move(problem, power, x, root, step * rng.uniform(0.5, 1), rng)
            step *= np.exp(is_tuning * (accepted - 0.85) / (1 + turn) ** 0.5)
            kept[:, turn] = x
        if window < len(WINDOWS):
            cov = np.cov(kept.reshape(-1, problem.dim).T)
            trust = length / (length + problem.dim**2 / 20)
            root = np.linalg.cholesky(trust * cov + (1 - trust) * np.diag(np.diag(cov) + 1e-9))
    return kept


@np.errstate(all="ignore")
def _move(problem, power, x, root, step, rng):
    first = rng.normal(size=x.shape)
    moved, momentum = x, first + step / 2 * power * problem.gradient(x) @ root
    for left in range(min(int(2 / step) + 1, 30), 0, -1):
        moved = moved + step * momentum @ root.T
        momentum = momentum + step / (1 + (left == 1)) * power * problem.gradient(moved) @ root
    gain = power * (problem.log_density(moved) - problem.log_density(x))
    chance = np.nan_to_num(np.exp(np.minimum(gain + (first**2 - momentum**2).sum(1) / 2, 0)))
    return np.where((rng.random(4) < chance)[:, None], moved, x), chance.mean()

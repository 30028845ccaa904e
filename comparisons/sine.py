"""The demo's data: a noisy sine."""

import numpy as np

import analytic
from analytic.spec.arrays import Array

BUMPS = 9


def points(rows: int = 25, seed: int = 0) -> tuple[Array, Array]:
    """Inputs uniform on [0, 1], and sin(2πx) plus noise of sd 0.3."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=rows)
    return x, np.sin(2 * np.pi * x) + 0.3 * rng.normal(size=rows)


def problem(rows: int = 25, seed: int = 0, bumps: int = BUMPS) -> tuple[Array, Array, Array]:
    """The design (a constant and Gaussian bumps), its targets, and five rows to predict at."""
    x, targets = points(rows, seed)
    basis = analytic.gaussian(x, bumps)
    design, at = (np.c_[np.ones(len(v)), basis(v)] for v in (x, np.linspace(-0.1, 1.1, 5)))
    return design, targets, at

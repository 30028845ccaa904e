"""Small regressions in which every term matters and no two symbols are equal.

N, M, K, α and β all differ, and neither precision is near 1. The columns are correlated, but each
problem is so well conditioned that any honest way to invert it keeps twelve digits.
"""

from typing import NamedTuple

import numpy as np

from analytic.spec.arrays import Array


class Example(NamedTuple):
    """The arguments of `analytic.closed_form`'s functions."""

    design: Array
    targets: Array
    alpha: float
    beta: float
    new: Array

    def arguments(self, formula: str) -> list[Array | float]:
        """Fresh copies, so that a function may change them."""
        needed = self if formula == "predictive" else self[:4]
        return [value.copy() if isinstance(value, np.ndarray) else value for value in needed]

    def in_units(self, of_targets: float, of_columns: float) -> "Example":
        """The same problem, with its targets and its columns multiplied by these."""
        alpha, beta = self.alpha * (of_columns / of_targets) ** 2, self.beta / of_targets**2
        return Example(
            self.design * of_columns, self.targets * of_targets, alpha, beta, self.new * of_columns
        )


def _typed(design: object, targets: object, alpha: float, beta: float, new: object) -> Example:
    phi, t, rows = (np.array(given, dtype=float) for given in (design, targets, new))
    return Example(phi, t, alpha, beta, rows)


def _drawn(rows: int, columns: int, points: int, alpha: float, beta: float) -> Example:
    rng = np.random.default_rng([rows, columns])
    inputs = rng.normal(0, 0.6, (rows + points, columns)) + rng.normal(0, 0.5, (rows + points, 1))
    targets = inputs[:rows] @ rng.normal(size=columns) + rng.normal(0.3, 0.6, rows)
    return Example(inputs[:rows].round(1), targets.round(1), alpha, beta, inputs[rows:].round(1))


# The smallest come first. The first two can be redone by hand.
EXAMPLES = (
    _typed([[1, 2], [2, 1], [0, 1]], [1, 3, -1], 7.0, 5.0, [[1, 3], [2, -1], [0, 2], [-1, 1]]),
    _typed(
        [[1, 2, 1], [2, 1, -1]], [2, -1], 5.0, 7.0, [[1, 3, 0], [2, 0, 1], [0, 1, 2], [1, 1, 1]]
    ),
    _drawn(7, 4, 3, alpha=0.3, beta=1.9),
    _drawn(4, 6, 5, alpha=0.45, beta=0.16),
    _drawn(9, 5, 6, alpha=11.0, beta=2.6),
)

"""The dependence between a model's variables, as combinations that should be Normal(0, I)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from analytic.integration.sobol import error_of
from analytic.results import tabulated
from analytic.results.tabulated import PointMasses, ScoreTable
from analytic.spec.arrays import Array
from comparisons.judge.joint import AtNodes

# If the earlier variables leave less of one's sd than this, they determine it. A derived value may
# follow from others but for its rounding, which a thin residual would magnify.
_LEAST_SD, _LEAST_DERIVED_SD = 1e-4, 0.05


@dataclass(frozen=True, eq=False)
class Whitening:
    """Decorrelate the tamed variables, give each residual its normal scores, and decorrelate those.

    The result need not be jointly normal, but it has no heavy tails, and its law is `at_nodes`.
    """

    margins: Sequence[ScoreTable | PointMasses]
    kept: list[int]
    centre: Array
    root: Array
    residuals: Sequence[ScoreTable]
    last_turn: Array
    at_nodes: AtNodes

    @classmethod
    def of(
        cls,
        margins: Sequence[ScoreTable | PointMasses],
        values: Array,
        mass: Array,
        is_derived: Sequence[bool],
    ) -> "Whitening | None":
        """From the cloud's `values` (P × J) of the variables that have these margins."""
        tamed = _tamed(margins, values)
        centre, left, kept = mass @ tamed, np.cov(tamed.T, aweights=mass, ddof=0), []
        cov = left.copy()
        for j, least in enumerate(np.where(is_derived, _LEAST_DERIVED_SD, _LEAST_SD)):
            if left[j, j] > least**2 * cov[j, j]:
                kept.append(j)
                left[j:, j:] -= np.outer(left[j:, j], left[j, j:]) / left[j, j]
        root = np.linalg.cholesky(cov[np.ix_(kept, kept)])
        white = (tamed - centre)[:, kept] @ np.linalg.inv(root).T
        tables = [t for v in white.T if isinstance(t := tabulated.of_values(v, mass), ScoreTable)]
        if len(tables) < len(kept):
            return None
        scores = _scores(tables, white)
        variances, axes = np.linalg.eigh(scores.T * mass @ scores)
        turn = axes / np.sqrt(variances) @ axes.T
        at_nodes = AtNodes(scores @ turn, mass, partial(error_of, mass))
        return cls(margins, kept, centre, root, tables, turn, at_nodes)

    @property
    def error(self) -> float:
        return float(np.mean([table.error for table in self.residuals]))

    def __call__(self, draws: Array) -> Array:
        """For draws of shape (chain, draw, J)."""
        centred = (_tamed(self.margins, draws) - self.centre)[..., self.kept]
        return _scores(self.residuals, centred @ np.linalg.inv(self.root).T) @ self.last_turn


def _scores(tables: Sequence[ScoreTable], values: Array) -> Array:
    return np.stack([table.score(values[..., j]) for j, table in enumerate(tables)], axis=-1)


def _tamed(margins: Sequence[ScoreTable | PointMasses], values: Array) -> Array:
    found = np.stack([margin.tamed(values[..., j]) for j, margin in enumerate(margins)], axis=-1)
    return np.nan_to_num(found, posinf=0.0, neginf=0.0)  # only at points with no mass

"""The dependence between a model's variables, as combinations that should be Normal(0, I)."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from analytic.results import tabulated
from analytic.results.tabulated import ScoreTable
from analytic.spec.arrays import Array
from comparisons.judge import series

NAME = "u"
_LEAST_SD = 1e-4  # of what the earlier variables leave of one, below which they determine it


@dataclass(frozen=True, eq=False)
class Whitening:
    """Decorrelate the tamed variables, give each residual its normal scores, and decorrelate those.

    The result need not be jointly normal, but its means and covariance are known, and it has no
    heavy tails. Those are all that the joint checks use.
    """

    margins: Sequence[ScoreTable]
    kept: list[int]
    centre: Array
    root: Array
    residuals: Sequence[ScoreTable]
    last_turn: Array

    @classmethod
    def of(cls, margins: Sequence[ScoreTable], values: Array, mass: Array) -> "Whitening | None":
        """From the cloud's `values` (P × J) of the variables that have these margins."""
        tamed = _tamed(margins, values)
        centre, cov = mass @ tamed, np.cov(tamed.T, aweights=mass, ddof=0)
        kept: list[int] = []
        for j in range(len(margins)):
            explained = cov[j, kept] @ np.linalg.solve(cov[np.ix_(kept, kept)], cov[kept, j])
            kept += [j] * bool(cov[j, j] - explained > _LEAST_SD**2 * cov[j, j])
        root = np.linalg.cholesky(cov[np.ix_(kept, kept)])
        white = (tamed - centre)[:, kept] @ np.linalg.inv(root).T
        tables = [
            t
            for column in white.T
            if isinstance(t := tabulated.of_values(column, mass), ScoreTable)
        ]
        if len(tables) < len(kept):
            return None
        scores = np.column_stack([table.score(v) for table, v in zip(tables, white.T, strict=True)])
        variances, axes = np.linalg.eigh(scores.T * mass @ scores)
        return cls(margins, kept, centre, root, tables, axes / np.sqrt(variances) @ axes.T)

    def series(self, draws: Array, labels: Sequence[str]) -> Iterator[series.Series]:
        """For draws of shape (chain, draw, J)."""
        white = (_tamed(self.margins, draws) - self.centre)[..., self.kept] @ np.linalg.inv(
            self.root
        ).T
        scores = np.stack([t.score(white[..., j]) for j, t in enumerate(self.residuals)], axis=-1)
        error = float(np.mean([table.error for table in self.residuals]))
        kept = [labels[j] for j in self.kept]
        turned = scores @ self.last_turn
        for one in series.of_whitened(NAME, turned, {}, self.root, kept, is_jointly_normal=False):
            yield dataclasses.replace(one, reference_error=error)


def _tamed(margins: Sequence[ScoreTable], values: Array) -> Array:
    found = np.stack([margin.tamed(values[..., j]) for j, margin in enumerate(margins)], axis=-1)
    return np.nan_to_num(found, posinf=0.0, neginf=0.0)  # only at points with no mass

"""Starts for a climb over several scales, from global searches along one of them at a time.

With the others held, the targets' covariance is C + vZZᵀ. After one eigendecomposition of ZᵀC⁻¹Z,
the evidence at each variance v costs O(M), so every peak along that line can be found.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from analytic import search
from analytic.solvers.dense import Dense
from analytic.spec.blocks import NOISE

_ABSENT, _AMPLE = 1e-9, 30.0  # a block's sd, over its rough one
_STEP = 0.5  # of the log variance

type Values = dict[str, float]


class Scanner:
    """`rough` has an sd of the right size for each scale that is estimated."""

    def __init__(
        self, solver: Dense, rough: Mapping[str, float], held: Mapping[str, float]
    ) -> None:
        self._solver, self._rough, self._held = solver, rough, held
        self._blocks = [name for name in rough if name != NOISE]

    def of_simpler_models(self) -> Iterator[list[Values]]:
        """The peaks of each block alone, of each beside ample others, and of all with one sd."""
        absent, ample = (
            {**self._rough} | {name: factor * self._rough[name] for name in self._blocks}
            for factor in (_ABSENT, _AMPLE)
        )
        for name in self._blocks:
            yield self._peaks(absent, [name])
        if self._blocks[1:]:
            yield from (self._peaks(ample, [name]) for name in self._blocks)
            yield self._peaks(absent, self._blocks)

    def around(self, point: Values) -> Iterator[list[Values]]:
        """The peaks along each block's sd, with the others as at this point."""
        sds = {name: max(point[name], _ABSENT * sd) for name, sd in self._rough.items()}
        return (self._peaks(point | sds, [name]) for name in self._blocks)

    def _peaks(self, base: Values, moving: Sequence[str]) -> list[Values]:
        """An estimated noise sd is at its best throughout, and the others keep pace with it."""
        frame = self._solver.frame
        base = base | {name: _ABSENT * self._rough[name] for name in moving}
        for term, _ in frame.correlated:
            for name, pair in term.pairs.items():
                is_moved = any(term.scales[k] in moving for k in pair)
                base[name] = 0.0 if is_moved else base.get(name, 0.0)
        base = {name: value for name, value in base.items() if name not in self._held}
        given = self._solver.given({n: np.array([v]) for n, v in (base | {**self._held}).items()})
        columns = np.r_[*(frame.informed[name] for name in moving)]
        [pulls], [precisions] = given.inverse_gram()
        eigenvalues, axes = np.linalg.eigh(precisions[np.ix_(columns, columns)])
        is_seen = eigenvalues > 1e-28 * eigenvalues[-1]
        eigenvalues, pulled = eigenvalues[is_seen], (pulls[columns] @ axes[:, is_seen]) ** 2
        if not len(eigenvalues):
            return []
        span = -math.log(1e4 * eigenvalues[-1]), math.log(1e12 / eigenvalues[0])
        variances, total = np.exp(search.scan(span, _STEP))[:, None], given.evidence_terms()[1]
        inflation = 1 + variances * eigenvalues
        squares = (total - (variances / inflation) @ pulled).clip(1e-14 * total)
        factors = squares / frame.free_rows if NOISE in base else np.ones(len(squares))
        deviance = np.log(inflation).sum(1) + frame.free_rows * np.log(factors) + squares / factors
        is_falling = np.diff(deviance, prepend=np.inf, append=np.inf) < 0
        return [
            base
            | {name: base[name] * math.sqrt(factors[k]) for name in self._rough}
            | dict.fromkeys(moving, math.sqrt(variances[k, 0] * factors[k]))
            for k in np.flatnonzero(is_falling[:-1] & ~is_falling[1:])
        ]

"""ArviZ's ESS and R-hat, with the same values from a fraction of the work.

A verdict takes thousands of them. The estimators stay ArviZ's own; two of their steps are replaced.
"""

import functools

import numpy as np
import scipy
from arviz_stats.base.array import BaseArray

from analytic.spec.arrays import Array

_MOST_LAGS = 64  # past this many, a Fourier transform is the faster way


class _Quicker(BaseArray):  # type: ignore[misc]
    def autocov(self, ary: Array, axis: int = -1) -> Array:
        """Only as far as Geyer's sum will go: to the first pair of lags that is negative."""
        chains, draws = ary.shape
        means = ary.mean(1)
        centred, found = ary - means[:, None], list[Array]()
        between = means.var(ddof=1) if chains > 1 else 0.0
        for lag in range(0, _MOST_LAGS if draws > 4 * _MOST_LAGS else 0, 2):
            found += [np.vecdot(centred[:, : draws - k], centred[:, k:]) for k in (lag, lag + 1)]
            variance, pair = (s.sum() / ary.size for s in (found[0], found[-2] + found[-1]))
            within, total = variance * draws / (draws - 1), variance + between
            if lag and pair < 2 * within - (2 + 1e-9) * total:
                return np.asarray(np.column_stack(found) / draws)
        return np.asarray(super().autocov(ary, axis))

    def _z_scale(self, ary: Array) -> Array:
        """The normal scores of the ranks, by one unstable sort and a table. Ties share a rank."""
        order = np.argsort(ary, axis=None)
        ordered, scores = ary.ravel()[order], np.empty(ary.size)
        if np.isnan(ordered[-1]):
            return np.asarray(super()._z_scale(ary))
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        scores[order] = _of_ranks(ary.size)[starts[:-1] + starts[1:] - 1].repeat(np.diff(starts))
        return scores.reshape(ary.shape)


@functools.lru_cache(maxsize=2)
def _of_ranks(count: int) -> Array:
    """Blom's scores of the ranks 1, 1.5, 2 and so on."""
    return np.asarray(
        scipy.special.ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))
    )


array_stats = _Quicker()

"""Whether the data can tell the scales and correlations apart.

The targets' covariance is a sum of terms: the noise's variance × I, and for each variance or
covariance of the weights, that × ZₐZ_bᵀ + Z_bZₐᵀ, where Zₐ and Z_b are its columns. The
hyperparameters are identified if they move that sum in independent directions (Rao, 1971).
"""

import itertools
from collections.abc import Collection, Sequence

import numpy as np
import scipy.linalg

from analytic.solvers.centring import Centring
from analytic.solvers.frame import Frame
from analytic.spec.arrays import Array
from analytic.spec.blocks import NOISE
from analytic.spec.correlations import Correlated
from analytic.spec.errors import InputError, listed

_DEPENDENT = 1e-10  # an eigenvalue of the terms' correlations that is 0 but for rounding


class Unidentified(InputError):
    """Many values of the estimates fit equally well."""


def confusion(frame: Frame, free: Collection[str]) -> str | None:
    """A sentence on those of these hyperparameters that the evidence cannot separate, if any."""
    blocks = [name for name in frame.groups if name is not None and name in free]
    if blind := [name for name in blocks if not frame.groups[name].rank]:
        return (
            f"The data say nothing of the sd of {listed(blind)}: its columns are 0, or the flat "
            "columns explain all that they could."
        )
    designs = {name: frame.design[:, frame.informed[name]] for name in blocks}
    sets = [
        ([name], [designs[name]], np.ones((1, 1))) for name in blocks if name not in frame.paired
    ]
    sets += [_of_term(frame, term, free) for term, _ in frame.correlated]
    if not (names := [name for own, _, _ in sets for name in own]):
        return None
    moves = scipy.linalg.block_diag(
        *(moves for _, _, moves in sets), np.ones((1, int(NOISE in free)))
    )
    products = moves.T @ _inner_products([columns for _, columns, _ in sets], frame) @ moves
    sizes = np.sqrt(np.diag(products).clip(1e-300))
    values, axes = np.linalg.eigh(products / np.outer(sizes, sizes))
    shares = np.linalg.norm(axes[:, values < _DEPENDENT], axis=1)
    tied = [name for name, share in zip([*names, NOISE], shares, strict=False) if share > 1e-3]
    if not tied:
        return None
    sds = [name for name in tied if name == NOISE or name in frame.groups]
    if not sds:
        return f"The data say nothing of {listed(tied)}, or of some combination of those."
    return (
        f"The data cannot tell the sds of {listed(sds)}{' and their correlations' * (sds != tied)} "
        "apart: other values of them give the rows the very same covariance."
    )


def _of_term(
    frame: Frame, term: Correlated, free: Collection[str]
) -> tuple[list[str], list[Array], Array]:
    """Its free names, its effects' columns, and how each name moves their flattened covariance."""
    size, every = len(term.scales), [*term.scales, *term.pairs]
    columns = np.stack([frame.design[:, frame.informed[name]] for name in term.scales], axis=-1)
    # At these correlations and sds of 1, nothing coincides by chance.
    matrix, unit = term.matrix(term.fixed or dict.fromkeys(term.pairs, 0.3 / size)), np.eye(size)
    halves = [np.outer(unit[i], matrix[i]) for i in range(size)]
    halves += [np.outer(unit[i], unit[j]) for i, j in term.pairs.values()]
    if {*every} <= {*free}:  # any covariance is allowed, so the columns may as well be centred
        columns = columns @ Centring.of(frame, term).turn
    columns = columns / np.linalg.norm(columns, axis=(0, 1)).clip(1e-300)
    moves = np.array([(half + half.T).ravel() for half in halves])[np.isin(every, list(free))]
    return [name for name in every if name in free], list(np.moveaxis(columns, -1, 0)), moves.T


def _inner_products(sets: Sequence[Sequence[Array]], frame: Frame) -> Array:
    """Between ZₐZ_bᵀ, for each ordered pair of columns within each set, and last the identity."""
    every = [design for columns in sets for design in columns]
    ends = np.cumsum([0, *map(len, sets)]).tolist()
    pairs = [
        p for span in itertools.pairwise(ends) for p in itertools.product(range(*span), repeat=2)
    ]
    grams = [[one.T @ other for other in every] for one in every]
    products = np.full((len(pairs) + 1,) * 2, float(frame.free_rows))
    products[:-1, :-1] = [[np.vdot(grams[a][c], grams[b][d]) for c, d in pairs] for a, b in pairs]
    products[-1, :-1] = products[:-1, -1] = [grams[a][b].trace() for a, b in pairs]
    return products

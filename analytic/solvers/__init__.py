"""Given the hyperparameters: the evidence, and the weights' posterior. Start with `interface`.

interface  what every solver gives
frame      what every solver knows of the rows, whatever the scales are, after a `projection`;
           `centring` makes a correlated term's columns orthogonal
rotated    the frame of the next two, whose answers are `factored`; `factorisation` has its SVD
dense      the plain solver, for any model
spectral   the fast one, for a single scaled block; `minor` is its second group
sparse     the one for many levels, in a `sparse_frame`. Its `elimination` starts with the `lead`
           factor, on matrices in a `packing`, with the algebra of `stacks`
spans      the range of each scale that is worth searching

For any other model, start with `from_gradient`. It gives the `conditional` interface.

gaussian   integrates out the unknowns that `quadratic` finds
separable  integrates out those that `independence` finds, on the `panels` that `marching` lays
"""

import math

from analytic.solvers.dense import Dense
from analytic.solvers.interface import Solver
from analytic.solvers.spans import rough_sds
from analytic.solvers.sparse import ByLevels
from analytic.solvers.sparse_frame import SparseFrame
from analytic.solvers.spectral import Spectral
from analytic.spec import grouping_factors
from analytic.spec.errors import InputError
from analytic.spec.limits import MAX_COLUMNS, MAX_INTEGRATED_COLUMNS
from analytic.spec.model import Model
from analytic.spec.scales import NOISE, Estimate, Fixed
from analytic.spec.sparse_rows import SparseSummary

# Rounding in the sparse solver's log evidence, past which a dense solver takes over.
_FINE, _TOLERABLE = 1e-8, 1e-4
_FEW_ROWS = 10


def solver_for(model: Model, *, for_search: bool = False) -> Solver:
    """The fastest solver that serves the model. A search will try many values of every scale."""
    if isinstance(model.summary, SparseSummary) and (found := _by_levels(model)):
        return found
    return Dense(model) if len(model.scaled_columns) > 1 else Spectral(model, for_search=for_search)


def _by_levels(model: Model) -> ByLevels | None:
    """None if the model has no levels, or needs the digits that the normal equations lose."""
    columns, scales = len(model.names), model.scales
    nested = grouping_factors.nesting(grouping_factors.factors_of(model, model.summary.design))
    flat = columns - sum(map(len, model.scaled_columns.values()))
    if not nested or model.summary.count < flat + _FEW_ROWS:
        return None
    solver = ByLevels(frame := SparseFrame(model, nested))
    is_small = columns <= MAX_INTEGRATED_COLUMNS
    rounding = float(solver.rounding(rough_sds(frame, scales)))
    if not frame.residual_squares and not isinstance(noise := scales[NOISE], Fixed):
        # An exact fit says that there is no noise, unless the columns could fit any targets.
        may_vanish = is_small or (isinstance(noise, Estimate) and columns <= MAX_COLUMNS)
        rounding = math.inf if frame.residual_rows > 0 or may_vanish else rounding
    if rounding < (_FINE if is_small else _TOLERABLE):
        return solver
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The noise is too small beside the groups' effects for a model of {columns:,} "
            "columns: rounding would spoil the answer. Is the response among the terms, or "
            "constant within each level? If so, keep one row for each level."
        )
    return None

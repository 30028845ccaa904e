"""Given the hyperparameters: the evidence, and the Gaussian posterior of the weights.

Start with `interface`. Both solvers work on a `frame`, the rows rotated once. `dense` is the plain
one, and serves any model. `spectral`, with `minor`, is the fast one for a single scaled block.
"""

from analytic.solvers.dense import Dense
from analytic.solvers.interface import Solver
from analytic.solvers.spectral import Spectral
from analytic.spec.model import Model


def solver_for(model: Model, *, for_search: bool = False) -> Solver:
    """The fastest solver that serves the model. A search will try many values of every scale."""
    return Dense(model) if len(model.scaled_columns) > 1 else Spectral(model, for_search=for_search)

"""Where the whitened form's chains start.

The scales' posterior can have a minor mode that holds a chain for thousands of draws, and a prior's
own starting point may lie in it.
"""

import numpy as np

from analytic.spec.model import Model
from pymc_models import whitened
from pymc_models.program import Program

_LOG_OFFSETS = np.linspace(-12, 12, 25)


def move_to_peak(loaded: Program, model: Model) -> None:
    """Start the free scales where PyMC's density is highest, on a coarse grid of log sds."""
    rough = dict(zip(("weight", "noise"), np.log(whitened.rough_scales(model)), strict=True))
    axes = {
        f"{which}_{scale.on}": scale.power * (rough[which] + _LOG_OFFSETS)
        for which, scale in model.hyperpriors.items()
    }
    grid = dict(zip(axes, (axis.ravel() for axis in np.meshgrid(*axes.values())), strict=True))
    point = {f"{name}_log__": logs for name, logs in grid.items()}
    with np.errstate(all="ignore"):  # the grid's corners may overflow
        densities = loaded.log_densities(point | {"whitened": np.zeros(len(model.names))})
    highest = np.nan_to_num(densities, nan=-np.inf).argmax()
    for name, logs in grid.items():
        loaded.starts[name].set_value(np.exp(logs[highest]))

"""Where the whitened form's chains start.

The scales' posterior can have a minor mode that holds a chain for thousands of draws, and a prior's
own starting point may lie in it.
"""

import numpy as np

from analytic.spec.model import Model
from pymc_models.forms import priors, whitened
from pymc_models.running.program import Program

_LOG_OFFSETS = np.linspace(-12, 12, 25)


def move_to_peak(loaded: Program, model: Model) -> None:
    """Start the free scales where PyMC's density is highest, on a coarse grid of log sds."""
    rough = whitened.rough_scales(model)
    axes = np.meshgrid(*(np.log(rough[which]) + _LOG_OFFSETS for which in model.hyperpriors))
    point, stated = {"whitened": np.zeros(len(model.names))}, {}
    with np.errstate(all="ignore"):  # the grid's corners may overflow
        for (which, scale), log_sd in zip(model.hyperpriors.items(), axes, strict=True):
            name, free, value = priors.unconstrained(which, scale, log_sd.ravel())
            point[name], stated[f"{which}_{scale.on}"] = free, value
        densities = loaded.log_densities(point)
    highest = np.nan_to_num(densities, nan=-np.inf).argmax()
    for name, values in stated.items():
        loaded.starts[name].set_value(values[highest])

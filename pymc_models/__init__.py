"""The same model in PyMC. Of `analytic` it uses the specification alone, and no closed form.

Start with `forms`, the models. `running` samples them, and `faults` makes them wrong on purpose.
"""

from pymc_models import faults
from pymc_models.forms.building import build
from pymc_models.running.sampling import sample

__all__ = ["build", "faults", "sample"]

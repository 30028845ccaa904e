"""The same model in PyMC. Of `analytic` it uses the specification alone, and no closed form."""

from pymc_models import faults
from pymc_models.forms import build
from pymc_models.sampling import sample

__all__ = ["build", "faults", "sample"]

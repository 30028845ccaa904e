"""The same model in PyMC. Of `analytic` it uses the specification alone, and no closed form.

Start with `forms`, the models. `running` samples them, and `faults` makes them wrong on purpose.

A user's own model is a `user_model`. It has a `density`, a `structure` and `recorded` data, and
`supplying` simulates from it. `graphs` and `bends` read and run its PyTensor graphs.
`batches` spreads the work over the cores. `wording` and `bambi_facts` put it in words,
`consistency` holds its parts against each other, and `refitting` serves calibration.
`model_interface` says what the model and its density share with other languages.
"""

from pymc_models import faults
from pymc_models.forms.building import build
from pymc_models.running.sampling import sample

__all__ = ["build", "faults", "sample"]

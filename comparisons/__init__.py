"""Say whether draws and an exact answer agree. Names, and so PyMC, load on first use.

Start with `checking`. It reads `draws`, and gives the `judge` a case made from SciPy's
`distributions`, from a `regression`, or by `solving` a user's own model. `comparing`, `examining`
and `calibration` make a whole `run`. `formulas` checks a derivation, with no draws.
`scoring` runs any sampler on `problems` with exact answers.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

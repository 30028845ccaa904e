"""Say whether draws and an exact answer agree. Names, and so PyMC, load on first use.

Start with `api`, and then `route`. That makes one of the `targets` of any model, reads the `draws`,
finds the model's variables among them by `matching`, and gives the `judge` one of the `answers`.
With `criticism`, that makes a `run`. `derivations` are checked with no draws, as are the `steps`
of one in `latex`. `calibration` needs no answer, and `scoring` runs any sampler on `problems`.

An answer comes from a `regression`, from SciPy's `distributions`, by `solving` a model of PyMC or
of other `languages`, or else from the `moves`. A failed regression is searched for `mistakes`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

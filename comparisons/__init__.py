"""Say whether draws and an exact answer agree. Names, and so PyMC, load on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Say whether draws and an exact answer agree. Names load on first use, so PyMC loads only if needed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The application. Names load on first use.

Start with `cli`. It makes a model from `formulas`, and puts the run and its `report` in `storage`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("sklearn")  # which is optional

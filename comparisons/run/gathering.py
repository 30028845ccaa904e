"""Compute what a report shows beside the verdict. No exhibit can cost the run its verdict."""

import warnings
from collections.abc import Callable
from typing import Any

from analytic import InputError
from comparisons.run.figure_values import BROKEN, Exhibits, ShownRows


def gather(shown: ShownRows | None = None, **recipes: Callable[[], Any]) -> Exhibits:
    found, absent = {}, {}
    for name, recipe in recipes.items():
        try:
            found[name] = recipe()
        except InputError as error:
            absent[name] = str(error)
        except Exception as error:  # noqa: BLE001  the report says so, and the verdict stands
            absent[name] = f"{BROKEN} ({type(error).__name__}: {error})."
            warnings.warn(f"{name}: {absent[name]}", RuntimeWarning, stacklevel=1)  # tests raise it
    return Exhibits(shown, absent=absent, **found)

"""The functions that a formula may call, beside formulaic's own."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import C
from formulaic.utils.stateful_transforms import stateful_transform

import analytic
from analytic.spec import limits
from analytic.spec.arrays import Array


def _numbered(design: Array) -> dict[int, Array]:
    return dict(enumerate(design.T, start=1))


def _remembering(place: Callable[..., Callable[[Any], Array]]) -> Any:
    """formulaic hands back `_state` at prediction, so new rows get the training data's basis."""

    def transform(x: Any, count: int, width: float | None = None, _state: Any = None) -> Any:
        if "basis" not in _state:
            _state["basis"] = place(x, count, width)
        return _numbered(_state["basis"](x))

    return stateful_transform(transform)


def _polynomial(x: Any, degree: int) -> dict[int, Array]:
    return _numbered(analytic.polynomial(degree)(x))


def _categories(data: Any, *arguments: Any, **options: Any) -> Any:
    count = pd.Series(data).nunique()
    limits.require_within(count, limits.MAX_COLUMNS, "categories", "Is it an ID?")
    return C(data, *arguments, **options)


# The whole of a formula's scope, with formulaic's transforms: never the caller's variables.
CONTEXT = {
    "gaussian": _remembering(analytic.gaussian),
    "sigmoid": _remembering(analytic.sigmoid),
    "polynomial": _polynomial,
    "C": _categories,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "pi": np.pi,
}

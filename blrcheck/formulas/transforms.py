"""The functions that a formula may call, beside formulaic's own."""

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import C
from formulaic.transforms.contrasts import TreatmentContrasts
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


def _categories(data: Any, contrasts: Any = None, *, levels: Any = None, **options: Any) -> Any:
    """formulaic's C, with a base and levels that are found however their numbers are spelt."""
    present = list(pd.Series(data).dropna().unique())
    limits.require_within(len(present), limits.MAX_COLUMNS, "categories", "Is it an ID?")
    known = list(data.cat.categories) if getattr(data, "dtype", None) == "category" else present
    if isinstance(contrasts, TreatmentContrasts):
        contrasts = dataclasses.replace(contrasts, base=_as_spelt(contrasts.base, known))
    if levels is not None:
        levels = [_as_spelt(level, known) for level in levels]
    return C(data, contrasts, levels=levels, **options)


def _as_spelt(level: Any, known: list[Any]) -> Any:
    alike = [other for other in known if str(other) == str(level)]
    if not alike and isinstance(level, str | numbers.Real):
        value, *values = pd.to_numeric(pd.Series([level, *known], dtype=object), errors="coerce")
        alike = [other for other, number in zip(known, values, strict=True) if number == value]
    return alike[0] if len(alike) == 1 else level


# The whole of a formula's scope, with formulaic's transforms: never the caller's variables.
CONTEXT = {
    "gaussian": _remembering(analytic.gaussian),
    "sigmoid": _remembering(analytic.sigmoid),
    "polynomial": _polynomial,
    "C": _categories,
    "offset": lambda known: 1.0 * known,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "pi": np.pi,
}

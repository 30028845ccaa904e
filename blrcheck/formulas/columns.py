"""The columns that a formula uses, each as plain numbers or plain categories."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from analytic import InputError
from analytic.spec.errors import listed
from blrcheck.formulas.formula_text import Use
from blrcheck.formulas.transforms import CONTEXT
from comparisons.tables.table import Table

_ID_ROWS = 50  # more rows than this, each with a word of its own, are taken for IDs


def for_training(table: Table, uses: Sequence[Use]) -> pd.DataFrame:
    """The used columns, under the names that the formula gives them."""
    builtin = {*TRANSFORMS, *CONTEXT}
    by_name = defaultdict(list)
    for use in uses:
        if use.is_bare or use.name not in builtin or use.name in table.names:
            by_name[use.name].append(use)
    return pd.DataFrame({n: _typed(table, n, own) for n, own in by_name.items()}, table.index)


def _typed(table: Table, name: str, uses: list[Use]) -> pd.Series:
    if all(use.as_category for use in uses):
        labels = table.labels(name)
        whole = labels.cat.categories.astype("str").str.fullmatch(r"-?(0|[1-9]\d{0,14})").all()
        return labels.cat.rename_categories(int) if whole else labels
    if not table.is_categorical(name):
        return table.numbers(name)
    labels = table.labels(name)
    if any(use.in_response and use.is_bare for use in uses):
        raise InputError(
            f"The response {name!r} holds text, such as {listed(labels.cat.categories, 3)}. "
            "It must be numbers."
        )
    if len(labels.cat.categories) == len(labels) > _ID_ROWS:
        raise InputError(
            f"Column {name!r} has another word in each of its {len(labels):,} rows, like an ID. "
            f"Leave it out or, to give every row a weight of its own, write C({name})."
        )
    return labels


def like(training: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The same columns of new rows, with the training data's categories."""
    columns = {}
    for name, trained in training.items():
        if not isinstance(trained.dtype, pd.CategoricalDtype):
            columns[name] = table.numbers(str(name))
            continue
        labels, known = table.labels(str(name)), trained.cat.categories.astype("str")
        if (unseen := labels.notna() & ~labels.isin(known)).any():
            raise InputError(
                f"{table.place(str(name), unseen)} holds {labels[unseen].iloc[0]!r}, a category "
                f"that the data does not have. It has {listed(known)}."
            )
        columns[name] = labels.cat.set_categories(known).cat.rename_categories(
            trained.cat.categories
        )
    return pd.DataFrame(columns, table.index)


def require_complete(frame: pd.DataFrame, table: Table, remedy: str) -> None:
    for name, column in frame.items():
        values = column.array
        is_category = isinstance(values, pd.Categorical)
        if (values.codes >= 0 if is_category else np.isfinite(column.to_numpy())).all():
            continue
        if (missing := column.isna()).any():
            count = f"is missing ({missing.sum():,} in all)"
            raise InputError(
                f"{table.place(str(name), missing)} {count}: it is empty or NaN. {remedy}"
            )
        if column.dtype.kind == "f" and (infinite := np.isinf(column)).any():
            raise InputError(f"{table.place(str(name), infinite)} is infinite. Correct it.")


def row_sds(table: Table, name: str, rows: pd.Index) -> np.ndarray:
    column = table.numbers(name)[rows]
    require_complete(column.to_frame(name), table, "Fill it in.")
    if (bad := column <= 0).any():
        raise InputError(
            f"{table.place(name, bad)} is {column[bad].iloc[0]:g}. An sd must be positive."
        )
    return np.asarray(column)

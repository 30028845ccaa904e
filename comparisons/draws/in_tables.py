"""Draws in a table: one row a draw, or (a long table) one row for each element of each draw."""

import ast
import contextlib
import re
from collections import defaultdict

import numpy as np
import pandas as pd

from analytic.spec.errors import InputError
from comparisons.draws import bookkeeping, sheets
from comparisons.draws.names import element_name, gather, split_name
from comparisons.draws.sheets import SavedArray, Sheet, Source, bare
from comparisons.tables.cells import Spelling
from comparisons.tables.table import Table

_GROUP = "|".join([*sheets.GROUPS, sheets.OTHER_GROUPS])
_NAME_COLUMNS = ("variable", "parameter", "param", "name", "term")


def from_frame(frame: pd.DataFrame, source: str, spelling: Spelling | None = None) -> Source:
    """A DataFrame's index may hold the chain and the draw."""
    index, taken = frame.index, set(map(bare, frame.columns))
    levels = {name: index.get_level_values(i) for i, name in enumerate(index.names) if name}
    has_chain = taken.union(map(bare, levels)) & set(sheets.CHAIN_NAMES)
    if not has_chain and (chain := _unnamed_chains(index)) is not None:
        levels["chain"] = chain
    flat = frame.set_axis(list(map(str, frame.columns)), axis=1)
    more = {str(name): np.asarray(v) for name, v in levels.items() if bare(name) not in taken}
    return from_table(Table.of(flat.reset_index(drop=True).assign(**more), source, spelling))


def _unnamed_chains(index: pd.Index) -> np.ndarray | None:
    """Each row's chain as pd.concat(chains) leaves it: a key, or an index that starts afresh."""
    if index.nlevels == 2 and index.names[0] is None:
        return np.asarray(pd.factorize(index.get_level_values(0))[0])
    if index.dtype.kind not in "iu" or index.is_unique:
        return None
    starts = np.diff(index, prepend=index[0]) <= 0
    return np.cumsum(starts) if (index[starts] == index[0]).all() else None


def from_table(table: Table, remarks: tuple[str, ...] = ()) -> Source:
    if len(table) == 0:
        raise InputError(f"{table.source} holds no draws.")
    named = {column: _group_and_name(column) for column in table.names}
    by_bare = {bare(name): column for column, (_, name) in named.items()}
    chain, draw = (
        next((by_bare[name] for name in names if name in by_bare), None)
        for names in (sheets.CHAIN_NAMES, sheets.DRAW_NAMES)
    )
    rows = _long_rows(table, chain, draw) if chain and draw else None
    columns: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    others: dict[str, list[str]] = defaultdict(list)
    if rows is not None:
        columns["posterior"] = _widened(table, rows)
    for column, (group, name) in named.items() if rows is None else ():
        if group in sheets.GROUPS and (values := _read(table, column, name)) is not None:
            columns[group][name] = values
        else:
            others[group].append(split_name(name)[0])
    if chain is None and (numbers := _unnamed_chains(table.row_names)) is not None:
        columns["posterior"]["chain"] = numbers
    groups = {
        group: Sheet(gather({name: SavedArray(values, ()) for name, values in found.items()}))
        for group, found in columns.items()
    }
    return Source(table.source, groups, remarks=remarks, passed_over=others)


def _group_and_name(column: str) -> tuple[str, str]:
    """Undo ('sample_stats', 'diverging'), ('posterior', 'w[0]', 'age') and posterior/mu."""
    if match := re.fullmatch(rf"({_GROUP})[./:]+(\D.*)", column):
        return match[1], match[2]
    with contextlib.suppress(ValueError, SyntaxError):
        parts = ast.literal_eval(column) if column.startswith("('") else None
        if isinstance(parts, tuple) and (texts := [str(part) for part in parts if part != ""]):
            has_group = len(texts) > 1 and re.fullmatch(_GROUP, texts[0])
            group, name, *labels = texts if has_group else ["posterior", *texts]
            return group, element_name(split_name(name)[0], labels) if labels else name
    return "posterior", column


def _read(table: Table, column: str, name: str) -> np.ndarray | None:
    """Numbers, or the words of a column that may say what chain or phase a row belongs to."""
    if bare(name) in sheets.CHAIN_NAMES:
        labels = table.labels(column)
        if labels.isna().any():
            raise InputError(f"{table.place(column, labels.isna())} is empty. Fill in its chain.")
        if not table.has_numbers(column):
            return np.asarray(labels, dtype=str)
    if table.has_numbers(column) or bookkeeping.must_be_numbers(name):
        return np.asarray(table.numbers(column))
    is_phase = bare(name) in bookkeeping.PHASE_NAMES
    return np.asarray(table.labels(column), dtype=str) if is_phase else None


def _long_rows(table: Table, chain: str, draw: str) -> np.ndarray | None:
    """If every draw has several rows, their positions: one draw in each row of the result."""
    keys = pd.MultiIndex.from_arrays([table.labels(chain), table.labels(draw)])
    draws = pd.factorize(keys)[0]
    counts = np.bincount(draws)
    if counts.min() == counts.max() > 1:
        return np.argsort(draws, kind="stable").reshape(len(counts), -1)
    return None


def _widened(table: Table, rows: np.ndarray) -> dict[str, np.ndarray]:
    """A column that runs through the same labels in every draw says which element a row holds."""
    keys, blocks = {}, {}
    for name in table.names:
        values = _read(table, name, name)
        if values is None or _is_key(np.nan_to_num(values)[rows]):
            text = np.asarray(table.labels(name).astype(object).fillna(""), dtype=str)[rows]
            if _is_key(text) or (bare(name) in _NAME_COLUMNS and (text == text[0]).all()):
                keys[name] = text[0]
        else:
            blocks[name] = values[rows]
    labels, columns = pd.DataFrame(keys, range(rows.shape[1])), {}
    for name, block in blocks.items():
        used = list(keys)
        for key in keys:
            if _depends_only_on(block, labels[rest := [k for k in used if k != key]]):
                used = rest
        if not _depends_only_on(block, labels[used]):
            raise InputError(
                f"{table.source} has several rows for each draw, but no column that says which "
                f"element of {name!r} each one holds. If it holds several runs, split it."
            )
        named_by = next((key for key in keys if bare(key) in _NAME_COLUMNS), None)
        is_tidy = named_by is not None and bare(name) == "value"
        used = list(dict.fromkeys([named_by, *used])) if named_by and is_tidy else used
        for position, row in (
            labels[used].drop_duplicates() if used else labels[[]][:1]
        ).iterrows():
            base = row.pop(named_by) if is_tidy else name
            columns[element_name(base, [label for label in row if label])] = block[:, position]
    return columns


def _is_key(block: np.ndarray) -> bool:
    return bool((block == block[0]).all() and (block[0] != block[0, 0]).any())


def _depends_only_on(block: np.ndarray, labels: pd.DataFrame) -> bool:
    """Whether, in every draw, the rows that share these labels share their value."""
    kinds = (
        pd.factorize(pd.MultiIndex.from_frame(labels))[0] if labels.shape[1] else [0] * len(labels)
    )
    first = np.unique(kinds, return_index=True)[1][kinds]
    return bool(np.array_equal(block, block[:, first], equal_nan=block.dtype.kind == "f"))

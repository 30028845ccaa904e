"""A table whose columns are interpreted only when used, so that the others may hold anything."""

import contextlib
import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

from analytic.spec.errors import InputError, listed, suggest
from comparisons.tables import cells
from comparisons.tables.cells import CellError, Spelling

_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_FOOT = 5  # rows at the end, in which a total is sought
SLIPS = "a final full stop, character width or letter case"


def plainly(label: str) -> str:
    """The label without the `SLIPS`, by which one category is typed in two ways."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _normalised(name: object) -> str:
    """An accent may be stored with its letter or after it, and looks the same."""
    return unicodedata.normalize("NFC", str(name).strip())


class Table:
    """The index holds each row's number in its file, for messages."""

    def __init__(self, frame: pd.DataFrame, source: str, spelling: Spelling) -> None:
        self.source, self._spelling = source, spelling
        self.notes: list[str] = []
        self._frame = frame.set_axis(list(map(_normalised, frame.columns)), axis=1)
        self.names = [name for name in dict.fromkeys(self._frame.columns) if name]
        self._columns: dict[str, pd.Series] = {}
        self._plain: dict[object, pd.Series | None] = {}
        self._by_folded = defaultdict(list)
        for name in self.names:
            self._by_folded[name.casefold()].append(name)
        self._refuse_a_row_of_totals()

    @classmethod
    def of(cls, data: Any, source: str = "the table", spelling: Spelling | None = None) -> Self:
        """Wrap a DataFrame, or anything that makes one, such as a dict of columns."""
        if isinstance(data, cls):
            return data
        try:
            frame = pd.DataFrame(data)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The table must be a DataFrame or a dict of columns: {error}"
            ) from error
        return cls(frame.set_axis(range(1, len(frame) + 1)), source, spelling or Spelling())

    def __len__(self) -> int:
        return len(self._frame)

    @property
    def index(self) -> pd.Index:
        return self._frame.index

    @property
    def row_names(self) -> pd.Index:
        """The leading columns without a name, in which pandas saves an index."""
        count = sum(1 for _ in itertools.takewhile(lambda name: not name, self._frame.columns))
        if count == 1:
            return pd.Index(pd.to_numeric(self._frame.iloc[:, 0], errors="coerce"))
        if count == 2:
            return pd.MultiIndex.from_frame(self._frame.iloc[:, :2], names=[None, None])
        return self.index

    def find(self, name: str) -> str | None:
        """The column of this name, or the only one that differs from it just in letter case."""
        name = _normalised(name)
        alike = self._by_folded.get(name.casefold(), [])
        if name in alike:
            return name
        if len(alike) > 1:
            raise InputError(
                f"{name!r} could mean {listed(alike)} in {self.source}. Match the case."
            )
        return alike[0] if alike else None

    def place(self, name: str, where: pd.Series) -> str:
        return f"Row {where.idxmax()} of column {name!r} in {self.source}"

    def has_numbers(self, name: str) -> bool:
        column = self._column(name)
        if cells.is_numeric(column) or self._plain_numbers(column) is not None:
            return True
        return bool(cells.numeric_cells(cells.as_text(column)).any())

    def numbers(self, name: str) -> pd.Series:
        """The column as floats, NaN where missing. Dates become days, and true becomes 1."""
        column = self._column(name)
        if not self._spelling.date_format and cells.could_be_compact_dates(column):
            self._note(
                f"Column {name!r} was read as plain numbers. If it holds dates, such as "
                f"{cells.as_text(column.dropna().head(1)).item()}, give --date-format %Y%m%d."
            )
        if cells.is_numeric(column):
            return column.astype(float)
        if (plain := self._plain_numbers(column)) is not None:
            return plain
        text = cells.as_text(column)
        try:
            if column.dtype.kind == "M" or cells.date_cells(text, self._spelling).any():
                self._note(f"Column {name!r} holds dates, which became days since 1970-01-01.")
                return cells.to_days(column if column.dtype.kind == "M" else text, self._spelling)
            # Among a workbook's real numbers, whose text has a point, text must have one too.
            is_mixed = column.dtype == object and any(isinstance(c, float) for c in column.dropna())
            return cells.to_numbers(text, Spelling(".") if is_mixed else self._spelling)
        except CellError as error:
            cell = text[error.where].iloc[0]
            raise InputError(f"{self.place(name, error.where)} holds {cell!r}, {error}") from None

    def labels(self, name: str) -> pd.Series:
        """The column as categories: in its own order if it has one, and else sorted."""
        column = self._column(name)
        if isinstance(column.dtype, pd.CategoricalDtype):
            used = column.cat.remove_unused_categories()
            spelt = {level: _normalised(level) for level in used.cat.categories}
            in_order = pd.CategoricalDtype(list(dict.fromkeys(spelt.values())), used.cat.ordered)
            return used.astype(object).map(spelt).astype(in_order)
        if column.dtype in (np.int64, np.int32):  # the short way, with the same result
            numbers, codes = np.unique(column.to_numpy(), return_inverse=True)
            spelt_out = pd.Categorical.from_codes(codes, numbers.astype(str), validate=False)
            return pd.Series(spelt_out, column.index, name=column.name)
        text = cells.as_text(column)
        levels = sorted(text.dropna().unique())
        if cells.numeric_cells(text).sum() == text.count():
            with contextlib.suppress(InputError):  # as labels, they need no single reading
                values = self.numbers(name).groupby(text).first()
                levels = list(values.sort_values(kind="stable").index)
        return text.astype(pd.CategoricalDtype(levels))

    def is_categorical(self, name: str) -> bool:
        """Whether the column is plainly words. One number in it makes the rest mistakes."""
        column = self._column(name)
        if isinstance(column.dtype, pd.CategoricalDtype):
            return True
        if column.dtype.kind == "M" or self.has_numbers(name):
            return False
        text = cells.as_text(column).dropna()
        if text.empty or cells.date_cells(text, self._spelling).any() or cells.have_a_unit(text):
            return False
        self._require_distinct(name, text.unique())
        return True

    def distinct_labels(self, name: str) -> pd.Series:
        """`labels`, if no two differ only by a slip. Declared categories are trusted."""
        labels = self.labels(name)
        if not isinstance(self._column(name).dtype, pd.CategoricalDtype):
            self._require_distinct(name, labels.cat.categories)
        return labels

    def _require_distinct(self, name: str, labels: Iterable[str]) -> None:
        times = Counter(map(plainly, labels))
        if alike := [label for label in labels if times[plainly(label)] > 1]:
            raise InputError(
                f"Column {name!r} of {self.source} has categories that differ only in "
                f"{SLIPS}: {listed(alike)}. Spell them alike or, if they do differ, write "
                f"C({name})."
            )

    def _column(self, name: str) -> pd.Series:
        found = self.find(name)
        if found is None:
            raise InputError(
                f"There is no column {name!r} in {self.source}. {suggest(name, self.names)}"
            )
        if found != name:
            self._note(f"Column {found!r} of {self.source} was used for {name!r}.")
        if found not in self._columns:  # taking one from a wide frame is slow
            self._columns[found] = self._frame[found]
        column = self._columns[found]
        if isinstance(column, pd.DataFrame):
            places = np.flatnonzero(self._frame.columns == found) + 1
            raise InputError(
                f"The header of {self.source} repeats {found!r}, in columns {places[0]} and "
                f"{places[1]}. Rename one of them."
            )
        return column

    def _plain_numbers(self, column: pd.Series) -> pd.Series | None:
        if column.name not in self._plain:
            self._plain[column.name] = cells.plain_numbers(column, self._spelling)
        return self._plain[column.name]

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _refuse_a_row_of_totals(self) -> None:
        frame = self._frame
        foot = frame.tail(_FOOT if len(frame) > 2 else 0)
        for position, column in enumerate(foot.to_numpy(dtype=object).T):
            for row, cell in zip(foot.index, column, strict=True):
                if (
                    isinstance(cell, str)
                    and _TOTAL.fullmatch(cell.strip())
                    and (frame.iloc[:, position] == cell).sum() == 1
                ):
                    raise InputError(
                        f"Row {row} of {self.source} is labelled {cell!r}, so it looks like a "
                        "summary of the others. Delete it or, if it is data, relabel it."
                    )

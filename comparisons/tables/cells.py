"""Numbers and dates as people spell them. What has two readings is refused."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow

from analytic.spec.errors import InputError

_MISSING = ["", "na", "n/a", "nan", "-nan", "null", "#n/a", "<na>", "nat"]
_TRUTH = {"true": "1", "false": "0"}
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}(?:[-/.]\d\d?[-/.]\d\d?|-(?:0[1-9]|1[0-2])){_TIME}"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.]\d{{4}}{_TIME}"
_SHORT_YEAR = rf"\d\d?[-/. ](?:\d\d?|{_MONTH})[-/. ]\d\d{_TIME}"
_COMPACT = r"(?:1[89]|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_NAMED_MONTH = rf"(?:\d\d?\w*\.?[- ]{_MONTH}|{_MONTH} \d\d?\w*|{_MONTH}),?[- ]\d{{4}}{_TIME}"


@dataclass(frozen=True)
class Spelling:
    decimal: str | None = None
    date_format: str | None = None
    separator: str | None = None

    def __post_init__(self) -> None:
        try:
            if self.date_format:
                pd.to_datetime(["0"], format=self.date_format, errors="coerce")
        except (ValueError, re.error) as error:
            raise InputError(f"Cannot use the date format {self.date_format!r}: {error}") from error

    @property
    def is_plain(self) -> bool:
        """Whether numbers may be read as a program writes them."""
        return self.separator != ";" and self.decimal != "," and not self.date_format


class CellError(Exception):
    """What is wrong with the cells at `where`, as the end of a sentence about the first of them."""

    def __init__(self, where: pd.Series, message: str) -> None:
        super().__init__(message)
        self.where = where


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "fiub"


def as_text(column: pd.Series) -> pd.Series:
    """Trimmed text, NaN where missing. A whole number reads alike whether stored as 2 or as 2.0."""
    text = column.astype("str").str.strip().str.normalize("NFC")
    if column.dtype.kind == "f":
        text = text.str.removesuffix(".0")
    return text.mask(text.str.lower().isin(_MISSING))


def _pattern(decimal: str) -> str:
    group = "," if decimal == "." else "."
    whole = f"(?:[1-9]\\d{{0,2}}(?:[{group} '’\u00a0\u202f]\\d{{3}})+|\\d+)"
    return rf"[-+]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


def _plain(text: pd.Series) -> pd.Series:
    return text.str.lower().str.replace("−", "-").replace(_TRUTH)


def numeric_cells(text: pd.Series) -> pd.Series:
    return _plain(text).str.fullmatch(f"{_pattern('.')}|{_pattern(',')}")


def have_a_unit(text: pd.Series) -> bool:
    """Whether all are numbers dressed alike, as are 5%, $5, 5 mg/L or 09:30, and not ranges."""
    dress = text.str.replace(r"[\d.,'\s]|^[-+−]|s$", "", regex=True)
    return bool(
        text.str.match(r"\W{0,3}\d").all() and dress.nunique() == 1 and dress.iloc[0] not in "-–"
    )


def plain_numbers(column: pd.Series, spelling: Spelling) -> pd.Series | None:
    """The short way for text that is all numbers as a program writes them. Else None."""
    if not (spelling.is_plain and isinstance(column.dtype, pd.StringDtype)):
        return None
    try:
        values = pyarrow.array(column).cast(pyarrow.float64()).to_numpy(zero_copy_only=False)
    except pyarrow.ArrowInvalid:
        return None
    return None if np.isnan(values).all() else pd.Series(values, column.index, name=column.name)


def to_numbers(text: pd.Series, spelling: Spelling) -> pd.Series:
    plain = _plain(text)
    marks = [spelling.decimal] if spelling.decimal else [".", ","]
    misfits = {mark: text.notna() & ~plain.str.fullmatch(_pattern(mark)) for mark in marks}
    possible = [mark for mark in marks if not misfits[mark].any()]
    if not possible:
        strays = text.notna() & ~numeric_cells(text)
        if strays.any():
            raise CellError(
                strays,
                "which is not a number. Correct it or leave it empty; or, if the column holds "
                "categories, write C(column) in the formula.",
            )
        raise CellError(
            min(misfits.values(), key=lambda where: int(where.sum())),
            "whose decimal mark is not that of the other cells, or of --decimal. Spell them alike.",
        )
    if len(possible) == 2:
        # Semicolons go with decimal commas, and any other separator with decimal points.
        usual, unusual = ",." if spelling.separator == ";" else ".,"
        doubtful = text.str.contains(unusual, regex=False)
        if doubtful.any():
            raise CellError(
                doubtful,
                f"which is ambiguous: {unusual!r} may mark decimals or thousands. "
                "Give the decimal mark, with --decimal . or --decimal ,",
            )
        possible = [usual]
    digits = plain.str.replace(f"[^-+\\da-z{possible[0]}]", "", regex=True)
    return digits.str.replace(",", ".").astype(float)


def _parsed(text: pd.Series, layout: str) -> pd.Series:
    return pd.to_datetime(text, format=layout, errors="coerce", utc=True)


def date_cells(text: pd.Series, spelling: Spelling) -> pd.Series:
    if spelling.date_format:
        stated = _parsed(text, spelling.date_format)
        # A layout such as %Y%m%d also fits some plain numbers, so those must all fit it exactly.
        exact = (stated.dt.strftime(spelling.date_format) == text).sum() == text.count()
        if stated.notna().any() and (exact or not numeric_cells(text).any()):
            return stated.notna()
    return text.str.fullmatch("|".join([_YEAR_FIRST, _YEAR_LAST, _SHORT_YEAR, _NAMED_MONTH]))


def could_be_compact_dates(column: pd.Series) -> bool:
    """Whether every cell is like 19580329. The first cell spares most columns the full test."""
    first = next((cell for cell in column.array if not pd.isna(cell)), "")
    if not re.fullmatch(rf"{_COMPACT}(\.0)?", str(first).strip()):
        return False
    return bool(as_text(column).dropna().str.fullmatch(_COMPACT).all())


def to_days(column: pd.Series, spelling: Spelling) -> pd.Series:
    dates = (
        pd.to_datetime(column, utc=True) if column.dtype.kind == "M" else _dates(column, spelling)
    )
    if (strays := column.notna() & dates.isna()).any():
        raise CellError(
            strays, "which is not a date like the others. Correct it or leave it empty."
        )
    return (dates - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)


def _dates(text: pd.Series, spelling: Spelling) -> pd.Series:
    if spelling.date_format and (stated := _parsed(text, spelling.date_format)).notna().any():
        return stated
    remedy = "Give the layout, as in --date-format %d/%m/%Y, or write dates as 2026-04-03."
    if spelling.date_format:
        remedy = f"No cell of the column has the layout {spelling.date_format}; correct that."
    if (short := text.str.fullmatch(_SHORT_YEAR)).any():
        raise CellError(short, f"which is ambiguous: its year has two digits. {remedy}")

    year_last = text.str.fullmatch(_YEAR_LAST)
    parts = text[year_last].str.extract(r"(\d+)\D(\d+)\D(\d+)(.*)")
    first, second = parts[0].astype(int), parts[1].astype(int)
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first and month_first:
        raise CellError(
            (second > 12).reindex(text.index, fill_value=False),
            "but other cells put the day first. Spell them alike.",
        )
    if not day_first and not month_first and (first != second).any():
        where = (first != second).reindex(text.index, fill_value=False)
        raise CellError(where, f"which is ambiguous: the day or the month may be first. {remedy}")
    month, day = (parts[1], parts[0]) if day_first else (parts[0], parts[1])
    clear = text.mask(year_last, parts[2] + "-" + month + "-" + day + parts[3])
    return _parsed(clear.where(date_cells(text, Spelling())), "mixed")

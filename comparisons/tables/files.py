"""Find the table in a file: its format, its separator and its header row."""

import csv
import io
import itertools
import json
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from bs4 import UnicodeDammit

from analytic.spec.errors import InputError, listed, suggest
from comparisons.tables.cells import Spelling
from comparisons.tables.table import Table

# A byte-order mark decides the encoding; otherwise the first of these that can decode the file.
_LIKELY = ["utf-8", "windows-1252"]
_HEAD = 200  # rows in which the header is sought
_LARGE_FILE = 5_000_000  # bytes
_NUMERIC = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")

type Head = list[list[str]]


@dataclass(frozen=True)
class ReadOptions:
    """What settles a file that has two readings."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None


def require_file(path: Path) -> Path:
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is needed.")
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path.")
    return path


def read_text(path: Path, encoding: str | None = None) -> str:
    raw = require_file(path).read_bytes()
    if encoding is None:
        return with_plain_lines(UnicodeDammit(raw, user_encodings=_LIKELY).unicode_markup or "")
    try:
        return with_plain_lines(raw.decode(encoding))
    except (LookupError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path} as {encoding}: {error}.") from error


def with_plain_lines(text: str) -> str:
    """Without any byte-order mark, and with each line ended as on Unix."""
    return io.StringIO(text.removeprefix("\ufeff"), newline=None).read()


def read_json(path: Path, example: str) -> dict[str, Any]:
    """A file that holds one object, like the example."""
    try:
        found = json.loads(read_text(path), object_pairs_hook=without_repeats)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not JSON, such as {example}: {error}.") from error
    if not isinstance(found, dict):
        raise InputError(f"{path} must hold an object, such as {example}.")
    return found


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Python would keep the last of a repeated name, and say nothing."""
    if repeated := [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]:
        raise InputError(f"The values give {listed(repeated)} twice. Keep one.")
    return dict(pairs)


def read_table(
    path: Path, options: ReadOptions, wanted: Collection[str] = (), labels: Collection[str] = ()
) -> Table:
    """Read CSV, TSV, Parquet or .xlsx; "-" is standard input.

    `wanted` helps to find the header. The columns in `labels` keep their spelling, 01 apart from 1.
    """
    piped = str(path) == "-"
    source = "standard input" if piped else str(path)
    raw = sys.stdin.buffer.read() if piped else require_file(path).read_bytes()
    folded = {name.casefold() for name in wanted}
    try:
        if raw.startswith(b"PAR1"):
            spelling = Spelling(options.decimal, options.date_format)
            return Table.of(pd.read_parquet(io.BytesIO(raw)), source, spelling)
        if raw.startswith(b"PK\x03\x04"):
            return _read_workbook(raw, source, options, folded)
        if options.sheet is not None:
            raise InputError(f"A sheet was named, but {source} is not an .xlsx workbook.")
        return _read_text(raw, source, options, folded, {name.casefold() for name in labels})
    except InputError:
        raise
    except (ValueError, LookupError, OSError, csv.Error, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read {source} as a table: {str(error).strip()}. It must be CSV, TSV, Parquet "
            "or .xlsx, with as many cells in each row as in the header. If it is text, "
            + (
                f"its encoding may not be {options.encoding}."
                if options.encoding
                else "its encoding may be unusual: give --encoding."
            )
        ) from error


def _read_text(
    raw: bytes, source: str, options: ReadOptions, wanted: set[str], labels: set[str]
) -> Table:
    encoding = options.encoding or UnicodeDammit(raw, user_encodings=_LIKELY).original_encoding
    lines = list(itertools.islice(io.TextIOWrapper(io.BytesIO(raw), encoding, newline=""), _HEAD))
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    separator = _separator(lines)
    head = _split(lines, separator)
    header = _header_row(head, source, wanted)
    if _is_commented_header(head, header):
        head[header][0] = head[header][0].removeprefix("# ")
    spelling = Spelling(options.decimal, options.date_format, separator)
    # Cells keep their spelling, unless the file is large and pandas' own reading is safe.
    is_large = len(raw) > _LARGE_FILE
    places = [place for place, name in enumerate(head[header]) if name.casefold() in labels]
    spelt = {place + shift: str for place in places for shift in (0, 1)}  # row names shift them
    body = pd.read_csv(
        io.BytesIO(raw),
        encoding=encoding,
        sep=separator,
        skiprows=header + 1,
        names=range(max(map(len, head[header:]))),
        dtype=spelt if is_large and spelling.is_plain else str,
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    body.index = body.index + header + 2
    if b'"' in raw and len(raw.splitlines()) > header + 1 + len(body):
        _refuse_swallowed_rows(body, separator, source)
    is_quoted = all(line.startswith('"') for line in lines[header + 1 :] if line.strip())
    return _with_header(body, head[header], source, spelling, is_quoted)


def _refuse_swallowed_rows(body: pd.DataFrame, separator: str, source: str) -> None:
    """A stray quotation mark makes one cell of everything up to the next."""
    for _, column in body.select_dtypes(exclude=["number", "bool"]).items():
        for row, cell in column[column.astype("str").str.contains(r"[\r\n]")].items():
            later_lines = re.split(r"[\r\n]", cell)[1:]
            if any(line.count(separator) >= max(body.shape[1] - 1, 1) for line in later_lines):
                raise InputError(
                    f'A cell in row {row} of {source} opens a quotation (") that runs over whole '
                    "rows. Remove the stray mark."
                )


def _split(lines: Sequence[str], separator: str) -> Head:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _separator(lines: Sequence[str]) -> str:
    """The one that splits most rows alike. A comma loses ties, since it may be a decimal mark."""

    def agreement(separator: str) -> int:
        rows = [row for row in _split(lines, separator) if any(row)]
        width, count = _commonest([len(row) for row in rows])
        has_header = any(len(row) > 1 and not all(map(_NUMERIC.fullmatch, row)) for row in rows)
        return count if width > 1 and has_header else 0

    return max("\t;,|", key=agreement)


def _commonest(sizes: Sequence[int]) -> tuple[int, int]:
    return max(Counter(sizes).items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _header_row(head: Head, source: str, wanted: set[str]) -> int:
    """The first row with most of the wanted names; or else the first full row of mostly words."""
    filled = [[cell for cell in row if cell] for row in head]
    if not any(filled):
        raise InputError(f"{source} is empty.")
    width = _commonest([len(row) for row in filled if row])[0]
    least = max(width - 1, min(width, 2))  # R leaves the row names' column unnamed

    def merit(index: int) -> tuple[int, bool]:
        row = filled[index]
        some = row[:: len(row) // 100 + 1]
        words = sum(not _NUMERIC.fullmatch(cell) for cell in some)
        is_full = len(row) >= least or _is_beside_an_index(head, index)
        is_header = is_full and 2 * words > len(some)
        is_header = is_header and (not row[0].startswith("# ") or _is_commented_header(head, index))
        return len(wanted & {cell.casefold() for cell in row}), is_header

    header = max(range(len(head)), key=merit)
    if not any(merit(header)):
        raise InputError(f"{source} has no header. Put the columns' names in its first row.")
    return header


def _is_commented_header(head: Head, index: int) -> bool:
    """NumPy's savetxt writes the header as a comment, just above the numbers."""
    row, below = head[index], head[index + 1 : index + 2] or [[]]
    is_above_numbers = len(row) == len(below[0]) > 1 and all(map(_NUMERIC.fullmatch, below[0]))
    return is_above_numbers and row[0].startswith("# ")


def _is_beside_an_index(head: Head, index: int) -> bool:
    """The index that pandas saves has no name, and one or two columns."""
    row, below = head[index], head[index + 1 : index + 2] or [[]]
    levels = row.count("")
    is_shaped = 0 < levels < min(len(row), 3) and all(row[levels:]) and len(row) == len(below[0])
    return is_shaped and all(below[0]) and below[0][levels - 1].isdecimal()


def _with_header(
    body: pd.DataFrame, names: list[str], source: str, spelling: Spelling, is_quoted: bool = False
) -> Table:
    empty = body.index
    for position in body.columns:
        if len(empty := empty[~_is_filled(body.loc[empty, position])]) == 0:
            break
    body = body.drop(index=empty) if len(empty) else body
    beyond, notes = body.iloc[:, len(names) :].apply(_is_filled), []
    if beyond.any(axis=None):
        one_more = beyond.iloc[:, 0].mean() > 0.5 and not beyond.iloc[:, 1:].any(axis=None)
        if not (one_more and _are_row_names(body.iloc[:, 0], is_quoted)):
            raise InputError(
                f"Row {beyond.any(axis=1).idxmax()} of {source} has more cells than the header's "
                f"{len(names)}. Name every column or, if numbers have commas, use semicolons."
            )
        names = ["", *names]
        notes.append(
            f"The header of {source} is one cell short, so its first column is taken as row names."
        )
    table = Table(body.iloc[:, : len(names)].set_axis(names, axis=1), source, spelling)
    table.notes += notes
    return table


def _is_filled(column: pd.Series) -> pd.Series:
    return column.notna() & (column.astype("str").str.strip() != "")


def _are_row_names(column: pd.Series, is_quoted: bool) -> bool:
    """R quotes them. Otherwise they must be words, or count the rows."""
    numbers = pd.to_numeric(column, errors="coerce")
    counts = numbers.iloc[0] in (0, 1) and (numbers.diff().iloc[1:] == 1).all()
    return bool(column.is_unique and (is_quoted or counts or numbers.isna().all()))


def _read_workbook(raw: bytes, source: str, options: ReadOptions, wanted: set[str]) -> Table:
    book = pd.read_excel(
        io.BytesIO(raw), sheet_name=None, header=None, dtype=object, engine="openpyxl",
        keep_default_na=False, na_values=[""],
    )  # fmt: skip
    heads = {
        name: [
            ["" if pd.isna(cell) else str(cell).strip() for cell in row]
            for row in sheet.head(_HEAD).to_numpy()
        ]
        for name, sheet in book.items()
    }
    if options.sheet is not None:
        chosen = [name for name in book if name.casefold() == options.sheet.casefold()]
        if not chosen:
            raise InputError(
                f"{source} has no sheet {options.sheet!r}. {suggest(options.sheet, book)}"
            )
    else:
        used = [name for name, sheet in book.items() if not sheet.empty] or list(book)[:1]
        named = [n for n in used if wanted & {c.casefold() for row in heads[n] for c in row}]
        chosen = named or used
    if len(chosen) > 1:
        raise InputError(f"{source} has the sheets {listed(chosen)}. Choose one with --sheet.")
    [name] = chosen
    header = _header_row(heads[name], source, wanted)
    body = book[name].iloc[header + 1 :].infer_objects()
    body.index = body.index + 1
    spelling = Spelling(options.decimal, options.date_format)
    return _with_header(body, heads[name][header], source, spelling)

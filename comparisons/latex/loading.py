"""A text, a file with those that it includes, or a notebook, as one document."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from analytic import InputError
from comparisons.latex.documents import Document, Part
from comparisons.tables.files import read_text, with_plain_lines

_TEX = (".tex", ".latex", ".ltx")
SUFFIXES = (*_TEX, ".md", ".markdown", ".rmd", ".qmd", ".txt", ".ipynb")
MOST_CHARACTERS = 1_000_000
MOST_BYTES = 100_000_000  # of a file, since a notebook also holds its pictures
MOST_FILES = 200
_LOOKS_LIKE_TEX = re.compile(r"^[ \t]*(\\(documentclass|(sub)*section|begin\{document)|%)", re.M)
_INCLUSION = re.compile(r"\\(input|include|subfile|usepackage)\s*\{([\w./, -]{1,200})\}|\\.|%.*")

type _Stretch = tuple[str, str, int]  # its text, its label and its first line


def document_of(given: object, encoding: str | None = None) -> Document:
    """A string is a path if it names a file, or is one line that ends as a file's name does."""
    if isinstance(given, str) and not _is_path(given):
        text = with_plain_lines(given)
        return _joined([(text, "", 1)], bool(_LOOKS_LIKE_TEX.search(text)))
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"Give a derivation as text or as a path, not a {type(given).__name__}.")
    path = Path(given)
    suffix, text = path.suffix.casefold(), _text(path, encoding)
    if suffix == ".ipynb":
        return _joined(_cells(text, path), is_tex=False)
    if suffix in _TEX:
        return _joined(
            _with_inclusions(text, "", path.resolve().parent, {path.resolve()}, encoding), True
        )
    return _joined([(text, "", 1)], suffix == ".txt" and bool(_LOOKS_LIKE_TEX.search(text)))


def _is_path(given: str) -> bool:
    is_named = given.casefold().endswith(SUFFIXES) and not re.search("[\n$]", given)
    return is_named or os.path.isfile(given)  # noqa: PTH113  Path raises on a name that is too long


def _text(path: Path, encoding: str | None) -> str:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} has over {MOST_BYTES:,} bytes. Give only the derivation.")
    return read_text(path, encoding)


def _cells(text: str, path: Path) -> list[_Stretch]:
    try:
        return [
            (source + "\n\n", f"cell {number}", 1)
            for number, cell in enumerate(json.loads(text)["cells"], 1)
            if (source := with_plain_lines("".join(cell["source"]))).startswith("%%latex")
            or cell["cell_type"] != "code"
        ]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a Jupyter notebook: {error!r}.") from error


def _with_inclusions(
    text: str, label: str, folder: Path, seen: set[Path], encoding: str | None
) -> Iterator[_Stretch]:
    """Only LaTeX files within the first one's folder are read, and each of them once."""
    done, line = 0, 1
    for match in _INCLUSION.finditer(text):
        suffix = ".sty" if match[1] == "usepackage" else ".tex"
        for name in match[2].split(",") if match[1] else ():
            path = (folder / (name.strip().removesuffix(suffix) + suffix)).resolve()
            if path in seen or not path.is_relative_to(folder) or not path.is_file():
                continue
            if len(seen) == MOST_FILES:
                raise InputError(f"The text includes over {MOST_FILES} files. Give it in parts.")
            seen.add(path)
            yield text[done : match.end()] + "\n", label, line
            yield from _with_inclusions(
                _text(path, encoding) + "\n", path.name, folder, seen, encoding
            )
            done, line = match.end(), line + text.count("\n", done, match.end())
    yield text[done:], label, line


def _joined(stretches: Iterable[_Stretch], is_tex: bool) -> Document:
    texts, parts, length = [], [Part(0)], 0
    for text, label, line in stretches:
        texts.append(text)
        parts.append(Part(length, label, line))
        if (length := length + len(text)) > MOST_CHARACTERS:
            raise InputError(f"The text has over {MOST_CHARACTERS:,} characters. Give it in parts.")
    document = Document("".join(texts), is_tex, tuple(parts))
    if lost := re.search("[\a\b](?:lpha|eta|egin|old|m|f)|\frac|\vec\\b|\\^{?\top", document.text):
        raise InputError(
            f"In {document.place(lost.start())[0]}, {lost[0]!r} has a control character for its "
            "backslash and first letter. In Python, write LaTeX as a raw string: r'...'."
        )
    return document

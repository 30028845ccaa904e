"""The CODA files of JAGS and BUGS: an index of line ranges, and two columns for each chain."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analytic.spec.errors import InputError

_ENTRY = re.compile(r"^\s*(\S+)\s+(\d+)\s+(\d+)\s*$", re.MULTILINE)
_INDEX = re.compile(rb"(\xef\xbb\xbf)?\s*[A-Za-z][^\s;]*[ \t]+1[ \t]+\d+\s*$")  # its first line


def read_chains(paths: Sequence[Path]) -> list[tuple[str, pd.DataFrame]]:
    """A table for each chain, or none if these are no CODA files."""
    indices = [path for path in paths if _is_index(path)]
    if not indices and not any(re.match(r"(?i)codachain\d", path.name) for path in paths):
        return []
    if len(indices) != 1 or len(paths) == 1:
        raise InputError(
            "For the CODA files of JAGS or BUGS, give the one index with every chain, as in "
            "CODAindex.txt CODAchain*.txt."
        )
    entries = _ENTRY.findall(indices[0].read_text("utf-8-sig", errors="replace"))
    return [(str(path), _chain(path, entries)) for path in paths if path not in indices]


def _is_index(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_INDEX.match(file.readline(1000)))


def _chain(path: Path, entries: Sequence[tuple[str, str, str]]) -> pd.DataFrame:
    try:
        lines = pd.read_csv(path, sep=r"\s+", header=None, dtype=float).to_numpy()
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a chain's CODA file: {error}") from error
    if lines.shape != (needed := max(int(last) for *_, last in entries), 2):
        raise InputError(f"{path} should have {needed:,} lines of two numbers, by its CODA index.")
    parts = {name: lines[int(first) - 1 : int(last)].T for name, first, last in entries}
    iterations = next(iter(parts.values()))[0]
    for name in (name for name, part in parts.items() if not np.array_equal(part[0], iterations)):
        raise InputError(
            f"The CODA file {path} has {name} at other iterations than {entries[0][0]}. "
            "Set all monitors at once, with one thinning."
        )
    return pd.DataFrame({name: values for name, (_, values) in parts.items()})

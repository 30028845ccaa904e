"""The data and the model, as the command line states them."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from analytic import InputError
from analytic.spec.scales import POWERS
from blrcheck.cli.options import take_reading
from blrcheck.formulas.formula_model import from_formula
from blrcheck.formulas.formula_regression import Regression
from blrcheck.formulas.prior_text import (
    parse_column_priors,
    parse_correlation,
    parse_named,
    parse_scale,
)
from comparisons.tables.files import ReadOptions, read_table
from comparisons.tables.table import Table


@dataclass(frozen=True)
class ModelOptions:
    data: Path
    at: Path | None
    reading: ReadOptions
    settings: dict[str, Any]

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> Self:
        """Take the data's and the model's options out of `given`, which keeps the command's own."""
        settings = {name: given.pop(name) for name in ("row_sd", "drop_missing")}
        settings["priors"] = parse_column_priors(given.pop("prior"))
        settings["group_sd"] = parse_named(given.pop("group_sd"), parse_scale, "--group-sd g=2.5")
        settings["correlation"] = parse_named(
            given.pop("correlation"), parse_correlation, "--correlation 'g=LKJ(2)'"
        )
        for name in (f"{which}_{on}" for which in ("weight", "noise") for on in POWERS):
            if (text := given.pop(name)) is not None:
                try:
                    settings[name] = parse_scale(text)
                except InputError as error:
                    raise InputError(f"--{name.replace('_', '-')}: {error}") from error
        return cls(given.pop("data"), given.pop("at", None), take_reading(given), settings)

    @property
    def other_files(self) -> ReadOptions:
        return dataclasses.replace(self.reading, sheet=None)

    def regressions(self, formulas: Sequence[str]) -> list[Regression]:
        table = _read(self.data, self.reading, formulas)
        return [from_formula(formula, table, **self.settings) for formula in formulas]

    def new_rows(self, formulas: Sequence[str]) -> Table | None:
        return _read(self.at, self.other_files, formulas) if self.at else None


def _read(path: Path, options: ReadOptions, formulas: Sequence[str]) -> Table:
    """The formulas are not parsed yet, so all that could be a column's name is taken for one."""
    found = re.findall(r"(\bC\(\s*)?(?:`([^`]+)`|([^\W\d][\w.]*))", " ".join(formulas))
    labels = [quoted or bare for wrapped, quoted, bare in found if wrapped]
    for groups in re.findall(r"\|((?:[^|()]|C\([^()]*\))*)\)", " ".join(formulas)):
        labels += [name.strip().strip("`") for name in re.split("[:/]", groups)]
    return read_table(path, options, [quoted or bare for _, quoted, bare in found], labels)


def parse_aliases(texts: Sequence[str]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in texts]
    for text, (ours, _, theirs) in zip(texts, pairs, strict=True):
        if not ours.strip() or not theirs.strip():
            raise InputError(f"Cannot read --var {text}. Write OURS=THEIRS, as in weights=beta.")
    aliases = {ours.strip(): theirs.strip() for ours, _, theirs in pairs}
    if len(aliases) < len(pairs):
        raise InputError("--var maps one of our names twice. Keep one.")
    return aliases

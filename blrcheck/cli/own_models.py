"""What `compare`, `check` and `report` do with a model that is no formula."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import comparisons
from blrcheck.cli.options import require_unused
from blrcheck.cli.output import Output, default_folder
from blrcheck.cli.user_code import file_and_name, model_in
from comparisons.draws.sources import read_draws
from comparisons.tables.files import ReadOptions

_READING = [field.name for field in dataclasses.fields(ReadOptions)]
_FOR_CHECK = ["only", "independent", "tolerance", "seed"]
_FOR_COMPARE = ["seed", "draws", "chains", "sampler", "max_draws", "tolerance"]


def is_given(given: dict[str, Any]) -> bool:
    """Whether there is a --model. If not, it leaves `given`, and a formula is required."""
    if given["own_model"] is not None:
        return True
    del given["own_model"]
    given["var_names"] = _var_names(given)
    if given["data"] is None or click.get_current_context().params["formula"] is None:
        raise click.UsageError("Give a table and its --formula, or your own --model.")
    return False


def compare(out: Path | None, as_json: bool, given: Mapping[str, Any]) -> int:
    options = _options(given, _FOR_COMPARE)
    output = Output(out or default_folder(file_and_name(given["own_model"])[0]), as_json)
    return output.deliver(
        lambda: comparisons.compare(model_in(given["own_model"]), **options), ["draws"]
    )


def check(
    paths: Sequence[Path],
    var: Mapping[str, str],
    out: Path | None,
    as_json: bool,
    given: Mapping[str, Any],
) -> int:
    options = _options(given, _FOR_CHECK, _READING)
    output, draws = Output(out or default_folder(paths[0]), as_json, paths), _read(paths, given)
    return output.deliver(
        lambda: comparisons.examine(draws, model_in(given["own_model"]), var=var, **options),
        ["draws"],
    )


def report(
    paths: Sequence[Path], out: Path | None, as_json: bool, given: Mapping[str, Any]
) -> None:
    output = Output(out or default_folder(paths[0]), as_json, [*paths, *given["against"]])
    draws, others = _read(paths, given), {str(p): _read([p], given) for p in given["against"]}

    def work() -> comparisons.Run:
        model = given["own_model"] and model_in(given["own_model"])
        options = {"var_names": _var_names(given), "independent": given["independent"]}
        return comparisons.diagnose(draws, model, against=others, **options)

    output.deliver(work, ["draws"])


def _options(
    given: Mapping[str, Any], passed: list[str], others: Sequence[str] = ()
) -> dict[str, Any]:
    require_unused(
        {"formula", *given} - {"own_model", "var_names", *passed, *others}, "your own --model"
    )
    return {name: given[name] for name in passed} | {"var_names": _var_names(given)}


def _var_names(given: Mapping[str, Any]) -> list[str] | None:
    """Commas part the names, except inside brackets."""
    names = (
        name.strip() for text in given["var_names"] for name in re.split(r",(?![^\[]*\])", text)
    )
    return list(filter(None, names)) or None


def _read(paths: Sequence[Path], given: Mapping[str, Any]) -> Any:
    return read_draws(paths, ReadOptions(**{name: given[name] for name in _READING}))

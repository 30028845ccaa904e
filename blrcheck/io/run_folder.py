"""The run folder: written whole or not at all, and read without evaluating anything."""

import contextlib
import dataclasses
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import pydantic

from analytic import InputError
from blrcheck.io import results
from comparisons.reading.draw_files import read_netcdf
from comparisons.run import Run

REPORT, RESULT, RECORD = "report.html", "result.json", "run.json"
_DRAWS = ("fixed", "hyperprior", "draws")
_OURS = {REPORT, RESULT, RECORD, *(f"{name}.nc" for name in _DRAWS)}


class _Record(pydantic.BaseModel, ser_json_inf_nan="strings"):
    format: int
    # The SHA-256 of each file of draws. A name cannot be a path, so nothing outside is read.
    draws: dict[Annotated[str, pydantic.Field(pattern="^[a-z]+$")], str]
    run: Run


def require_writable(folder: Path) -> None:
    """Refuse, before any work, a place where writing would fail or would destroy other files."""
    target = folder.resolve()
    if Path.cwd().is_relative_to(target):
        raise InputError(
            f"A run folder is replaced whole, so it cannot be {folder}, which you are in."
        )
    existing = next(place for place in (target, *target.parents) if place.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder.")
    if existing == target and not (target / RECORD).is_file():
        others = [path for path in target.iterdir() if not path.match("simulations-*.jsonl")]
        if others:
            raise InputError(
                f"{folder} is no run folder, and holds other files, such as {others[0].name}. "
                "Choose a new or empty folder."
            )


@contextlib.contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A new folder that takes the place of `folder` if the block succeeds. Others' files stay."""
    require_writable(folder)
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        yield new
        try:
            if target.exists():
                shutil.copytree(
                    target, new, symlinks=True, dirs_exist_ok=True,
                    ignore=lambda place, _: _OURS if Path(place) == target else (),
                )  # fmt: skip
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def store(run: Run, folder: Path) -> None:
    """Everything but the page."""
    digests = {}
    for name, tree in run.draws.items():
        tree.to_netcdf(folder / f"{name}.nc", engine="h5netcdf")
        digests[name] = _digest(folder / f"{name}.nc")
    record = _Record(format=results.FORMAT, draws=digests, run=dataclasses.replace(run, draws={}))
    (folder / RECORD).write_text(record.model_dump_json(), "utf-8")
    (folder / RESULT).write_text(results.dumps(results.of_run(run)) + "\n", "utf-8")


def read_run(folder: str | os.PathLike[str]) -> Run:
    """The run that `write_report` stored. It needs neither the data nor PyMC."""
    folder = Path(folder)
    if not any((folder / name).exists() for name in (RESULT, RECORD)):
        raise InputError(f"{folder} is not a run folder: it has no {RESULT}.")
    name = RESULT
    try:
        for name in (RESULT, RECORD):
            _require_known_format(folder, json.loads((folder / name).read_bytes())["format"])
        record = _Record.model_validate_json((folder / RECORD).read_bytes())
        draws = {}
        for key, digest in record.draws.items():
            name = f"{key}.nc"
            if _digest(folder / name) != digest:
                raise ValueError("its checksum is not the one that was recorded")
            draws[key] = read_netcdf(folder / name)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"The run folder {folder} is damaged: cannot read {name} ({cause}). "
            "Restore it from a copy, or run the command again."
        ) from error
    return dataclasses.replace(record.run, draws=draws)


def _require_known_format(folder: Path, number: int) -> None:
    if number > results.FORMAT:
        raise InputError(
            f"{folder} has format {number}, from a newer blrcheck; this one reads up to format "
            f"{results.FORMAT}. Upgrade blrcheck."
        )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""What `score` does: find the samplers, run them, and deliver the table."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import comparisons
from analytic import InputError
from blrcheck.cli import output, user_code
from blrcheck.cli.interrupts import unwinding
from blrcheck.storage import result_json, run_folder
from comparisons.calibration import parallel


def score(
    given: Sequence[str], scheduler: str | None, out: Path | None, as_json: bool, **settings: Any
) -> int:
    if out is not None:
        run_folder.require_writable(out)
    samplers = dict(map(_sampler, given))
    cluster = parallel.dask_executor(scheduler) if scheduler else contextlib.nullcontext()
    with unwinding(), cluster as executor:
        found = comparisons.score(samplers, executor=executor, **settings)
    found = dataclasses.replace(found, provenance=output.with_command(found.provenance))
    click.echo(result_json.dumps(result_json.of_score(found)) if as_json else repr(found))
    if out is not None:
        click.echo(output.write(found, out), err=as_json)
    return found.exit_code


def _sampler(text: str) -> tuple[str, Any]:
    """Its label, and a known name or the user's function."""
    path, name = user_code.file_and_name(text)
    if name is not None:
        return text, user_code.Function.found(path, name)
    if path.suffix or path.is_file():
        raise InputError(f"Name the function too, as in --sampler {text}:sample.")
    return text.strip().lower(), text

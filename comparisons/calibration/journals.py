"""Keep a calibration's finished simulations on disk, for the very same code to go on from."""

import contextlib
import dataclasses
import hashlib
import json
import os
import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from analytic import InputError
from comparisons.judge.ranks import RANKS

_OWN = ("analytic", "pymc_models", "comparisons")
_CALLED = ("pymc", "pytensor", "nutpie", "numba", "arviz-stats", "numpy", "scipy")


@dataclass(frozen=True)
class Simulation:
    index: int
    ranks: list[int]
    healthy: bool


def path_for(folder: str | os.PathLike[str], *request: object) -> Path:
    """A name that changes with the request, with our own source, and with what that calls."""
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"The journal must be the path of a folder, not {folder!r}.")
    versions = platform.python_version(), *map(version, _CALLED)
    digest = hashlib.sha256(repr((request, versions)).encode())
    for source in _sources():
        digest.update(source.read_bytes())
    return Path(folder, f"simulations-{digest.hexdigest()[:12]}.jsonl")


def _sources() -> list[Path]:
    roots = [Path(spec.origin or "").parent for spec in map(find_spec, _OWN) if spec]
    return [source for root in roots for source in sorted(root.rglob("*.py"))]


@contextlib.contextmanager
def opened(
    path: Path | None, quantities: int
) -> Iterator[tuple[dict[int, Simulation], Callable[[Simulation], None]]]:
    """The simulations so far, and a function that adds one, on disk at once if there is a path."""
    done: dict[int, Simulation] = {}
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
    with Path(path or os.devnull).open("a+", errors="replace") as file:
        file.seek(0)
        for line in file:
            with contextlib.suppress(ValueError, TypeError):  # cut short, so it is run again
                found = Simulation(**json.loads(line))
                if len(found.ranks) == quantities and set(found.ranks) <= set(range(RANKS)):
                    done[found.index] = found

        def record(simulation: Simulation) -> None:
            done[simulation.index] = simulation
            # The newline comes first, so that a line cut short cannot spoil the next.
            print("\n" + json.dumps(dataclasses.asdict(simulation)), end="", file=file, flush=True)

        yield done, record

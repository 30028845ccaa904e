"""Check posteriordb's reference draws against their own Stan programs, as they are and shifted.

Give the folder of a clone of stan-dev/posteriordb. With no names, every third posterior that has
reference draws is checked, in alphabetical order, and the table is written into docs/languages.md.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import psutil

import comparisons
from benchmarks.pages import publish

SHIFT = 0.3  # in sds
HEADER = ["method", "posteriors", "unknowns", "`pass`", "`fail` when shifted", "CPU seconds"]


def unzipped(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(path.stem))


def cpu_seconds() -> float:
    """Of this process, and of the running Stan programs."""
    own = psutil.Process()
    return sum(sum(one.cpu_times()[:4]) for one in (own, *own.children()))


def trial(database: Path, name: str) -> dict[str, Any]:
    """The scalar that is shifted is picked at random."""
    about = json.loads((database / f"posteriors/{name}.json").read_text())
    data = unzipped(database / f"data/data/{about['data_name']}.json.zip")
    model = comparisons.from_stan(database / f"models/stan/{about['model_name']}.stan", data)
    chains = unzipped(database / f"reference_posteriors/draws/draws/{name}.json.zip")
    draws = {scalar: np.array([chain[scalar] for chain in chains]) for scalar in chains[0]}
    start = cpu_seconds()
    right = comparisons.check(draws, model)
    seconds = cpu_seconds() - start
    chosen = str(np.random.default_rng([*name.encode()]).choice([*draws]))
    wrong = comparisons.check(draws | {chosen: draws[chosen] + SHIFT * draws[chosen].std()}, model)
    click.echo(f"{name}, in {seconds:.0f} s\n{right}\nWith {chosen} shifted\n{wrong}\n", err=True)
    return {
        "method": right.method, "unknowns": model.size, "seconds": seconds,
        "passed": right.verdict == "pass", "caught": wrong.verdict == "fail",
    }  # fmt: skip


def row(method: str, runs: pd.DataFrame) -> list[str]:
    unknowns, seconds = (f"{v.min():.0f}–{v.max():.0f}" for v in (runs.unknowns, runs.seconds))
    return [method, str(len(runs)), unknowns, *map(str, runs[["passed", "caught"]].sum()), seconds]


@click.command(help=__doc__)
@click.argument("clone", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
def main(clone: Path, names: tuple[str, ...]) -> None:
    database = clone / "posterior_database"
    paths = database.glob("reference_posteriors/draws/draws/*.json.zip")
    every = sorted(path.name.removesuffix(".json.zip") for path in paths)
    runs = pd.DataFrame([trial(database, name) for name in names or every[::3]])
    if not names:
        rows = [row(method, own) for method, own in runs.groupby("method")]
        publish("languages.md", "posteriordb", HEADER, rows)


if __name__ == "__main__":
    main()

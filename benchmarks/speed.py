"""Time blrcheck beside its peers, and write the tables into docs/performance.md."""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import arviz as az
import click
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import simuk
from sklearn.linear_model import BayesianRidge

import pymc_models
from analytic import Model, fit
from benchmarks.pages import publish
from benchmarks.timing import allocated, best, duration, process, rows, seconds
from benchmarks.trials import DEFAULTS
from comparisons import sine
from comparisons.regression import calibration

type Rows = Iterator[list[str]]

BLRCHECK = Path(sys.executable).with_name("blrcheck")
BAMBI = """
import bambi, pandas, sys
data = pandas.read_csv(sys.argv[1])
bambi.Model("t ~ " + " + ".join(data.columns[:-1]), data).fit(
    chains=4, progressbar=False, quiet=True)
"""


def faster(work: str, peer: str, times: list[float], target: float) -> list[str]:
    ratio = times[1] / times[0]
    found = f"{ratio:,.1f} times faster" + " (a miss)" * (ratio < target)
    return [work, peer, *map(duration, times), found, f"{target:,g}"]


def within(work: str, peer: str, times: list[float], target: float) -> list[str]:
    ratio = times[0] / times[1]
    found = f"{ratio:.2f} times as long" + " (a miss)" * (ratio > target)
    return [work, peer, *map(duration, times), found, f"{target:g}"]


def exact_fit(design: np.ndarray, targets: np.ndarray, **scales: object) -> object:
    exact = fit(Model(design, targets, **scales))
    return exact.mean, exact.cov


def exact_ratios() -> Rows:
    for count, columns, target, repeats in (
        (10**6, 50, 10, 3),
        (20_000, 500, 2.5, 3),
        (100, 10, 1, 300),
    ):
        design, targets = rows(count, columns)
        ours = partial(exact_fit, design, targets)
        peer = partial(BayesianRidge(fit_intercept=False, copy_X=False).fit, design, targets)
        work = f"exact fit, N = {count:,}, M = {columns}"
        yield faster(work, "`BayesianRidge`", best(ours, peer, repeats=repeats), target)
        if count == 10**6:
            yield within("the same", "ΦᵀΦ", best(ours, partial(np.matmul, design.T, design)), 3.5)
            extra = allocated(ours)
            sizes = [f"{size / 1e6:,.1f} MB" for size in (extra, design.nbytes)]
            yield [
                "its extra memory",
                "the size of Φ",
                *sizes,
                f"{extra / design.nbytes:.1%}",
                "10%",
            ]

    data = rows(1_000, 20)
    built = pymc_models.build(Model(*data, **DEFAULTS))
    peer = partial(pm.sample, model=_frozen(built), chains=4, progressbar=False, quiet=True)
    times = best(partial(exact_fit, *data, **DEFAULTS), peer)
    yield faster("exact fit, hyperpriors, N = 1,000, M = 20", "a warm `pm.sample`", times, 100)


def _frozen(built: pm.Model) -> pm.Model:
    """With constants for its data, as one would write it by hand. It compiles much faster."""
    return pm.model.transform.optimization.freeze_dims_and_data(built)


def per_effective_draw(model: Model, form: str) -> float:
    """Seconds in nutpie, warm-up included, for each effective draw of the slowest parameter."""
    compiled = nutpie.compile_pymc_model(_frozen(pymc_models.build(model, form)))
    found = []
    for seed in range(3 if form == "whitened" or model.summary.count < 1_000 else 1):
        runs = []
        settings = {
            "chains": 4,
            "draws": 1_000,
            "seed": seed,
            "progress_bar": False,
            "save_warmup": False,
        }
        elapsed = seconds(lambda: runs.append(nutpie.sample(compiled, **settings)))  # noqa: B023
        ess = az.ess(runs[0], var_names=["weights", "weight_sd", "noise_sd"])
        found.append(elapsed / min(float(values.min()) for values in ess.data_vars.values()))
    return float(np.median(found))


def sampling_ratios() -> Rows:
    for count, bumps, target in (25, 9, 10), (10_000, 19, 1_000):
        design, targets, _ = sine.problem(count, bumps=bumps)
        model = Model(design, targets, **DEFAULTS)
        times = [per_effective_draw(model, form) for form in ("whitened", "textbook")]
        work = f"one effective draw, N = {count:,}, M = {bumps + 1}"
        yield faster(work, "the textbook form", times, target)

    model = Model(*sine.problem()[:2], **DEFAULTS).frozen()
    sampler = calibration.own_sampler(draws=500, chains=4, form="whitened", sampler="nutpie")
    ours = [seconds(partial(calibration.simulate, model, sampler, 0, index)) for index in range(21)]
    settings = {"chains": 4, "draws": 500, "tune": 300, "progressbar": False, "quiet": True}
    theirs = [
        seconds(
            simuk.SBC(
                _frozen(pymc_models.build(model)),
                num_simulations=count,
                sample_kwargs=settings,
                progress_bar=False,
            ).run_simulations
        )
        / count
        for count in (1, 3)
    ]
    yield faster(
        "one simulation of `calibrate`", "simuk", [float(np.mean(ours[1:])), theirs[1]], 20
    )


def process_ratios() -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        table, bumps = Path(folder, "sine.csv"), Path(folder, "bumps.csv")
        design, targets, _ = sine.problem()
        pd.DataFrame({"x": sine.points()[0], "t": targets}).to_csv(table, index=False)
        pd.DataFrame(design[:, 1:]).add_prefix("b").assign(t=targets).to_csv(bumps, index=False)
        given = [table, "--formula", "t ~ gaussian(x, 9)"]
        imports = "import pandas, formulaic, scipy.linalg"
        for work, ours, peer, theirs, target, repeats in (
            ("`compare` on the demo", ["compare", *given], "Bambi", [BAMBI, bumps], 2.5, 2),
            ("`--help`", ["--help"], "`import numpy`", ["import numpy"], 2, 5),
            ("`fit` on the demo", ["fit", *given], f"`{imports}`", [imports], 1.5, 5),
        ):
            pair = (
                partial(process, BLRCHECK, *ours),
                partial(process, sys.executable, "-c", *theirs),
            )
            yield within(work, peer, best(*pair, repeats=repeats), target)


def ratios() -> Rows:
    yield from itertools.chain(exact_ratios(), sampling_ratios(), process_ratios())


def growth() -> Rows:
    for columns, count in itertools.product([10, 100, 1_000], [10**4, 10**5, 10**6, 10**7]):
        if count * columns > 10**9:
            continue
        chunk = rows(min(count, 10**7 // columns), columns)
        chunks = [chunk] * (count // len(chunk[1]))

        def work() -> object:
            return fit(Model.from_chunks(chunks)).mean  # noqa: B023

        [elapsed] = best(work, repeats=1 if count * columns > 10**7 else 3)
        peak = allocated(work) if count * columns**2 <= 10**11 else None
        sampling = ""
        if columns == 10 and count <= 10**6:
            sample = partial(pymc_models.sample, Model(*chunk, **DEFAULTS))
            sampling = duration(best(sample, repeats=2)[0])
        yield [
            f"{count:,}",
            f"{columns:,}",
            duration(elapsed),
            f"{peak / 1e6:.1f} MB" if peak else "",
            sampling,
        ]


def million() -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        path, (design, targets) = Path(folder, "rows.csv"), rows(10**6, 20)
        pd.DataFrame(design).add_prefix("x").assign(y=targets).to_csv(path, index=False)
        peaks = []
        elapsed = seconds(
            lambda: peaks.append(process(BLRCHECK, "compare", path, "--formula", "y ~ 0 + ."))
        )
        yield [f"{path.stat().st_size / 1e6:.0f} MB", duration(elapsed), f"{peaks[0] / 1e9:.2f} GB"]


TABLES = {
    million: [
        "CSV file",
        "time",
        "peak memory",
    ],  # first: a child's peak includes its parent's size
    ratios: ["work", "beside", "ours", "theirs", "ratio", "target"],
    growth: ["N", "M", "exact fit", "its extra memory", "4 × 10,000 draws"],
}


@click.command(help=__doc__)
@click.argument("only", nargs=-1, type=click.Choice([table.__name__ for table in TABLES]))
def main(only: tuple[str, ...]) -> None:
    for table, header in TABLES.items():
        if not only or table.__name__ in only:
            publish("performance.md", table.__name__, header, list(table()))


if __name__ == "__main__":
    main()

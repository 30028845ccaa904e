"""Measure the verdict's error rates, and write them into the docs."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import partial

import click
import numpy as np
import pandas as pd
import scipy.stats

import comparisons
import pymc_models
from analytic import Model
from benchmarks import (
    FIRST_SEED,
    doubted_trials,
    group_trials,
    moves_trials,
    own_model_trials,
    search_trials,
    trials,
)
from benchmarks.pages import condensed, publish
from comparisons import sine
from comparisons.calibration import parallel
from comparisons.scoring import samplers

type Rows = Iterator[list[str]]

CASES = {
    "sine": "sine, N = 25",
    "PRML": "PRML's ten points, order 9",
    "wide": "M > N: sine, N = 6, M = 10",
}


def repeat(trial: Callable[[int], dict[str, float]], runs: int, executor: Executor) -> pd.DataFrame:
    return pd.DataFrame(
        parallel.completed(trial, range(FIRST_SEED, FIRST_SEED + runs), executor, "Measuring")
    )


def rate(events: pd.Series) -> str:
    """A count, with its 95% Clopper-Pearson interval."""
    low, high = scipy.stats.binomtest(int(events.sum()), len(events)).proportion_ci()
    return f"{events.sum():,} of {len(events):,} ({100 * low:.1f}–{high:.1%})"


def false_alarms(executor: Executor) -> Rows:
    every = []
    for name, draws in [*((name, 1_000) for name in CASES), ("sine", 400)]:
        runs = repeat(partial(trials.correct_run, name, draws), 500, executor)
        every.append(runs)
        yield [
            CASES[name],
            f"4 × {draws:,}",
            f"{runs.ess.median():,.0f}",
            rate(runs.fail),
            str(runs.differs.sum()),
        ]
    runs = pd.concat(every)
    yield ["all", "", "", rate(runs.fail), str(runs.differs.sum())]


def passes(executor: Executor) -> Rows:
    runs = pd.concat(repeat(partial(trials.default_budget, name), 40, executor) for name in CASES)
    yield [rate(runs["pass"]), str(runs.fail.sum())]


def synthetic(executor: Executor) -> Rows:
    every = [
        repeat(partial(trials.synthetic_chains, name), 1_000, executor) for name in trials.MARGINS
    ]
    for name, runs in zip([*trials.MARGINS, "all"], [*every, pd.concat(every)], strict=True):
        yield [name, rate(runs.fail), str(runs.differs.sum())]


def other_draws(executor: Executor) -> Rows:
    for kind in trials.KINDS:
        runs = repeat(partial(trials.other_draws, kind), 1_000, executor)
        yield [kind, rate(runs.fail), str(runs.differs.sum())]


def power(executor: Executor) -> Rows:
    runs = repeat(partial(trials.small_errors, 0.03, 0.05), 100, executor)
    yield ["an sd 5% too small", rate(runs["sd"])]
    yield ["a mean 0.05 sd off", rate(runs["mean"])]
    runs = repeat(partial(trials.small_errors, 0.01, 0.015), 100, executor)
    yield ["an sd 1.5% too small, at `--tolerance 0.01`", rate(runs["sd"])]


def mistakes(executor: Executor) -> Rows:
    every = {
        f"`{fault}`": repeat(partial(trials.faulty_run, fault), 100, executor)
        for fault in trials.FAULTY_CASES
    }
    for name, runs in every.items():
        counts = runs[["caught", "named", "others"]].sum()
        yield [name, f"{runs.severity.median():.1f}", *map(str, counts)]
    runs = pd.concat(every)
    yield ["all", "", rate(runs.caught), rate(runs.named), str(runs.others.sum())]


def _verdicts(run: Callable[..., dict], names: Iterable[str], executor: Executor) -> Rows:
    every = {name: repeat(partial(run, name), 100, executor) for name in names}
    yield from condensed(
        [name.replace("|", r"\|"), *map(str, runs[["fail", "differs", "pass"]].sum())]
        for name, runs in every.items()
    )
    runs = pd.concat(every)
    yield ["all", rate(runs.fail), *(f"{count:,}" for count in runs[["differs", "pass"]].sum())]


def grouped_runs(executor: Executor) -> Rows:
    return _verdicts(group_trials.correct_run, group_trials.FORMULAS, executor)


def own_model_runs(executor: Executor) -> Rows:
    return _verdicts(own_model_trials.correct_run, own_model_trials.SAMPLED, executor)


def doubted_fits(executor: Executor) -> Rows:
    for name in doubted_trials.DOUBTED:
        runs = repeat(partial(doubted_trials.doubted_run, name), 100, executor)
        yield [name, rate(runs["pass"]), rate(runs.fail)]


def remedies(executor: Executor) -> Rows:
    for name, (_, words, _) in doubted_trials.REMEDIES.items():
        runs = repeat(partial(doubted_trials.remedied_run, name), 20, executor)
        yield [
            name,
            str(runs.passed.sum()),
            f"“{words}”",
            *map(str, runs[["offered", "cured"]].sum()),
        ]


def own_model_errors(executor: Executor) -> Rows:
    for name in own_model_trials.KNOWN:
        runs = repeat(partial(own_model_trials.solved_run, name), 100, executor)
        sizes = (
            f"{value:.5f}" for value in (runs.stated.median(), runs.true.median(), runs.true.max())
        )
        yield [name, f"{(runs.true <= 3 * runs.stated).sum()} of {len(runs)}", *sizes]


def hierarchy_runs(executor: Executor) -> Rows:
    every = {
        name: repeat(partial(own_model_trials.hierarchy_run, name), 100, executor)
        for name in own_model_trials.HIERARCHIES
    }
    for name, runs in (every | {"all": pd.concat(every)}).items():
        within = f"{(runs.true <= 3 * runs.stated).sum()} of {len(runs)}"
        sizes = (f"{value:.4f}" for value in (runs.stated.median(), runs.true.max()))
        yield [name, rate(runs.fail), str(runs["pass"].sum()), within, *sizes]


def rough_posteriors(executor: Executor) -> Rows:
    every = {
        k: repeat(partial(search_trials.rough_run, k), 25, executor) for k in search_trials.ROUGH
    }
    for kind, runs in (every | {"all": pd.concat(every)}).items():
        yield [
            kind,
            f"{runs.answered.sum()} of {len(runs)}",
            str(runs.wrong.sum()),
            f"{runs.off.max():.4f}",
        ]


def evidence_peaks(executor: Executor) -> Rows:
    for kind in search_trials.DESIGNS:
        below = repeat(partial(search_trials.evidence_run, kind), 100, executor).below
        yield [
            kind,
            f"{(below > 0.1).sum()} of {len(below)}",
            f"{below.max():.3f}",
            str((below < -0.1).sum()),
        ]


def uncentred_slopes(executor: Executor) -> Rows:
    """The fits are timed first, while no worker is busy."""
    slopes = search_trials.SLOPES
    fits = [search_trials.slope_fit(source) for source in slopes]
    verdicts = executor.map(partial(search_trials.slope_verdict, seed=FIRST_SEED), slopes)
    passed, (error, seconds) = list(verdicts).count("pass"), np.max(fits, axis=0)
    yield [str(len(slopes)), f"{error:.4f}", f"{seconds:.1f}", str(passed)]


def exact_draws_on_problems(executor: Executor) -> Rows:
    return _verdicts(trials.exact_run, comparisons.problems.NAMES, executor)


def hmc_on_problems(executor: Executor) -> Rows:
    def row(name: str) -> list[str]:
        right, wrong = (repeat(partial(trials.hmc_run, name, p), 3, executor) for p in (1.0, 0.7))
        return [name, *(str(runs[v].sum()) for runs in (right, wrong) for v in ("pass", "fail"))]

    yield from condensed(map(row, comparisons.problems.NAMES))


def moves_on_large_models(executor: Executor) -> Rows:
    every = {
        n: repeat(partial(moves_trials.large_run, n), 100, executor) for n in moves_trials.MODELS
    }
    for name, runs in (every | {"all": pd.concat(every)}).items():
        faults = (runs[fault].dropna() for fault in (*moves_trials.FAULTS, "advi"))
        yield [
            name,
            rate(runs.fail),
            f"{runs['pass'].sum()} of {runs.healthy.sum()}",
            f"{runs.resolution.median():.2f}",
            *(f"{caught.sum()} of {len(caught)}" if len(caught) else "–" for caught in faults),
        ]


def moves_on_problems(executor: Executor) -> Rows:
    exact, sampled = {}, {}
    for name in comparisons.problems.NAMES:
        exact[name] = repeat(partial(moves_trials.exact_run, name), 20, executor)
        cells = executor.map(partial(moves_trials.sampler_runs, name), samplers.NAMES)
        sampled[name] = pd.DataFrame([run for cell in cells for run in cell])

    def row(name: str, own: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
        wrong = theirs[theirs["truly fails"]]
        counts = [f"{runs['pass'].sum()}/{runs.fail.sum()}" for runs in (own, theirs, wrong)]
        return [name, *counts, str(len(wrong))]

    yield from condensed(row(name, exact[name], sampled[name]) for name in exact)
    yield row("all", pd.concat(exact), pd.concat(sampled))
    worst = pd.concat([*exact.values(), *sampled.values()]).ratio.max()
    yield ["largest true error of a pass, over its resolution", f"{worst:.2f}", "", "", ""]


def calibration(_: Executor) -> Rows:
    """On a pool of its own, so that the time includes starting the workers and compiling."""
    model = Model(*sine.problem()[:2], **trials.DEFAULTS)

    def twice(model: Model, seed: int) -> object:
        return pymc_models.faults.sample(
            "likelihood-twice", model, seed=seed, draws=500, target_accept=0.95
        )

    for name, sampler in {"correct": "nutpie", "`likelihood-twice`": twice}.items():
        start = time.perf_counter()
        found = comparisons.calibrate(model, sampler=sampler, seed=FIRST_SEED).calibration
        seconds = f"{time.perf_counter() - start:.0f} s"
        yield [name, f"`{found.verdict}`", f"{found.half_width:.3f}", str(found.unhealthy), seconds]


TABLES = {
    false_alarms: ["case", "draws", "smallest ESS (median)", "`fail`", "any check differs"],
    passes: ["`pass`", "`fail`"],
    synthetic: ["margin", "`fail`", "any check differs"],
    other_draws: ["draws", "`fail`", "any check differs"],
    doubted_fits: ["fit", "`pass`", "`fail`"],
    remedies: ["fit", "`pass`", "remedy", "offered", "`pass` after it"],
    power: ["error", "caught"],
    mistakes: ["fault", "effect / resolution (median)", "caught", "named", "another named too"],
    grouped_runs: ["model", "`fail`", "any check differs", "`pass`"],
    own_model_runs: ["model", "`fail`", "any check differs", "`pass`"],
    own_model_errors: [
        "model",
        "within 3 × `.error`",
        "`.error` (median)",
        "true error (median)",
        "largest",
    ],
    hierarchy_runs: [
        "model",
        "`fail`",
        "`pass`",
        "within 3 × `.error`",
        "`.error` (median)",
        "largest true error",
    ],
    rough_posteriors: ["posterior", "answered", "wrong", "largest error, in sds"],
    evidence_peaks: ["design", "over 0.1 below", "most below", "over 0.1 above"],
    uncentred_slopes: ["data sets", "largest `.error`", "most seconds", "`compare` passes"],
    exact_draws_on_problems: ["problem", "`fail`", "any check differs", "`pass`"],
    hmc_on_problems: ["problem", "`pass`", "`fail`", "to the power 0.7: `pass`", "`fail`"],
    moves_on_large_models: [
        "model",
        "`fail`",
        "`pass`, of the healthy",
        "resolution (median)",
        "caught: a shift of 0.3 sd",
        "an sd cut by 20%",
        "mean-field ADVI",
    ],
    moves_on_problems: [
        "problem",
        "20 runs of exact draws",
        "21 of the samplers",
        "those that the exact answer fails",
        "their number",
    ],
    calibration: ["sampler", "verdict", "band half-width", "unhealthy fits", "time"],
}
PAGES = {
    moves_on_large_models: "moves.md",
    moves_on_problems: "moves.md",
    exact_draws_on_problems: "samplers.md",
    hmc_on_problems: "samplers.md",
    grouped_runs: "groups.md",
    evidence_peaks: "groups.md",
    uncentred_slopes: "groups.md",
    rough_posteriors: "own-models.md",
    own_model_runs: "own-models.md",
    hierarchy_runs: "own-models.md",
    own_model_errors: "own-models.md",
}


@click.command(help=__doc__)
@click.argument("only", nargs=-1, type=click.Choice([table.__name__ for table in TABLES]))
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def main(only: tuple[str, ...], scheduler: str | None) -> None:
    with contextlib.ExitStack() as stack:
        pool = parallel.dask_executor(scheduler) if scheduler else parallel.local_pool(1_000)
        executor = stack.enter_context(pool)
        for table, header in TABLES.items():
            if not only or table.__name__ in only:
                page = PAGES.get(table, "verdict.md")
                publish(page, table.__name__, header, list(table(executor)))


if __name__ == "__main__":
    main()

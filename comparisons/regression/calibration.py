"""Simulation-based calibration: simulate from the prior, refit, and rank the truth."""

import contextlib
import dataclasses
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from loky.backend.reduction import dumps

from analytic import InputError, Model
from analytic.spec import limits
from analytic.spec.arrays import as_count
from analytic.spec.rows import Rows
from comparisons import diagnostics, parallel
from comparisons.judge.ranks import RANKS, judge_ranks
from comparisons.reading.draws import Draws
from comparisons.reading.names import element_name
from comparisons.regression import exhibits, forward
from comparisons.regression.selection import select
from comparisons.run import ModelCard, Provenance, Run

type Sampler = Callable[[Model, int], Any]


@dataclass(frozen=True)
class Simulation:
    index: int
    ranks: list[int]
    healthy: bool


def calibrate(
    model: Model,
    *,
    simulations: int = 200,
    seed: int = 0,
    sampler: str | Sampler = "nutpie",
    draws: int = 500,
    chains: int = 4,
    form: str = "whitened",
    executor: Executor | None = None,
    journal: str | os.PathLike[str] | None = None,
) -> Run:
    """Test a sampler on data simulated from the model's own prior. No exact answer is used.

    Parameters
    ----------
    sampler
        "nutpie" or "pymc", which take `draws`, `chains` and `form`; or your own function of
        (model, seed), which returns draws of the weights and free scales as `check` takes them.
    executor
        Any `concurrent.futures` executor. By default, a pool of local processes.
    journal
        A folder for finished simulations. A later call for the same model, seed and sampler goes on
        from them. Each simulation depends on the seed and its own index alone.
    """
    model.require_stated_scales("calibrate")
    if not model.is_proper:
        raise InputError(
            "Cannot calibrate with a Flat prior, because nothing can be simulated from it. "
            "Use proper priors, such as Normal(0, 10) for a column and HalfNormal(1) for a scale."
        )
    count = as_count(simulations, "simulations")
    limits.require_within(count, limits.MAX_SIMULATIONS, "simulations", "Use fewer.")
    model, seed = model.frozen(), as_count(seed, "seed", 0)
    card = ModelCard.of(model)
    if isinstance(sampler, str):
        settings = {"sampler": sampler, "draws": draws, "chains": chains, "form": form}
        function: Sampler = own_sampler(**settings)
        label, identity = f"{sampler}, {form} form", repr(settings).encode()
    else:
        function, label = sampler, "the user's own"
        identity = bytes(dumps(sampler)) if journal else b""
    provenance = Provenance.now(seed, label)
    identity += repr(
        (card.data_hash, model.priors, model.scales, seed, provenance.versions)
    ).encode()
    name = f"simulations-{hashlib.sha256(identity).hexdigest()[:12]}.jsonl"

    with _journal(None if journal is None else Path(journal) / name) as (done, record):
        waiting = [index for index in range(count) if index not in done]
        task = partial(simulate, model, function, seed)
        with contextlib.closing(
            parallel.completed(task, waiting, executor, "Simulating")
        ) as results:
            for simulation in results:
                record(simulation)
    finished = [done[index] for index in range(count)]
    ranks = np.array([simulation.ranks for simulation in finished])
    result = judge_ranks(_names(model), ranks, sum(not one.healthy for one in finished))
    reused = count - len(waiting)
    return Run(
        kind="calibrate",
        provenance=provenance,
        remarks=(f"{reused:,} simulations were kept from an earlier run.",) if reused else (),
        model=card,
        calibration=result,
        exhibits=exhibits.of_prior(model, seed),
    )


def simulate(model: Model, sampler: Sampler, seed: int, index: int) -> Simulation:
    rng = np.random.default_rng([seed, index])
    weights, sds = forward.draw_prior(model, rng)
    rows = model.rows
    targets = forward.replicate(rows, weights, sds["noise"], rng)
    simulated = model.with_rows(Rows(rows.design, targets, rows.row_sd))
    free = list(model.hyperpriors)
    only = ["weights", *(f"{which}_sd" for which in free)]
    sample = select(Draws(sampler(simulated, int(rng.integers(2**31)))), simulated, only=only)

    drawn_weights, noise_sd = sample.weights(model), sample.sd(model, "noise")
    assert drawn_weights is not None
    assert noise_sd is not None
    truth = [
        *weights,
        *(sds[w] for w in free),
        forward.log_likelihood(simulated, weights, sds["noise"]),
    ]
    drawn = [*sample.columns.values(), *(sample.sds[which] for which in free)]
    drawn.append(forward.log_likelihood(simulated, drawn_weights, noise_sd))
    if drawn[0].size < RANKS - 1:
        raise InputError(f"Each fit must give at least {RANKS - 1} draws, not {drawn[0].size}.")

    # Thinned evenly, healthy draws are close to independent, as uniform ranks need.
    kept = np.linspace(0, drawn[0].size - 1, RANKS - 1).astype(int)
    ranks = [int((d.ravel()[kept] < true).sum()) for d, true in zip(drawn, truth, strict=True)]
    named = dict(zip(_names(model), drawn, strict=True))
    health = diagnostics.assess(named, sample.diverging, min_ess=RANKS)
    return Simulation(index, ranks, not health.problems and not health.divergences)


def _names(model: Model) -> list[str]:
    weights = [element_name("weights", [name]) for name in model.names]
    return [*weights, *(f"{which}_sd" for which in model.hyperpriors), "log likelihood"]


def own_sampler(**settings: Any) -> Sampler:
    """Short, cautious runs: the prior simulates some awkward data sets."""

    def sample(model: Model, seed: int) -> Any:
        import pymc_models  # noqa: PLC0415  only the workers need PyMC

        return pymc_models.sample(
            model, seed=seed, tune=300, target_accept=0.95, progress=False, **settings
        )

    return sample


@contextlib.contextmanager
def _journal(
    path: Path | None,
) -> Iterator[tuple[dict[int, Simulation], Callable[[Simulation], None]]]:
    """The simulations so far, and a function that adds one, on disk at once if there is a path."""
    done: dict[int, Simulation] = {}
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
    with Path(path or os.devnull).open("a+", errors="replace") as file:
        file.seek(0)
        for line in file:
            with contextlib.suppress(ValueError, TypeError):  # cut short, so it is run again
                simulation = Simulation(**json.loads(line))
                done[simulation.index] = simulation

        def record(simulation: Simulation) -> None:
            done[simulation.index] = simulation
            # The newline comes first, so that a line cut short cannot spoil the next.
            print("\n" + json.dumps(dataclasses.asdict(simulation)), end="", file=file, flush=True)

        yield done, record

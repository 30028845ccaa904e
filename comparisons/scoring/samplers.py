"""The samplers that are known by name. Each has its own defaults, unless a comment says why not.

Each function compiles for one problem, and returns a function of a seed that samples it.
"""

# ruff: noqa: PLC0415  each sampler is imported only where it runs
import dataclasses
import importlib.util
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from analytic.spec.errors import InputError, suggest
from comparisons.problems import Problem

CHAINS, TUNE = 4, 1_000
_ADVI_STEPS = 30_000  # its default of 10,000 stops short on most of the problems
_LEAST_WALKERS = 32


@dataclass(frozen=True)
class SamplerRun:
    """One run, from its starting points until it holds its draws, warm-up included.

    Compiling is left out, and so is packing the draws into a DataTree.
    """

    draws: Any
    seconds: float | None = None  # if the sampler can tell them from its compiling
    gradients: int | None = None
    densities: int | None = None  # that were evaluated without a gradient
    independent: bool = False


type Sample = Callable[[int], SamplerRun]


def timed[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def gradients_of(tree: Any) -> int | None:
    """None unless it is a DataTree with its warm-up, without which a count would flatter."""
    groups = [
        getattr(tree, "children", {}).get(f"{phase}sample_stats", {}) for phase in ("", "warmup_")
    ]
    if not all("n_steps" in group for group in groups):
        return None
    # PyMC's own NUTS, which alone has this statistic, begins each iteration with one more.
    return sum(int((group["n_steps"] + ("perf_counter_diff" in group)).sum()) for group in groups)


def _of_tree(tree: Any, seconds: float) -> SamplerRun:
    kept = tree.drop_nodes([name for name in tree.children if "warmup" in name])
    return SamplerRun(kept, seconds, gradients_of(tree))


def _nutpie(problem: Problem, draws: int) -> Sample:
    import nutpie

    compiled = nutpie.compile_pymc_model(problem.pymc())
    compiled = dataclasses.replace(compiled, initial_point_func=problem.start)

    def has_finished(running: Any) -> bool:
        try:
            return bool(running.is_finished)
        except TimeoutError:  # which is how nutpie 0.16 says no
            return False

    def sample(seed: int) -> SamplerRun:
        settings = {"draws": draws, "tune": TUNE, "chains": CHAINS, "cores": 1, "seed": seed}
        start = time.perf_counter()
        running = nutpie.sample(compiled, progress_bar=False, blocking=False, **settings)
        while not has_finished(running):  # waiting would also pack the draws
            time.sleep(0.001)
        seconds = time.perf_counter() - start
        return _of_tree(running.wait(), seconds)

    return sample


def _pymc(problem: Problem, draws: int) -> Sample:
    import pymc as pm

    model = problem.pymc()
    step, names = pm.NUTS(model=model), [value.name for value in model.value_vars]

    def sample(seed: int, draws: int = draws, tune: int = TUNE) -> SamplerRun:
        starts = (problem.definition.parted(x).values() for x in problem.start(seed, CHAINS))
        tree = pm.sample(
            draws, tune=tune, chains=CHAINS, cores=1, step=step, nuts_sampler="pymc", model=model,
            initvals=[dict(zip(names, start, strict=True)) for start in starts], random_seed=seed,
            discard_tuned_samples=False, compute_convergence_checks=False, quiet=True,
            progressbar=False,
        )  # fmt: skip
        return _of_tree(tree, tree["posterior"].attrs["sampling_time"])

    sample(0, 1, 1)  # its functions are compiled at their first call
    return sample


def _by_jax(problem: Problem, chain: Callable[[Any, Any, Any], tuple[Any, Any, Any]]) -> Sample:
    """`chain` takes the log density, a key and a start to draws, divergences and a step count."""
    import jax
    from pymc.sampling.jax import get_jaxified_logp

    jax.config.update("jax_enable_x64", True)
    of_variables = get_jaxified_logp(problem.pymc())

    def log_density(x: Any) -> Any:
        return of_variables(list(problem.definition.parted(x).values()))

    run = jax.jit(lambda key, start: chain(log_density, key, start))
    compiled = run.lower(jax.random.key(0), problem.start(0)).compile()

    def sample(seed: int) -> SamplerRun:
        keys, starts = jax.random.split(jax.random.key(seed), CHAINS), problem.start(seed, CHAINS)
        chains, seconds = timed(lambda: jax.device_get(list(map(compiled, keys, starts))))
        x, diverging, steps = map(np.array, zip(*chains, strict=True))
        return SamplerRun({"unconstrained": x, "diverging": diverging}, seconds, int(steps.sum()))

    return sample


def _numpyro(problem: Problem, draws: int) -> Sample:
    import jax
    from numpyro.infer import NUTS

    def chain(log_density: Any, key: Any, start: Any) -> tuple[Any, Any, Any]:
        kernel = NUTS(potential_fn=lambda x: -log_density(x))

        def step(state: Any, _: None) -> tuple[Any, Any]:
            state = kernel.sample(state, (), {})
            return state, (state.z, state.diverging, state.num_steps)

        first = kernel.init(key, TUNE, start)
        x, diverging, steps = jax.lax.scan(step, first, length=TUNE + draws)[1]
        return x[TUNE:], diverging[TUNE:], steps.sum()

    return _by_jax(problem, chain)


def _blackjax(problem: Problem, draws: int) -> Sample:
    import blackjax
    import jax

    def chain(log_density: Any, key: Any, start: Any) -> tuple[Any, Any, Any]:
        keys = jax.random.split(key)
        adaptation = blackjax.window_adaptation(blackjax.nuts, log_density)
        (first, settings), warm_up = adaptation.run(keys[0], start, TUNE)
        kernel = blackjax.nuts(log_density, **settings)

        def step(state: Any, key: Any) -> tuple[Any, Any]:
            state, info = kernel.step(key, state)
            return state, (state.position, info.is_divergent, info.num_integration_steps)

        x, diverging, steps = jax.lax.scan(step, first, jax.random.split(keys[1], draws))[1]
        return x, diverging, steps.sum() + warm_up.info.num_integration_steps.sum()

    return _by_jax(problem, chain)


def _emcee(problem: Problem, draws: int) -> Sample:
    """Its steps are cheap and short, so it takes five for each of the others' iterations."""
    import emcee

    walkers = max(_LEAST_WALKERS, 2 * problem.dim + 2)
    kept = max(2 * CHAINS * draws // walkers, 10)

    def sample(seed: int) -> SamplerRun:
        ensemble = emcee.EnsembleSampler(walkers, problem.dim, problem.log_density, vectorize=True)
        stream = np.random.RandomState(seed).get_state()  # the only kind that emcee takes
        first = emcee.State(problem.start(seed, walkers), random_state=stream)

        def run() -> None:
            warm = ensemble.run_mcmc(first, 5 * TUNE, store=False)
            ensemble.run_mcmc(warm, kept, thin_by=max(5 * draws // kept, 1))

        seconds = timed(run)[1]
        return SamplerRun(ensemble.get_chain().swapaxes(0, 1), seconds)

    return sample


def _advi(problem: Problem, draws: int) -> Sample:
    import pymc as pm

    model = problem.pymc()

    def sample(seed: int) -> SamplerRun:
        inference = pm.ADVI(model=model, random_seed=seed)
        inference.fit(1, progressbar=False)  # which compiles, as the first draw does
        with model:
            inference.approx.sample_dict_fn(1, random_seed=seed)
            seconds = timed(lambda: inference.refine(_ADVI_STEPS - 1, progressbar=False))[1]
            seconds += timed(lambda: inference.approx.sample_dict_fn(CHAINS * draws))[1]
            tree = inference.approx.sample(CHAINS * draws, random_seed=seed)
        return SamplerRun(tree, seconds, _ADVI_STEPS, independent=True)

    return sample


def _pathfinder(problem: Problem, draws: int) -> Sample:
    """It does not count its gradients."""
    from pymc_extras.inference import fit_pathfinder
    from pymc_extras.inference.pathfinder.results import MultiPathfinderResult

    model, count = problem.pymc(), CHAINS * draws

    resample, resampling = MultiPathfinderResult.with_importance_sampling, list[float]()

    def resample_timed(*arguments: Any, **options: Any) -> Any:
        found, seconds = timed(lambda: resample(*arguments, **options))
        resampling.append(seconds)
        return found

    # Its own clock stops before this last step. The process runs nothing but this sampler.
    MultiPathfinderResult.with_importance_sampling = resample_timed

    def sample(seed: int) -> SamplerRun:
        # As in its defaults, each of four paths proposes as many draws as are kept in all.
        tree = fit_pathfinder(
            model, num_draws=count, num_draws_per_path=count, random_seed=seed, parallel=False,
            progressbar=False,
        )  # fmt: skip
        seconds = float(tree["pathfinder"]["compute_time"]) + resampling.pop()
        return SamplerRun(tree["posterior"].to_dataset(), seconds, independent=True)

    sample(0)  # Numba compiles at the first call, which it would count as computing
    return sample


# Each one's function, and the modules that it needs beyond blrcheck's own.
_KNOWN = {
    "nutpie": (_nutpie, ()),
    "pymc": (_pymc, ()),
    "numpyro": (_numpyro, ("jax", "numpyro")),
    "blackjax": (_blackjax, ("jax", "blackjax")),
    "emcee": (_emcee, ("emcee",)),
    "advi": (_advi, ()),
    "pathfinder": (_pathfinder, ("pymc_extras",)),
}
NAMES = tuple(_KNOWN)


def known(name: str) -> str:
    """The name as it is listed, if that sampler is installed."""
    if (listed := name.strip().lower()) not in NAMES:
        raise InputError(f"There is no sampler {name!r}. {suggest(name, NAMES)}")
    if missing := [m for m in _KNOWN[listed][1] if importlib.util.find_spec(m) is None]:
        raise InputError(
            f"The sampler {listed!r} needs {missing[-1]}, which is not installed. In a clone of "
            'blrcheck: pip install ".[samplers]"'
        )
    return listed


def packages(names: Iterable[str]) -> list[str]:
    return [module for name in names for module in _KNOWN[name][1]]


def compiled(name: str, problem: Problem, draws: int) -> Sample:
    return _KNOWN[name][0](problem, draws)

"""How much of Pathfinder's error comes from two slips in pymc-extras, and not from the method.

Its draws are made with the upper Cholesky factor where the lower is needed, and by default they are
resampled without replacement. Each is mended here for the length of one call.
"""

import contextlib
from functools import partial
from importlib.metadata import version
from unittest import mock

import pymc_extras.inference
import pytensor.tensor as pt

import comparisons
from benchmarks import FIRST_SEED
from benchmarks.pages import publish
from comparisons.scoring.scoreboard import size

PROBLEMS = (
    "ill_conditioned", "correlated", "high_dimensional", "logistic", "skewed", "regression",
    "eight_schools_noncentred", "heavy_tails",
)  # fmt: skip


def sample(
    is_lower: bool, resampling: str, problem: comparisons.problems.Problem, seed: int
) -> object:
    cholesky, model = pt.linalg.cholesky, problem.pymc()
    lower = mock.patch.object(pt.linalg, "cholesky", lambda x, **_: cholesky(x, lower=True))
    with lower if is_lower else contextlib.nullcontext():
        tree = pymc_extras.inference.fit_pathfinder(
            model, num_draws=8_000, num_draws_per_path=8_000, importance_sampling=resampling,
            random_seed=seed, parallel=False, progressbar=False,
        )  # fmt: skip
    return tree["posterior"].to_dataset()


if __name__ == "__main__":
    ways = {
        f"pymc-extras {version('pymc-extras')}": partial(sample, False, "psis"),
        "with the lower factor": partial(sample, True, "psis"),
        "with replacement": partial(sample, False, "psir"),
        "with both": partial(sample, True, "psir"),
    }
    found = comparisons.score(ways, problems=PROBLEMS, seeds=1, seed=FIRST_SEED)
    rows = [[name, *(size(found[name, way].error) or "lost" for way in ways)] for name in PROBLEMS]
    publish("samplers.md", "pathfinder", ["problem", *ways], rows)

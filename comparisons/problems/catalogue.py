"""The problems, from easy to hard."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from analytic.spec.errors import InputError, suggest
from comparisons.problems import regressions, shapes
from comparisons.problems.definition import Definition
from comparisons.problems.problem import Problem

_MADE_UP, _SIMULATED = "Made for blrcheck", "Simulated from a fixed seed"
_SINE = "The model of Bishop (2006), chapter 3, on a simulated sine"
_SCHOOLS = "Data from Rubin (1981), with the priors of posteriordb"

# Each one's density, what it tests, and where it comes from.
_PROBLEMS: dict[str, tuple[Callable[[], Definition], str, str]] = {
    "normal": (
        partial(shapes.Gaussian, np.ones(5)),
        "A standard normal: that the sampler works at all",
        _MADE_UP,
    ),
    "ill_conditioned": (
        partial(shapes.Gaussian, np.geomspace(0.03, 30, 10)),
        "A normal with sds from 0.03 to 30: adapting to each scale",
        _MADE_UP,
    ),
    "correlated": (
        partial(shapes.Gaussian, np.ones(8), 0.99),
        "A normal whose neighbours have a correlation of 0.99: moving along a ridge",
        _MADE_UP,
    ),
    "high_dimensional": (
        partial(shapes.Gaussian, np.geomspace(0.5, 2, 100)),
        "A normal with sds from 0.5 to 2: how the cost grows with the dimension",
        _MADE_UP,
    ),
    "logistic": (regressions.Logistic, "A logistic regression on 40 rows: mild skew", _SIMULATED),
    "skewed": (
        shapes.Skewed,
        "An exponential, a gamma and a beta: skew, and mass against a boundary",
        _MADE_UP,
    ),
    "regression": (
        partial(regressions.SharedScale, 60, 4),
        "A regression with hyperpriors, on 60 rows and 5 columns: weights tied to their scale",
        _SINE,
    ),
    "eight_schools_noncentred": (
        partial(regressions.EightSchools, centred=False),
        "A hierarchy with weak data, in the form that suits it",
        _SCHOOLS,
    ),
    "heavy_tails": (
        shapes.StudentT,
        "A multivariate Student's t with 3 degrees of freedom: reaching the tails, and returning",
        _MADE_UP,
    ),
    "varying_slopes": (
        regressions.VaryingSlopes,
        "Intercepts and slopes for 8 groups, non-centred: two scales at once",
        _SIMULATED,
    ),
    "banana": (
        shapes.Banana,
        "A bent normal: a ridge that no one metric fits",
        "Haario, Saksman and Tamminen (1999)",
    ),
    "wide_regression": (
        partial(regressions.SharedScale, 6, 9),
        "The regression with M > N, on 6 rows and 10 columns: a funnel where the noise vanishes",
        _SINE,
    ),
    "eight_schools_centred": (
        partial(regressions.EightSchools, centred=True),
        "The same hierarchy as it is usually written: a funnel where tau is small",
        _SCHOOLS,
    ),
    "funnel": (shapes.Funnel, "Neal's funnel: a neck that no one step size fits", "Neal (2003)"),
    "two_modes": (
        shapes.TwoModes,
        "Two normals with 75% and 25% of the mass: crossing between modes, and weighing them",
        _MADE_UP,
    ),
}
NAMES = tuple(_PROBLEMS)


def get(name: str) -> Problem:
    """The problem of this name. `NAMES` lists them, from easy to hard."""
    if not isinstance(name, str) or name not in NAMES:
        raise InputError(f"There is no problem {name!r}. {suggest(name, NAMES)}")
    return _made(name)


@cache
def _made(name: str) -> Problem:
    make, tests, source = _PROBLEMS[name]
    return Problem(name, tests, source, make())

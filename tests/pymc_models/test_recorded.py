"""The model is taken as it was when the draws, or its solution, were made."""

import arviz as az
import numpy as np
import pymc as pm
import pytest

from comparisons import check, compare, examine, solve
from tests.cases import agrees

X, Y = np.arange(1.0, 5), np.array([1.1, 1.8, 3.2, 3.9])


def fitted():
    with pm.Model(coords={"row": list("abcd")}) as model:
        slope = pm.Normal("slope", initval=0.5)
        mu = pm.Deterministic("mu", slope * pm.Data("x", X, dims="row"), dims="row")
        pm.Normal("y", mu, 1, observed=pm.Data("seen", Y, dims="row"), dims="row")
    slope = np.random.default_rng(0).normal(X @ Y / (1 + X @ X), (1 + X @ X) ** -0.5, (4, 1000))
    groups = {
        "posterior": {"slope": slope, "mu": slope[..., None] * X},
        "constant_data": {"x": X},
        "observed_data": {"y": Y},
    }
    dims = {name: ["row"] for name in ("mu", "x", "y")}
    return model, az.from_dict(groups, coords={"row": list("abcd")}, dims=dims)


@pytest.mark.parametrize(
    ("data", "coords"),
    [
        ({"x": X + 4}, None),
        ({"seen": 0 * Y}, None),
        ({"x": [7.0, 8], "seen": [0.0, 0]}, {"row": [8, 9]}),
    ],
    ids=["a predictor", "the response", "other rows"],
)
def test_draws_are_judged_under_the_data_that_they_record(data, coords):
    model, draws = fitted()
    pm.set_data(data, model, coords=coords)
    run = examine(draws, model)
    assert (run.verdict, run.exhibits.psis.count) == ("pass", 4)
    assert "pm.set_data" in run.opening[0]
    assert all((model[name].get_value() == values).all() for name, values in data.items())
    draws["posterior"] = 1.2 * draws["posterior"].to_dataset()
    assert check(draws, model).verdict == "fail"


def test_data_that_cannot_be_restored_are_blamed_and_the_sampler_is_not():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("slope") * X, 1, observed=Y + 3)
    said = check(fitted()[1], model).opening
    assert "other data for y" in said[0]
    assert said[-1].endswith("Give the model the data that it was sampled with.")


def test_a_solution_keeps_the_data_that_it_was_solved_with():
    model, draws = fitted()
    exact = solve(model)
    pm.set_data({"seen": Y + 2}, model)
    assert check(draws, exact).verdict == "pass"
    assert agrees(lambda seed: compare(exact, seed=seed, draws=1000, tolerance=0.2))

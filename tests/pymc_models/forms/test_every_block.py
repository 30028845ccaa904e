"""Every kind of block in PyMC, judged, calibrated and shown."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import blrcheck
import comparisons
import pymc_models
from analytic import (
    LKJ,
    Flat,
    Gamma,
    HalfNormal,
    InputError,
    LogNormal,
    Model,
    MultivariateNormal,
    Normal,
    Relevance,
    fit,
)
from comparisons.regression import group_exhibits
from pymc_models.running import density_check
from tests import groups
from tests.cases import agrees, random_rows
from tests.groups import DATA, slopes

FREE = HalfNormal(1)
MODEL = slopes(FREE, FREE, LKJ(2), FREE)
JOINT = MultivariateNormal([1, 0], [[4, 1], [1, 2]])


def assert_agree(exact, solution, names):
    bound = 4 * np.hypot(exact.error, solution.error)
    assert abs(exact.log_evidence - solution.log_evidence) < bound
    assert np.abs((exact.mean - solution.mean["weights"]) / exact.sd).max() < bound
    for ours, theirs in names.items():
        marginal = exact.scale_marginal(ours)
        assert abs(marginal.mean() - theirs) < bound * marginal.std(), ours


def test_the_integral_agrees_with_solve_on_the_same_pymc_model():
    solution = comparisons.solve(pymc_models.build(MODEL), tolerance=0.003)
    names = ("a_sd", "noise_sd", "corr(a, b)")
    assert_agree(fit(MODEL), solution, {name: solution.mean[name] for name in names})


def test_three_correlated_effects_agree_with_pymcs_own_lkj():
    stated = {
        "group_sd": {"g": LogNormal(0, 0.5)},
        "correlation": {"g": LKJ(1.5)},
        "noise_sd": 1,
        "priors": {"*": Normal(0, 5)},
    }
    model = blrcheck.from_formula("y ~ (x + z | g)", DATA, **stated).model
    with pm.Model() as built:
        factor, correlations, _ = pm.LKJCholeskyCov(
            "c", n=3, eta=1.5, sd_dist=pm.LogNormal.dist(0, 0.5)
        )
        effects = (factor @ pm.Normal("z", shape=(3, 8))).ravel()
        weights = pm.Deterministic(
            "weights", pm.math.concatenate([pm.Normal("a", 0, 5, shape=1), effects])
        )
        pm.Normal("y", model.rows.design @ weights, 1, observed=DATA.y)
    solution = comparisons.solve(built, tolerance=0.004)
    pairs = solution.mean[correlations.name][np.triu_indices(3, 1)]
    assert_agree(fit(model), solution, dict(zip(model.free_correlations, pairs, strict=True)))


def test_the_whitened_form_is_the_textbook_one_for_every_kind_of_block():
    stated = {"group_sd": {"*": FREE}, "noise_sd": FREE, "correlation": {"g": LKJ(2), "h": -0.4}}
    priors = {("Intercept", "x"): JOINT, "z": Flat()}
    model = blrcheck.from_formula(
        "y ~ x + z + I(x * z) + (x + z | g) + (x | h)", DATA, priors=priors, weight_sd=2, **stated
    ).model
    assert density_check.confirm(model, np.random.default_rng(0)) < 1e-6


def test_a_correlated_model_is_compared_stored_and_shown(tmp_path):
    regression = blrcheck.from_formula("y ~ x + (x | g)", groups.table(levels=12, each=30))
    runs = []

    def run(seed):
        runs.append(
            regression.compare({"x": [0, 1.0], "g": [1, 99]}, seed=seed, draws=1500, tolerance=0.15)
        )
        return runs[-1]

    assert agrees(run)
    assert "corr(1|g, x|g)" in {raw.quantity for raw in runs[-1]["hyperprior"].moments}
    page = blrcheck.write_report(runs[-1], tmp_path).read_text("utf-8")
    assert all(f'id="figure-{name}"' in page for name in ("scales", "shrinkage"))
    assert repr(blrcheck.read_run(tmp_path)) == repr(runs[-1])


def test_draws_of_another_correlation_prior_fail_at_the_correlation():
    draws = pymc_models.sample(slopes(FREE, FREE, LKJ(8), FREE), draws=2000, seed=0)
    result = comparisons.check(draws, MODEL)
    assert result.verdict == "fail"
    assert "of corr(a, b)" in result.opening[0]


def test_a_correlated_sd_near_0_makes_no_funnel():
    assert fit(MODEL).scale_marginal("a_sd").ppf(0.01) < 0.1
    draws = pymc_models.sample(MODEL, draws=1000, seed=0)
    assert draws["sample_stats"]["diverging"].sum() < 20


def test_relevance_is_compared_over_the_weights_that_were_kept():
    design, _ = random_rows(40, 6)
    targets = design[:, :2] @ [2, -1] + np.random.default_rng(3).normal(size=40)
    model, runs = Model(design, targets, priors={"*": Relevance()}), []

    def run(seed):
        runs.append(comparisons.compare(model, seed=seed, draws=1000, tolerance=0.2))
        return runs[-1]

    assert agrees(run)
    assert {*runs[-1].model.columns} == {*model.names} - {*fit(model).pruned} != {*model.names}


def test_a_run_with_gamma_hyperpriors_gives_the_variational_gap():
    model = Model(*random_rows(12, 3), weight_precision=Gamma(2, 1), noise_precision=Gamma(2, 1))
    run = comparisons.examine(pymc_models.sample(model, draws=200), model)
    assert any("variational approximation" in note for note in run.notes)


def test_calibration_passes_and_names_an_improper_prior():
    def exact_sampler(model, seed):
        exact = fit(model)
        return {
            "weights": np.random.default_rng(seed).multivariate_normal(
                exact.mean, exact.cov, (2, 300)
            )
        }

    options = {"sampler": exact_sampler, "executor": ThreadPoolExecutor(1), "simulations": 100}
    assert comparisons.calibrate(slopes(1, 0.7, 0.9, 2), **options).verdict == "pass"
    few = comparisons.calibrate(MODEL, simulations=2, executor=ThreadPoolExecutor(1)).calibration
    assert "corr(a, b)" in [check.quantity for check in few.checks]
    flat = blrcheck.from_formula("y ~ (1 | g)", DATA, group_sd={"g": FREE}, noise_sd=FREE)
    with pytest.raises(InputError, match="as on 'Intercept'"):
        flat.calibrate()


def test_the_shrinkage_of_a_balanced_group_is_the_textbook_factor():
    table = pd.DataFrame({"g": np.arange(200) % 40, "y": np.random.default_rng(0).normal(size=200)})
    model = blrcheck.from_formula("y ~ 0 + (1 | g)", table, group_sd={"g": 0.5}, noise_sd=1).model
    exact = fit(model)
    run = comparisons.examine(
        {"weights": np.random.default_rng(1).normal(exact.mean, exact.sd, (2, 300, 40))}, model
    )
    [effects] = run.exhibits.shrinkage
    assert effects.alone == pytest.approx(table.groupby("g").y.mean().tolist())
    assert effects.mean == pytest.approx(np.multiply(effects.alone, 0.25 / (0.25 + 1 / 5)).tolist())
    assert blrcheck.figure(run, "shrinkage").axes[0].get_xlabel().startswith("the 40 levels")


def test_a_levels_own_estimates_are_its_least_squares_line():
    exact = fit(blrcheck.from_formula("y ~ x + (x | g)", DATA).model)
    lines = np.array([np.polyfit(rows.x, rows.y, 1)[::-1] for _, rows in DATA.groupby("g")])
    alone = np.transpose([one.alone for one in group_exhibits.shrinkage(exact)])
    assert alone == pytest.approx(lines - exact.mean[:2])

"""Real NUTS runs. A seed's draws differ between machines, so a correct run may rarely fail.

Each test of a correct run therefore tolerates what the measured error rate makes likely.
"""

import dataclasses
import runpy

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import stats

import analytic
import comparisons
import pymc_models
from analytic import InputError, Model, fit
from analytic.spec import scales
from benchmarks import trials
from comparisons import route
from pymc_models.forms import building as forms
from pymc_models.forms import whitened
from pymc_models.running import density_check, program
from tests.cases import DEFAULTS, PRIOR_MIXES, THREE_ROWS, agrees, gaussian_draws, random_rows, sine

DESIGN, TARGETS, AT = sine()
FIXED = Model(DESIGN, TARGETS, **trials.FIXED)
HYPERPRIORS = [
    analytic.Gamma(2, 3),
    analytic.Exponential(2),
    analytic.HalfNormal(2),
    analytic.HalfCauchy(2),
    analytic.HalfStudentT(3, 2),
    analytic.LogNormal(1, 0.5),
    analytic.InverseGamma(2, 3),
    analytic.Flat(),
]


@pytest.mark.parametrize("prior", HYPERPRIORS, ids=str)
def test_pymc_gives_each_hyperprior_the_exact_sides_density(prior):
    model = Model(*THREE_ROWS, weight_sd=1, noise_precision=prior)
    built = pymc_models.build(model)
    density = built.compile_fn(built.logp(built["noise_precision"]), mode="FAST_COMPILE")
    assert density({"noise_precision_log__": 0.3}) == pytest.approx(prior.log_density(0.3))


@pytest.mark.parametrize("priors", [*PRIOR_MIXES.values(), {"*": analytic.Normal(0, 2)}])
@pytest.mark.parametrize("shape", [(30, 5), (3, 5)])
def test_the_forms_have_one_density(priors, shape):
    model = Model(
        *random_rows(*shape), priors=priors, row_sd=np.linspace(1, 2, shape[0]), **DEFAULTS
    )
    assert density_check.confirm(model, np.random.default_rng(0)) < 1e-9


@pytest.mark.parametrize("name", ["log_det_axes", "dropped_rows", "reduced_targets"])
def test_the_density_check_catches_a_wrong_jacobian_or_reduction(monkeypatch, name):
    right = whitened.data
    monkeypatch.setattr(whitened, "data", lambda m: right(m) | {name: right(m)[name] + 0.1})
    with pytest.raises(RuntimeError, match="densities differ"):
        pymc_models.sample(FIXED, form="whitened")


def test_the_form_is_chosen_by_a_rule():
    raw_powers = Model(
        np.vander(np.linspace(0, 1, 10), 10), np.ones(10), weight_sd=100, noise_sd=0.1
    )
    models = FIXED, raw_powers, Model(DESIGN, TARGETS, **DEFAULTS)
    assert [forms.choose(model, "auto") for model in models] == ["textbook", "whitened", "whitened"]


@pytest.mark.parametrize("form", ["textbook", "whitened"])
def test_a_built_model_predicts(form):
    built = pymc_models.build(FIXED, form, at=AT)
    assert isinstance(built, pm.Model)
    assert {"weights", "curve", "prediction"} <= set(built.named_vars)


@pytest.mark.parametrize(
    "options", [{}, {"form": "whitened"}, {"sampler": "pymc", "form": "whitened"}]
)
def test_correct_draws_pass(options, capfd):
    def result(seed):
        draws = pymc_models.sample(FIXED, at=AT, seed=seed, draws=1500, **options)
        assert np.array_equal(draws["constant_data"]["at"], AT)
        return comparisons.check(draws, fit(FIXED))

    assert agrees(result)
    assert capfd.readouterr() == ("", "")


def test_new_data_reuses_the_compiled_model():
    other = Model(DESIGN, 3 * TARGETS, weight_sd=2, noise_sd=0.7)
    assert program.load(FIXED, "textbook") is program.load(other, "textbook")
    assert agrees(lambda s: comparisons.check(pymc_models.sample(other, seed=s), fit(other)))


@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_chains_do_not_start_in_a_minor_mode(sampler):
    """One column in large units sets the default prior's scale far below the groups' effects."""
    rng = np.random.default_rng(0)
    groups, large = np.repeat(np.eye(10), 40, axis=0), rng.normal(scale=1e4, size=400)
    targets = groups @ rng.normal(scale=100, size=10) + rng.normal(scale=50, size=400)
    model = Model(np.column_stack([large, groups]), targets, **DEFAULTS)
    draws = pymc_models.sample(model, draws=100, tune=200, sampler=sampler)
    medians = draws["posterior"]["weight_sd"].median("draw").to_numpy()
    assert medians == pytest.approx(fit(model).weight_sd, rel=0.3)


def test_the_check_can_fail():
    exact = fit(FIXED)
    doubled = Model(DESIGN, TARGETS, weight_sd=0.6, noise_precision=2 * exact.noise_precision)
    assert comparisons.check(pymc_models.sample(doubled, at=AT), exact).verdict == "fail"

    draws, right = pymc_models.sample(FIXED, at=AT), exact.predict(AT)
    for variance in (right.curve_var, right.noise_var):
        claimed = {"prediction": stats.norm(right.mean, np.sqrt(variance))}
        assert comparisons.check(draws, claimed).verdict == "fail"
    assert (
        comparisons.check(pymc_models.sample(FIXED, draws=50, chains=1), exact).verdict
        == "inconclusive"
    )
    assert comparisons.compare(FIXED, draws=50, max_draws=50).verdict == "inconclusive"


@pytest.mark.parametrize(
    "looks",
    [[(2_000, 0), (4_000, 0), (7_000, 0)], [(2_000, 0), (2_900, 1), (3_500, 0)]],
    ids=["after a near miss", "after a divergence"],
)
def test_the_last_look_has_draws_enough_for_a_less_efficient_run(monkeypatch, looks):
    real, script = route.judge, iter(looks)

    def ever_less_efficient(answer, tolerance, false_alarm):
        result = real(answer, tolerance, false_alarm)
        draws_needed, divergences = next(script)
        resolution = tolerance * np.sqrt(draws_needed / result.health.draws)
        return dataclasses.replace(
            result,
            verdict="pass" if resolution <= tolerance and not divergences else "inconclusive",
            checks=(dataclasses.replace(result.coarsest, resolution=resolution),),
            health=dataclasses.replace(result.health, problems=(), divergences=divergences),
        )

    monkeypatch.setattr(route, "judge", ever_less_efficient)
    assert comparisons.compare(FIXED, AT, draws=1_000).verdict == "pass"
    assert next(script, None) is None


@pytest.mark.parametrize("fault", pymc_models.faults.NAMES)
def test_each_fault_is_caught_and_named(fault):
    runs = (trials.faulty_run(fault, seed) for seed in range(3))
    first = next(runs)
    assert first["caught"]
    assert first["named"] or all(run["named"] for run in runs)


def test_the_small_study_of_correct_runs():
    runs = pd.DataFrame(trials.correct_run("sine", 1000, seed) for seed in range(40))
    # At the measured rates, each of these is missed less than once in 5,000 times.
    assert runs.fail.sum() <= 2
    assert runs["pass"].sum() >= 35


def test_a_limit_is_compared_at_the_posterior_medians():
    noise = np.random.default_rng(1).normal(size=25)
    targets = noise - DESIGN @ np.linalg.lstsq(DESIGN, noise)[0]
    run = comparisons.compare(Model(DESIGN, targets), at=AT, draws=1000, tolerance=0.2)
    assert any("posterior medians" in note for note in run.notes)
    assert run.predictive.m == (0,) * 5


def test_what_cannot_be_sampled_is_refused_at_once():
    with pytest.raises(InputError, match="Fix it or give it a hyperprior"):
        pymc_models.sample(Model(*THREE_ROWS))
    with pytest.raises(InputError, match="Give a noise sd"):
        comparisons.compare(Model(THREE_ROWS[0], [5, 5, 5]))
    with pytest.raises(InputError, match="limit"):
        comparisons.compare(FIXED, draws=10**9)


@pytest.mark.parametrize("name", ["fixed", "hyperprior", "plug_in"])
def test_the_scripts(name, capsys, monkeypatch):
    sample, check, results = pymc_models.sample, comparisons.check, [None]
    monkeypatch.setattr(
        comparisons, "check", lambda *a, **k: results.append(check(*a, **k)) or results[-1]
    )

    def result(attempt):
        def reseeded(*arguments, seed, **options):
            return sample(*arguments, seed=seed + attempt, **options)

        monkeypatch.setattr(pymc_models, "sample", reseeded)
        code = None
        try:
            runpy.run_module(f"comparisons.scripts.{name}", run_name="__main__")
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr().out
        assert all(title in printed for title in ("m(x)", "s²(x)", "sampled mean", "sampled var"))
        said = {None: None, 0: "pass", 1: "fail", 3: "inconclusive"}[code]
        assert said is None or f"{name}: {said}" in printed
        return results[-1]

    assert result(0) is None if name == "plug_in" else agrees(result)


@pytest.mark.parametrize("on", ["precision", "variance"])
@pytest.mark.parametrize("form", ["textbook", "whitened"])
def test_a_slip_in_the_exact_sides_conversion_does_not_reach_pymc(monkeypatch, on, form):
    model = Model(DESIGN, TARGETS, **{f"weight_{on}": 2, f"noise_{on}": 0.2})

    def result(seed, only=None):
        draws = pymc_models.sample(model, AT, form=form, draws=1500, seed=seed)
        return comparisons.check(draws, model, only=only)

    assert agrees(result)
    monkeypatch.setattr(scales.Fixed, "sd", property(lambda self: self.value**0.25))
    assert result(0, ["weights"]).verdict == result(0, ["prediction"]).verdict == "fail"


TEXTBOOKS = {
    "uniform": {"weight_sd": analytic.Uniform(0, 100), "noise_sd": analytic.Uniform(0.35, 2)},
    "conjugate": {"weight_variance": analytic.InverseGamma(2, 1), "noise_sd": analytic.Jeffreys()},
    "BUGS": dict.fromkeys(["weight_precision", "noise_precision"], analytic.Gamma(0.001, 0.001)),
}


@pytest.mark.parametrize("settings", TEXTBOOKS.values(), ids=TEXTBOOKS)
def test_the_priors_of_textbooks_pass(settings):
    model = Model(DESIGN, TARGETS, **settings)
    assert agrees(lambda s: comparisons.compare(model, AT, seed=s, draws=3000, tolerance=0.1))


def test_single_precision_and_an_open_model_change_nothing():
    model = Model(np.c_[DESIGN[:, :3]], TARGETS + 1e4, weight_sd=1e4, noise_sd=1e-3)

    def result(seed):
        with pytensor.config.change_flags(floatX="float32"), pm.Model() as mine:
            pm.Normal("theta")
            pymc_models.build(model, at=AT[:, :3])
            draws = pymc_models.sample(model, AT[:, :3], draws=1500, seed=seed)
        assert [*mine.named_vars, *mine.coords] == ["theta"]
        return comparisons.check(draws, model)

    assert agrees(result)


def test_only_a_chance_alarm_is_forgiven():
    def after(first):
        draws = [first, gaussian_draws(FIXED), gaussian_draws(FIXED)]
        return agrees(lambda seed: comparisons.check({"weights": draws[seed]}, FIXED))

    assert after(gaussian_draws(FIXED))
    assert not after(gaussian_draws(FIXED) + 0.1)
    assert not after(gaussian_draws(FIXED, (4, 20)))

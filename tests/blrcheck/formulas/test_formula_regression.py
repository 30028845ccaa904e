"""Offsets, new levels and labels, in lme4's notation."""

import numpy as np
import pandas as pd
import pytest

import analytic
import blrcheck
import comparisons
from analytic import InputError
from tests.cases import agrees

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({
    "g": np.repeat([*"abcde"], 6), "f": [*"xyz"] * 10, "x": RNG.normal(size=30),
    "base": 10 * RNG.normal(size=30), "y": RNG.normal(size=30) + RNG.normal(size=5).repeat(6),
}).eval("y = y + base")  # fmt: skip
NEW = pd.DataFrame({"g": ["a", "p", "q", "p"], "x": [0.0, 1, 1, 1], "base": [100.0, 0, 0, 0]})
FIXED = {"noise_sd": 1.0, "group_sd": {"g": 1.5}}


def test_an_offset_is_taken_off_the_fit_and_added_to_predictions(cli):
    ours = blrcheck.from_formula("y ~ x + offset(base / 4) + offset(0.75 * base) + (1 | g)", DATA)
    theirs = blrcheck.from_formula("I(y - base) ~ x + (1 | g)", DATA)
    assert ours.model.names == theirs.model.names
    found, expected = ours.predict(NEW), theirs.predict(NEW)
    assert found.mean == pytest.approx(expected.mean + NEW.base)
    assert found.var == pytest.approx(expected.var)
    assert next(found.marginals()).ppf(0.5) == pytest.approx(found.mean[0])
    DATA.to_csv("data.csv"), NEW.to_csv("new.csv")
    printed = cli("fit", "data.csv", "--formula", ours.formula, "--at", "new.csv", "--json").json
    assert printed["predictive"]["mean"] == pytest.approx(found.mean)
    fits = {"with": ours.model, "without": blrcheck.from_formula("y ~ x + (1 | g)", DATA).model}
    assert [one.loo_rank for one in analytic.rank(fits).standings] == [1, 2]


@pytest.mark.parametrize("formula", ["y ~ x:offset(base)", "y ~ (offset(base) | g)"])
def test_an_offset_inside_another_term_is_refused(formula):
    with pytest.raises(InputError, match="a term of its own"):
        blrcheck.from_formula(formula, DATA)


def test_a_prediction_is_refused_without_its_offset_though_all_else_works():
    regression = blrcheck.from_formula("y ~ x + offset(base)", DATA, noise_sd=1, weight_sd=2)
    exact = analytic.fit(regression.model)
    with pytest.raises(InputError, match="give that of the new rows"):
        exact.predict([[1.0, 2.0]])
    assert exact.weight_marginal("x").mean() == pytest.approx(exact.mean[1])
    assert "less its offset" in blrcheck.figure(exact, "predictive").axes[0].get_ylabel()
    wrong = exact.sample(4_000, seed=1).reshape(4, 1_000, 2)[..., ::-1]
    run = comparisons.examine({"weights": wrong}, regression)
    assert [one.name for one in run["fixed"].diagnosis.explains] == ["weights-reordered"]


def test_predictions_in_draws_need_their_offset():
    regression = blrcheck.from_formula("y ~ x + offset(base)", DATA, noise_sd=1, weight_sd=2)
    weights = analytic.fit(regression.model).sample(4_000, seed=1).reshape(4, 1_000, 2)
    bare = weights @ regression.model.rows.design.T + np.random.default_rng(2).normal(
        size=(4, 1_000, 30)
    )
    for added, verdict in ((DATA.base.to_numpy(), "pass"), (0, "fail")):
        assert (
            comparisons.check({"weights": weights, "prediction": bare + added}, regression).verdict
            == verdict
        )


def test_each_new_level_has_its_own_effect_in_compare():
    regression, runs = blrcheck.from_formula("y ~ x + offset(base) + (1 | g)", DATA, **FIXED), []
    assert agrees(lambda seed: runs.append(regression.compare(NEW, seed=seed)) or runs[-1]["fixed"])
    known, p, q, p_again = runs[-1].draws["fixed"].posterior["curve"].to_numpy().reshape(-1, 4).T
    assert (p - q).std() == pytest.approx(1.5 * 2**0.5, rel=0.03)
    assert (p == p_again).all()
    assert known.mean() == pytest.approx(regression.predict(NEW).mean[0], abs=0.05)


def test_predictions_at_very_many_new_levels_need_no_column_each():
    new = {"g": [f"new{k}" for k in range(20_000)]}
    found = blrcheck.from_formula("y ~ (1 | g)", DATA, **FIXED).predict(new)
    assert np.ptp(found.var) == 0
    assert found.var[0] > 1 + 1.5**2


def test_labels_are_read_in_a_group_as_in_a_fixed_term():
    clean = blrcheck.from_formula("y ~ (1 | g)", DATA)
    for kind in (object, "category"):
        spaced = DATA.assign(g=DATA.g.mask(DATA.index == 0, " a ").astype(kind))
        assert blrcheck.from_formula("y ~ (1 | g)", spaced).model.names == clean.model.names
    mixed = DATA.assign(g=DATA.g.mask(DATA.index == 0, "A"))
    for formula in ("y ~ g", "y ~ (1 | g)", "y ~ (1 | f/g)"):
        with pytest.raises(InputError, match="letter case: 'A', 'a'"):
            blrcheck.from_formula(formula, mixed)
    assert "g[A]" in blrcheck.from_formula("y ~ (1 | C(g))", mixed).model.names
    with pytest.raises(InputError, match="letter case"):
        clean.predict({"g": ["A"]})


@pytest.mark.parametrize(("effects", "differs"), [("f", True), ("poly(x, 2)", True), ("x", False)])
def test_a_double_bar_that_lme4_reads_otherwise_gets_a_note(effects, differs):
    notes = blrcheck.from_formula(f"y ~ ({effects} || g)", DATA).notes
    assert any("lme4" in note for note in notes) == differs

"""A page states the model and what was found, for a reader who has nothing else."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import blrcheck
import comparisons
from analytic import HalfNormal, InputError, MultivariateNormal, Normal, fit
from blrcheck.report import figures, page_tables, page_words
from blrcheck.report.page import render
from blrcheck.storage import estimates_csv, run_folder
from comparisons.regression import group_exhibits
from comparisons.run import concerns

LEVELS = [f"s{level:02}" for level in range(18)]
OUTLIER = 45  # its row in the table, from 1


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    found = pd.DataFrame({"day": np.tile(np.arange(5.0), 18), "g": np.repeat(LEVELS, 5)})
    found["arm"] = np.resize(["old", "new", "both"], 90)
    starts, slopes = rng.normal(size=(2, 18)).repeat(5, axis=1)
    found["y"] = (starts + slopes * found.day + rng.normal(size=90)).round(2)
    found.loc[OUTLIER - 1, "y"] = 30.0
    found.loc[2, "day"] = np.nan  # so that a row's place in the model is not its number
    return found


@pytest.fixture(scope="module")
def regression(table):
    return blrcheck.from_formula(
        "y ~ day + arm + (day | g)", table, drop_missing=True, noise_sd=1, group_sd={"*": 0.8},
        correlation={"g": 0.5},
        priors={"day": Normal(1, 2), "arm": MultivariateNormal([0, 1], [[4, 1], [1, 9]])},
    )  # fmt: skip


def drawn(regression, count):
    exact = fit(regression.model)
    return np.random.default_rng(0).multivariate_normal(exact.mean, exact.cov, (2, count))


@pytest.fixture(scope="module")
def run(regression):
    found = regression.examine({"weights": drawn(regression, 1000)})
    assert found.verdict == "pass"
    return found


def test_the_model_is_stated_in_the_formulas_words(run):
    facts = run.statement.facts
    assert [facts[key] for key in ("Formula", "Family", "Rows", "Groups", "Reference levels")] == [
        "y ~ day + arm + (day | g)", "normal, with sd=1", "89", "g has 18 levels", "arm = both",
    ]  # fmt: skip
    assert run.statement.lines == (
        "Intercept ~ Flat",
        "day ~ Normal(mean=1, sd=2)",
        "arm[T.new], arm[T.old] ~ MultivariateNormal(mean=[0, 1], cov=[[4, 1], [1, 9]])",
        "1|g[…] (18 of them), day|g[…] (18 of them) ~ Normal(0, sd=0.8)",
        "the correlation of 1|g and day|g = 0.5",
    )


def test_every_estimate_is_listed_in_the_models_order_beside_its_exact_value(run, regression):
    exact, rows = fit(regression.model), page_tables.estimates(run).rows
    assert [row[0] for row in rows] == list(regression.model.names)
    assert_allclose([float(row[4]) for row in rows], exact.mean, atol=0.005)
    lows = [float(row[6].partition(" to ")[0]) for row in rows]
    assert_allclose(lows, stats.norm.ppf(0.055, exact.mean, exact.sd), atol=0.005)
    main = [row[0] for row in page_tables.main_estimates(run).rows]
    assert main == ["Intercept", "day", "arm[T.new]", "arm[T.old]"]


def test_the_first_screen_has_the_model_the_estimates_and_every_warning(run):
    page = html.unescape(render(run))
    first_screen = page[: page.index('id="estimates"')]
    warned = concerns.warned(run)
    assert {"Calibration", "Influential rows"} <= {one.title for one in warned}
    for said in (*(one.sentence for one in warned), *run.statement.lines, "arm[T.new]</td>"):
        assert said in first_screen
    assert "Dropped 1 of 90 rows" in first_screen
    assert "Nothing that was checked needs fixing" not in page
    assert not re.search(
        r"curve\[|prediction\[|point \d|wᵀφ|guard|sizes", re.sub('src="[^"]*"', "", page)
    )


def test_draws_that_failed_give_the_exact_estimates_and_no_warning_of_their_own(run):
    failed = replace(run, comparisons=(replace(run.comparisons[0], verdict="fail"),))
    assert page_tables.main_estimates(failed).header[1] == "exact mean"
    assert "Influential rows" not in {one.title for one in concerns.warned(failed)}
    assert re.search("Withheld.*influential rows", page_words.other_checks(failed))


def test_rows_are_named_as_the_table_has_them(run, table):
    said = f"row {OUTLIER} (day = 4, arm = both, g = s08, y = 30)"
    assert said in concerns.made(run)["pareto_k"].sentence
    for number, day, arm, level, y, *_ in page_tables.predicted(run).rows:
        assert [float(day), level, arm, float(y)] == table.loc[int(number) - 1].tolist()
    for name, height in (
        ("fitted", 30),
        ("leave_one_out", max(run.exhibits.leave_one_out.pareto_k)),
    ):
        marks = {one.get_text(): one.xy for one in blrcheck.figure(run, name).axes[0].texts}
        assert marks[str(OUTLIER)] == pytest.approx(
            (4 if name == "fitted" else OUTLIER, height), abs=0.4
        )
    assert blrcheck.figure(run, "predictive").axes[-1].get_xlabel() == "day"


def test_a_finding_names_a_prediction_by_its_row_in_the_table(regression):
    weights = drawn(regression, 1000)
    predicted = np.random.default_rng(1).normal(weights @ regression.model.rows.design.T)
    predicted[..., OUTLIER - 2] += 1  # one row before it was dropped
    failed = regression.examine({"weights": weights, "prediction": predicted})
    name = f"the prediction at row {OUTLIER} "
    assert failed.opening[0].startswith(f"The mean of {name}is too high")
    assert name in failed.notes[0]
    assert "prediction[" not in repr(failed)


def test_the_fitted_values_are_the_predictions_at_their_rows(run, regression):
    found, exact = run.exhibits.fitted, fit(regression.model).predict(regression.model.rows.design)
    assert_allclose(found.observed, regression.model.rows.targets)
    assert_allclose(
        (found.high - exact.mean) / np.sqrt(exact.var), stats.norm.ppf(0.945), atol=0.25
    )


def test_a_terms_levels_share_one_axis(run, regression):
    panel = blrcheck.figure(run, "forest").axes[2]
    assert (panel.get_title(), [one.get_text() for one in panel.get_yticklabels()]) == (
        "day|g",
        LEVELS,
    )
    assert_allclose(panel.lines[1].get_xdata(), fit(regression.model).mean[-18:])


def test_the_shrinkages_caption_counts_the_effects_that_grow(run):
    slopes = run.exhibits.shrinkage[1]
    count = (np.abs(slopes.mean) > np.abs(slopes.alone)).sum()
    assert count
    assert f"{count} of the 18 for day|g" in figures.draw(run, "shrinkage").sentence


def test_var_names_takes_a_regressions_terms_and_its_estimated_scales(regression, table):
    draws = {"weights": drawn(regression, 100)}
    shown = page_tables.estimates(regression.examine(draws, var_names=["day", "day|g"])).rows
    assert [row[0] for row in shown] == ["day", *(f"day|g[{level}]" for level in LEVELS)]
    estimated = blrcheck.from_formula("y ~ 1 + (1 | g)", table)
    with pytest.raises(InputError, match=r"no variable 'noise_sdd'\. Did you mean 'noise_sd'"):
        estimated.compare(var_names=["g_sd", "g", "noise_sdd"])


def test_too_many_estimates_go_to_a_file_in_which_names_stay_text(tmp_path):
    values = np.random.default_rng(0).normal(np.arange(600), 1, (2, 20, 600))
    long = comparisons.diagnose({"=cmd": values[..., 0], "u": values[..., ::-1]})
    shown = page_tables.estimates(long)
    assert [row[0] for row in shown.rows[:2] + shown.rows[-1:]] == ["=cmd", "u[0]", "u[599]"]
    assert (len(shown.rows), estimates_csv.NAME in shown.remark) == (21, True)
    for _ in range(2):  # the second replaces the first
        run_folder.write(long, "<title>blrcheck", tmp_path)
    stored = pd.read_csv(path := tmp_path / estimates_csv.NAME, index_col="parameter")
    assert stored.index[0] == "'=cmd"
    assert_allclose(stored["mean"][1:], values.mean((0, 1))[::-1])
    run_folder.write(short := comparisons.diagnose({"u": values[..., 0]}), None, tmp_path)
    assert not path.exists()
    path.write_text("mine")
    run_folder.write(short, None, tmp_path)
    with pytest.raises(InputError, match="would be overwritten"):
        run_folder.write(long, "<title>blrcheck", tmp_path)


def test_a_missed_neck_is_shaded_on_a_log_axis():
    law = stats.halfcauchy(scale=3)
    draws = law.ppf(np.random.default_rng(0).uniform(0.15, 1, (4, 500)))
    missed = comparisons.examine({"tau": draws}, {"tau": law})
    [panel], [margin] = blrcheck.figure(missed, "marginals").axes, missed.exhibits.margins
    shade = panel.patches[-1]
    assert (panel.get_xscale(), shade.get_label()) == ("log", "no draw at all")
    assert shade.get_x() + shade.get_width() == pytest.approx(draws.min())
    x = panel.lines[0].get_xdata()
    assert_allclose(margin.exact, x * law.pdf(x), rtol=0.02)


@pytest.mark.parametrize(
    "law",
    [
        stats.multivariate_t([1, 2], [[1, 0.8], [0.8, 1]], df=9),
        stats.normal_inverse_gamma(1, 2, 6, 3),
        stats.dirichlet([2, 3, 9]),
    ],
)
def test_scipys_joint_distribution_is_drawn_under_the_pairs(law):
    drawn = law.rvs(2000, random_state=1)
    drawn = np.transpose(drawn) if isinstance(drawn, tuple) else drawn
    found = comparisons.examine({"x": drawn.reshape(2, 1000, -1)}, {"x": law}).exhibits.together
    pictured = np.array([found[name] for name in sorted(found)])
    assert_allclose(pictured.mean(1), drawn.mean(0), rtol=0.1)
    assert_allclose(np.corrcoef(pictured), np.corrcoef(drawn.T), atol=0.15)


def test_a_problems_missed_neck_shows_under_the_pairs():
    rng = np.random.default_rng(0)
    v = stats.truncnorm(-0.5, np.inf, scale=3).rvs((2, 500, 1), random_state=rng)
    x = np.concatenate([v, np.exp(v / 2) * rng.normal(size=(2, 500, 9))], axis=-1)
    found = comparisons.examine(x, comparisons.problems.get("funnel"), var_names=["v", "x[0]"])
    assert np.mean(np.less(found.exhibits.together["v"], -1.5)) == pytest.approx(0.31, abs=0.05)


def test_saved_log_densities_are_listed_only_where_they_differ():
    draws = np.random.default_rng(0).normal(size=(2, 1000, 5))
    laws = {"mu": stats.norm(), "log_lik": stats.norm([0, 0, 0, 1])}
    found = comparisons.check({"mu": draws[..., 0], "log_lik": draws[..., 1:]}, laws)
    assert {row[0] for row in page_tables.checks(found).rows} == {"mu", "log_lik[3]"}
    assert [row[0] for row in page_tables.chains(found.health, "").rows] == ["mu"]


def test_a_tabulated_density_is_drawn_smooth_and_keeps_its_mass(table):
    scales = {"group_sd": {"*": HalfNormal(2)}, "noise_sd": HalfNormal(3), "drop_missing": True}
    exact = fit(blrcheck.from_formula("y ~ (day || g)", table, **scales).model)
    for one in group_exhibits.scales(None, exact):
        turns = np.diff(np.sign(np.diff(one.density)))
        assert np.count_nonzero(turns) <= 2
        levels = np.cumsum(np.diff(one.edges) * one.density)
        wanted = exact.scale_marginal(one.name).cdf(one.edges)
        assert_allclose(levels, wanted[1:] - wanted[0], atol=0.01)


def test_cmdstans_seed_and_settings_are_reported_apart_from_ours(tmp_path):
    header = "# stan_version_major = 2\n# stan_version_minor = 36\n# num_warmup = 700\n"
    values = "".join(f"0,{value}\n" for value in np.random.default_rng(0).normal(size=300))
    (path := tmp_path / "out.csv").write_text(
        f"{header}# delta = 0.95\n# seed = 1\nlp__,x\n{values}"
    )
    said = page_words.reproduction(comparisons.examine(path, {"x": stats.norm()}))
    assert [said[key] for key in ("Sampler", "Its seed", "Seed of the checks")] == [
        "Stan 2.36",
        "1",
        "0",
    ]
    assert said["Its settings"] == "warm-up steps 700, target acceptance 0.95"

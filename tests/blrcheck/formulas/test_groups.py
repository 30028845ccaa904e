"""lme4's notation, from Python and from the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analytic
from analytic import Flat, InputError, Normal, fit
from blrcheck import from_formula
from tests.groups import DATA


@pytest.mark.parametrize(
    ("terms", "scales", "columns", "correlated"),
    [
        ("x + (1 | g)", ["g"], 2 + 8, 0),
        ("(1|g) + x + (1|h)", ["g", "h"], 2 + 8 + 4, 0),
        ("0 + (1 | g)", ["g"], 8, 0),
        ("(1 | g) - 1", ["g"], 8, 0),
        ("(1 | g/h)", ["g", "g:h"], 1 + 8 + len(DATA.groupby(["g", "h"])), 0),
        ("(x | g)", ["1|g", "x|g"], 1 + 16, 1),
        ("(x || g)", ["1|g", "x|g"], 1 + 16, 0),
        ("(1 | g) + (0 + x | g)", ["1|g", "x|g"], 1 + 16, 0),
        (
            "I((x > 0) | (z > 0)) + (1 + I(x / 2) + z | `g`)",
            ["1|g", "I(x ÷ 2)|g", "z|g"],
            2 + 24,
            1,
        ),
        (". + (1 | g)", ["g"], 1 + 2 + 3 + 8, 0),
        ("g + (1 | g)", ["g"], 2 + 8, 0),
    ],
)
def test_the_notation(terms, scales, columns, correlated):
    regression = from_formula(f"y ~ {terms}", DATA)
    model = regression.model
    assert (list(model.scales)[:-1], len(model.names), len(model.correlated)) == (
        scales,
        columns,
        correlated,
    )
    assert_allclose(regression.design(DATA[::-1]), model.rows.design[::-1])


def test_other_columns_are_flat_unless_a_prior_or_a_weight_scale_is_given():
    def priors(**settings):
        return from_formula("y ~ x + (1 | g)", DATA, **settings).model.priors[:3]

    assert priors() == (Flat(), Flat(), None)
    assert priors(priors={"x": Normal(0, 1)}) == (Flat(), Normal(0, 1), None)
    assert priors(priors={"*": Normal(0, 1)}) == (Normal(0, 1), Normal(0, 1), None)
    assert priors(weight_sd=2) == (None, None, None)


def test_the_most_specific_name_sets_a_groups_sd():
    sds = {"*": 1, "g": 2, " 1 | g": 3}
    model = from_formula("y ~ (x || g) + (1 | h)", DATA, group_sd=sds, noise_sd=4).model
    assert {name: scale.sd for name, scale in model.scales.items()} == {
        "1|g": 3,
        "x|g": 2,
        "h": 1,
        "noise": 4,
    }


def test_a_new_level_gets_the_groups_prior_variance_with_a_note():
    regression = from_formula("y ~ x + (x | g)", DATA)
    exact, new = fit(regression.model), {"x": [2.0, 2.0], "g": [3, 99]}
    found, row = regression.predict(new), np.array([1, 2.0])
    first, second, noise = exact.maxima[0].sds.values()
    across = exact.correlations["corr(1|g, x|g)"].mean * first * second
    prior = row @ [[first**2, across], [across, second**2]] @ row
    seen = exact.predict(regression.design({"x": [2.0], "g": [3]}))
    assert_allclose(found.mean, [seen.mean[0], row @ exact.mean[:2]], rtol=1e-6)
    assert_allclose(
        found.var, [seen.var[0], row @ exact.cov[:2, :2] @ row + prior + noise**2], rtol=1e-6
    )
    assert "no rows of '99' in 'g'" in found.notes[0]
    with pytest.raises(InputError, match="no rows of '99'"):
        regression.design(new)


def test_labels_are_the_same_as_numbers_or_in_either_unicode_form():
    expected = fit(from_formula("y ~ (1 | g)", DATA).model).log_evidence
    odd = DATA.index % 2 == 1
    for labels in (
        DATA.g.astype(float),
        np.where(odd, DATA.g.astype(str), DATA.g.astype(float).astype(str)),
        np.where(odd, "e\u0301", "\u00e9") + DATA.g.astype(str),
    ):
        regression = from_formula("y ~ (1 | g)", DATA.assign(g=labels))
        assert fit(regression.model).log_evidence == pytest.approx(expected)
    numbered = from_formula("y ~ (1 | g)", DATA)
    assert_allclose(numbered.design({"g": [3.0]}), numbered.design({"g": ["3"]}))


def test_groups_that_differ_only_in_case_keep_their_own_sds():
    model = from_formula("y ~ (1 | g) + (1 | G)", DATA.assign(G=DATA.h), group_sd={"G": 3}).model
    assert (model.estimated, model.scales["G"].sd) == (["g", "noise"], 3)


def test_a_label_means_the_same_whatever_stands_beside_it():
    labels = np.array(["1.0", "1", *"abcdef"])[DATA.g]
    regression = from_formula("y ~ (1 | g)", DATA.assign(g=labels))
    alone, beside = (regression.predict({"g": g}).mean for g in (["1.0"], ["1.0", "1", "a"]))
    assert alone[0] == pytest.approx(beside[0]) == beside[1]


def test_one_level_for_each_row_needs_a_known_noise():
    table = {
        "y": [28, 8, -3, 7, -1, 1, 18, 12],
        "sd": [15, 10, 16, 11, 9, 11, 10, 18],
        "school": list("ABCDEFGH"),
    }
    with pytest.raises(InputError, match="one level for each row"):
        from_formula("y ~ (1 | school)", table)
    stated = {"priors": {"*": Normal(0, 5)}, "group_sd": {"school": analytic.HalfCauchy(5)}}
    exact = fit(from_formula("y ~ (1 | school)", table, row_sd="sd", noise_sd=1, **stated).model)
    assert_allclose(
        [exact.mean[0], exact.scales["school_sd"].mean], [4.396820714, 3.597705485], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("formula", "settings", "said"),
    [
        ("y ~ x | g", {}, "in brackets"),
        ("y ~ x * (1 | g)", {}, "Cannot read the group term"),
        ("y ~ ( | g)", {}, "Nothing varies"),
        ("y ~ (0 | g)", {}, "Nothing varies"),
        ("y ~ (1 | g + h)", {}, "must be a column"),
        ("y ~ (1 | gg)", {}, "gg"),
        ("y ~ (1 | one)", {}, "the one level 'k'"),
        ("y ~ (1 | holed)", {}, "Row 4 of column 'holed'.* is missing"),
        ("y ~ (1 | g) + (x | g)", {}, r"'1\|g' twice"),
        ("y ~ (x^2 | g)", {}, "not a power"),
        ("y ~ (1 | g)", {"group_sd": {"G2": 1}}, "no group 'G2'"),
        ("y ~ x", {"group_sd": {"g": 1}}, "Add a term"),
        ("y ~ (x || g)", {"correlation": {"g": 0.1}}, "no correlated group"),
    ],
)
def test_bad_input_is_named(formula, settings, said):
    table = DATA.assign(one="k", holed=DATA.h.mask(DATA.index == 3))
    with pytest.raises(InputError, match=said):
        from_formula(formula, table, **settings)


def test_a_missing_label_can_be_dropped():
    regression = from_formula(
        "y ~ (1 | h)", DATA.assign(h=DATA.h.mask(DATA.index == 3)), drop_missing=True
    )
    assert regression.model.summary.count == len(DATA) - 1


@pytest.fixture
def fitted(cli):
    DATA.assign(g=DATA.g.map("{:02}".format)).to_csv("data.csv", index=False)
    return lambda formula, *options: cli(
        "fit", "data.csv", "--formula", formula, *options, "--json"
    )


def test_the_json_has_scales_and_correlations(fitted):
    options = "--group-sd *=HalfNormal(1) --correlation g=LKJ(2) --noise-sd 0.5 --at new.csv"
    Path("new.csv").write_text("x,g\n1,03\n1,new\n")
    found = fitted("y ~ x + (x | g)", *options.split()).json
    assert list(found["scales"]) == ["1|g_sd", "x|g_sd", "noise_sd"]
    assert 0 < found["correlations"]["corr(1|g, x|g)"]["sd"] < 0.5
    assert (found["weight_sd"], len(found["weights"]["names"])) == (None, 18)
    assert found["predictive"]["var"][0] < found["predictive"]["var"][1] / 2
    plain = fitted("y ~ x").json
    assert (list(plain["scales"]), plain["correlations"]) == (["weight_sd", "noise_sd"], {})


def test_a_term_can_be_a_group_or_have_relevance(fitted):
    spline = fitted(
        "y ~ x + bs(z, df=6)", "--prior", "bs(z, df=6)=Group", "--group-sd", "bs(z,df=6)=0.3"
    )
    assert spline.json["scales"]["bs(z, df=6)_sd"]["mean"] == 0.3
    sparse = fitted("y ~ x + polynomial(z, 3)", "--prior", "*=Relevance").json
    assert sparse["pruned"]
    assert sparse["relevance_sd"]["x"] > 1


def test_grouped_formulas_are_ranked(cli):
    DATA.to_csv("data.csv", index=False)
    formulas = [f"--formula=y ~ x{more}" for more in (" + (1 | g)", " + (x | g) + (1 | h)", "")]
    fits = cli("fit", "data.csv", *formulas, "--group-sd", "*=1", "--json").json["fits"]
    assert [one["loo_rank"] for one in fits] == [2, 1, 3]


def test_many_levels_are_fitted():
    rng = np.random.default_rng(0)
    g = np.arange(4000) % 400
    table = pd.DataFrame({"g": g, "y": rng.normal(0, 2, 400)[g] + rng.normal(size=4000)})
    means, within = table.groupby("g").y.mean(), table.groupby("g").y.var().mean()
    exact = fit(from_formula("y ~ (1 | g)", table).model)
    # For balanced data, REML is the analysis of variance.
    assert_allclose(
        list(exact.maxima[0].sds.values()), np.sqrt([means.var() - within / 10, within]), rtol=1e-6
    )

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from analytic import Flat, InputError, Normal
from blrcheck import from_formula

X = np.linspace(1, 4, 12)
TABLE = pd.DataFrame(
    {
        "x": X,
        "z": X**2,
        "g": list("abc") * 4,
        "n": [1, 2] * 6,
        "body mass": np.cos(X),
        "y": np.sin(X),
    }
)


@pytest.mark.parametrize(
    "terms",
    [
        "gaussian(x, 4)",
        "sigmoid(log(x), 3, width=0.5)",
        "polynomial(x, 3)",
        "scale(x) + center(z)",
        "poly(x, 2) + bs(z, df=4)",
        "g * x + C(n)",
        "C(n, contr.treatment(base=2)) + C(g, Sum)",
        "`body mass` + I(`body mass`**2) + Q('body mass'):x",
        "gaussian(`body mass`, 3)",
        "(x + z)**2",
        "sin(2 * pi * x)",
        ".",
    ],
)
def test_new_rows_use_the_training_state(terms):
    regression = from_formula(f"y ~ {terms}", TABLE)
    assert_allclose(
        regression.design(TABLE.iloc[[4]].drop(columns="y")), regression.model.rows.design[[4]]
    )


def test_bases_add_no_constant_column():
    model = from_formula("y ~ 0 + polynomial(x, 2)", TABLE).model
    assert model.names == ("polynomial(x, 2)[1]", "polynomial(x, 2)[2]")
    assert_allclose(model.rows.design, np.c_[X, X**2])


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ x^2", r"I\(x\*\*2\)"),
        ("y ~ z + x**3", r"polynomial\(x, 3\)"),
        ("y ~ (x - 1)^2", "not a power"),
        ("y ~ x*x", "not a power"),
        ("y ~ I(n^2)", r"n\*\*2"),
        ("y ~ xx", "Did you mean 'x'"),
        ("y ~ log(TABLE)", "no column 'TABLE'"),
        ("y ~ body mass", "`body mass`"),
        ("g ~ x", "holds text"),
        ("y + z ~ x", "one numeric response"),
        ("y - x ~ 1", r"I\(y - x\)"),
        ("y ~ 0", "at least one term"),
        ("x + z", "tilde"),
        ("y ~ x | g", "group terms"),
        ("y ~ x +", "Cannot use the formula"),
        ("y ~ gausian(x, 3)", "gausian"),
        ("y ~ log(x - 2)", "at row 1"),
        ("y ~ lag(x)", "at row 1"),
        ("y ~ gaussian(x, 100000000)", "limit"),
        ("y ~ poly(x, 10**8)", "limit"),
        ("y ~ gaussian(x, 100):gaussian(z, 100)", "limit"),
    ],
)
def test_traps_are_closed(formula, cause):
    with pytest.raises(InputError, match=cause):
        from_formula(formula, TABLE)


@pytest.mark.parametrize(
    ("terms", "new"), [("g", {"g": ["d"]}), ("C(n)", {"n": [3]}), ("C(n + 1)", {"n": [3]})]
)
def test_an_unseen_category_is_an_error(terms, new):
    with pytest.raises(InputError, match="categor"):
        from_formula(f"y ~ {terms}", TABLE).design(new)


def test_a_missing_value_in_new_rows_is_an_error():
    with pytest.raises(InputError, match="Row 2 of column 'x'"):
        from_formula("y ~ scale(x)", TABLE).design({"x": [1, np.nan]})


def test_an_id_column_is_refused():
    table = {"id": [f"p{i}" for i in range(6000)], "y": np.arange(6000.0)}
    for formula, cause in (("y ~ id", "like an ID"), ("y ~ C(id)", "limit")):
        with pytest.raises(InputError, match=cause):
            from_formula(formula, table)


def test_c_makes_categories_of_mixed_cells():
    model = from_formula("y ~ 0 + C(x)", {"x": ["1", "n.d.", "1"], "y": [1, 2, 3]}).model
    assert model.names == ("C(x)[1]", "C(x)[n.d.]")


def test_another_letter_case_is_used_with_a_note():
    assert from_formula("y ~ log(X)", TABLE).notes == ("Column 'x' of the table was used for 'X'.",)


def test_a_columns_prior_beats_its_terms_and_that_beats_the_rest():
    priors = {"*": Flat(), "polynomial(x, 2)[2]": Normal(0, 1), "polynomial(x,2)": Normal(0, 5)}
    model = from_formula("y ~ polynomial(x, 2)", TABLE, priors=priors).model
    assert model.priors == (Flat(), Normal(0, 5), Normal(0, 1))


def test_the_dot_leaves_out_a_transformed_response():
    assert from_formula("scale(y) ~ .", TABLE[["x", "y"]]).model.names == ("Intercept", "x")


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("np.maximum(x - np.median(x), 0)", lambda new: np.maximum(new - np.median(X), 0)),
        ("I(x > x.mean())", lambda new: new > X.mean()),
        ("I(x / np.quantile(x, [0.2, 0.9])[1])", lambda new: new / np.quantile(X, 0.9)),
        ("I((x - min(x)) / len(x))", lambda new: (new - 1) / 12),
        ("I(x - x.iloc[5] + x.size)", lambda new: new - X[5] + 12),
        ("scale(np.abs(x - x.max()), center=False, scale=False)", lambda new: abs(new - 4)),
        ("np.digitize(x, np.quantile(x, [0.5, 0.9]))", lambda new: np.digitize(new, [2.5, 3.7])),
    ],
)
def test_a_summary_of_a_column_keeps_its_value_at_new_rows(term, column):
    new = np.array([2.8, 3, 3.9])
    assert_allclose(from_formula(f"y ~ 0 + {term}", TABLE).design({"x": new})[:, 0], column(new))


@pytest.mark.parametrize(
    "term", ["np.cumsum(x)", "I(x.rank() > 3)", "np.gradient(z)", "np.sort(-x)"]
)
def test_a_term_that_depends_on_other_rows_cannot_predict(term):
    with pytest.raises(InputError, match=r"depends on the other rows|too small"):
        from_formula(f"y ~ {term}", TABLE).design({"x": [10, 11], "z": [1, 2]})


@pytest.mark.parametrize("spelling", [[True, False], ["TRUE", "false"], [1, 0]])
def test_logic_on_true_and_false(spelling):
    table = {"a": np.repeat(spelling, 2), "b": spelling * 2, "y": X[:4]}
    regression = from_formula("y ~ 0 + I(~a) + I(a & ~b) + I(a | b)", table)
    assert regression.design(table).T.tolist() == [[0, 0, 1, 1], [0, 1, 0, 0], [1, 1, 1, 0]]


@pytest.mark.parametrize(
    "rest", ["contr.treatment(base=1.0)", "Treatment(1)", "Treatment('1')", "levels=[1, 0.5, 2.0]"]
)
def test_a_level_is_found_however_its_number_is_spelt(rest):
    regression = from_formula(f"y ~ C(g, {rest})", {"g": [0.5, 1.0, 2.0], "y": X[:3]})
    assert regression.model.rows.design.tolist() == [[1, 1, 0], [1, 0, 0], [1, 0, 1]]
    assert regression.design({"g": [2]}).tolist() == [[1, 0, 1]]


@pytest.mark.parametrize("kind", [list, pd.Categorical])
def test_an_accent_is_one_letter_however_it_is_encoded(kind):
    table = {"re\u0301gion": kind(["Orl\u00e9ans", "Orle\u0301ans", "Lyon"]), "y": X[:3]}
    regression = from_formula("y ~ r\u00e9gion", table)
    assert regression.design({"r\u00e9gion": ["Orle\u0301ans"]}).tolist() == [[1, 1]]


def test_names_that_formulaic_would_confuse_are_refused():
    with pytest.raises(InputError, match="cannot tell"):
        from_formula("y ~ center(`a+`) + center(`a-`)", {"a+": X, "a-": X**2, "y": X})
    model = from_formula("y ~ 0 + center(東) + center(京)", {"東": X, "京": X**2, "y": X}).model
    assert_allclose(model.rows.design.mean(0), 0, atol=1e-12)


def test_categories_keep_their_spelling():
    regression = from_formula("y ~ 0 + C(g)", {"g": ["10", "1.10", "1.1", "02"], "y": X[:4]})
    assert regression.model.names == ("C(g)[1.1]", "C(g)[1.10]", "C(g)[02]", "C(g)[10]")
    assert regression.design({"g": ["02"]}).tolist() == [[0, 0, 1, 0]]


def test_text_among_real_numbers_does_not_change_how_they_are_read():
    with pytest.raises(InputError, match="'2,5'"):
        from_formula("y ~ x", {"x": [1.125, "2,5", 3], "y": X[:3]})

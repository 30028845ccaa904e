"""Names and labels find the right draws, and all that is not read is listed."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy import stats

from analytic import HalfNormal, InputError, Model
from comparisons import check
from comparisons.matching.matcher import Matcher
from comparisons.matching.variable import Variable
from tests.cases import gaussian_draws, random_rows, sample_of

AXES = ("chain", "draw")
VALUES = np.random.default_rng(0).normal(size=(4, 300, 3, 3))
MODEL = Model(*random_rows(20, 2), names=["Intercept", "x"], weight_sd=2, noise_sd=0.5)
WEIGHTS = gaussian_draws(MODEL)
SQUARE = Variable("b", (3, 3), dims=("from", "to"), labels=[list("abc")] * 2)


def matched(source, *variables, only=None):
    matcher = Matcher(variables, None, only)
    return matcher.match(matcher.read(source), ["predictions"])


def labelled(labels):
    return xr.Dataset({"weights": ((*AXES, "k"), WEIGHTS)}, {"k": labels})


def test_dimension_names_tell_apart_axes_with_the_same_labels():
    saved = xr.DataArray(VALUES, {"from": [*"abc"], "to": [*"abc"]}, (*AXES, "from", "to"), "b")
    for source in (saved, saved.transpose(*AXES, "to", "from"), saved.drop_vars(["from", "to"]).T):
        assert_array_equal(matched(source, SQUARE).values["b"], VALUES)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_without_dimension_names_the_axes_are_as_the_library_saves_them(order):
    variable = Variable("b", (3, 3), labels=SQUARE.labels, saved_order=order)
    saved = VALUES.transpose(0, 1, *np.add(order, 2))
    columns = {
        f"b[{i}, {j}]": saved[..., "abc".index(i), "abc".index(j)] for i in "cab" for j in "abc"
    }
    for source in ({"b": saved}, columns):
        assert_array_equal(matched(source, variable).values["b"], VALUES)


def test_numbered_labels_go_by_label_only_if_they_are_labels():
    variable, values = Variable("a", (3,), dims=["g"], labels=[["2", "0", "1"]]), VALUES[..., 0]
    for source in ({"a": values}, az.from_dict({"posterior": {"a": values}})):
        assert_array_equal(matched(source, variable).values["a"], values)
    named = xr.DataArray(values, {"g": [0, 1, 2]}, (*AXES, "g"), "a")
    assert_array_equal(matched(named, variable).values["a"], values[..., [2, 0, 1]])


def test_weights_go_by_their_labels_however_those_are_spelt():
    assert_array_equal(sample_of(labelled(["x", "(intercept)"]), MODEL).weights, WEIGHTS[..., ::-1])
    with pytest.raises(InputError, match="Relabel"):
        check(labelled(["x", "constant"]), MODEL)


def test_weights_with_other_labels_are_said_to_be_paired_by_position():
    result = check(labelled(["age", "height"]), MODEL)
    assert result.verdict == "pass"
    assert "'age', 'height', and were paired by position" in result.opening[0]


@pytest.mark.parametrize("name", ["log_weight", "tune", "step_size", "diverging", "lp__"])
def test_a_parameter_is_no_bookkeeping_even_if_it_is_not_checked(name):
    draws = {"a": VALUES[..., 0, 0], name: (VALUES[..., 0, 1] > 0) * 1.0}
    match = matched(draws, Variable("a"), Variable(name), only=["a"])
    assert (match.draws.grid, match.draws.diverging, match.unchecked) == ((4, 300), None, (name,))


def test_all_that_is_not_read_is_listed_in_every_group():
    a, b, c = np.moveaxis(VALUES[..., 0], -1, 0)
    groups = {
        "posterior": {"a": a, "other": b, "v": VALUES[..., 1]},
        "posterior_predictive": {"a": b, "other": b, "y": c},
        "predictions": {"z": c},
        "prior": {"a": c},
        "warmup_posterior": {"a": c},
    }
    for source in (groups, az.from_dict(groups)):
        match = matched(source, *map(Variable, ["a", "v[1]", "z", "absent"]))
        assert set(match.unchecked) == {
            "other",
            "v[0] and v[2]",
            "y in posterior_predictive",
            "z in predictions",
            "'absent', which the draws lack",
            "a in posterior_predictive",
            "a in prior",
        }


def test_a_tables_other_groups_are_listed():
    table = pd.DataFrame({"a": VALUES.ravel(), "log_likelihood.y": 0.0})
    assert check(table, {"a": stats.norm()}).unchecked == ("y in log_likelihood",)


def test_a_regression_lists_other_variables_and_a_scales_second_form_if_it_differs():
    model = Model(*random_rows(20, 2), weight_sd=2, noise_sd=HalfNormal(1))
    sd = np.exp(np.random.default_rng(0).normal(size=(4, 1000)))
    draws = {"weights": WEIGHTS, "noise_sd": sd, "nu": sd}
    assert sample_of(draws | {"noise_variance": sd**2}, model).found.unchecked == ("nu",)
    assert "noise_variance" in sample_of(draws | {"noise_variance": sd}, model).found.unchecked

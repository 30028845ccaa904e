"""Labels are never overruled by position, and a fit never follows its inputs' later changes."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import analytic
from analytic import InputError, Model, fit
from tests.cases import random_rows

DESIGN, TARGETS = random_rows(30, 2)
FRAME = pd.DataFrame(DESIGN, columns=["dose", "age"])
SCALES = {"weight_sd": 10, "noise_sd": 0.5}
EXACT = fit(Model(FRAME, TARGETS, **SCALES))


@pytest.mark.parametrize(
    "new",
    [
        pd.DataFrame({"age": [40.0], "Dose": [2.0]}),
        pd.DataFrame({" AGE": [40.0], "(dose)": [2.0]}),
        xr.DataArray([[40.0, 2]], {"c": ["age", "dose"]}, ("point", "c")),
        pd.DataFrame([[2.0, 40]]),
    ],
)
def test_new_rows_go_by_their_labels(new):
    assert_allclose(EXACT.predict(new).mean, EXACT.mean @ [2, 40])
    assert_allclose(EXACT.update(new, [1]).mean, EXACT.update([[2, 40]], [1]).mean)


@pytest.mark.parametrize("labels", [["age", "dosage"], ["height", "mass"]])
def test_labels_that_do_not_all_match_are_refused(labels):
    new = pd.DataFrame([[40.0, 2]], columns=labels)
    for use in (EXACT.predict, lambda rows: EXACT.update(rows, [1])):
        with pytest.raises(InputError, match="none of them is 'dose'"):
            use(new)


def test_chunks_are_matched_by_label():
    chunks = [(FRAME[:10], TARGETS[:10]), (FRAME[10:][["age", "dose"]], TARGETS[10:])]
    assert_allclose(fit(Model.from_chunks(chunks, **SCALES)).mean, EXACT.mean)


def test_targets_in_another_row_order_are_refused():
    with pytest.raises(InputError, match="another order"):
        Model(FRAME, pd.Series(TARGETS).sort_values())


def test_reused_arrays_change_nothing():
    design, targets, row_sd, at = DESIGN.copy(), TARGETS.copy(), np.ones(30), np.ones((1, 2))
    exact = fit(Model(design, targets, row_sd=row_sd, **SCALES))
    prediction = exact.predict(at)
    for array in (design, targets, row_sd, at):
        array *= 3
    assert analytic.leave_one_out(exact).elpd == pytest.approx(analytic.leave_one_out(EXACT).elpd)
    assert next(prediction.marginals()).cdf(EXACT.mean.sum()) == pytest.approx(0.5)


def test_a_large_design_is_borrowed_and_a_change_to_it_is_refused():
    design, targets = random_rows(700_000, 3)
    exact = fit(Model(design, targets, **SCALES))
    prediction = exact.predict(design)
    assert np.shares_memory(exact.model.rows.design, design)
    design[5, 1] += 0.5
    with pytest.raises(InputError, match="changed after"):
        analytic.leave_one_out(exact, [0])
    with pytest.raises(InputError, match="changed after"):
        next(prediction.marginals())


def test_labelled_rows_in_a_list_go_by_their_labels():
    design = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["dose", "age"])
    exact = fit(Model(design, design @ [5, -1], weight_sd=10, noise_sd=1e-3))
    row = pd.Series({"age": 40.0, "dose": 2.0})
    assert exact.predict([row]).mean == pytest.approx([-30], abs=0.01)
    assert exact.update([row], [-30]).mean == pytest.approx([5, -1], abs=0.01)
    with pytest.raises(InputError, match="differ in their labels"):
        exact.predict([row, row[::-1]])
    with pytest.raises(InputError, match="Transpose it"):
        exact.predict(design[:2].T)

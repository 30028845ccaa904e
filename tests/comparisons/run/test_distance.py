"""Whatever the verdict, the result says how far off the draws are."""

import re

import numpy as np
import pytest
from scipy import stats

from comparisons import check
from tests.cases import ar1

EXACT = {"a": stats.norm(3, 2), "b": stats.gamma(3)}


def draws(correlation=0.0, shift=0.0):
    scores = ar1((4, 1000, 2), correlation)
    return {
        "a": 3 + 2 * scores[..., 0] + shift,
        "b": EXACT["b"].ppf(stats.norm.cdf(scores[..., 1])),
    }


@pytest.mark.parametrize(
    ("given", "verdict"),
    [(draws(), "pass"), (draws(shift=1), "fail"), (draws(0.98), "inconclusive")],
)
def test_the_opening_has_both_values_and_the_share_that_was_never_reached(given, verdict):
    result = check(given, EXACT)
    said = " ".join(result.opening)
    assert result.verdict == verdict
    assert re.search(r"\d in the draws, where the exact value is \d", said)
    assert re.search(r"\d% of the exact posterior", said)


def test_the_frame_has_both_sides_in_the_users_names():
    given = draws(shift=1)
    frame = check({"alpha": given["a"], "b": given["b"]}, EXACT, var={"a": "alpha"}).to_frame()
    a, law = given["a"], EXACT["a"]
    due = [a.mean(), a.std(ddof=1), *np.quantile(a, [0.055, 0.945]), 3, 2, *law.interval(0.89)]
    assert list(frame.index) == ["alpha", "b"]
    assert list(frame.loc["alpha"]) == pytest.approx([*due, law.cdf(a.min()) + law.sf(a.max())])


def test_the_bound_of_a_pass_holds_an_error_that_the_checks_missed():
    result = check(draws(0.6, shift=0.1), EXACT)
    stated = re.search(r"off by more than ([\d.]+) sd", result.opening[0])
    assert result.verdict == "pass"
    assert 0.05 < result.resolution < float(stated[1]) < 0.3

"""Leave-one-out covers every observed variable."""

import arviz as az
import numpy as np
import pytest
from scipy import stats

from analytic import InputError
from comparisons import diagnose

DATA = {
    "home": np.random.default_rng(0).normal(size=40),
    "away": np.random.default_rng(1).normal(4, 1, 30),
}


def fit(seed=0, **centres):
    rng = np.random.default_rng(seed)
    means = {name: rng.normal(centre, 0.15, (4, 500)) for name, centre in centres.items()}
    pointwise = {
        name: stats.norm.logpdf(DATA[name], mean[..., None]) for name, mean in means.items()
    }
    posterior = {f"mu_{name}": mean for name, mean in means.items()}
    return az.from_dict(
        {"posterior": posterior, "log_likelihood": pointwise, "observed_data": DATA}
    )


def test_the_elpd_is_the_sum_over_the_observed_variables():
    draws = fit(home=0, away=4)
    found = diagnose(draws).exhibits.psis
    assert (found.name, found.count) == ("away and home", 70)
    each = [az.loo(draws, var_name=name).elpd for name in DATA]
    assert found.elpd == pytest.approx(sum(each), abs=0.05)


def test_fits_are_ranked_on_all_their_data_in_whatever_order():
    best, second = diagnose(
        fit(home=0.7, away=4), against={"poor": fit(1, away=0, home=0)}
    ).exhibits.ranking
    assert (best.name, second.difference < -100) == ("these draws", True)


def test_a_likelihood_that_lacks_a_variable_is_not_ranked():
    with pytest.raises(InputError, match="lacks away"):
        diagnose(fit(home=0), against={"other": fit(1, home=1)})

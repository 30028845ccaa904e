"""Prior sensitivity is told apart from the noise of its importance weights."""

from types import SimpleNamespace

import numpy as np
import pytest

from analytic import InputError
from comparisons.criticism import exhibits

NOISE, LIKELIHOOD, *VALUES = np.random.default_rng(0).normal(size=(12, 4, 250))
PARAMETERS = {f"w[{j}]": values for j, values in enumerate(VALUES)}


def sensitivity(log_prior, log_likelihood=LIKELIHOOD):
    totals = {"log_prior": log_prior, "log_likelihood": log_likelihood}
    groups = SimpleNamespace(total=totals.get, count=log_prior.size, kept=slice(None))
    return exhibits.sensitivity(groups, PARAMETERS, ())


def test_thousands_of_other_priors_make_no_parameter_seem_sensitive():
    with pytest.raises(InputError, match="chance alone gives sensitivities of up to"):
        sensitivity(40 * NOISE)


def test_what_stands_out_from_that_noise_is_still_found():
    found = sensitivity(40 * NOISE + 20 * PARAMETERS["w[3]"])
    assert [one.name for one in found if one.prior >= 0.05] == ["w[3]"]


def test_the_likelihoods_noise_is_withheld_too():
    found = sensitivity(NOISE, 40 * LIKELIHOOD + 20 * PARAMETERS["w[3]"])
    assert [one.name for one in found if one.likelihood >= 0.05] == ["w[3]"]
    assert any(np.isnan(one.likelihood) for one in found)


def test_under_a_few_priors_every_parameter_is_given():
    assert len(sensitivity(NOISE)) == len(PARAMETERS)

"""A regression's checked draws as the user knows them: by their names, and in their units."""

import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np
import scipy.stats

from analytic import Posterior
from analytic.results.marginals import GaussianMixture
from analytic.spec.arrays import Array
from analytic.spec.scales import POWERS
from comparisons.draws.names import element_name
from comparisons.judge.dependence import Covariance, Pair
from comparisons.judge.findings import Variables
from comparisons.judge.scores import Quantity
from comparisons.regression import quantities
from comparisons.regression.selection import Sample
from comparisons.regression.statement import scale_in_draws


def of(sample: Sample, exact: Posterior) -> Variables:
    blocks = []
    if (weights := sample.weights(exact.model)) is not None:
        blocks = [
            Covariance(list(_weight_names(sample, exact).values()), weights, exact.mean, exact.cov)
        ]
    return Variables(_margins(sample, exact), blocks, _pairs(sample, exact), sample.independent)


def _weight_names(sample: Sample, exact: Posterior) -> dict[int, str]:
    ours = {j: element_name("weights", [exact.model.names[j]]) for j in sorted(sample.columns)}
    return {j: sample.aliases.get(name, name) for j, name in ours.items()}


def _margins(sample: Sample, exact: Posterior) -> Iterator[tuple[str, Quantity]]:
    scales = {f"{which}_sd": which for which in sample.sds}
    for quantity in quantities.margins(sample, exact):
        ours = quantity.name
        if which := scales.get(ours):
            on, name = scale_in_draws(which, exact.model.hyperpriors[which], sample.aliases)
            marginal = exact.scale_marginal(f"{which}_{on}")
            yield ours, Quantity(name, quantity.draws ** POWERS[on], marginal)
        else:
            yield ours, dataclasses.replace(quantity, name=sample.aliases.get(ours, ours))


def _pairs(sample: Sample, exact: Posterior) -> Iterator[Pair]:
    """The logs of the free scales with each other, with each weight, and with its distance.

    The exact correlations are sums over the quadrature's nodes, at which each weight is normal.
    """
    mass = exact.nodes.mass
    logs: dict[str, tuple[Array, Array]] = {}  # the draws, and the nodes standardised
    for which, drawn in sample.sds.items():
        on, name = scale_in_draws(which, exact.model.hyperpriors[which], sample.aliases)
        at_nodes = POWERS[on] * np.log(exact.nodes.sds[which])
        centred = at_nodes - mass @ at_nodes
        logs[f"log({name})"] = POWERS[on] * np.log(drawn), centred / math.sqrt(mass @ centred**2)
    for (first, one), (second, other) in itertools.combinations(logs.items(), 2):
        yield Pair((first, second), (one[0], other[0]), float(mass @ (one[1] * other[1])))
    for column, name in _weight_names(sample, exact).items() if logs else ():
        marginal, draws = exact.weight_marginal(column), sample.columns[column]
        assert isinstance(marginal, GaussianMixture)
        mean, sd = marginal.moments
        if not math.isfinite(sd):
            continue
        offsets = marginal.means - mean
        z, normal = offsets / marginal.sds, scipy.stats.norm
        distances = offsets * (2 * normal.cdf(z) - 1) + 2 * marginal.sds * normal.pdf(z)
        distance_sd = math.sqrt(sd**2 - (mass @ distances) ** 2)
        for label, values, given_scales in (
            (name, draws, offsets / sd),
            (
                f"the distance of {name} from its mean",
                np.abs(draws - mean),
                distances / distance_sd,
            ),
        ):
            for scale, (logged, standard) in logs.items():
                yield Pair(
                    (scale, label), (logged, values), float(mass @ (given_scales * standard))
                )

"""What is checked in a regression, and the exact distribution of each."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from analytic import Posterior, em
from analytic.spec.arrays import Array
from analytic.spec.blocks import WEIGHT
from comparisons.draws.names import element_name
from comparisons.judge import series
from comparisons.judge.scores import Quantity, normal_score
from comparisons.judge.series import Series
from comparisons.judge.verdict import Case
from comparisons.regression.selection import Sample
from comparisons.regression.statement import scale_in_draws

_IN_WORDS = {
    "‖t − Φw‖²": "the sum of squared residuals",
    "wᵀw": "the sum of squared weights",
    "curve": "draws of the curve",
    "prediction": "draws of new observations",
}


def case_of(sample: Sample, exact: Posterior) -> Case:
    return Case(
        partial(margins, sample, exact),
        partial(joint, sample, exact),
        sample.diverging,
        sample.independent,
        reference_error=exact.rounding_error,
        doubts=sample.doubts,
        names=_names(sample, exact),
    )


def _names(sample: Sample, exact: Posterior) -> dict[str, str]:
    """The user's words for what is checked. A scale is checked as an sd, however held."""
    names = series.axis_names("u", len(exact.model.names), "the weights") | _IN_WORDS
    for which, scale in exact.model.hyperpriors.items():
        on, name = scale_in_draws(which, scale, sample.aliases)
        is_converted = on != "sd" and which in sample.sds
        names[f"{which}_sd"] = name + " (as an sd)" * is_converted
    return {ours: name for ours, name in (names | sample.aliases).items() if ours != name}


def margins(sample: Sample, exact: Posterior) -> Iterator[Quantity]:
    for name, draws in sample.hyperparameters.items():
        yield Quantity(name, draws, exact.scale_marginal(name))
    if sample.columns:
        names = exact.model.names
        marginals = exact.predict(np.eye(len(names))[list(sample.columns)]).marginals(noise=False)
        for (column, draws), marginal in zip(sample.columns.items(), marginals, strict=True):
            yield Quantity(element_name("weights", [names[column]]), draws, marginal)
    if sample.at is not None:
        prediction = exact.predict(sample.at, sample.at_row_sd)
        for name, draws in sample.predictions.items():
            for point, marginal in enumerate(prediction.marginals(noise=name == "prediction")):
                label = element_name(name, [point])
                yield Quantity(label, draws[..., point], marginal, is_parameter=False)


def whitened(sample: Sample, exact: Posterior) -> Array | None:
    """The weights, standardised by the exact posterior given each draw's own scales."""
    weights = sample.weights(exact.model)
    if weights is None or not sample.is_complete(exact.model):
        return None
    sds = {
        name: np.clip(
            sd.ravel(), *((-1 + 1e-12, 1 - 1e-12) if name in sample.correlations else (1e-70, 1e70))
        )
        for name, sd in sample.with_fixed(exact.model).items()
    }
    white = exact.standardise(weights.reshape(-1, weights.shape[-1]), sds)
    return np.clip(white, -1e30, 1e30).reshape(weights.shape)


def joint(sample: Sample, exact: Posterior) -> Iterator[Series]:
    """Right margins can hide wrong correlations, and a wrong dependence on the scales."""
    scores = {
        name: Quantity(name, draws, exact.scale_marginal(name)).scores()
        for name, draws in sample.hyperparameters.items()
    }
    for pair in itertools.combinations(scores, 2):
        yield between_scales(exact, pair, scores[pair[0]] * scores[pair[1]], " × ".join(pair))
    white = whitened(sample, exact)
    if white is not None:
        labels = [element_name("weights", [name]) for name in exact.model.names]
        yield from series.of_whitened("u", white, scores, exact.whitening_root(), labels)
        if not exact.model.is_integrated:
            yield from _e_step(sample, exact)


def between_scales(exact: Posterior, pair: tuple[str, str], drawn: Array, label: str) -> Series:
    """`drawn` is the product of the two scales' scores."""
    mass, product = exact.nodes.mass, np.ones(len(exact.nodes.mass))
    for name in pair:
        distinct, places = np.unique(exact.nodes.sds[name.removesuffix("_sd")], return_inverse=True)
        product *= normal_score(exact.scale_marginal(name).cdf(distinct))[places]
    mean = mass @ product
    values = (drawn - mean) / math.sqrt(mass @ (product - mean) ** 2)
    error = exact.nodes.error_of(product[:, None]).item() / 2 if exact.error > 1e-6 else 0.0
    return Series(label, "correlation", "normal scores", values, unit=0.5, reference_error=error)


def _e_step(sample: Sample, exact: Posterior) -> Iterator[Series]:
    """The two expectations that EM's M step consumes, as EM itself computes them."""
    model, factor = exact.model, exact.model.summary.factor
    weights = sample.weights(model)
    assert weights is not None
    step = em(model, max_iterations=0).history[0]
    shared = model.scaled_columns.get(WEIGHT)
    residuals = factor[:, -1] - weights @ factor[:, :-1].T
    terms = {"‖t − Φw‖²": (residuals, step.expected_residual_squares)}
    if shared is not None:
        terms["wᵀw"] = weights[..., shared], step.expected_weight_squares
    for name, (vectors, expected) in terms.items():
        squares = (vectors**2).sum(-1)
        # A variation that is lost in the rounding of its mean cannot be tested.
        if (sd := float(squares.std())) > 1e-9 * expected:
            yield Series(
                name, "E step", "raw values", (squares - expected) / sd, unit=math.sqrt(0.5)
            )

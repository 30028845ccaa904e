"""A model as a sum of squares, and scales of about the right size. They only guide the sampler."""

import math

import numpy as np

from analytic.spec.blocks import NOISE, MultivariateNormal
from analytic.spec.correlations import Correlated
from analytic.spec.model import Model
from analytic.spec.priors import Normal
from analytic.spec.scales import fixed_sds


def of_terms(model: Model) -> list[np.ndarray]:
    """[A b] for each term ‖b − Aw‖² of −2 log density, at sd 1: each scale's, then own priors'."""
    mean, sd = model.own_moments()
    prior = np.column_stack([np.diag(1 / sd), mean / sd])
    for columns, joint in model.joint_priors:
        prior[columns] = np.linalg.solve(joint.root, prior[columns])
    blocks = (prior[columns] for columns in model.scaled_columns.values())
    return [*blocks, model.summary.factor, prior[model.columns_with((Normal, MultivariateNormal))]]


def stacked(model: Model) -> np.ndarray:
    """All the terms at the rough scales."""
    return _stacked(_uncorrelated(model), rough_scales(model))


def centring(model: Model, term: Correlated) -> np.ndarray:
    """The triangular R for which the term's effects, times R⁻¹, have orthonormal columns."""
    effects = model.summary.factor[:, model.levels_of(term)].reshape(-1, len(term.scales))
    ridge = np.diag(1e-9 * np.linalg.norm(effects, axis=0) + 1e-100)  # in case they repeat
    triangle = np.linalg.qr(np.vstack([effects, ridge]), mode="r")
    return np.asarray(triangle * np.sign(np.diag(triangle))[:, None])


def rough_scales(model: Model) -> dict[str, float]:
    """For each scale, an sd of the right order. In a free term it is of the centred effects."""
    factor, count = model.summary.factor, model.summary.count
    size = float(np.linalg.norm(factor[:, -1])) or 1.0
    residual = abs(factor[-1, -1]) if len(factor) > len(model.names) else 0.0
    lengths = {n: np.linalg.norm(factor[:, columns]) for n, columns in model.scaled_columns.items()}
    for term in filter(lambda term: is_free(model, term), model.correlated):
        lengths |= dict(zip(term.scales, np.diag(centring(model, term)), strict=True))
    guesses = {which: size / (float(length) or 1.0) for which, length in lengths.items()}
    guesses[NOISE] = (residual if residual > 1e-12 * size else size) / math.sqrt(count)
    guesses |= fixed_sds(model.scales)
    return _refined(model, guesses) if len(guesses) > 2 and model.hyperpriors else guesses


def is_free(model: Model, term: Correlated) -> bool:
    return {*model.hyperpriors, *model.free_correlations} >= {*term.scales, *term.pairs}


def _uncorrelated(model: Model) -> list[np.ndarray]:
    """The terms, with correlated effects mixed into ones that are independent, or about so."""
    *of_scales, own = of_terms(model)
    terms = dict(zip(model.scales, of_scales, strict=True))
    for term in model.correlated:
        mix = np.eye(len(term.scales))
        if is_free(model, term):
            mix = (triangle := centring(model, term)) / np.diag(triangle)[:, None]
        elif (fixed := fixed_sds(model.scales) | term.fixed).keys() >= {*term.scales, *term.pairs}:
            mix = np.diag([fixed[name] for name in term.scales]) @ np.linalg.pinv(term.root(fixed))
        mixed = np.tensordot(mix, [terms[name] for name in term.scales], 1)
        terms |= dict(zip(term.scales, mixed, strict=True))
    return [*terms.values(), own]


def _refined(model: Model, guesses: dict[str, float]) -> dict[str, float]:
    """Several blocks share their axes only near one ratio of their sds, so that must be typical.

    Each sd moves to what its term leaves unexplained, over the share of its rows that are free.
    """
    terms = _uncorrelated(model)
    counts = [*map(len, model.scaled_columns.values()), model.summary.count]
    for _ in range(10):
        rows = _stacked(terms, guesses)
        q = np.linalg.qr(rows[:, :-1]).Q
        residual, leverage = rows[:, -1] - q @ (rows[:, -1] @ q), (q**2).sum(1)
        ends = np.cumsum([len(term) for term in terms])
        parts = zip(
            guesses, counts, np.split(residual, ends), np.split(leverage, ends), strict=False
        )
        # One more row, at the present sd, keeps an sd from running to 0.
        guesses = guesses | {
            name: guesses[name] * math.sqrt((own @ own + 1) / (count - used.sum() + 1))
            for name, count, own, used in parts
            if name in model.hyperpriors
        }
    return guesses


def _stacked(terms: list[np.ndarray], sds: dict[str, float]) -> np.ndarray:
    return np.vstack([term / sd for term, sd in zip(terms, (*sds.values(), 1.0), strict=True)])

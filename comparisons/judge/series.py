"""What is tested. Each check is the mean of a series whose exact mean and sd are known."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from analytic.spec.arrays import Array
from comparisons.judge.scores import Quantity

_MOST_DIRECTIONS = 12


@dataclass(frozen=True, eq=False)
class Series:
    """Values of shape (chain, draw), with mean 0 and this sd if the draws are correct.

    The statistic "sd" is the exception: its values are scores, whose log variance is tested.
    """

    quantity: str
    statistic: str
    scale: str
    values: Array
    sd: float = 1.0
    # The error in a mean or an sd for each unit of the series' mean. A second moment moves twice as
    # fast as an sd: a correlation ρ changes the sd of (u₁ + u₂)/√2 by ρ/2.
    unit: float = 1.0
    is_guard: bool = False


def of_quantity(quantity: Quantity) -> Iterator[Series]:
    scores, name, scale = quantity.scores(), quantity.name, quantity.scale
    yield Series(name, "mean", scale, scores)
    yield Series(name, "sd", scale, scores)
    if quantity.is_parameter:
        # Two right moments do not make a right shape. Waves are bounded, so they settle fast.
        odd, even = np.sin(2 * scores), np.cos(2 * scores) - math.exp(-2)
        yield Series(name, "skew", scale, odd, math.sqrt(0.5), is_guard=True)
        yield Series(name, "peakedness", scale, even, math.sqrt(0.5), is_guard=True)


def of_whitened(
    name: str, white: Array, others: Mapping[str, Array], rng: np.random.Generator
) -> Iterator[Series]:
    """Test that `white`, of shape (chain, draw, M), is Normal(0, I) and independent of `others`."""
    size = white.shape[-1]
    if size > _MOST_DIRECTIONS:
        yield from _of_worst_directions(name, white)
        total = ((white**2).sum(-1) - size) / math.sqrt(2 * size)
        for other, scores in others.items():
            yield Series(
                f"|{name}|² × {other}", "dependence", "whitened", total * scores, is_guard=True
            )
        white = white @ np.linalg.qr(rng.normal(size=(size, _MOST_DIRECTIONS))).Q
        name = f"projected {name}"
    named = {f"{name}{index + 1}": white[..., index].copy() for index in range(white.shape[-1])}
    for label, values in named.items():
        yield Series(label, "mean", "whitened", values)
        yield Series(label, "sd", "whitened", values)
        for other, scores in others.items():
            yield _product(f"{label} × {other}", "dependence", values * scores)
            yield _product(
                f"{label}² × {other}", "dependence", (values**2 - 1) / math.sqrt(2) * scores
            )
    for first, second in itertools.combinations(named, 2):
        yield _product(f"{first} × {second}", "correlation", named[first] * named[second])


def _product(quantity: str, statistic: str, values: Array) -> Series:
    return Series(quantity, statistic, "whitened", values, unit=0.5)


def _of_worst_directions(name: str, white: Array) -> Iterator[Series]:
    """Random projections dilute a fault in one direction of many, so also search for it.

    The chains' first halves choose the directions, and their second halves test them.
    """
    half = white.shape[1] // 2
    early, late = white[:, :half].reshape(-1, white.shape[-1]), white[:, half:]
    if len(early) <= white.shape[-1]:
        return
    _, axes = np.linalg.eigh(early.T @ early)
    shift = early.mean(0) / (np.linalg.norm(early.mean(0)) or 1.0)
    yield Series(f"{name}, most shifted", "mean", "whitened", late @ shift, is_guard=True)
    yield Series(f"{name}, narrowest", "sd", "whitened", late @ axes[:, 0], is_guard=True)
    yield Series(f"{name}, widest", "sd", "whitened", late @ axes[:, -1], is_guard=True)

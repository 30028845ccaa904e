"""What is tested. Each check is the mean of a series whose exact mean and sd are known."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from analytic.spec.arrays import Array
from comparisons.judge.scores import Quantity, normal_score

_FEW = 12  # up to so many variables, every pair along the whitened axes is measured
_WAVE = 1.5  # its frequency
_WORST = ("most shifted", "narrowest", "widest")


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
    stands_for: float = 1.0  # more if it was picked, for its size, from a larger family
    reference_error: float = 0.0  # of its exact mean, if that is more than the case's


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
    name: str, white: Array, others: Mapping[str, Array], root: Array | None, labels: Sequence[str],
    *, is_jointly_normal: bool = True,
) -> Iterator[Series]:  # fmt: skip
    """Test that `white`, of shape (chain, draw, M), is Normal(0, I) and independent of `others`.

    The variables, with these `labels`, are `root` @ white. Whitening spreads an error in one of
    their correlations over many pairs of axes. So the pairs are also tested along the whitened axes
    that lie nearest to the variables themselves, where such an error keeps its full size.
    """
    size = white.shape[-1]
    axes = [f"{name}{index + 1}" for index in range(size)]
    for index, label in enumerate(axes):
        values = white[..., index].copy()
        yield Series(label, "mean", "whitened", values)
        yield Series(label, "sd", "whitened", values)
    yield from _of_pairs(white, axes, others, most=_FEW * (_FEW - 1) // 2)
    nearest: tuple[Array, Sequence[str]] = white, axes
    if root is not None and size > 1:
        # ZCA-cor whitening (Kessy, Lewin and Strimmer, 2018), as a rotation of any other.
        left, _, right = np.linalg.svd(root / np.linalg.norm(root, axis=1, keepdims=True))
        nearest = white @ (left @ right).T, labels
        yield from _of_pairs(*nearest, others, most=_FEW // 2)
    if is_jointly_normal and size > 1:
        yield from _of_sizes(name, *nearest)
    if size > _FEW:
        yield from _of_worst_directions(name, white)
        total = ((white**2).sum(-1) - size) / math.sqrt(2 * size)
        for other, scores in others.items():
            yield Series(
                f"|{name}|² × {other}", "dependence", "whitened", total * scores, is_guard=True
            )


def axis_names(name: str, size: int, of: str) -> dict[str, str]:
    """In words, what `of_whitened` calls its axes."""
    words = {f"{name}{k}": f"combination {k} of {of}" for k in range(1, size + 1)}
    words |= {f"{name}, {k}": f"the {k} combination of {of}" for k in _WORST}
    return words | {f"|{name}|": f"(the distance of {of} from the exact mean)"}


def _of_pairs(
    white: Array, labels: Sequence[str], others: Mapping[str, Array], most: int
) -> Iterator[Series]:
    """Every pair's mean product is found at once, and the `most` largest are measured in full."""
    flat = white.reshape(-1, white.shape[-1])
    first, second = np.triu_indices(len(labels), 1)
    for pair, share in _largest((flat.T @ flat)[first, second], most):
        i, j = first[pair], second[pair]
        product = white[..., i] * white[..., j]
        yield _product(f"{labels[i]} × {labels[j]}", "correlation", product, share)
    for power, values in (("", white), ("²", (white**2 - 1) / math.sqrt(2))) if others else ():
        for other, scores in others.items():
            for i, share in _largest(np.tensordot(scores, values, 2), min(most, _FEW)):
                label = f"{labels[i]}{power} × {other}"
                yield _product(label, "dependence", values[..., i] * scores, share)


def _of_sizes(name: str, white: Array, labels: Sequence[str]) -> Iterator[Series]:
    """Uncorrelated normals can still be large together, as when they share one random scale."""
    below = scipy.special.chdtr(len(labels), np.vecdot(white, white))
    yield Series(f"|{name}|", "sd", "whitened", normal_score(below), is_guard=True)
    # A wave stands for each one's size. It is bounded, so its products settle fast.
    sizes = (np.cos(_WAVE * white) - math.exp(-(_WAVE**2) / 2)) * 2**0.5 / -math.expm1(-(_WAVE**2))
    flat, (first, second) = sizes.reshape(-1, len(labels)), np.triu_indices(len(labels), 1)
    for pair, share in _largest((flat.T @ flat)[first, second], 3):
        i, j = first[pair], second[pair]
        quantity, product = f"{labels[i]} × {labels[j]}", sizes[..., i] * sizes[..., j]
        yield Series(quantity, "sizes", "whitened", product, is_guard=True, stands_for=share)


def _largest(sums: Array, most: int) -> list[tuple[int, float]]:
    """Their positions, each with how many it stands for. A NaN sorts last, so it is among them."""
    chosen = np.sort(np.argsort(np.abs(sums))[-most:])
    return [(int(position), len(sums) / len(chosen)) for position in chosen]


def _product(quantity: str, statistic: str, values: Array, stands_for: float) -> Series:
    return Series(quantity, statistic, "whitened", values, unit=0.5, stands_for=stands_for)


def _of_worst_directions(name: str, white: Array) -> Iterator[Series]:
    """A fault in one direction of many may be spread thinly over every axis, so search for it.

    The chains' first halves choose the directions, and their second halves test them.
    """
    half = white.shape[1] // 2
    early, late = white[:, :half].reshape(-1, white.shape[-1]), white[:, half:]
    if len(early) <= white.shape[-1] or not np.isfinite(early).all():
        return
    _, axes = np.linalg.eigh(early.T @ early)
    shift = early.mean(0) / (np.linalg.norm(early.mean(0)) or 1.0)
    directions = ("mean", shift), ("sd", axes[:, 0]), ("sd", axes[:, -1])
    for worst, (statistic, direction) in zip(_WORST, directions, strict=True):
        yield Series(f"{name}, {worst}", statistic, "whitened", late @ direction, is_guard=True)

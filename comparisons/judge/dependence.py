"""Find a joint check's fault among the user's variables: a correlation, or else a combination."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from analytic.spec.arrays import Array
from comparisons.judge.diagnostics import mean_error
from comparisons.judge.judgement import Finding
from comparisons.text import joined

_CHANCE = 0.002  # of blaming the wrong thing, after a check has already failed
_MOST_PAIRS, _MOST_TERMS = 6, 5
_CLEAR = 4.0  # Monte Carlo errors, for a combination that was picked on other draws


@dataclass(frozen=True, eq=False)
class Covariance:
    """Variables with a known mean and covariance, and their draws of shape (chain, draw, M)."""

    names: Sequence[str]
    draws: Array
    mean: Array
    cov: Array

    @property
    def is_usable(self) -> bool:
        arrays = self.mean, self.cov, self.draws
        varies = (np.diag(self.cov) > 0).all() and (self.draws.std((0, 1)) > 0).all()
        return bool(len(self.names) > 1 and all(np.isfinite(a).all() for a in arrays) and varies)


@dataclass(frozen=True, eq=False)
class Pair:
    names: tuple[str, str]
    draws: tuple[Array, Array]
    exact: float  # their correlation


def correlations(
    blocks: Sequence[Covariance], independent: bool
) -> tuple[list[Finding], list[str]]:
    """The correlations that differ and, in words, those of the blocks in which none does."""
    found, right = [], []
    for block in (block for block in blocks if block.is_usable):
        size, sd = len(block.names), np.sqrt(np.diag(block.cov))
        first, second = np.triu_indices(size, 1)
        exact = (block.cov / np.outer(sd, sd))[first, second]
        sampled = np.asarray(np.corrcoef(block.draws.reshape(-1, size).T))[first, second]
        worst = np.argsort(-np.abs(_fisher(sampled) - _fisher(exact)))[:_MOST_PAIRS]
        pairs = [
            Pair((block.names[i], block.names[j]), (block.draws[..., i], block.draws[..., j]), rho)
            for i, j, rho in zip(first[worst], second[worst], exact[worst], strict=True)
        ]
        found += (differing := _differing(pairs, len(exact), independent))
        if not differing:
            right.append(f"the correlation{'s' * (size > 2)} of {joined(block.names, 3)}")
    return found, right


def beyond_correlations(
    blocks: Sequence[Covariance], pairs: Iterable[Pair], independent: bool
) -> list[Finding]:
    """What right margins and right correlations can hide."""
    further = list(pairs)
    if found := _differing(further, len(further), independent):
        return found[:_MOST_PAIRS]
    usable = (block for block in blocks if block.is_usable)
    return [found for block in usable for found in _combination(block, independent)]


def _fisher(correlation: Array | float) -> Array:
    return np.asarray(np.arctanh(np.clip(correlation, -1 + 1e-15, 1 - 1e-15)))


def _differing(pairs: Sequence[Pair], among: int, independent: bool) -> list[Finding]:
    """The worst first. A correlation's error is that of the mean of its influence function."""
    bound, found = -scipy.special.ndtri(_CHANCE / (2 * max(among, 1))), []
    for pair in pairs:
        first, second = ((draws - draws.mean()) / draws.std() for draws in pair.draws)
        sampled = float((first * second).mean())
        mcse = mean_error(first * second - sampled * (first**2 + second**2) / 2, independent)
        gap = abs(_fisher(sampled) - _fisher(pair.exact))
        if gap * max(1 - sampled**2, 1e-15) > bound * mcse:
            what = f"the correlation of {pair.names[0]} with {pair.names[1]}"
            found.append((gap, Finding("correlation", what, sampled, float(pair.exact))))
    return [finding for _, finding in sorted(found, key=lambda item: -item[0])]


def _combination(block: Covariance, independent: bool) -> list[Finding]:
    """The shortest sum whose mean or sd is clearly off. One half picks it; the other confirms."""
    half = block.draws.shape[1] // 2
    for coefficients in _candidates(block, block.draws[:, :half]):
        values, mean = block.draws @ coefficients, float(block.mean @ coefficients)
        sd = math.sqrt(max(float(coefficients @ block.cov @ coefficients), 0.0))
        late = (values[:, half:] - mean) / (sd or math.nan)
        for kind, series, sampled, exact in (
            ("mean", late, values.mean(), mean),
            ("sd", (late - late.mean()) ** 2 - 1, values.std(), sd),
        ):
            if sd and abs(series.mean()) > _CLEAR * mean_error(series, independent):
                what = f"the {kind} of the combination {_spelt(coefficients, block.names)}"
                return [Finding("combination", what, float(sampled), exact, is_of_sd=kind == "sd")]
    return []


def _candidates(block: Covariance, draws: Array) -> Iterator[Array]:
    """Sums of ever more of the variables, with ever more digits in their coefficients."""
    size, sd = len(block.names), np.sqrt(np.diag(block.cov))
    standard = ((draws - block.mean) / sd).reshape(-1, size)
    exact, sampled = block.cov / np.outer(sd, sd), np.cov(standard.T)

    def directions(chosen: np.ndarray) -> Array:
        """Among the chosen: the most shifted, the narrowest and the widest."""
        variances, axes = np.linalg.eigh(exact[np.ix_(chosen, chosen)])
        kept = variances > 1e-12  # a simplex has no variance along its sum
        whitening = axes[:, kept] / np.sqrt(variances[kept])
        _, turned = np.linalg.eigh(whitening.T @ sampled[np.ix_(chosen, chosen)] @ whitening)
        shift = whitening.T @ standard.mean(0)[chosen]
        return np.asarray((whitening @ np.column_stack([shift, turned[:, 0], turned[:, -1]])).T)

    orders = np.argsort(-np.abs(directions(np.arange(size))))
    for count in sorted({*range(2, min(size, _MOST_TERMS) + 1), size}):
        subsets = orders[:, :count]
        each = [directions(chosen)[kind] / sd[chosen] for kind, chosen in enumerate(subsets)]
        for digits in (1, 2, 4, 8):
            for chosen, loadings in zip(subsets, each, strict=True):
                coefficients = np.zeros(size)
                coefficients[chosen] = [
                    float(f"{value:.{digits}g}") for value in loadings / (loadings[0] or 1.0)
                ]
                yield coefficients


def _spelt(coefficients: Array, names: Sequence[str]) -> str:
    """As in "a − 0.5 × b". The coefficient of the variable that matters most is 1."""
    used = sorted(np.flatnonzero(coefficients).tolist(), key=lambda j: coefficients[j] != 1)
    terms = [
        f"{'−' if coefficients[j] < 0 else '+'} "
        + (names[j] if abs(coefficients[j]) == 1 else f"{abs(coefficients[j]):.8g} × {names[j]}")
        for j in used[:_MOST_TERMS]
    ]
    rest = [f"+ … ({len(used):,} terms)"] if used[_MOST_TERMS:] else []
    return " ".join([*terms, *rest]).removeprefix("+ ")

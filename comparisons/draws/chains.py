"""Arrange a list of draws into chains of one length, without warm-up and without weights."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from analytic.spec.errors import InputError
from comparisons.draws import layouts
from comparisons.draws.listing import Listing

_MOST_PARETO_K = 0.7  # beyond it, importance sampling's error is unreliable (Vehtari et al., 2024)


@dataclass(eq=False)
class Chains:
    rows: np.ndarray  # of shape (chain, draw): the place of each draw in the listing
    diverging: np.ndarray | None = None
    is_resampled: bool = False
    remarks: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def arrange(listing: Listing, meant: list[str], independent: bool) -> Chains:
    """`meant` are the variables that are to be checked, and `independent` the user's claim."""
    marks, found = listing.marks, Chains(np.arange(len(listing)))
    if "warmup" in marks and marks["warmup"].any():
        found.rows = np.flatnonzero(~marks["warmup"])
        found.remarks.append(f"{marks['warmup'].sum():,} draws marked as warm-up were left out.")
    if len(found.rows) == 0:
        raise InputError("There are no draws" + (" beyond the warm-up." if found.remarks else "."))
    real = found.rows
    each = _by_chain(marks, real)
    is_weighted = "log_weight" in marks and len(np.unique(marks["log_weight"][real])) > 1
    if len(each) == 1 and (turn := _turn(listing, meant, each[0])) > 1:
        each = [each[0][start::turn] for start in range(turn)]
        found.remarks.append(f"The draws were read as {turn} interleaved chains.")
    if is_weighted:
        each = _resampled(found, marks["log_weight"], each, independent)
    length = min(map(len, each))
    if left := sum(map(len, each)) - length * len(each):
        found.unchecked.append(f"the {left:,} draws beyond the shortest chain's {length:,}")
    found.rows = np.array([chain[:length] for chain in each])

    if "diverging" in marks or listing.stray_divergences:
        flags = marks.get("diverging", np.zeros(len(listing), dtype=bool))
        lost = int(flags[real[~np.isin(real, found.rows)]].sum()) + listing.stray_divergences
        found.diverging = _with_more(flags[found.rows], lost)
    return found


def _by_chain(marks: dict[str, np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
    """Without a chain's mark the draws are one chain, and without their own they stay in order."""
    chains = pd.factorize(marks["chain"][rows])[0] if "chain" in marks else np.zeros_like(rows)
    numbers = marks.get("draw")
    numbers = rows if numbers is None or numbers.dtype.kind not in "fiuM" else numbers[rows]
    order = np.lexsort([numbers, chains])
    is_new = np.diff(chains[order]) != 0
    if (~is_new & (numbers[order][1:] == numbers[order][:-1])).any():
        raise InputError(
            "The draws repeat a draw's number within a chain. If they hold several chains, add a "
            "column named 'chain'. If they are a long table, every draw must have the same rows."
        )
    return np.split(rows[order], np.flatnonzero(is_new) + 1)


def _turn(listing: Listing, meant: list[str], rows: np.ndarray) -> int:
    names = [name for name in meant if name in listing.variables] or listing.parameters
    arrays = [listing.variables[name].values for name in names[:5]]
    columns = [
        a.reshape(len(a), -1)[rows, :3].T for a in arrays if a.size and a.dtype.kind in "fiub"
    ]
    return layouts.interleaved_chains([column for some in columns for column in some])


def _resampled(
    found: Chains, log_weights: np.ndarray, each: list[np.ndarray], independent: bool
) -> list[np.ndarray]:
    """Systematic resampling, down to the weights' effective size.

    Copies of a draw stay side by side, so the autocorrelation counts them in the Monte Carlo error.
    """
    rows = np.concatenate(each)
    if independent:  # the order then means nothing, and nested samplers sort by the likelihood
        rows = np.random.default_rng(0).permutation(rows)
    if not np.isfinite(top := log_weights[rows].max()):
        raise InputError("The draws' importance weights must be finite, and none may be negative.")
    weights = np.exp(log_weights[rows] - top)
    length = max(int(weights.sum() ** 2 / (weights @ weights)) // len(each), 1)
    count = length * len(each)
    places = np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(count) + 0.5) / count)
    found.is_resampled = True
    found.remarks.append(
        f"The {len(rows):,} draws have importance weights, and were resampled by them to {count:,}."
    )
    # The tail's shape means nothing when even the largest weights are ordinary.
    if weights.mean() < 0.1 and len(rows) > 25:
        with warnings.catch_warnings(action="ignore"):
            shape = float(array_stats.pareto_khat(weights[None], r_eff=1.0, tail="right"))
        if not shape <= _MOST_PARETO_K:
            found.doubts.append(
                f"A few draws dominate the importance weights (Pareto k = {shape:.2f}, above "
                f"{_MOST_PARETO_K}), so their error is unknown. Use a wider proposal."
            )
    return list(rows[places].reshape(len(each), length))


def _with_more(diverging: np.ndarray, count: int) -> np.ndarray:
    """Divergences of draws that were left out still count, so they are spread over the others."""
    free = np.flatnonzero(~diverging)
    chosen = np.linspace(0, len(free) - 1, min(count, len(free))).astype(int)
    diverging.flat[free[chosen]] = True
    return diverging

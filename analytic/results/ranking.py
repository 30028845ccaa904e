"""Rank models of the same targets, by evidence and by leave-one-out."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np

from analytic import display
from analytic.results.loo import leave_one_out
from analytic.results.posterior import Posterior, as_posterior
from analytic.spec.arrays import as_mapping
from analytic.spec.errors import InputError, listed


@dataclass(frozen=True)
class Standing:
    """One model's place. Rank 1 is the best, and None means that no ranking is possible."""

    name: str
    log_evidence: float
    evidence_rank: int | None
    elpd_loo: float
    loo_rank: int | None
    elpd_difference: float  # from the best by leave-one-out
    difference_se: float


@dataclass(frozen=True)
class Ranking:
    """What `rank` returns: each model's `Standing`, and notes on how far to trust them."""

    standings: tuple[Standing, ...]  # in the order given
    notes: tuple[str, ...]

    def _repr_html_(self) -> str:
        header = ["model", "log evidence", "rank", "leave-one-out", "rank", "difference", "its se"]
        rows = map(astuple, self.standings)
        return display.as_html(display.table(header, rows), display.sentences(self.notes))


def rank(fits: Mapping[str, Posterior]) -> Ranking:
    """Rank fits of the same targets, given by name, by log evidence and by exact leave-one-out.

    Under an improper prior the evidence ranks nothing, and a note says so.
    """
    named = as_mapping(fits, "The fits", '{"line": fit(model)}')
    fits = {name: as_posterior(given, "rank") for name, given in named.items()}
    targets = [exact.model.rows.response for exact in fits.values()]
    if not targets or not all(_are_alike(targets[0], other) for other in targets):
        raise InputError("Models can be ranked only on the same rows and the same response.")
    pointwise = np.array([leave_one_out(exact).log_density for exact in fits.values()])
    evidence, elpd = [exact.log_evidence for exact in fits.values()], pointwise.sum(1).tolist()

    notes = []
    if improper := [name for name, exact in fits.items() if not exact.model.is_proper]:
        notes.append(
            f"No ranking by evidence: under the improper priors of {listed(improper)} it is "
            "defined only up to a constant. Use proper priors, or go by leave-one-out."
        )
    if undefined := [name for name, value in zip(fits, elpd, strict=True) if math.isnan(value)]:
        notes.append(
            f"No ranking by leave-one-out: in {listed(undefined)}, leaving out some row makes "
            "the posterior improper. Use proper priors."
        )
    if any(exact.model.estimated for exact in fits.values()):
        notes.append(
            "Estimated scales were chosen on all the rows, which flatters both scores a little. "
            "Hyperpriors avoid that."
        )
    gaps = pointwise - pointwise[np.argmax(elpd)]
    standings = (
        Standing(
            name,
            evidence[index],
            None if improper else 1 + sum(other > evidence[index] for other in evidence),
            elpd[index],
            None if undefined else 1 + sum(other > elpd[index] for other in elpd),
            float(gaps[index].sum()),
            math.sqrt(gaps.shape[1] * gaps[index].var()),
        )
        for index, name in enumerate(fits)
    )
    return Ranking(tuple(standings), tuple(notes))


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """An offset that was taken off and put back leaves some rounding."""
    return first.shape == second.shape and np.allclose(first, second, 1e-12, 1e-9 * first.std())

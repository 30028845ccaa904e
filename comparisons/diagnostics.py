"""ArviZ's convergence diagnostics, as values, and whether they allow the MCSE to be trusted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy
from arviz_stats.base import array_stats

from analytic.spec.arrays import Array

MIN_DRAWS = 8  # per chain; ArviZ halves a chain, and needs four draws in each half
MIN_ESS = 200
_RHAT_FALSE_ALARM = 0.005


@dataclass(frozen=True)
class Diagnostics:
    """One row of ArviZ's summary. The interval holds the central 89%."""

    name: str
    mean: float
    sd: float
    lower: float
    upper: float
    ess_bulk: float
    ess_tail: float
    rhat: float
    rhat_limit: float

    @property
    def ess(self) -> float:
        return float(np.minimum(self.ess_bulk, self.ess_tail))


@dataclass(frozen=True)
class Health:
    chains: int
    draws: int  # in each chain
    rows: tuple[Diagnostics, ...]
    problems: tuple[str, ...]  # why the MCSE cannot be trusted, if it cannot
    divergences: int | None  # None if the draws do not record them
    divergence_note: str | None


def effective_size(values: Array) -> float:
    """ArviZ's ESS for a mean. The values are standardised, or it would take 1e-15 for constant."""
    return float(array_stats.ess((values - values.mean()) / (values.std() or 1.0), method="mean"))


def defect(name: str, values: Array) -> str | None:
    """What ArviZ would overlook: it gives constant or infinite draws a healthy ESS."""
    for kind, found in (("NaN", np.isnan(values)), ("infinite", np.isinf(values))):
        if found.any():
            return f"{name} has {found.sum():,} {kind} draws. Find what produces them."
    if values.min() == values.max():
        return f"The draws of {name} are constant. The sampler is stuck, or never updates it."
    return None


def assess(
    parameters: Mapping[str, Array],
    diverging: np.ndarray | None = None,
    *,
    independent: bool = False,
    min_ess: float = MIN_ESS,
) -> Health:
    """Diagnose draws of shape (chain, draw). Independent ones need only be enough."""
    chains, draws = next(iter(parameters.values())).shape
    problems = [found for name, values in parameters.items() if (found := defect(name, values))]
    usable = {name: values for name, values in parameters.items() if np.isfinite(values).all()}
    rows: tuple[Diagnostics, ...] = ()
    if draws < MIN_DRAWS or chains * draws < min_ess:
        problems.append(
            f"Too few draws: {chains} × {draws}. At least {min_ess:.0f} effective draws are "
            "needed before the Monte Carlo error can be trusted."
        )
    if draws >= MIN_DRAWS:
        rows = tuple(
            _row(name, values, len(usable), independent) for name, values in usable.items()
        )
    varying = tuple(row for row in rows if np.ptp(parameters[row.name]) > 0)
    if varying and chains * draws >= min_ess:
        problems += _mixing_problems(varying, max(min_ess, 10 * chains * (not independent)))
        if not independent and (unknown := [r.name for r in varying if math.isnan(r.rhat + r.ess)]):
            problems.append(f"The R-hat or ESS of {unknown[0]} could not be computed.")
    first = next(iter(parameters.values()))
    if not problems and len({chain.tobytes() for chain in first}) < chains:
        problems.append("Some chains are copies of each other. Give each its own seed.")
    count = None if diverging is None else int(diverging.sum())
    note = _divergence_note(usable, diverging) if diverging is not None and count else None
    return Health(chains, draws, rows, tuple(problems), count, note)


def _row(name: str, values: Array, count: int, independent: bool) -> Diagnostics:
    summary = values.mean(), values.std(ddof=1), *np.quantile(values, [0.055, 0.945])
    if independent:
        return Diagnostics(
            name, *map(float, (*summary, values.size, values.size, math.nan, math.nan))
        )
    if len(values) == 1:  # ArviZ gives one chain no R-hat
        values = values[0, : values.size // 2 * 2].reshape(2, -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        bulk = array_stats.ess(values, method="bulk")
        tail = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
        rhat = array_stats.rhat(values)
    limit = _rhat_limit(min(bulk, tail), 2 * len(values), count)
    return Diagnostics(name, *map(float, (*summary, bulk, tail, rhat, limit)))


def _rhat_limit(ess: float, halves: int, count: int) -> float:
    """An R-hat that healthy chains rarely exceed, in any of `count` quantities.

    R-hat² − 1 is about (χ²/df − 1) × halves / ESS. Chains that disagree also lower the ESS, so it
    is floored: a bad run must not widen its own limit.
    """
    extreme = scipy.special.chdtri(halves - 1, _RHAT_FALSE_ALARM / (2 * count)) / (halves - 1)
    return max(1.01, math.sqrt(1 + (extreme - 1) * halves / max(ess, 400)))


def _mixing_problems(rows: tuple[Diagnostics, ...], min_ess: float) -> list[str]:
    problems = []
    slowest = min(rows, key=lambda row: np.nan_to_num(row.ess, nan=np.inf))
    if slowest.ess < min_ess:
        problems.append(
            f"Too few effective draws: {slowest.name} has an ESS of {slowest.ess:.0f}, and "
            f"{min_ess:.0f} are needed. Draw more, or reparameterise."
        )
    if apart := [row for row in rows if row.rhat > row.rhat_limit]:
        worst = max(apart, key=lambda row: row.rhat)
        problems.append(
            f"The chains disagree: {worst.name} has R-hat {worst.rhat:.3f}, above the limit of "
            f"{worst.rhat_limit:.3f}. Tune for longer, and look for a second mode."
        )
    return problems


def _divergence_note(parameters: Mapping[str, Array], diverging: np.ndarray) -> str:
    """Point at the parameter in whose tail the divergences gather."""
    count = int(diverging.sum())
    typical = {name: (v < np.median(v[diverging])).mean() for name, v in parameters.items()}
    name = max(typical, key=lambda name: abs(typical[name] - 0.5), default=None)
    place = ""
    if name is not None and count >= 5 and abs(typical[name] - 0.5) > 0.25:
        small = typical[name] < 0.5
        funnel = ", as in a funnel" if small and parameters[name].min() > 0 else ""
        place = f" They gather where {name} is {'small' if small else 'large'}{funnel}."
    return (
        f"{count:,} of the transitions diverged, which forbids a pass.{place} "
        "Use a non-centred form, or raise target_accept."
    )

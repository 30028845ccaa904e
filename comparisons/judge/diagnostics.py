"""ArviZ's convergence diagnostics, as values, and whether they allow the MCSE to be trusted."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from analytic.spec.arrays import Array
from comparisons.draws.names import split_name
from comparisons.draws.reader import Draws
from comparisons.judge.estimators import array_stats
from comparisons.text import apart
from comparisons.verdicts import INTERVAL

MIN_DRAWS = 8  # per chain; ArviZ halves a chain, and needs four draws in each half
MIN_ESS = 200
_RHAT_FALSE_ALARM = 0.005
MOST_DIVERGENT = 0.005  # the share of the draws that may diverge in a pass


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
class Trouble:
    """The thing to put right first, for choosing a remedy. No sampler can mend the "answer"."""

    kind: Literal["none", "divergences", "too few", "slow", "apart", "unvisited", "answer"] = "none"
    quantity: str = ""  # the one that shows it most
    is_low: bool = False  # it shows where that is small
    draws: float = 0.0  # in each chain, that would be enough if nothing else is wrong


@dataclass(frozen=True)
class Health:
    chains: int
    draws: int  # in each chain
    rows: tuple[Diagnostics, ...]
    problems: tuple[str, ...]  # why the MCSE cannot be trusted, if it cannot
    divergences: int | None  # None if the draws do not record them
    divergence_note: str | None
    cause: str | None = None  # the one of those to put right first
    trouble: Trouble = Trouble()  # that cause, as a value
    necks: tuple[str, ...] = ()  # the parameters at whose small values the divergences gather
    remedy: str = ""  # for draws that were only diagnosed
    is_independent: bool = False  # the draws were declared to be no chain

    @property
    def diverges_often(self) -> bool:
        return (self.divergences or 0) > MOST_DIVERGENT * self.chains * self.draws

    def with_first(self, problems: Sequence[str]) -> "Health":
        """With problems that were found elsewhere, and that come before any other."""
        every = tuple(dict.fromkeys([*problems, *self.problems]))
        first = {"cause": problems[0], "trouble": Trouble()} if problems else {}
        return dataclasses.replace(self, problems=every, **first)  # type: ignore[arg-type]


def effective_size(values: Array) -> float:
    """ArviZ's ESS for a mean. The values are standardised, or it would take 1e-15 for constant."""
    return array_stats.mean_ess(np.atleast_2d(values - values.flat[0]) / (np.ptp(values) or 1.0))


def mean_error(values: Array, independent: bool) -> float:
    """ArviZ's MCSE of their mean."""
    size = values.size if independent else effective_size(values)
    return float(values.std(ddof=1)) / math.sqrt(size)


def counted(chains: int, draws: int) -> str:
    return f"{chains:,} chains of {draws:,}" if chains > 1 else f"{draws:,}"


def defect(name: str, values: Array) -> str | None:
    """What ArviZ would overlook: it gives constant or infinite draws a healthy ESS."""
    for kind, found in (("NaN", np.isnan(values)), ("infinite", np.isinf(values))):
        if found.any():
            return f"{name} has {found.sum():,} {kind} draws. Find what produces them."
    if values.min() == values.max():
        return f"The draws of {name} are constant. The sampler is stuck, or never updates it."
    return None


def without_constant_elements(scalars: Mapping[str, Array]) -> dict[str, Array]:
    """Leave out what is constant but for rounding, in arrays whose other elements vary."""
    with np.errstate(invalid="ignore"):
        flat = {n for n, v in scalars.items() if np.ptp(v) <= 1e-14 * np.abs(v).min()}
    varying = {split_name(name)[0] for name in scalars.keys() - flat}
    return {n: v for n, v in scalars.items() if n not in flat or split_name(n)[0] not in varying}


def assess(
    parameters: Mapping[str, Array],
    source: Draws,
    *,
    min_ess: float = MIN_ESS,
    names: Mapping[str, str] | None = None,
    wanted: float = 0,
) -> Health:
    """Diagnose draws of shape (chain, draw). Independent ones need only be enough.

    Sentences use the user's `names` for ours. At least `wanted` draws are needed in each chain.
    """
    (chains, draws), diverging, independent = source.grid, source.diverging, source.independent
    theirs = {name: (names or {}).get(name, name) for name in parameters}
    defects = [found for name, v in parameters.items() if (found := defect(theirs[name], v))]
    usable = {name: values for name, values in parameters.items() if np.isfinite(values).all()}
    rows: tuple[Diagnostics, ...] = ()
    if draws >= MIN_DRAWS:
        rows = tuple(
            _row(name, values, len(usable), independent) for name, values in usable.items()
        )
    varying = [row for row in rows if np.ptp(parameters[row.name]) > 0]
    least = max(min_ess, 10 * chains * (not independent))
    slowest = min(varying, key=lambda row: np.nan_to_num(row.ess, nan=np.inf), default=None)
    ess = slowest.ess if slowest and slowest.ess > 0 else chains * draws / 3
    needed = max(wanted, 2 * draws * least / ess)

    mixing: list[tuple[str, Trouble]] = []
    if draws < MIN_DRAWS or chains * draws < min_ess:
        said = f"Too few draws: {counted(chains, draws)} cannot tell a small error from chance."
        mixing.append((said, Trouble("too few", draws=needed)))
    elif slowest:
        if slowest.ess < least:
            said = (
                f"Too few effective draws: the {chains * draws:,} draws of {theirs[slowest.name]} "
                f"are worth only {slowest.ess:.0f} independent ones, which cannot tell a small "
                "error from chance."
            )
            mixing.append((said, Trouble("slow", slowest.name, draws=needed)))
        if beyond := [row for row in varying if row.rhat > row.rhat_limit]:
            worst = max(beyond, key=lambda row: row.rhat)
            values = parameters[worst.name]
            is_apart = _is_more_than_slow(worst, values, len(usable))
            trouble = Trouble(
                "apart" if is_apart else "slow", worst.name, draws=max(needed, 2 * draws)
            )
            said = _disagreement(worst, theirs[worst.name], values)
            mixing.insert(0 if is_apart else len(mixing), (said, trouble))
        if not independent and (unknown := [r.name for r in varying if math.isnan(r.rhat + r.ess)]):
            said = f"The R-hat or ESS of {theirs[unknown[0]]} could not be computed."
            mixing.append((said, Trouble()))
    first = next(iter(parameters.values()))
    if not defects and not mixing and len({chain.tobytes() for chain in first}) < chains:
        defects.append("Some chains are copies of each other. Give each its own seed.")
    cause, trouble = mixing[0] if mixing else (None, Trouble())
    health = Health(
        chains,
        draws,
        rows,
        tuple(dict(mixing)),
        None,
        None,
        cause,
        trouble,
        is_independent=source.is_declared_independent,
    )
    if diverging is not None:
        health = _with_divergences(health, usable, theirs, diverging)
    return health.with_first([*defects, *source.doubts])


def _row(name: str, values: Array, count: int, independent: bool) -> Diagnostics:
    summary = values.mean(), values.std(ddof=1), *np.quantile(values, INTERVAL)
    if independent:
        return Diagnostics(
            name, *map(float, (*summary, values.size, values.size, math.nan, math.nan))
        )
    values = _several(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        bulk, tail, rhat = array_stats.convergence(values)
    # Chains that disagree also lower the ESS, so it is floored: a bad run must not widen its limit.
    limit = _rhat_limit(max(min(bulk, tail), 400), 2 * len(values), count)
    if rhat > limit:  # NUTS changes a value's size far more slowly than its sign
        slowest = min(bulk, tail, array_stats.spread_ess(values))
        limit = _rhat_limit(max(slowest, 400), 2 * len(values), count)
    return Diagnostics(name, *map(float, (*summary, bulk, tail, rhat, limit)))


def _several(values: Array) -> Array:
    """The chains, or a lone chain's halves, since ArviZ gives one chain no R-hat."""
    return values if len(values) > 1 else values[0, : values.size // 2 * 2].reshape(2, -1)


def _rhat_limit(ess: float, halves: int, count: int) -> float:
    """An R-hat that healthy chains rarely exceed, in any of `count` quantities.

    R-hat² − 1 is about χ²/df × halves / ESS for slow chains, and halves / ESS less for independent
    draws. Up to four chains get the second, stricter limit. Many slow ones would seldom meet it.
    """
    extreme = scipy.special.chdtri(halves - 1, _RHAT_FALSE_ALARM / (2 * count)) / (halves - 1)
    return max(1.01, math.sqrt(1 + (extreme * halves - min(halves, 8)) / ess))


def _is_more_than_slow(row: Diagnostics, values: Array, count: int) -> bool:
    """Whether the chains lie farther apart than their own slowness explains."""
    within = sum(effective_size(chain[None]) for chain in values) / 4  # short chains flatter it
    return len(values) > 1 and row.rhat > _rhat_limit(within, 2 * len(values), count)


def _disagreement(row: Diagnostics, name: str, values: Array) -> str:
    parts = _several(values)
    means, sds = parts.mean(1), parts.std(1)
    kind, each = ("means", means) if np.ptp(means) >= np.ptp(sds) else ("sds", sds)
    low, high = apart(each.min(), each.max())
    return (
        f"The {'chains' if len(values) > 1 else 'two halves of the chain'} disagree about {name}: "
        f"their {kind} run from {low} to {high}. So {name} has R-hat {row.rhat:.3f}, where up "
        f"to {row.rhat_limit:.3f} is healthy."
    )


def _with_divergences(
    health: Health,
    parameters: Mapping[str, Array],
    theirs: Mapping[str, str],
    diverging: np.ndarray,
) -> Health:
    """Point at the parameter in whose tail they gather. Many of them come before any slowness."""
    health = dataclasses.replace(health, divergences=(count := int(diverging.sum())))
    if not count:
        return health
    typical = {name: (v < np.median(v[diverging])).mean() for name, v in parameters.items()}
    name = max(typical, key=lambda name: abs(typical[name] - 0.5), default="")
    note, trouble = (
        f"The sampler diverged on {count:,} of {diverging.size:,} draws",
        Trouble("divergences"),
    )
    note += ", so it may have missed part of the posterior." if health.diverges_often else "."
    if name and count >= 5 and abs(typical[name] - 0.5) > 0.25:
        trouble = Trouble("divergences", name, is_low := bool(typical[name] < 0.5))
        funnel = ", as in a funnel" * bool(is_low and parameters[name].min() > 0)
        size = "small" if is_low else "large"
        note += f" That happens where the value of {theirs[name]} is {size}{funnel}."
    gathered = 0.25 if count > 2 else 0.05  # one or two are in any lowest quarter too often
    necks = tuple(name for name, level in typical.items() if level < gathered)
    health = dataclasses.replace(health, divergence_note=note, necks=necks)
    if health.diverges_often or not health.cause:
        return dataclasses.replace(health, cause=note, trouble=trouble)
    return health

"""ArviZ's convergence diagnostics, as values, and whether they allow the MCSE to be trusted."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from analytic.spec.arrays import Array
from analytic.spec.limits import MAX_DRAWS
from comparisons.draws.names import split_name
from comparisons.draws.reader import Draws
from comparisons.judge.estimators import array_stats
from comparisons.text import apart, rounded_up

MIN_DRAWS = 8  # per chain; ArviZ halves a chain, and needs four draws in each half
MIN_ESS = 200
_RHAT_FALSE_ALARM = 0.005
_NO_CHAIN = (
    "Taken in their order, these weighted draws are too few, or too slow a chain, to tell an error "
    "from chance. If they are no chain, as from nested or importance sampling, say so with "
    "--independent (independent=True in Python). If they are one, run it for longer."
)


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
    cause: str | None = None  # the one of those to put right first
    is_short: bool = False  # that cause is too few draws

    def with_first(self, problems: Sequence[str]) -> "Health":
        """With problems that were found elsewhere, and that come before any other."""
        every = tuple(dict.fromkeys([*problems, *self.problems]))
        return dataclasses.replace(self, problems=every, cause=next(iter(problems), self.cause))


def effective_size(values: Array) -> float:
    """ArviZ's ESS for a mean. The values are standardised, or it would take 1e-15 for constant."""
    return float(array_stats.ess((values - values.mean()) / (values.std() or 1.0), method="mean"))


def mean_error(values: Array, independent: bool) -> float:
    """ArviZ's MCSE of their mean."""
    size = values.size if independent else effective_size(values)
    return float(values.std(ddof=1)) / math.sqrt(size)


def counted(chains: int, draws: int) -> str:
    return f"{chains:,} chains of {draws:,}" if chains > 1 else f"{draws:,}"


def more_draws(each: float, chains: int) -> str:
    if each > MAX_DRAWS:
        return f"Even {MAX_DRAWS:,} in a chain would be too few."
    return f"Draw about {rounded_up(each):,.0f}{' in each chain' * (chains > 1)}."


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

    Sentences use the user's `names` for ours, and advise at least `wanted` draws in each chain.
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
    advice = more_draws(max(wanted, 2 * draws * least / ess), chains)

    mixing, shortage = [], None
    if draws < MIN_DRAWS or chains * draws < min_ess:
        shortage = f"Too few draws: {counted(chains, draws)} cannot tell an error from chance."
        mixing.append(shortage := f"{shortage} {advice}")
    elif slowest:
        if slowest.ess < least:
            shortage = (
                f"Too few effective draws: the {chains * draws:,} draws of {theirs[slowest.name]} "
                f"are worth only {slowest.ess:.0f} independent ones, which cannot tell an error "
                f"from chance. {advice} A better parameterisation would need fewer."
            )
            mixing.append(shortage)
        if beyond := [row for row in varying if row.rhat > row.rhat_limit]:
            worst = max(beyond, key=lambda row: row.rhat)
            values = parameters[worst.name]
            place = 0 if _is_more_than_slow(worst, values, len(usable)) else len(mixing)
            mixing.insert(place, _disagreement(worst, theirs[worst.name], values))
        if not independent and (unknown := [r.name for r in varying if math.isnan(r.rhat + r.ess)]):
            mixing.append(f"The R-hat or ESS of {theirs[unknown[0]]} could not be computed.")
    first = next(iter(parameters.values()))
    if not defects + mixing and len({chain.tobytes() for chain in first}) < chains:
        defects.append("Some chains are copies of each other. Give each its own seed.")
    count, note = None if diverging is None else int(diverging.sum()), None
    if diverging is not None and count:
        note = _divergence_note({theirs[name]: v for name, v in usable.items()}, diverging)
    if mixing and source.may_be_no_chain and draws >= MIN_DRAWS:
        mixing = [_NO_CHAIN]
    problems = (*defects, *source.doubts)
    cause = next(filter(None, [*problems, note, *mixing]), None)
    is_short = cause is not None and cause is shortage
    return Health(chains, draws, rows, (*problems, *mixing), count, note, cause, is_short)


def _row(name: str, values: Array, count: int, independent: bool) -> Diagnostics:
    summary = values.mean(), values.std(ddof=1), *np.quantile(values, [0.055, 0.945])
    if independent:
        return Diagnostics(
            name, *map(float, (*summary, values.size, values.size, math.nan, math.nan))
        )
    values = _several(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        bulk = array_stats.ess(values, method="bulk")
        tail = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
        rhat = array_stats.rhat(values)
    # Chains that disagree also lower the ESS, so it is floored: a bad run must not widen its limit.
    limit = _rhat_limit(max(min(bulk, tail), 400), 2 * len(values), count)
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
        f"to {row.rhat_limit:.3f} is healthy. Tune for longer, and look for a second mode."
    )


def _divergence_note(parameters: Mapping[str, Array], diverging: np.ndarray) -> str:
    """Point at the parameter in whose tail the divergences gather."""
    count = int(diverging.sum())
    typical = {name: (v < np.median(v[diverging])).mean() for name, v in parameters.items()}
    name = max(typical, key=lambda name: abs(typical[name] - 0.5), default=None)
    place = ""
    if name is not None and count >= 5 and abs(typical[name] - 0.5) > 0.25:
        small = typical[name] < 0.5
        funnel = ", as in a funnel" if small and parameters[name].min() > 0 else ""
        place = (
            f" That happens where the value of {name} is {'small' if small else 'large'}{funnel}."
        )
    return (
        f"The sampler diverged on {count:,} of {diverging.size:,} draws, so it may have missed "
        f"part of the posterior.{place} Raise target_accept (adapt_delta in Stan) or, if the model "
        "is centred, use a non-centred form, and sample again."
    )

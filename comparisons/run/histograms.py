"""The draws of a few quantities beside their exact answer, or beside the moved draws."""

from collections.abc import Collection

import numpy as np
import scipy

from analytic import InputError
from analytic.results.tabulated import HyperMarginal, ScoreTable
from analytic.spec.arrays import Array
from comparisons.judge.answer import PICTURED, Answer
from comparisons.judge.judgement import Judgement
from comparisons.judge.reference import Reference
from comparisons.judge.scores import Quantity
from comparisons.run import parameters
from comparisons.run.figure_values import Margin, Numbers, grid, numbers
from comparisons.text import spread

PAIRED = 3
_MARGINS, _BINS = 6, 40
_SPREAD = 4  # a median over a low quantile
_WINDOWS = 21, 15, 11, 7, 5  # bins
_ERRORS, _LEAST_ERROR = 3, 0.002  # by which smoothing may move a probability


def of_worst(answer: Answer, result: Judgement, shown: Collection[str]) -> tuple[Margin, ...]:
    """Some single numbers, as scales are, and the quantities that came nearest to their bounds."""
    every = [raw.quantity for raw in result.moments]
    candidates = [name for name in every if name in shown] or every
    known = {row.name for row in result.health.rows if not parameters.is_density(row.name)}
    if all(check.is_joint or check.quantity in known for check in result.telling):
        candidates = [name for name in candidates if name in known] or candidates
    severity: dict[str, float] = {}
    for check in result.checks:
        severity[check.quantity] = np.fmax(severity.get(check.quantity, 0.0), check.severity)
    worst = sorted(candidates, key=lambda name: -severity.get(name, 0))
    scalars = [name for name in worst if "[" not in name][: _MARGINS // 2]
    missed = [name for name in worst if result.gap and name == result.gap[0]]
    chosen = list(dict.fromkeys([*missed, *scalars, *worst]))[:_MARGINS]
    if not result.checks:
        raise InputError("Nothing was held against an exact answer.")
    if not chosen:
        raise InputError("No quantity has enough usable draws.")
    mcse = {check.quantity: check.mcse for check in result.checks if check.statistic == "mean"}
    found = [margin(q, mcse.get(q.name, np.nan)) for q in answer.quantities() if q.name in chosen]
    for name, draws, _ in answer.match.scalars if answer.method == "moves" else ():
        if name in chosen and (moved := answer.sampled([name])) is not None:
            found.append(_of_moved(name, draws, moved))
    return tuple(found)


def together(
    answer: Answer, result: Judgement, shown: Collection[str]
) -> dict[str, Numbers] | None:
    """The answer's own sample of the parameters whose pairs a report draws."""
    names = [row.name for row in parameters.slowest(result.health, shown)[:PAIRED]]
    if not result.checks or len(names) < 2 or (points := answer.sampled(names)) is None:
        return None
    return dict(zip(names, grid(points[spread(len(points), PICTURED)].T), strict=True))


def is_scale(values: Array) -> bool:
    """Whether they are positive, and so spread out that only their logs show the small ones."""
    low, middle = np.quantile(values, [0.005, 0.5])
    return bool(values.min() > 0 and middle > _SPREAD * low and (values % 1).any())


def margin(quantity: Quantity, mcse: float) -> Margin:
    draws, exact = quantity.draws, quantity.exact
    levels = scipy.special.ndtr(np.array([-1, 1]) * (3.2 if exact.is_gaussian else 2.5))
    ends = np.append(exact.ppf(levels), np.quantile(draws, levels))
    is_log = (
        not exact.is_discrete
        and ends.min() > 0
        and is_scale(exact.ppf(np.linspace(levels[0], levels[1], 9)))
    )
    edges, widths = _bins(ends.min(), ends.max(), exact.is_discrete, is_log)
    lengths = np.unique(
        np.geomspace(min(10, draws.shape[1] // 2), draws.shape[1], 40).round().astype(int)
    )
    errors = quantity.scores.mean(0).cumsum()[lengths - 1] / lengths
    heights = masses(exact, edges) / widths, np.histogram(draws, edges)[0] / draws.size / widths
    bins, density, histogram, counts, running = map(
        numbers, (edges, *heights, lengths * len(draws), errors)
    )
    return Margin(quantity.name, bins, density, histogram, counts, running, mcse, bool(is_log))


def _of_moved(name: str, draws: Array, moved: Array) -> Margin:
    both = np.append(draws, moved)
    both = both[np.isfinite(both)]
    (low, high), is_log = np.quantile(both, [0.003, 0.997]), is_scale(both)
    edges, widths = _bins(low, high if high > low else low + 1, not (both % 1).any(), is_log)
    after, before = (np.histogram(one, edges)[0] / one.size / widths for one in (moved, draws))
    return Margin(name, numbers(edges), numbers(after), numbers(before), (), (), np.nan, is_log)


def _bins(low: float, high: float, is_whole: bool, is_log: bool) -> tuple[Array, Array]:
    """Their edges, and their widths along the axis."""
    if is_whole:  # each bin holds equally many whole numbers
        step = np.ceil((high - low + 1) / _BINS)
        edges = np.arange(np.floor(low) - 0.5, np.ceil(high) + step, step)
    else:
        edges = (np.geomspace if is_log else np.linspace)(low, high, _BINS + 1)
    return edges, np.diff(np.log(edges) if is_log else edges)


def masses(exact: Reference, edges: Array) -> Array:
    """In each bin. A table is smoothed within its own error, which would show as teeth."""
    found = np.asarray(np.diff(exact.cdf(edges)))
    for window in _WINDOWS if isinstance(exact, ScoreTable | HyperMarginal) else ():
        once = scipy.signal.savgol_filter(found, min(window, len(found)), 2)
        smooth = scipy.ndimage.gaussian_filter1d(once, window / 16, mode="nearest").clip(0)
        if np.abs(np.cumsum(smooth - found)).max() < _ERRORS * max(exact.error, _LEAST_ERROR):
            return np.asarray(smooth)
    return found

"""Nodes on a grid, over the one or two log sds that have hyperpriors.

The rule is the trapezoid, whose error falls exponentially with the step on a smooth integrand.
Each axis is stretched around every mode, so that needles and long tails both get few nodes.
Dropping every other node of an axis gives the error estimate, and says which axis to refine.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analytic import search
from analytic.integration.axis import Axis, Stretch, Window
from analytic.integration.nodes import Nodes
from analytic.integration.tails import Tails
from analytic.solvers.interface import Solver, sds_at
from analytic.solvers.spans import log_spans
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from analytic.spec.scales import Fixed, Hyperprior, Scale, fixed_sds

TOLERANCE = 1e-7
MOMENT_POWERS = (1, 2, -2, -4)  # of an sd: its own mean and variance, and its precision's
_MAX_NODES = 3_000_000
_NEGLIGIBLE = 1e-14
_FAR_BELOW = 50  # in log density


@dataclass(frozen=True, eq=False)
class _Grid:
    axes: dict[str, Axis]
    log_mass: Array  # normalised, with a dimension for each axis
    log_total: float

    def variants(self) -> list[list[Array]]:
        """Factors on each axis's masses: twice the step along each, and no outermost nodes."""
        axes = self.axes.values()
        coarse = [[a.coarse if a is one else np.ones(len(a.free)) for a in axes] for one in axes]
        return [*coarse, [axis.inner for axis in axes]]

    @functools.cached_property
    def mass(self) -> Array:
        return _exp(self.log_mass)

    @functools.cached_property
    def margins(self) -> dict[str, tuple[Array, Array]]:
        """For each axis: its log probabilities, and those of the other axis given it."""
        found = {}
        for place, name in enumerate(self.axes):
            others = tuple(i for i in range(len(self.axes)) if i != place)
            top = self.log_mass.max(others, keepdims=True)
            total = (given := _exp(self.log_mass - top)).sum(others, keepdims=True)
            found[name] = top + np.log(total), given / total
        return found

    def tilted(self, name: str, power: float) -> Array:
        """Each node's share of E[sd^power]."""
        log_margin, given = self.margins[name]
        log_share = log_margin + power * self.axes[name].log_sd.reshape(log_margin.shape)
        share = _exp(log_share - log_share.max())
        return np.asarray(given * (share / share.sum()))

    def errors(self, share: Array) -> Array:
        """How far each variant's sum of these shares is from 1."""
        sums = (functools.reduce(lambda s, f: f @ s, factors, share) for factors in self.variants())
        return np.array([abs(total - 1) for total in sums])

    def sds(self, scales: dict[str, Scale], kept: np.ndarray) -> dict[str, Array]:
        places = dict(zip(self.axes, np.nonzero(kept), strict=True))
        return {
            name: np.full(kept.sum(), scale.sd)
            if isinstance(scale, Fixed)
            else np.exp(self.axes[name].log_sd[places[name]])
            for name, scale in scales.items()
        }


def _exp(logs: Array) -> Array:
    """What is far too small to matter is raised a little: underflow is slow to compute."""
    return np.exp(np.maximum(logs, -300.0))


def log_marginal_evidence(solver: Solver, scales: dict[str, Scale]) -> float:
    Tails(solver.frame, scales).require_proper()
    return _converge(solver, scales, lambda grid: grid.errors(grid.mass))[0].log_total


def integrate(solver: Solver, scales: dict[str, Scale]) -> Nodes:
    """Nodes whose evidence and moments are good to `TOLERANCE`, or else a refusal."""
    tails = Tails(solver.frame, scales)
    tails.require_proper()
    free = [name for name, scale in scales.items() if isinstance(scale, Hyperprior)]
    moments = [(w, power) for w in free for power in MOMENT_POWERS if tails.has_moment(w, power)]

    def significant(grid: _Grid) -> np.ndarray:
        shares = [grid.tilted(name, power) for name, power in moments if power == 2]
        return np.asarray(np.max([grid.mass, *shares], axis=0) > _NEGLIGIBLE)

    finite, barely_finite = ~tails.lacking(2), tails.lacking(2.5) & ~tails.lacking(2)
    remote = np.zeros(solver.frame.columns, dtype=bool)

    def errors(grid: _Grid) -> Array:
        found = [grid.errors(grid.mass)]
        # A scale's moment whose tail outruns the grid is withheld (see ScaleMarginal), not fatal.
        found += [e for e in (grid.errors(grid.tilted(*m)) for m in moments) if e[-1] < TOLERANCE]
        if np.max(found) < TOLERANCE:
            of_means, of_variances = _weight_errors(solver, scales, grid, significant(grid))
            remote[:] = barely_finite & (of_variances[-1] >= TOLERANCE)  # and so is a weight's
            found += [e[:, finite & ~remote].max(1, initial=0.0) for e in (of_means, of_variances)]
        return np.asarray(np.max(found, axis=0))

    grid, error = _converge(solver, scales, errors)
    kept = significant(grid)
    mass = np.exp(grid.log_mass[kept])
    coarse = mass * _outer([axis.coarse for axis in grid.axes.values()])[kept]
    margins = {name: (axis, grid.margins[name][0].ravel()) for name, axis in grid.axes.items()}
    return Nodes(
        grid.sds(scales, kept), mass / mass.sum(), coarse, grid.log_total, error, margins, remote
    )


def log_posterior(solver: Solver, scales: dict[str, Scale], log_sds: dict[str, Array]) -> Array:
    """The log of evidence × hyperpriors, as a density over the log sds of the scales not fixed."""
    height = solver.log_evidence(fixed_sds(scales) | {n: np.exp(v) for n, v in log_sds.items()})
    for name, log_sd in log_sds.items():
        if isinstance(scale := scales[name], Hyperprior):
            with np.errstate(over="ignore"):
                height = height + scale.log_density(log_sd)
    return np.maximum(height, -1e300)


def _outer(factors: list[Array]) -> Array:
    return functools.reduce(np.multiply.outer, factors)


def _converge(
    solver: Solver, scales: dict[str, Scale], errors: Callable[[_Grid], Array]
) -> tuple[_Grid, float]:
    windows = {n: Window(*s.log_sd_bounds) for n, s in scales.items() if isinstance(s, Hyperprior)}

    def surface(*free: Array) -> Array:
        """The log posterior as a density over the windows' lines."""
        log_sds, jacobian = dict(zip(windows, free, strict=True)), np.zeros(())
        for (name, window), line in zip(windows.items(), free, strict=True):
            if window != Window():
                log_sds[name], jacobian = window.log_sd(line), jacobian + window.log_slope(line)
        return log_posterior(solver, scales, log_sds) + jacobian

    spans = log_spans(solver.frame, scales)
    scans = [search.scan(window.covering(spans[name]), 0.5) for name, window in windows.items()]
    axes = _first_axes(surface, scans, list(windows.values()))
    while math.prod(len(axis.free) for axis in axes) <= _MAX_NODES:
        log_mass = surface(*np.ix_(*(axis.free for axis in axes)))
        top = log_mass.max()
        log_mass = sum(np.ix_(*(axis.log_width for axis in axes)), log_mass - top)
        log_sum = math.log(_exp(log_mass).sum())
        grid = _Grid(
            dict(zip(windows, axes, strict=True)), log_mass - log_sum, float(top + log_sum)
        )
        *by_axis, truncation = found = errors(grid)
        if found.max() < TOLERANCE:
            return grid, float(found.max())
        if not truncation < TOLERANCE and max(by_axis) < max(TOLERANCE, 10 * truncation):
            raise InputError(
                "The posterior's tails are too heavy to integrate accurately. "
                "Use a hyperprior with lighter tails, or fix a scale."
            )
        if not np.isfinite(found).all():
            break
        axes = [a if e < TOLERANCE else a.halved() for a, e in zip(axes, by_axis, strict=True)]
    raise InputError(
        f"The quadrature over the scales cannot reach a relative error of {TOLERANCE:g}. "
        "Fix one of the scales, or use hyperpriors that conflict less with the data."
    )


def _first_axes(
    surface: Callable[..., Array], scans: list[Array], windows: list[Window]
) -> list[Axis]:
    """Stretch the last axis around its modes, and then the first around those of its margin.

    The last is the noise's, if that is free. In this order few of its values are visited, which is
    what a sliced solver needs.
    """
    if len(scans) == 1:
        return [_stretched(surface, scans[0], windows[0])]

    def at_best_first(last: Array) -> Array:
        return surface(search.ridge(lambda v, u: surface(u, v), last, scans[0]), last)

    last = _stretched(at_best_first, scans[1], windows[1])
    scanned = surface(scans[0][:, None], last.free) + last.log_width
    matters = scanned.max(0) > scanned.max() - _FAR_BELOW

    def over_last(first: Array) -> Array:
        heights = surface(first[..., None], last.free[matters]) + last.log_width[matters]
        return np.asarray(np.logaddexp.reduce(heights, axis=-1))

    return [_stretched(over_last, scans[0], windows[0]), last]


def _stretched(curve: search.Curve, grid: Array, window: Window) -> Axis:
    """An axis that is dense at every peak of the curve that carries any mass."""
    found = search.peaks(curve, grid)
    top = max(peak.height for peak in found)
    centres = np.array([peak.position for peak in found if peak.height > top - _FAR_BELOW])
    step = 0.01
    near = curve(centres[:, None] + [-step, 0, step])
    curvature = np.maximum(-np.diff(near, 2)[:, 0] / step**2, 1.0)
    return Axis(Stretch(centres, 4 / np.sqrt(curvature)), window)


def _weight_errors(
    solver: Solver, scales: dict[str, Scale], grid: _Grid, kept: np.ndarray
) -> tuple[Array, Array]:
    """How far each variant of the rule moves each coordinate's mean (in sds) and variance."""
    sds, factors = grid.sds(scales, kept), [kept, *map(_outer, grid.variants())]
    rules = np.exp(grid.log_mass[kept]) * [factor[kept] for factor in factors]
    rules /= rules.sum(1, keepdims=True)
    origin = solver.given(sds_at(sds, int(np.argmax(rules[0])))).mean
    first, second = np.zeros((2, len(rules), solver.frame.columns))
    for part in solver.batches(sds):
        given = solver.given(sds_at(sds, part))
        first += rules[:, part] @ (moved := given.mean - origin)
        second += rules[:, part] @ (given.variance + moved**2)
    variance = second - first**2
    unit = np.where(variance[0] > 0, variance[0], np.inf)
    return np.abs(first[1:] - first[0]) / np.sqrt(unit), np.abs(variance[1:] - variance[0]) / unit

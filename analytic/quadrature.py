"""Integrate over the log scales that have hyperpriors.

The rule is the trapezoid, whose error falls exponentially with the step on a smooth integrand.
Each axis is stretched around every mode, so that needles and long tails both get few nodes.
Dropping every other node of an axis gives the error estimate, and says which axis to refine.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analytic import search
from analytic.axis import Axis, Stretch, Window
from analytic.conditional import Conditional, in_groups, log_evidence
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from analytic.spec.scales import Fixed, Hyperprior, Scale
from analytic.spectrum import Spectrum
from analytic.tails import Tails

TOLERANCE = 1e-7
MOMENT_POWERS = (1, 2, -2, -4)  # of an sd: its own mean and variance, and its precision's
_MAX_NODES = 3_000_000
_NEGLIGIBLE = 1e-14
_FAR_BELOW = 50  # in log density
_SCALES = ("weight", "noise")


@dataclass(frozen=True, eq=False)
class Mixture:
    """The posterior of the scales, as weighted nodes. With no hyperprior there is one node."""

    weight_sd: Array
    noise_sd: Array
    mass: Array
    coarse_mass: Array  # the same rule at twice the step, for judging other integrals' errors
    log_evidence: float
    error: float
    axes: dict[str, tuple[Axis, Array]]  # each integrated scale's nodes, and their log masses
    # The coordinates whose variance exists, but lies too far out in a tail to integrate.
    remote: np.ndarray | bool = False

    @classmethod
    def point(cls, weight_sd: float, noise_sd: float, height: float) -> "Mixture":
        one = np.ones(1)
        return cls(weight_sd * one, noise_sd * one, one, one, height, 0.0, {})


@dataclass(frozen=True, eq=False)
class _Grid:
    axes: list[Axis]
    log_mass: Array  # normalised
    log_total: float

    def variants(self) -> list[tuple[Array, Array]]:
        """Factors on the two axes' masses: twice the step along each, and no outermost nodes."""
        weight, noise = self.axes
        all_weight, all_noise = map(np.ones, self.log_mass.shape)
        return [(weight.coarse, all_noise), (all_weight, noise.coarse), (weight.inner, noise.inner)]

    def tilted(self, which: str, power: float) -> Array:
        """Each node's share of E[sd^power]."""
        log_sd = self.axes[0].log_sd[:, None] if which == "weight" else self.axes[1].log_sd
        log_share = self.log_mass + power * log_sd
        share = np.exp(log_share - log_share.max())
        return np.asarray(share / share.sum())

    def errors(self, share: Array) -> Array:
        return np.abs([weight @ share @ noise - 1 for weight, noise in self.variants()])


def log_marginal_evidence(spectrum: Spectrum, scales: dict[str, Scale]) -> float:
    Tails(spectrum, scales).require_proper()
    return _converge(spectrum, scales, lambda grid: grid.errors(np.exp(grid.log_mass)))[0].log_total


def integrate(spectrum: Spectrum, scales: dict[str, Scale]) -> Mixture:
    """The mixture, with its evidence and moments good to `TOLERANCE`, or else a refusal."""
    tails = Tails(spectrum, scales)
    tails.require_proper()
    free = [which for which in _SCALES if isinstance(scales.get(which), Hyperprior)]
    moments = [(w, power) for w in free for power in MOMENT_POWERS if tails.has_moment(w, power)]

    def significant(grid: _Grid) -> np.ndarray:
        shares = [grid.tilted(which, power) for which, power in moments if power == 2]
        return np.asarray(np.max([np.exp(grid.log_mass), *shares], axis=0) > _NEGLIGIBLE)

    finite, barely_finite = ~tails.lacking(2), tails.lacking(2.5) & ~tails.lacking(2)
    remote = np.zeros(spectrum.columns, dtype=bool)

    def errors(grid: _Grid) -> Array:
        found = [grid.errors(np.exp(grid.log_mass))]
        # A scale's moment whose tail outruns the grid is withheld (see ScaleMarginal), not fatal.
        found += [e for e in (grid.errors(grid.tilted(*m)) for m in moments) if e[2] < TOLERANCE]
        if np.max(found) < TOLERANCE:
            of_means, of_variances = _weight_errors(spectrum, grid, significant(grid))
            remote[:] = barely_finite & (of_variances[2] >= TOLERANCE)  # and so is a weight's
            found += [e[:, finite & ~remote].max(1, initial=0.0) for e in (of_means, of_variances)]
        return np.asarray(np.max(found, axis=0))

    grid, error = _converge(spectrum, scales, errors)
    kept = significant(grid)
    weight_sd, noise_sd = _sds(grid, kept)
    mass = np.exp(grid.log_mass[kept])
    coarse = mass * np.outer(grid.axes[0].coarse, grid.axes[1].coarse)[kept]
    margins = {
        which: (grid.axes[index], np.logaddexp.reduce(grid.log_mass, axis=1 - index))
        for index, which in enumerate(_SCALES)
        if which in free
    }
    mass /= mass.sum()
    return Mixture(weight_sd, noise_sd, mass, coarse, grid.log_total, error, margins, remote)


def log_posterior(
    spectrum: Spectrum, scales: dict[str, Scale], log_weight: Array, log_noise: Array
) -> Array:
    """The log of evidence × hyperpriors, as a density over the log sds."""
    height = log_evidence(spectrum, np.exp(log_weight), np.exp(log_noise))
    for which, log_sd in zip(_SCALES, (log_weight, log_noise), strict=True):
        if isinstance(scale := scales.get(which), Hyperprior):
            with np.errstate(over="ignore"):
                height = height + scale.log_density(log_sd)
    return np.maximum(height, -1e300)


def _converge(
    spectrum: Spectrum, scales: dict[str, Scale], errors: Callable[[_Grid], Array]
) -> tuple[_Grid, float]:
    windows = [
        Window(*scale.log_sd_bounds) if isinstance(scale, Hyperprior) else Window()
        for scale in map(scales.get, _SCALES)
    ]

    def surface(*free: Array) -> Array:
        """The log posterior as a density over the windows' lines."""
        log_sds, jacobian = list(free), np.zeros(())
        for index, window in enumerate(windows):
            if window != Window():
                log_sds[index] = window.log_sd(free[index])
                jacobian = jacobian + window.log_slope(free[index])
        return log_posterior(spectrum, scales, *log_sds) + jacobian

    axes = _first_axes(surface, spectrum, scales, windows)
    while len(axes[0].log_sd) * len(axes[1].log_sd) <= _MAX_NODES:
        weight, noise = axes
        log_mass = surface(weight.free[:, None], noise.free)
        top = log_mass.max()
        log_mass = log_mass - top + weight.log_width[:, None] + noise.log_width
        log_sum = math.log(np.exp(log_mass).sum())
        grid = _Grid(axes, log_mass - log_sum, float(top + log_sum))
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
    surface: search.Surface, spectrum: Spectrum, scales: dict[str, Scale], windows: list[Window]
) -> list[Axis]:
    """Stretch the noise's axis around its modes, and then the weight's around those of its margin.

    In this order few noise sds are visited, which is what a sliced spectrum needs.
    """
    spans = search.log_spans(spectrum, scales)
    grids = [
        search.scan(window.covering(spans[which]), 0.5)
        for which, window in zip(_SCALES, windows, strict=True)
    ]
    held = [
        Axis.held_at(math.log(scale.sd) if scale.sd else -math.inf)
        if isinstance(scale := scales.get(which, Fixed(0.0)), Fixed)
        else None
        for which in _SCALES
    ]

    def at_best_weight(noise: Array) -> Array:
        if held[0]:
            return surface(held[0].free, noise)
        return surface(search.ridge(lambda v, u: surface(u, v), noise, grids[0]), noise)

    noise = held[1] or _stretched(at_best_weight, grids[1], windows[1])
    if held[0]:
        return [held[0], noise]
    scanned = surface(grids[0][:, None], noise.free) + noise.log_width
    matters = scanned.max(0) > scanned.max() - _FAR_BELOW

    def over_noise(weight: Array) -> Array:
        heights = surface(weight[..., None], noise.free[matters]) + noise.log_width[matters]
        return np.asarray(np.logaddexp.reduce(heights, axis=-1))

    return [_stretched(over_noise, grids[0], windows[0]), noise]


def _stretched(curve: search.Curve, grid: Array, window: Window) -> Axis:
    """An axis that is dense at every peak of the curve that carries any mass."""
    found = search.peaks(curve, grid)
    top = max(peak.height for peak in found)
    centres = np.array([peak.position for peak in found if peak.height > top - _FAR_BELOW])
    step = 0.01
    near = curve(centres[:, None] + [-step, 0, step])
    curvature = np.maximum(-np.diff(near, 2)[:, 0] / step**2, 1.0)
    return Axis.around(Stretch(centres, 4 / np.sqrt(curvature)), window)


def _sds(grid: _Grid, kept: np.ndarray) -> tuple[Array, Array]:
    weight, noise = np.nonzero(kept)
    return np.exp(grid.axes[0].log_sd[weight]), np.exp(grid.axes[1].log_sd[noise])


def _weight_errors(spectrum: Spectrum, grid: _Grid, kept: np.ndarray) -> tuple[Array, Array]:
    """How far each variant of the rule moves each coordinate's mean (in sds) and variance."""
    weight_sd, noise_sd = _sds(grid, kept)
    factors = [kept, *(np.outer(*variant) for variant in grid.variants())]
    rules = np.exp(grid.log_mass[kept]) * [factor[kept] for factor in factors]
    rules /= rules.sum(1, keepdims=True)
    top = np.argmax(rules[0])
    origin = Conditional(spectrum, weight_sd[top], noise_sd[top]).mean
    first, second = np.zeros((2, len(rules), spectrum.columns))
    for part in in_groups(spectrum, noise_sd):
        given = Conditional(spectrum, weight_sd[part], noise_sd[part])
        first += rules[:, part] @ (given.mean - origin)
        second += rules[:, part] @ (given.variance + (given.mean - origin) ** 2)
    variance = second - first**2
    unit = np.where(variance[0] > 0, variance[0], np.inf)
    return np.abs(first[1:] - first[0]) / np.sqrt(unit), np.abs(variance[1:] - variance[0]) / unit

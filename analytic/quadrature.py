"""Integrate over the log scales that have hyperpriors.

The rule is the trapezoid, whose error falls exponentially with the step on a smooth integrand.
Each axis is stretched around every mode, so that needles and long tails both get few nodes.
Dropping every other node of an axis gives the error estimate, and says which axis to refine.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from analytic import search
from analytic.axis import Axis, Stretch
from analytic.conditional import Conditional, in_blocks, log_evidence
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from analytic.spec.scales import Fixed, Hyperprior, Scale
from analytic.spectrum import Spectrum
from analytic.tails import Tails

TOLERANCE = 1e-7
MOMENT_POWERS = (1, 2, -2, -4)  # of an sd: its own mean and variance, and its precision's
_MAX_NODES = 3_000_000
_NEGLIGIBLE = 1e-14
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

    def errors(grid: _Grid) -> Array:
        found = [grid.errors(np.exp(grid.log_mass))]
        # A scale's moment whose tail outruns the grid is withheld (see ScaleMarginal), not fatal.
        found += [e for e in (grid.errors(grid.tilted(*m)) for m in moments) if e[2] < TOLERANCE]
        if np.max(found) < TOLERANCE:
            found.append(_weight_errors(spectrum, grid, significant(grid), ~tails.lacking(2)))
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
    return Mixture(weight_sd, noise_sd, mass / mass.sum(), coarse, grid.log_total, error, margins)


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
    surface = partial(log_posterior, spectrum, scales)
    axes = _first_axes(surface, spectrum, scales)
    while len(axes[0].log_sd) * len(axes[1].log_sd) <= _MAX_NODES:
        weight, noise = axes
        log_mass = surface(weight.log_sd[:, None], noise.log_sd)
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
    surface: search.Surface, spectrum: Spectrum, scales: dict[str, Scale]
) -> list[Axis]:
    """Find the modes, and stretch each integrated axis around all that carry any mass."""
    spans = search.log_spans(spectrum, scales)
    held = {}
    for index, which in enumerate(_SCALES):
        if isinstance(scale := scales.get(which, Fixed(0.0)), Fixed):
            held[index] = math.log(scale.sd) if scale.sd else -math.inf
    grids = [search.scan(spans[which], 0.5) for which in _SCALES]

    def stretched(index: int) -> Axis:
        facing = surface if index == 0 else lambda own, other: surface(other, own)

        def best_other(own: Array) -> Array:
            if held:
                return np.full(own.shape, held[1 - index])
            return search.ridge(facing, own, grids[1 - index])

        found = search.peaks(lambda own: facing(own, best_other(own)), grids[index])
        top = max(peak.height for peak in found)
        centres = np.array([peak.position for peak in found if peak.height > top - 50])
        step = 0.01
        near = facing(centres[:, None] + [-step, 0, step], best_other(centres)[:, None])
        curvature = np.maximum(-np.diff(near, 2)[:, 0] / step**2, 1.0)
        return Axis.around(Stretch(centres, 4 / np.sqrt(curvature)))

    return [Axis.held_at(held[index]) if index in held else stretched(index) for index in (0, 1)]


def _sds(grid: _Grid, kept: np.ndarray) -> tuple[Array, Array]:
    weight, noise = np.nonzero(kept)
    return np.exp(grid.axes[0].log_sd[weight]), np.exp(grid.axes[1].log_sd[noise])


def _weight_errors(spectrum: Spectrum, grid: _Grid, kept: np.ndarray, finite: np.ndarray) -> Array:
    """How far each variant of the rule moves the weights' means (in sds) and variances."""
    weight_sd, noise_sd = _sds(grid, kept)
    factors = [kept, *(np.outer(*variant) for variant in grid.variants())]
    rules = np.exp(grid.log_mass[kept]) * [factor[kept] for factor in factors]
    rules /= rules.sum(1, keepdims=True)
    top = np.argmax(rules[0])
    origin = Conditional(spectrum, weight_sd[top], noise_sd[top]).mean
    first, second = np.zeros((2, len(rules), spectrum.columns))
    for part in in_blocks(spectrum, len(weight_sd)):
        given = Conditional(spectrum, weight_sd[part], noise_sd[part])
        first += rules[:, part] @ (given.mean - origin)
        second += rules[:, part] @ (given.variance + (given.mean - origin) ** 2)
    variance = second - first**2
    judged = finite & (variance[0] > 0)
    first, variance = first[:, judged], variance[:, judged]
    shifts = [(first[1:] - first[0]) / np.sqrt(variance[0]), variance[1:] / variance[0] - 1]
    return np.asarray(np.abs(shifts).max(axis=(0, 2), initial=0.0))

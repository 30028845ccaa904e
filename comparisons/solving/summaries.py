"""Each variable's mean and sd over a cloud. One that may not exist is withheld."""

from dataclasses import dataclass

import numpy as np
import scipy

from analytic.spec.arrays import Array
from comparisons.solving.cloud import Cloud, Moments, Outputs
from comparisons.solving.integrand import tail_points

_ROUGHEST = 0.03  # in sds: a moment with a larger error is no answer
_BEYOND = (4.5, 5, 5.5, 6, 7, 8)  # sds of w
_DOMINANT = 0.02  # nor is one of which a single node holds so much more than its own mass


@dataclass(frozen=True, eq=False)
class Summary:
    """Of one variable's elements. A missing mean is NaN; an sd is infinite, or NaN if unknown."""

    mean: Array
    sd: Array
    error: float  # the largest of any that is given, in sds
    lacks_mean: bool  # some mean does not exist, rather than being out of reach
    is_pending: bool  # some moment is withheld that better nodes should give
    worst: (
        Array  # (K, 2): at each node, the terms of the roughest mean and of the roughest variance
    )


def of_cloud(cloud: Cloud, rng: np.random.Generator) -> dict[str, Summary]:
    outputs = cloud.outputs
    far = [_along(outputs, rays.followed, rng) for rays in outputs.integrand.rays]
    return {name: _summary(cloud, name, far, rng) for name in cloud.moments}


def _along(outputs: Outputs, theta: Array, rng: np.random.Generator) -> Moments:
    """Every θ gets the same normal points, so that chance does not look like growth."""
    solver = outputs.integrand.solver
    normals, parts = rng.normal(size=(16, len(solver.gaussian))), []
    theta = theta if len(theta) else outputs.integrand.modes[0].centre[None]
    for part in solver.batches(len(theta), 16 * outputs.size):
        given = solver.given(theta[part])
        parts.append(outputs.moments(given, solver.moved(given.points, normals @ given.root.mT)))
    return {
        name: (np.vstack([p[name][0] for p in parts]), np.vstack([p[name][1] for p in parts]))
        for name in outputs.is_affine
    }


@np.errstate(all="ignore")
def _summary(cloud: Cloud, name: str, far: list[Moments], rng: np.random.Generator) -> Summary:
    nodes, mass = cloud.nodes, cloud.nodes.mass
    is_finite = np.isfinite(np.add(*cloud.moments[name]))
    typical = rng.choice(len(mass), 400, p=mass)
    centre = np.median(cloud.moments[name][0][typical], axis=0)
    means = np.where(is_finite, cloud.moments[name][0], centre)
    variances = np.where(is_finite, cloud.moments[name][1], 0.0)
    mean = centre + mass @ (means - centre)
    squares = variances + (means - mean) ** 2
    sd = np.sqrt(mass @ squares)
    width = np.median(np.sqrt(variances + (means - centre) ** 2)[typical], axis=0)
    unseen = _unseen_variance(cloud, name, mean, rng)
    is_constant = np.sqrt(sd**2 + unseen) <= 1e-13 * np.abs(mean)
    width = np.where(is_constant, 1.0, np.where(width > 0, width, sd))

    def sizes(of_means: Array, of_variances: Array) -> Array:
        return np.asarray(np.hypot(np.hypot(of_means - centre, np.sqrt(of_variances)), width))

    def lacks(power: int) -> np.ndarray:
        pairs = zip(cloud.outputs.integrand.rays, far, strict=True)
        found = [rays.lacks_average(power * np.log(sizes(*at[name]))) for rays, at in pairs]
        return np.asarray(np.any([np.zeros(len(mean)), *found], axis=0))

    def is_dominated(power: int) -> np.ndarray:
        terms = mass[:, None] * (sizes(means, variances) / width) ** power
        return np.asarray(~(terms.max(0) / terms.sum(0) < _DOMINANT + 3 * mass.max()))

    sd_error = (nodes.error_of(squares) + unseen) / (2 * sd**2)
    no_mean = lacks(1) | (mass @ ~is_finite > 1e-12) | (_has_pole(cloud, name, rng) & ~is_constant)
    no_sd, lacks_mean = no_mean | lacks(2), bool(no_mean.any())
    is_rough = ~is_constant & (no_sd | is_dominated(2) | ~(sd_error < _ROUGHEST))
    mean_error = nodes.error_of(means) / np.where(is_rough | is_constant, width, sd)
    no_mean |= is_dominated(1) | ~(mean_error < _ROUGHEST)
    errors = np.append(mean_error[~no_mean], sd_error[~is_rough & ~is_constant & ~no_mean])
    # An average converges at the usual rate only if its own terms have a variance.
    is_tame = ~(no_sd | is_constant | lacks(4)) & (unseen < _ROUGHEST * sd**2)
    is_open = is_tame | ~(is_rough | is_constant)
    j = np.argmax(np.nan_to_num(sd_error) * is_open)
    worst = np.column_stack([(means[:, j] - mean[j]) / sd[j], (squares[:, j] / sd[j] ** 2 - 1) / 2])
    sd = np.select([no_sd, is_rough | no_mean, is_constant], [np.inf, np.nan, 0.0], sd)
    return Summary(
        np.where(no_mean, np.nan, mean), sd, float(errors.max(initial=0.0)), lacks_mean,
        bool((is_tame & is_rough).any()), worst if is_open[j] else np.zeros_like(worst),
    )  # fmt: skip


def _unseen_variance(cloud: Cloud, name: str, mean: Array, rng: np.random.Generator) -> Array:
    """About what lies farther out in w than the cloud reaches. A rare, vast value can be most."""
    integrand, found = cloud.outputs.integrand, np.zeros(len(mean))
    for distance in () if cloud.outputs.is_affine[name] else _BEYOND:
        points = tail_points(integrand.solver, integrand.modes[0].centre, rng, distance)[0]
        squares = np.nan_to_num((integrand.density.values(name, points) - mean) ** 2)
        found = np.maximum(found, scipy.special.ndtr(-distance) * squares.max(0))
    return found


def _has_pole(cloud: Cloud, name: str, rng: np.random.Generator) -> bool:
    """A ratio has no mean if its divisor can be 0, however seldom."""
    integrand = cloud.outputs.integrand
    if name in integrand.density.blocks:
        return False
    points = cloud.points[:: len(cloud.points) // 10_000 + 1]
    if len(integrand.solver.gaussian):
        points = np.vstack(
            [points, tail_points(integrand.solver, integrand.modes[0].centre, rng)[0]]
        )
    divisors = integrand.density.divisors(name, points)
    return any(((values > 0).any(0) & (values < 0).any(0)).any() for values in divisors)

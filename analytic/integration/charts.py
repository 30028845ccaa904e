"""Coordinates for a correlated term in which its posterior has no ridge.

A chart takes K points to the plain coordinates of the term's k effects: each log sd, and then the
atanh of each partial correlation. It also gives the log of its Jacobian.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from analytic.solvers.centring import Centring
from analytic.spec.arrays import Array

_SLIGHT = 0.9  # the share of a slope's columns that centring leaves, if there is no ridge


@dataclass(frozen=True)
class Elliptic:
    """For an intercept b₀ and a slope b₁ whose variable has the mean x̄.

    The sds A of b₀, B of x̄b₁ and C of b₀ + x̄b₁ are the sides of a triangle. The data pin C, and
    the priors pile up where A or B is 0. Elliptic coordinates about the base C straighten the first
    and spread out the second: A = C (p + 1 − q) and B = C (p + q), over log C, log p and logit q.
    """

    places: list[int]  # in θ, of the two log sds and the correlation's atanh
    mean: float

    @classmethod
    def of(cls, centring: Centring, places: list[int]) -> "Elliptic | None":
        """For the slope that is farthest from centred. `places` are those of the whole term."""
        shares = list(centring.shrinkage.values())
        slope = 1 + int(np.argmin(shares[1:]))
        mean = float(np.linalg.inv(centring.turn)[0, slope])
        own = [places[0], places[slope], places[len(shares) + slope - 1]]
        return cls(own, mean) if shares[slope] < _SLIGHT and mean else None

    def plain(self, theta: Array) -> tuple[Array, Array]:
        log_base, log_p, logit = theta[:, self.places].T
        log_q, log_rest = scipy.special.log_expit([logit, -logit])
        log_more, found = np.logaddexp(0, log_p), theta.copy()
        found[:, self.places] = np.column_stack([
            log_base + np.logaddexp(log_p, log_rest),
            log_base + np.logaddexp(log_p, log_q) - math.log(abs(self.mean)),
            np.sign(self.mean) * (log_q + log_rest - log_p - log_more) / 2,
        ])  # fmt: skip
        return found, -math.log(2) - log_more

    def charted(self, plain: Array) -> Array:
        """The one point that `plain` takes to this one."""
        log_a, log_slope, z = plain[self.places]
        a, b, found = math.exp(log_a), math.exp(log_slope) * abs(self.mean), plain.copy()
        above, below = a * b * scipy.special.expit(2 * np.sign(self.mean) * np.array([z, -z]))
        square = (a - b) ** 2 + 4 * above
        p = 2 * below / (square + (a + b) * math.sqrt(square))
        least = 2 * above / (square + abs(a - b) * math.sqrt(square))
        logit = math.copysign(scipy.special.logit(least), b - a)
        found[self.places] = math.log(square) / 2, math.log(p), logit
        return found

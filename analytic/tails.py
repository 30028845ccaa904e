"""Which integrals over the scales exist. No finite grid can tell, but the tails' powers can.

Far out, the log posterior of (log weight sd, log noise sd) is piecewise linear, with its creases
along the rays below. An integral exists exactly when its integrand falls along every one of them.
"""

import math

import numpy as np

from analytic.spec.errors import InputError
from analytic.spec.scales import Hyperprior, Scale
from analytic.spectrum import Spectrum

type Ray = tuple[int, int]

_IMPROPER: dict[Ray, str] = {
    (1, 0): "too few shared columns hold down the weight sd. Give it a proper prior",
    (0, 1): "too few rows hold down the noise sd. Give it a proper prior",
    (1, 1): "too few rows hold down both scales. Give them proper priors",
    (-1, 0): (
        "its mass runs off to a weight sd of 0, which the data can never rule out. Give the weight "
        "scale a proper prior, or put Flat on the sd"
    ),
    (0, -1): (
        "the columns fit the targets exactly, so its mass runs off to a noise sd of 0. "
        "Give a noise sd (--noise-sd, or noise_sd= in Python)"
    ),
    (-1, -1): (
        "the targets are fitted exactly without the shared columns, so its mass runs off to "
        "scales of 0. Give a noise sd (--noise-sd, or noise_sd= in Python)"
    ),
}


class Tails:
    def __init__(self, spectrum: Spectrum, scales: dict[str, Scale]) -> None:
        self._spectrum = spectrum
        rows = spectrum.free_rows
        evidence: dict[Ray, float] = {
            (1, 0): spectrum.shared.rank,
            (0, 1): rows,
            (1, 1): rows,
            (-1, 0): 0,
            (0, -1): math.inf if spectrum.residual_squares else -spectrum.residual_rows,
            (-1, -1): spectrum.own.rank - rows if spectrum.fits_without_shared else math.inf,
        }
        pair = scales.get("weight"), scales["noise"]
        self._decay: dict[Ray, float] = {}
        for ray, decay in evidence.items():
            moving = [(scale, step) for scale, step in zip(pair, ray, strict=True) if step]
            priors = [scale.decay(step) for scale, step in moving if isinstance(scale, Hyperprior)]
            if len(priors) == len(moving):
                self._decay[ray] = decay + sum(priors)

    def require_proper(self) -> None:
        for ray, decay in self._decay.items():
            if decay <= 0:
                raise InputError(f"The posterior is improper: {_IMPROPER[ray]}.")

    def has_moment(self, which: str, power: float) -> bool:
        """Whether E[sd^power] exists, for the "weight" or the "noise" sd."""
        axis = int(which == "noise")
        return all(decay > power * ray[axis] for ray, decay in self._decay.items())

    def lacking(self, order: float) -> np.ndarray:
        """Which of the spectrum's coordinates have no moment of this order.

        A coordinate's sd grows along a ray when nothing but the growing scales holds it.
        """
        weight, noise, both = (
            self._decay.get(ray, math.inf) <= order for ray in ((1, 0), (0, 1), (1, 1))
        )
        spectrum = self._spectrum
        by_part = np.repeat([False, False, weight, False, noise or both], spectrum.part_sizes)
        return np.asarray(by_part | (spectrum.is_shared & both))

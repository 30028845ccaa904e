"""Quadrature nodes along one log scale: dense at each mode, and ever sparser away from them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.spec.arrays import Array

# Log units beyond the outermost modes. More would overflow the variances.
_REACH = 100.0


@dataclass(frozen=True, eq=False)
class Stretch:
    """The smooth map position = Σ asinh((log sd − centre) / width), in which nodes are even."""

    centres: Array
    widths: Array

    def position(self, log_sd: Array) -> Array:
        return np.asarray(np.arcsinh((log_sd[..., None] - self.centres) / self.widths).sum(-1))

    def slope(self, log_sd: Array) -> Array:
        return np.asarray((1 / np.hypot(log_sd[..., None] - self.centres, self.widths)).sum(-1))

    def log_sd(self, position: Array) -> Array:
        # Each mode alone has a closed-form inverse, and the sum's lies between theirs.
        alone = self.centres + self.widths * np.sinh(position[..., None] / len(self.centres))
        low, high = alone.min(-1), alone.max(-1)
        for _ in range(64 if len(self.centres) > 1 else 0):
            middle = (low + high) / 2
            below = self.position(middle) < position
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.asarray((low + high) / 2)


@dataclass(frozen=True, eq=False)
class Axis:
    stretch: Stretch
    step: float
    positions: Array

    @classmethod
    def around(cls, stretch: Stretch, step: float = 0.125) -> "Axis":
        ends = np.array([stretch.centres.min() - _REACH, stretch.centres.max() + _REACH])
        low, high = stretch.position(ends) / step
        return cls(stretch, step, step * np.arange(math.ceil(low), math.floor(high) + 1))

    @classmethod
    def held_at(cls, log_sd: float) -> "Axis":
        """The single node, of weight 1, of a scale that is not integrated."""
        return cls(Stretch(np.array([log_sd]), np.ones(1)), 1.0, np.zeros(1))

    def halved(self) -> "Axis":
        return self.around(self.stretch, self.step / 2)

    @property
    def _is_held(self) -> bool:
        return len(self.positions) == 1

    @cached_property
    def log_sd(self) -> Array:
        return self.stretch.log_sd(self.positions)

    @property
    def log_width(self) -> Array:
        return np.zeros(1) if self._is_held else np.log(self.step / self.stretch.slope(self.log_sd))

    @property
    def coarse(self) -> Array:
        """Factors on the nodes' weights that give the rule at twice the step."""
        return np.ones(1) if self._is_held else np.resize([0.0, 2.0], len(self.positions))

    @property
    def inner(self) -> Array:
        """Factors that leave out the last quarter of the reach, to see if the tails were cut."""
        if self._is_held:
            return np.ones(1)
        nearest = np.clip(self.log_sd, self.stretch.centres.min(), self.stretch.centres.max())
        return np.where(np.abs(self.log_sd - nearest) < 0.75 * _REACH, 1.0, 0.0)

"""The exact predictive distribution at new rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from analytic.conditional import Conditional, in_groups
from analytic.marginals import GaussianMixture, Marginal
from analytic.quadrature import Mixture
from analytic.spec.arrays import MOST_COPIED, Array, blocks
from analytic.spec.errors import InputError
from analytic.spectrum import Spectrum


@dataclass(frozen=True, eq=False)
class Prediction:
    """m(x) and s²(x) (PRML 3.58, 3.59), with the variance split by its source."""

    mean: Array
    var: Array
    curve_var: Array  # of wᵀφ(x): var less the noise
    noise_var: Array
    weights_var: Array  # from not knowing the weights, given the scales
    scales_var: Array  # from the mean's dependence on the scales; 0 unless they are integrated out
    notes: tuple[str, ...]
    _design: Array = field(repr=False)
    _row_sd: Array = field(repr=False)
    _spectrum: Spectrum = field(repr=False)
    _mixture: Mixture = field(repr=False)

    def marginals(self, *, noise: bool = True) -> Iterator[Marginal]:
        """Row by row, the distribution of a new observation or, without noise, of the curve."""
        spectrum, mixture = self._spectrum, self._mixture
        sd = np.sqrt(self.var if noise else self.curve_var)
        for rows in blocks(len(self.mean), len(mixture.mass)):
            design = self._design[rows]
            means, variances = np.empty((2, len(mixture.mass), len(design)))
            for part in in_groups(spectrum, mixture.noise_sd):
                given = Conditional(spectrum, mixture.weight_sd[part], mixture.noise_sd[part])
                means[part], variances[part] = given.along(design @ spectrum.loadings)
            means += design @ spectrum.offset
            if self._design.size > MOST_COPIED:
                self._require_unchanged(rows, mixture.mass @ means)
            if noise:
                variances += np.outer(mixture.noise_sd, self._row_sd[rows]) ** 2
            for index, moments in enumerate(zip(self.mean[rows], sd[rows], strict=True)):
                sds = np.sqrt(variances[:, index])
                yield GaussianMixture(mixture.mass, means[:, index].copy(), sds, moments)

    def _require_unchanged(self, rows: slice, mean: Array) -> None:
        slack = 1e-6 * np.sqrt(self.var[rows]) + 1e-9 * np.abs(mean)
        if (np.abs(mean - self.mean[rows]) > slack).any() or not np.isfinite(mean).all():
            raise InputError(
                "The new design's array was changed after the prediction. One so large is not "
                "copied: predict again, or at design.copy()."
            )

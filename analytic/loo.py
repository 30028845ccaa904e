"""Exact leave-one-out predictions, without refitting except where the quadrature needs it."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic.conditional import Conditional, in_blocks
from analytic.posterior import Posterior, as_posterior, fit
from analytic.quadrature import Mixture
from analytic.spec.arrays import Array, blocks, read_only
from analytic.spec.errors import InputError
from analytic.spec.model import Model
from analytic.spec.rows import RowSummary
from analytic.spectrum import Spectrum


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    """Each row, as predicted from the others. NaN where the others leave the posterior improper."""

    log_density: Array  # log p(tₙ | the other rows)
    pit: Array  # P(a new observation ≤ tₙ | the other rows)

    @property
    def elpd(self) -> float:
        return float(self.log_density.sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd` as an estimate for other data like these."""
        return math.sqrt(len(self.log_density) * self.log_density.var())

    def __repr__(self) -> str:
        return f"LeaveOneOut({len(self.pit):,} rows, elpd={self.elpd:.6g}, se={self.se:.3g})"


def leave_one_out(exact: Posterior | Model, rows: ArrayLike | None = None) -> LeaveOneOut:
    """Leave out each row in turn, or only those at the positions `rows`.

    Integrated scales are integrated again without the row. Estimated scales and default
    hyperpriors keep the values that all the rows gave.
    """
    exact = as_posterior(exact, "leave_one_out")
    model, mixture = exact.model.with_scales(**exact._scales), exact._mixture
    data, summary = model.rows, model.summary
    chosen = _positions(rows, len(data))
    basis, factor = scipy.linalg.qr(data.standardised(), mode="economic", overwrite_a=True)
    refactored = model.with_rows(RowSummary(factor, summary.count, summary.log_row_sd))
    spectrum = Spectrum(refactored, for_search=len(mixture.mass) > 1)

    log_density, pit = np.empty((2, len(chosen)))
    doubtful = np.zeros(len(chosen), dtype=bool)
    for part in blocks(len(chosen), len(mixture.mass) + spectrum.columns):
        score, precision = _given_scales(spectrum, mixture, basis[chosen[part]])
        log_density[part], pit[part], doubtful[part] = _over_scales(mixture, score, precision)
    log_density -= np.log(data.relative_sd[chosen])
    for index in np.flatnonzero(doubtful):
        log_density[index], pit[index] = _refit(model, chosen[index], mixture.log_evidence)
    return LeaveOneOut(read_only(log_density), read_only(pit))


def _positions(rows: ArrayLike | None, count: int) -> np.ndarray:
    try:
        return np.arange(count)[slice(None) if rows is None else np.ravel(rows)]
    except (IndexError, ValueError) as error:
        raise InputError(f"rows must be positions among the {count:,} rows: {error}.") from error


def _given_scales(spectrum: Spectrum, mixture: Mixture, basis: Array) -> tuple[Array, Array]:
    """Each row's z-score and precision under the other rows, at each node.

    With C the targets' covariance, the precision is (C⁻¹)ₙₙ and the residual is (C⁻¹t)ₙ over it.
    The usual 1 − leverage would cancel when the fit is nearly exact.
    """
    informed, rest = np.hsplit(spectrum.rotate_rows(basis), [len(spectrum.projected)])
    outside = (rest**2).sum(1) + np.maximum(1 - (basis**2).sum(1), 0)
    outside[outside < 1e-13] = 0.0
    residual = np.where(outside > 0, rest @ spectrum.residual, 0.0)
    pull, precision = np.empty((2, len(mixture.mass), len(basis)))
    for part in in_blocks(spectrum, len(mixture.mass)):
        given = Conditional(spectrum, mixture.weight_sd[part], mixture.noise_sd[part])
        inverse, beta = 1 / given.row_variance, given.noise_sd**-2
        pull[part] = (given.unexplained * inverse) @ informed.T + beta * residual
        precision[part] = inverse @ informed.T**2 + beta * outside
        for root in np.moveaxis(given.minor_root, 2, 0):
            precision[part] -= ((inverse * (root @ spectrum.coupling.T)) @ informed.T) ** 2
    precision[:, (informed**2).sum(1) + outside < 1e-13] = np.nan  # a flat column needs this row
    with np.errstate(invalid="ignore", divide="ignore"):
        return pull / np.sqrt(precision), precision


def _over_scales(
    mixture: Mixture, score: Array, precision: Array
) -> tuple[Array, Array, np.ndarray]:
    """Dividing a node's mass by a row's density there takes that row out of the posterior."""
    with np.errstate(invalid="ignore", divide="ignore"):
        surprise = (score**2 + np.log(2 * np.pi / precision)) / 2
        top = surprise.max(0)
        inverse = np.exp(surprise - top)
    total = mixture.mass @ inverse
    pit = mixture.mass @ (inverse * scipy.special.ndtr(score)) / total
    # The nodes were placed for all the rows. Without an outlier, the mass may lie elsewhere.
    fringe = (mixture.mass * (mixture.mass < 1e-12)) @ inverse / total
    uneven = np.abs(mixture.coarse_mass @ inverse / total - 1)
    doubtful = ~((fringe < 1e-7) & (uneven < 1e-4)) & (len(mixture.mass) > 1)
    return -top - np.log(total), pit, doubtful


def _refit(model: Model, row: int, log_evidence: float) -> tuple[float, float]:
    data = model.rows
    if len(data) == 1:
        return log_evidence, math.nan
    try:
        others = fit(model.with_rows(data[np.arange(len(data)) != row]))
    except InputError:
        return math.nan, math.nan
    [marginal] = others.predict(data.design[[row]], data.relative_sd[[row]]).marginals()
    return log_evidence - others.log_evidence, float(marginal.cdf(data.targets[row]))

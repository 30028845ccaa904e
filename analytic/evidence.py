"""The maxima of the evidence over the estimated scales, wherever EM might start."""

import math
from dataclasses import dataclass

import numpy as np

from analytic import search
from analytic.conditional import Conditional, log_evidence
from analytic.quadrature import log_marginal_evidence
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from analytic.spec.scales import Estimate, Fixed, Hyperprior, Scale
from analytic.spectrum import Spectrum

# Each singular value shapes the evidence over about one unit of a log scale.
_STEP = 0.125


@dataclass(frozen=True)
class Maximum:
    """A local maximum of the evidence.

    An sd of 0 is the limit of an infinite precision, and None is a scale that was not estimated.
    """

    log_evidence: float
    weight_sd: float | None = None
    noise_sd: float | None = None
    is_ridge: bool = False  # every ratio of the two scales does as well

    @property
    def is_limit(self) -> bool:
        return 0 in (self.weight_sd, self.noise_sd)


def maxima(spectrum: Spectrum, scales: dict[str, Scale]) -> tuple[Maximum, ...]:
    """Every local maximum, the highest first. There is none if no scale is estimated."""
    estimated = [which for which, scale in scales.items() if isinstance(scale, Estimate)]
    if not estimated:
        return ()
    if "noise" in estimated and spectrum.free_rows == 0:
        raise InputError(
            "The noise scale cannot be estimated: the columns with flat priors use up all "
            f"{spectrum.count} rows. Fix the noise sd, or add rows."
        )
    if len(estimated) == 1:
        found = _over_one(spectrum, scales, estimated[0])
    elif spectrum.own.rank:
        found = _over_both(spectrum, scales)
    else:
        found = _over_ratio(spectrum)
    return tuple(sorted(found, key=lambda maximum: -maximum.log_evidence))


def _maximum(
    spectrum: Spectrum, height: float, weight_sd: float | None, noise_sd: float | None
) -> Maximum:
    """Without noise, the density is infinite if the targets lie in fewer dimensions than rows."""
    dimensions = spectrum.own.rank if weight_sd == 0 else len(spectrum.projected)
    unbounded = noise_sd == 0 and dimensions < spectrum.free_rows
    return Maximum(math.inf if unbounded else float(height), weight_sd, noise_sd)


def _sd(peak: search.Peak) -> float:
    if peak.end > 0:
        raise InputError("The evidence's maximum is out of numerical reach. Rescale the columns.")
    return 0.0 if peak.end else math.exp(peak.position)


def _over_ratio(spectrum: Spectrum) -> list[Maximum]:
    """Given weight sd / noise sd, the best noise sd is closed form, so one dimension is left."""
    if spectrum.size == 0:
        return [Maximum(math.inf, 0.0, 0.0)]
    rows = spectrum.free_rows

    def best(log_ratio: Array) -> tuple[Array, Array]:
        ratio = np.exp(log_ratio)
        log_det, squares = Conditional(spectrum, ratio, np.ones_like(ratio)).evidence_terms()
        height = spectrum.log_constant - (log_det + rows * (np.log(squares / rows) + 1)) / 2
        return height.reshape(ratio.shape), np.sqrt(squares / rows)

    values = spectrum.shared.values if spectrum.shared.rank else np.ones(1)
    signal_to_noise = spectrum.size / math.sqrt(spectrum.residual_squares / rows or math.inf)
    span = math.log(1e-7 / values[0]), math.log(max(1e8, 100 * signal_to_noise) / values[-1])
    found = search.peaks(lambda log_ratio: best(log_ratio)[0], search.scan(span, _STEP))
    if not found:
        height, noise_sd = best(-np.log(values[:1]))
        weight_sd = float(noise_sd[0] / values[0])
        return [Maximum(float(height[0]), weight_sd, float(noise_sd[0]), is_ridge=True)]

    def sds(peak: search.Peak) -> tuple[float, float]:
        if peak.end > 0:  # without noise the weights are known, and their sd is their own rms
            return math.sqrt(np.mean((spectrum.projected / values) ** 2)), 0.0
        noise_sd = best(np.array([peak.position]))[1].item()
        return noise_sd * _sd(peak), noise_sd

    return [_maximum(spectrum, peak.height, *sds(peak)) for peak in found]


def _over_one(spectrum: Spectrum, scales: dict[str, Scale], which: str) -> list[Maximum]:
    other = scales.get("noise" if which == "weight" else "weight", Fixed(0.0))

    def height(log_sd: Array) -> Array:
        sd = np.exp(log_sd)
        if isinstance(other, Fixed):
            return log_evidence(
                spectrum, *((sd, other.sd) if which == "weight" else (other.sd, sd))
            )
        each = [log_marginal_evidence(spectrum, {**scales, which: Fixed(one)}) for one in sd.flat]
        return np.reshape(each, sd.shape)

    step = 2 * _STEP if isinstance(other, Hyperprior) else _STEP
    found = search.peaks(height, search.scan(search.log_spans(spectrum, scales)[which], step))
    if not found:
        raise _uninformed(which)
    if which == "weight":
        return [_maximum(spectrum, peak.height, _sd(peak), None) for peak in found]
    return [_maximum(spectrum, peak.height, None, _sd(peak)) for peak in found]


def _over_both(spectrum: Spectrum, scales: dict[str, Scale]) -> list[Maximum]:
    """Own priors fix a unit, so the ratio is not enough: scan one scale, the other at its best.

    A sliced spectrum pays for each new noise sd, so there the noise is the one scanned.
    """
    outer, inner = ("noise", "weight") if spectrum.is_sliced else ("weight", "noise")
    spans = search.log_spans(spectrum, scales)
    inner_grid = search.scan(spans[inner], 2 * _STEP)

    def surface(log_outer: Array, log_inner: Array) -> Array:
        sds = {outer: np.exp(log_outer), inner: np.exp(log_inner)}
        return log_evidence(spectrum, sds["weight"], sds["noise"])

    def height(log_outer: Array) -> Array:
        return surface(log_outer, search.ridge(surface, log_outer, inner_grid))

    found = []
    for peak in search.peaks(height, search.scan(spans[outer], _STEP)):
        position = np.array([peak.position])
        at_zero = surface(position, inner_grid[:1])[0] >= peak.height - search.rounding(peak.height)
        best = 0.0 if at_zero else math.exp(search.ridge(surface, position, inner_grid)[0])
        sds = {outer: _sd(peak), inner: best}
        found.append(_maximum(spectrum, peak.height, sds["weight"], sds["noise"]))
    if not found:
        raise _uninformed(outer)
    return found


def _uninformed(which: str) -> InputError:
    return InputError(
        f"The {which} scale cannot be estimated, because the evidence does not depend on it. "
        "Fix it, or give it a hyperprior."
    )

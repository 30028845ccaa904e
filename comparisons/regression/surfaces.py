"""The evidence and the hyperposterior over the precisions, with the paths that climb the first."""

import math

import numpy as np

from analytic import EMResult, Estimate, InputError, Posterior, em
from analytic.integration.grid import log_posterior
from analytic.spec.arrays import Array
from analytic.spec.blocks import NOISE, WEIGHT
from analytic.spec.scales import Fixed, Scale
from comparisons.run.figure_values import Path, Surface, Surfaces, grid, numbers

_SCALES = (WEIGHT, NOISE)  # the figures' two axes
_NODES = 61
_ITERATIONS = 500
_NEAR = 10  # the start is in view if it is within this many log units of the rest


def hyperparameters(estimated: Posterior | None, full: Posterior) -> Surfaces:
    model = full.model
    if not model.hyperpriors:
        raise InputError("The scales are given as numbers, so there is nothing to estimate.")
    if not model.scales.keys() <= set(_SCALES):
        raise InputError("It has axes for α and β alone, and the model has other scales.")
    scales = model.scales
    held = {
        w: -2 * math.log(s.sd) for w in _SCALES if isinstance(s := scales.get(w, Fixed(1.0)), Fixed)
    }
    peaks = np.array(
        [
            [*(held.get(w, _log_precision(m.sds.get(w))) for w in _SCALES), m.log_evidence]
            for m in (estimated.maxima if estimated else ())
        ]
    ).reshape(-1, 3)

    near, wide = [], []
    for index, which in enumerate(_SCALES):
        if which in held:
            near.append(np.array([held[which]]))
            wide.append(near[-1])
            continue
        bulk = np.log(full.scale_marginal(f"{which}_precision").ppf([0.0005, 0.9995]))
        marks = np.append(bulk, peaks[np.isfinite(peaks[:, index]), index])
        marks = np.append(marks, [0.0] if np.abs(marks).min() < _NEAR else [])
        margin = np.ptp(bulk) / 10  # a joint 99% region can reach past these quantiles
        near.append(np.linspace(bulk[0] - margin, bulk[1] + margin, _NODES))
        wide.append(np.linspace(marks.min() - 1, marks.max() + 1, _NODES))

    paths = {}
    if estimated:
        paths["EM"] = _path(em(estimated.model, max_iterations=_ITERATIONS))
        paths["MacKay"] = _path(em(estimated.model, method="mackay", max_iterations=_ITERATIONS))
    evidence = _surface(full, dict.fromkeys(scales, Estimate()), *wide)
    return Surfaces(evidence, _surface(full, scales, *near), paths, grid(peaks))


def _log_precision(sd: float | None) -> float:
    return -2 * math.log(sd) if sd else math.inf


def _surface(
    fit: Posterior, scales: dict[str, Scale], log_alpha: Array, log_beta: Array
) -> Surface:
    """The evidence, times the hyperpriors among these scales."""
    log_sds = {WEIGHT: -log_alpha[:, None] / 2, NOISE: -log_beta[None] / 2}
    heights = log_posterior(fit.solver, scales, {name: log_sds[name] for name in scales})
    return Surface(numbers(log_alpha), numbers(log_beta), grid(heights))


def _path(result: EMResult) -> Path:
    steps = [(s.weight_precision or 1.0, s.noise_precision, s.log_evidence) for s in result.history]
    alpha, beta, log_evidence = np.transpose(steps)
    log_alpha, log_beta = numbers(np.log(alpha)), numbers(np.log(beta))
    return Path(log_alpha, log_beta, numbers(log_evidence), len(steps) - 1, result.converged)

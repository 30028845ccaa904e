"""EM and MacKay's update for α and β, as plain iterations. `fit` finds the global maximum."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from analytic.conditional import Conditional
from analytic.spec.arrays import as_count, as_floats, as_number
from analytic.spec.errors import InputError
from analytic.spec.model import Model, as_model
from analytic.spec.scales import Fixed
from analytic.spectrum import Spectrum

_RUNAWAY = 1e130


@dataclass(frozen=True)
class Step:
    """The precisions at one iteration, and the E step taken there."""

    weight_precision: float | None  # None if no column shares it
    noise_precision: float
    log_evidence: float
    expected_weight_squares: float  # E[wᵀw], over the shared columns
    expected_residual_squares: float  # E‖t − Φw‖²


@dataclass(frozen=True)
class EMResult:
    weight_precision: float | None
    noise_precision: float
    log_evidence: float
    converged: bool
    message: str
    history: tuple[Step, ...] = field(repr=False)  # the start, then one entry for each update


def em(
    model: Model,
    start: tuple[float, float] = (1.0, 1.0),
    method: Literal["em", "mackay"] = "em",
    *,
    max_iterations: int = 10_000,
    tolerance: float = 1e-10,
) -> EMResult:
    """Climb the evidence from `start` = (α, β), to a local maximum. A fixed scale stays fixed.

    "em" is PRML 9.62 and 9.63, and "mackay" is 3.92 and 3.95. The iteration has converged when
    MacKay's fixed-point equations hold to `tolerance`. A small step would not show that, since EM
    also crawls across plateaus.
    """
    model = as_model(model, "em")
    alpha, beta = _start(model, start, method)
    tolerance = as_number(tolerance, "The tolerance", positive=False)
    as_count(max_iterations, "max_iterations", least=0)
    spectrum = Spectrum(model)
    rows, shared, is_shared = spectrum.count, spectrum.shared_count, spectrum.is_shared
    free = np.array([which in model.estimated for which in ("weight", "noise")])
    history: list[Step] = []
    while True:
        given = Conditional(spectrum, alpha**-0.5, beta**-0.5)
        mean_squares, misfit = (given.mean[0, is_shared] ** 2).sum(), given.misfit[0]
        gamma_shared, gamma = (value[0] for value in given.determined())

        # E step. Tr S = (M − γ)/α and Tr(ΦSΦᵀ) = γ/β.
        weight_squares = mean_squares + given.variance[0, is_shared].sum()
        residual_squares = misfit + gamma / beta
        found = (beta, given.log_evidence[0], weight_squares, residual_squares)
        history.append(Step(float(alpha) if shared else None, *map(float, found)))

        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            m_step = np.array([shared / weight_squares, rows / residual_squares])
            mackay = np.array([gamma_shared / mean_squares, (rows - gamma) / misfit])
            gap = np.abs(mackay / [alpha, beta] - 1)[free].max(initial=0.0)
        updated = np.where(free, m_step if method == "em" else mackay, [alpha, beta])
        runaway = ~((updated > 0) & (updated < _RUNAWAY))
        if gap <= tolerance or runaway.any() or len(history) > max_iterations:
            break
        alpha, beta = updated

    last, converged = history[-1], bool(gap <= tolerance)
    if converged:
        message = f"Converged after {len(history) - 1:,} iterations."
    elif runaway.any():
        message = f"Did not converge: {'α' if runaway[0] else 'β'} grows without bound."
    else:
        message = (
            f"Did not converge in {max_iterations:,} iterations. It may be crawling towards an "
            "infinite precision; `fit` recognises such limits."
        )
    return EMResult(
        last.weight_precision, last.noise_precision, last.log_evidence,
        converged, message, tuple(history),
    )  # fmt: skip


def _start(model: Model, start: tuple[float, float], method: str) -> tuple[float, float]:
    if not isinstance(method, str) or method not in ("em", "mackay"):
        raise InputError(f"The method must be 'em' or 'mackay', not {method!r}.")
    for which in model.hyperpriors:
        raise InputError(f"EM estimates scales, but the {which} scale has a hyperprior. Remove it.")
    if as_floats(start, "start").shape != (2,):
        raise InputError(f"start must be (weight precision, noise precision), not {start!r}.")
    alpha, beta = (
        scale.sd**-2
        if isinstance(scale := model.scales.get(which), Fixed)
        else as_number(value, f"The starting {which} precision")
        for which, value in zip(("weight", "noise"), start, strict=True)
    )
    return alpha, beta

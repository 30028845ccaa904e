"""EM and MacKay's update, as plain iterations. `fit` finds the global maximum."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from analytic import solvers
from analytic.spec.arrays import Array, as_count, as_floats, as_number
from analytic.spec.blocks import NOISE, WEIGHT
from analytic.spec.errors import InputError
from analytic.spec.model import Model, as_model
from analytic.spec.scales import Fixed, symbol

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
    """Where `em` stopped: α (None if no column shares it), β and the log evidence there."""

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

    It returns the last precisions, and each step in `.history`. The method "em" repeats
    `closed_form.em_step` (PRML 9.63), and "mackay" repeats `mackay_step` (3.92 and 3.95). The
    iteration has converged when MacKay's fixed-point equations hold to `tolerance`. A small step
    would not show that, since EM also crawls across plateaus.
    """
    model = as_model(model, "em")
    if not isinstance(method, str) or method not in ("em", "mackay"):
        raise InputError(f"The method must be 'em' or 'mackay', not {method!r}.")
    for which in model.hyperpriors:
        raise InputError(f"EM estimates scales, but the {which} scale has a hyperprior. Remove it.")
    if as_floats(start, "start").shape != (2,):
        raise InputError(f"start must be (weight precision, noise precision), not {start!r}.")
    tolerance = as_number(tolerance, "The tolerance", positive=False)
    as_count(max_iterations, "max_iterations", least=0)
    return climb(
        model, dict(zip((WEIGHT, NOISE), start, strict=True)), method, max_iterations, tolerance
    )


def climb(
    model: Model, start: dict[str, float], method: str, max_iterations: int, tolerance: float
) -> EMResult:
    """`em` for any model, from a precision for each scale by its name. One left out starts at 1."""
    precisions = _start(model, start)
    solver, names = solvers.solver_for(model), list(model.scales)
    frame, blocks = (
        solver.frame,
        {name: np.r_[*solver.frame.scaled_by(name)] for name in names[:-1]},
    )
    counts = np.array([*map(len, blocks.values()), frame.count])
    free = np.isin(names, model.estimated)
    history: list[Step] = []
    while True:
        # Each array holds a value for each scaled block, and then one for the noise.
        given = solver.given(dict(zip(names, precisions**-0.5, strict=True)))
        determined = {name: value[0] for name, value in given.determined().items()}
        gamma = sum(determined.values()) + frame.flat_count
        effective = np.array([*(determined[name] for name in blocks), frame.count - gamma])
        squares = np.array(
            [*((given.mean[0, m] ** 2).sum() for m in blocks.values()), *given.misfit]
        )

        # The E step adds Tr S to mᵀm, and Tr(ΦSΦᵀ) = γ/β to the misfit.
        traces = [*(given.variance[0, m].sum() for m in blocks.values()), gamma / precisions[-1]]
        history.append(
            _step(names, precisions, given.log_evidence[0], expected := squares + traces)
        )
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            m_step, mackay = counts / expected, effective / squares
            gap = np.abs(mackay / precisions - 1)[free].max(initial=0.0)
        updated = np.where(free, m_step if method == "em" else mackay, precisions)
        runaway = ~((updated > 0) & (updated < _RUNAWAY))
        if gap <= tolerance or runaway.any() or len(history) > max_iterations:
            break
        precisions = updated

    last, converged = history[-1], bool(gap <= tolerance)
    if converged:
        message = f"Converged after {len(history) - 1:,} iterations."
    elif runaway.any():
        message = f"Did not converge: {symbol(names[runaway.argmax()])} grows without bound."
    else:
        message = (
            f"Did not converge in {max_iterations:,} iterations. It may be crawling towards an "
            "infinite precision; `fit` recognises such limits."
        )
    return EMResult(
        last.weight_precision, last.noise_precision, last.log_evidence,
        converged, message, tuple(history),
    )  # fmt: skip


def _start(model: Model, start: dict[str, float]) -> Array:
    return np.array(
        [
            scale.sd**-2
            if isinstance(scale, Fixed)
            else as_number(start.get(name, 1.0), f"The starting {name} precision")
            for name, scale in model.scales.items()
        ]
    )


def _step(names: list[str], precisions: Array, log_evidence: float, expected: Array) -> Step:
    at, squares = (dict(zip(names, v.tolist(), strict=True)) for v in (precisions, expected))
    return Step(
        at.get(WEIGHT), at[NOISE], float(log_evidence), squares.get(WEIGHT, 0.0), squares[NOISE]
    )

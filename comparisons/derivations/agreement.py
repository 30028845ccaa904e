"""Whether one array of a user's numbers is the exact one, to the digits that it was given with."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analytic.spec.arrays import Array
from comparisons.derivations import slips
from comparisons.derivations.derivation import OUTPUTS, Derivation
from comparisons.derivations.examples import Example
from comparisons.derivations.slips import Slip
from comparisons.derivations.validation import Outcome
from comparisons.derivations.written import FULL_PRECISION, NEAR, WrittenNumbers
from comparisons.text import apart, rounded_up

_FORMULAS = {symbol: formula for formula, outputs in OUTPUTS.items() for symbol in outputs}
_TELLING = 0.01  # a slip is named only if it leaves less than this share of the error unexplained


@dataclass(frozen=True, eq=False)
class Exact:
    name: str
    values: Array
    unit: Array  # the change in each that counts as one sd
    slack: Array  # how far from each a right computation may be, before it is rounded
    columns: Sequence[str]
    root: Array  # of the weights' covariance
    problem: Example | None  # the model and its rows, if the slips can be tried on them


def judged(written: WrittenNumbers, exact: Exact, by_program: bool) -> Outcome:
    """`by_program` says that short numbers need not be rounded ones: 0.04 may be just 1/β."""
    name = exact.name
    if not (np.isfinite(exact.values + exact.unit) & (exact.unit > 0)).all():
        said = f"{name} cannot be judged: here the exact value or its sd is infinite or 0."
        return Outcome(name, "inconclusive", said)
    if count := (~np.isfinite(written.values)).sum():
        return Outcome(name, "fail", f"{name} has missing, NaN or infinite values: {count:,}.")
    gap = np.abs(written.values - exact.values)
    if (is_off := gap > _allowed(written.own, exact)).any():
        found = _wrong(written, exact, gap * is_off)
        if _is_reordered(written, exact):
            what = "columns" if name in ("mean", "cov") else "rows"
            said = f"{found.sentence} The numbers are right, but the {what} are in another order."
            return dataclasses.replace(found, sentence=said)
        return _with_slips(found, _slips(written.values, written.own, exact))
    # Text at full precision, or in floats, is not rounded if a slip gives it to the last digit.
    if by_program and (gap > 10 * FULL_PRECISION * exact.unit).any():
        named = _slips(written.values, 0 * gap, exact, share=1e-5)
        if named:
            return _with_slips(_wrong(written, exact, gap), named)
    return _agreeing(written, exact, gap)


def _allowed(half_units: Array, exact: Exact) -> Array:
    return half_units * (1 + 1e-6) + exact.slack


def _agreeing(written: WrittenNumbers, exact: Exact, gap: Array) -> Outcome:
    """Each number counts at the finest of its readings under which it agrees."""
    name, error = exact.name, float((gap / exact.unit).max())
    together = _joint_error(written.values - exact.values, exact)
    rounding = np.where(gap <= _allowed(written.shared, exact), written.shared, written.own)
    hidden = float((rounding / exact.unit).max()) if error > FULL_PRECISION else 0.0
    if hidden > NEAR:
        said = (
            f"{name} agrees to the digits given, but those could hide an error of {hidden:.2g} sd, "
            f"and a pass needs {NEAR:g} or less."
        )
    elif error > NEAR:
        said = (
            f"{name} is {error:.2g} sd off. That may come from inverting an ill-conditioned "
            "matrix, or from a rounded α or β, and not from your formula."
        )
    elif together > NEAR:
        said = (
            f"Each number of {name} is within {NEAR:g} sd, but the weights are so correlated that "
            f"a combination of them is {together:.2g} sd off, which predictions will show."
        )
    else:
        within = rounded_up(max(hidden, error))
        said = f"{name} is right" + f", to within {within:g} sd" * (error > FULL_PRECISION)
        return Outcome(name, "pass", said + ".", error)
    return Outcome(name, "inconclusive", said, error)


def _joint_error(difference: Array, exact: Exact) -> float:
    """The largest error of any combination of the weights, in its own sds."""
    if exact.name not in ("mean", "cov"):
        return 0.0
    white = np.linalg.solve(exact.root, difference)
    if exact.name == "cov":
        white = np.linalg.solve(exact.root, white.T) / 2
    return float(np.linalg.norm(white, 2))


def _wrong(written: WrittenNumbers, exact: Exact, gap: Array) -> Outcome:
    errors = gap / exact.unit
    place = np.unravel_index(np.argmax(errors), errors.shape)
    output = exact.name + "".join(f" at row {row + 1}" for row in place)
    if exact.name in ("mean", "cov"):
        output = f"{exact.name}[{', '.join(exact.columns[int(j)] for j in place)}]"
    values = float(written.values[place]), float(exact.values[place])
    said = "{} is wrong: yours is {}, where the exact value is {}".format(output, *apart(*values))
    said += f", {errors.max():.2g} sd away." if place else "."
    return Outcome(exact.name, "fail", said, float(errors.max()), output, *values)


def _is_reordered(written: WrittenNumbers, exact: Exact) -> bool:
    ours, theirs = (np.argsort(values, axis=None) for values in (exact.values, written.values))
    gaps = np.abs(exact.values.ravel()[ours] - written.values.ravel()[theirs])
    is_sharp = (written.own / exact.unit).max() <= NEAR
    return bool(
        is_sharp and (gaps <= written.own.ravel()[theirs] + exact.slack.ravel()[ours]).all()
    )


def _slips(values: Array, half_units: Array, exact: Exact, share: float = _TELLING) -> list[Slip]:
    """The slips that come closest to these numbers, if those are sharp enough to tell."""
    if exact.problem is None:
        return []
    allowed = np.minimum(
        _allowed(half_units, exact) + FULL_PRECISION * np.abs(values),
        share * (np.abs(values - exact.values) / exact.unit).max() * exact.unit,
    )
    formula, misses = _FORMULAS[exact.name], {}
    for slip in slips.of_formula(formula):
        if outputs := Derivation(exact.problem, slip.changes).outputs(formula):
            # On this data a slip may change nothing, as when β is 1.
            matters = (np.abs(outputs[exact.name] - exact.values) > exact.slack).any()
            miss = np.abs(outputs[exact.name] - values)
            if matters and (miss <= allowed).all():
                misses[slip] = ((miss - half_units).clip(0) / exact.unit).max()
    return [slip for slip, miss in misses.items() if miss <= 2 * min(misses.values()) + 1e-12]


def _with_slips(found: Outcome, named: Sequence[Slip]) -> Outcome:
    if not named:
        return found
    said = f"{found.sentence} The slip: {'; or '.join(slip.description for slip in named)}."
    return dataclasses.replace(found, sentence=said, slips={s.name: s.description for s in named})

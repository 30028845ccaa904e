"""Hold numbers from R, Julia or a spreadsheet against the exact answer for the user's own data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic import InputError, Model, Posterior
from analytic.results.posterior import as_posterior
from analytic.spec.arrays import Array
from analytic.spec.blocks import NOISE, WEIGHT
from analytic.spec.errors import listed
from analytic.spec.labels import column_order, labels_of
from analytic.spec.model import as_model
from analytic.spec.scales import fixed_sds
from comparisons import text
from comparisons.derivations import agreement, maximum
from comparisons.derivations.agreement import Exact
from comparisons.derivations.examples import Example
from comparisons.derivations.validation import Outcome, Validation
from comparisons.derivations.written import FULL_PRECISION, WrittenNumbers
from comparisons.verdicts import worst

NAMES = ("mean", "cov", "m", "s2", "log_evidence", "weight_precision", "noise_precision")
_MOST_WORK = 1e8  # the (N + M) × M² up to which the slips are tried
_ADVICE = {
    "pass": "Nothing that was checked needs fixing. A pass vouches for the numbers, not the model.",
    "fail": "Next: compare your model with the one that was assumed, below. If they are the same, "
    "the fault is in your formula or its code.",
    "inconclusive": "Next: if the numbers were rounded, give more digits (in R, digits = NA in "
    "toJSON). If they are at full precision, centre and rescale the columns.",
}


def check_values(
    model: Model | Posterior,
    at: ArrayLike | None = None,
    *,
    mean: Any = None,
    cov: Any = None,
    m: Any = None,
    s2: Any = None,
    log_evidence: Any = None,
    weight_precision: Any = None,
    noise_precision: Any = None,
    at_row_sd: ArrayLike | None = None,
    at_offset: ArrayLike | None = None,
) -> Validation:
    """Say whether the numbers that you computed for a model are right. Any subset will do.

    `mean` (M) and `cov` (M × M) are the weights'. `m` and `s2` (K each) are m(x) and s²(x) at the
    rows `at`, or else at the data's. The two precisions are your estimates: they are held against
    the evidence's maximum, and the other numbers are then judged at them.

    Numbers may be floats or text. Those that were rounded are judged to the digits given.
    """
    stated, model = model, as_model(model, "check_values")
    if at is None and (m is not None or s2 is not None):
        at, at_row_sd, at_offset = model.rows.design, model.rows.row_sd, model.rows.offset
    new = None if at is None else model.as_design(at)
    every = mean, cov, m, s2, log_evidence, weight_precision, noise_precision
    theirs = {
        name: _read(name, given, model.names, 0 if new is None else len(new))
        for name, given in zip(NAMES, every, strict=True)
        if given is not None
    }
    if not theirs:
        raise InputError(f"There is nothing to check. Give any of {text.joined(NAMES, 7)}.")
    precisions = {
        name: theirs.pop(key) for name in (WEIGHT, NOISE) if (key := f"{name}_precision") in theirs
    }
    # Beside other numbers, a precision that the model fixes only repeats the setting.
    if theirs:
        precisions = {n: w for n, w in precisions.items() if not maximum.is_fixed_at(model, n, w)}
    if precisions:
        outcomes = [maximum.judged(model, precisions)]
        fits = [maximum.fit_at(model, sds) for sds in maximum.readings(precisions)]
    else:
        outcomes, fits = [], [as_posterior(stated, "check_values")]
    if theirs:
        outcomes += _outcomes(
            theirs, [*fits, *maximum.fits_near(fits[0])], new, at_row_sd, at_offset
        )
    verdict = worst(outcome.verdict for outcome in outcomes)
    notes = [*_on_scales(model, fits[0]), *[_assumed(model)] * (verdict == "fail")]
    return Validation(tuple(outcomes), _ADVICE[verdict], tuple(notes))


def _read(name: str, given: Any, columns: Sequence[str], points: int) -> WrittenNumbers:
    """In the model's shape and, if the numbers are labelled, in its order."""
    size = len(columns)
    shape = {"mean": (size,), "cov": (size, size), "m": (points,), "s2": (points,)}.get(name, ())
    labels: list[Sequence[str] | None] = []
    if name == "mean" and hasattr(given, "keys") and not hasattr(given, "columns"):
        labels, given = [labels_of([given])], [value for _, value in given.items()]
    elif name in ("mean", "cov") and hasattr(given, "T"):
        labels = [labels_of(given.T), labels_of(given)]
        if getattr(given, "dims", None) and given.ndim == 1:
            labels = [labels_of(given.expand_dims("row"))]
    written = WrittenNumbers.of(given, name)
    sizes = [size for size in written.values.shape if size != 1]
    if sizes not in ([n for n in shape if n != 1], [np.prod(shape)]):
        each = f"{points:,} rows" if name in ("m", "s2") else f"the columns {listed(columns)}"
        wanted = f"the shape {shape} is needed, for {each}" if shape else "one number is needed"
        raise InputError(f"{name} has the shape {written.values.shape}, but {wanted}.")
    orders = [column_order(side, name, columns) for side in labels if side and len(side) == size]
    index = np.ix_(*[orders[0], orders[-1]][: len(shape)]) if orders else ...
    return written.arranged(shape, index)


def _outcomes(
    theirs: Mapping[str, WrittenNumbers],
    fits: Sequence[Posterior],
    new: Array | None,
    *known: ArrayLike | None,
) -> Iterator[Outcome]:
    """After the first, `fits` are at the ends of the range in which the user's scales may lie.

    `known` are the new rows' relative sds and offsets.
    """
    fitted, each = fits[0], [_values(one, new, *known) for one in fits]
    units = {"mean": fitted.sd, "cov": 2 * np.outer(fitted.sd, fitted.sd), "log_evidence": 1.0}
    if new is not None:
        units |= {"m": np.sqrt(each[0]["s2"]), "s2": 2 * each[0]["s2"]}
    honest = _honest_error(fitted, max(written.epsilon for written in theirs.values()))
    problem = _as_problem(fitted, new) if all(one is None for one in known) else None
    by_program = any(written.is_full or not written.is_text for written in theirs.values())
    root = fitted.whitening_root()
    for name, written in theirs.items():
        values, unit = each[0][name], np.asarray(units[name])
        with np.errstate(invalid="ignore"):
            slack = honest * unit + np.max([np.abs(one[name] - values) for one in each], axis=0)
        exact = Exact(name, values, unit, slack, fitted.model.names, root, problem)
        yield agreement.judged(written, exact, by_program)


def _values(fitted: Posterior, new: Array | None, *known: ArrayLike | None) -> dict[str, Array]:
    found = {"mean": fitted.mean, "cov": fitted.cov, "log_evidence": np.array(fitted.log_evidence)}
    if new is not None:
        prediction = fitted.predict(new, *known)
        found |= {"m": prediction.mean, "s2": prediction.var}
    return found


def _honest_error(fitted: Posterior, epsilon: float) -> float:
    """In sds, how far off right formulas may be. An inverse loses its condition number's digits."""
    growth = [float(fitted.model.summary.count)]
    if (varies := (fitted.sd > 0) & np.isfinite(fitted.sd)).any():
        sd = fitted.sd[varies]
        size = max(np.abs(fitted.mean[varies] / sd).max(), len(sd))
        condition = np.linalg.cond(fitted.cov[np.ix_(varies, varies)] / np.outer(sd, sd))
        growth.append(size * max(size, condition))
    ours = fitted.rounding_error + 10 * fitted.error
    return FULL_PRECISION + 10 * epsilon * max(growth) + ours


def _as_problem(fitted: Posterior, new: Array | None) -> Example | None:
    """The slips are those of PRML's model, with one α for all weights and one β for all rows."""
    model, alpha, size = fitted.model, fitted.weight_precision, len(fitted.mean)
    if alpha is None or any(model.priors) or model.is_integrated or len(model.scales) > 2:
        return None
    if not model.has_rows or (model.summary.count + size) * size**2 > _MOST_WORK:
        return None
    rows = model.rows
    points = rows.design[:1] if new is None else new
    problem = Example(rows.design, rows.targets, alpha, fitted.noise_precision, points)
    return problem if rows.row_sd is None else None


def _on_scales(model: Model, fitted: Posterior) -> Iterator[str]:
    used = fixed_sds(fitted.model.scales)
    if replaced := {n: sd for n, sd in fixed_sds(model.scales).items() if used[n] != sd}:
        yield f"The model fixes {maximum.spelt(replaced)}, but your estimates were used instead."
    if fitted.maxima:
        yield (
            f"The numbers were judged at {maximum.spelt(fitted.maxima[0].sds)}, the evidence's "
            "maximum, with room for an iteration that stopped just short of it."
        )


def _assumed(model: Model) -> str:
    scales = {which: str(scale) for which, scale in model.scales.items()}
    own = {name: str(prior) for name, prior in zip(model.names, model.priors, strict=True) if prior}
    return (
        f"Assumed: {model.summary.count:,} rows; the columns {listed(model.names)}; "
        f"{'; '.join(text.prior_lines(scales, own))}."
    )

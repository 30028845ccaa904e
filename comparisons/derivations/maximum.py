"""Whether a user's α and β are the evidence's maximum, a lesser maximum, or neither."""

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from analytic import Estimate, InputError, Model, Posterior, fit
from analytic.estimation.maxima import Maximum
from analytic.spec.limits import LARGEST, SMALLEST
from analytic.spec.scales import Fixed, symbol
from comparisons.derivations.validation import Outcome
from comparisons.derivations.written import NEAR, WrittenNumbers
from comparisons.text import joined
from comparisons.verdicts import Verdict

_LEVEL = NEAR**2 / 2  # the log evidence that is lost NEAR sds from a peak

type Sds = dict[str, float]


def readings(precisions: Mapping[str, WrittenNumbers]) -> list[Sds]:
    """The sds as given, and then the extreme ones that round to the same precisions."""
    given = tuple(_sd(float(written.values)) for written in precisions.values())
    corners = itertools.product(*map(_range, precisions.values()))
    return [dict(zip(precisions, sds, strict=True)) for sds in dict.fromkeys([given, *corners])]


def fit_at(model: Model, sds: Sds) -> Posterior:
    return fit(model.with_scales(**{name: Fixed(sd) for name, sd in sds.items()}))


def is_fixed_at(model: Model, name: str, precision: WrittenNumbers) -> bool:
    scale = model.scales.get(name)
    return isinstance(scale, Fixed) and bool(
        np.isclose(precision.values, scale.sd**-2, 1e-12, precision.own)
    )


def fits_near(fitted: Posterior) -> Iterator[Posterior]:
    """With each estimated scale moved as far as an iteration that has converged may leave it."""
    best = fitted.maxima[0].sds if fitted.maxima else {}
    steps = {}
    for name in (name for name, sd in best.items() if sd):
        nudged = fit_at(fitted.model, best | {name: best[name] * 1.001})
        lost = max(fitted.log_evidence - nudged.log_evidence, 1e-12)
        step = min(0.001 * math.sqrt(4 * _LEVEL / lost), 0.05)
        steps[name] = best[name] * (1 - step), best[name] * (1 + step)
    for corner in itertools.product(*steps.values()) if steps else ():
        yield fit_at(fitted.model, best | dict(zip(steps, corner, strict=True)))


def judged(model: Model, precisions: Mapping[str, WrittenNumbers]) -> Outcome:
    """Any scale that is not given is treated as the model says: fixed, estimated or integrated."""
    for name, written in precisions.items():
        if name not in model.scales:
            raise InputError(f"The model has no {name} scale: every column has its own prior.")
        if not written.values > 0:
            raise InputError(f"{name}_precision must be positive, but it is {written.values}.")
    theirs = readings(precisions)[0]
    best, *lesser = fit(model.with_scales(**dict.fromkeys(theirs, Estimate()))).maxima
    losses = [best.log_evidence - fit_at(model, sds).log_evidence for sds in readings(precisions)]
    lost, subject = max(losses[0], 0.0), f"{spelt(theirs)} {'are' if len(theirs) > 1 else 'is'}"
    loss = (
        f"That loses {lost:.3g} of log evidence beside the highest, {best.log_evidence:.6g} at "
        f"{spelt({name: best.sds[name] for name in theirs})}."
    )
    verdict: Verdict = "fail"
    if not _is_at(model, best, precisions):
        if any(_is_at(model, one, precisions) for one in lesser):
            said = f"{subject} at a lesser maximum of the evidence. {loss} Start from elsewhere."
        else:
            said = f"{subject} not at any maximum of the evidence. {loss}{_why(theirs, best, lost)}"
    elif lost < 1e-10 or max(losses) <= 4 * _LEVEL:  # NEAR for the iteration, and for the digits
        verdict, said = "pass", f"{subject} the evidence's maximum."
        said += " It is a ridge, so other values are as good." * best.is_ridge
    else:
        verdict = "inconclusive"
        said = (
            f"{subject} the evidence's maximum to the digits given, but those could hide an "
            f"error of {math.sqrt(2 * max(losses)):.2g} sd."
        )
    return Outcome("maximum", verdict, said, math.sqrt(2 * lost))


def _sd(precision: float) -> float:
    return min(max(precision**-0.5, SMALLEST), LARGEST)


def _range(written: WrittenNumbers) -> tuple[float, float]:
    return _sd(float(written.values + written.own)), _sd(float(written.values - written.own))


def spelt(sds: Sds) -> str:
    precisions = {name: sd**-2 if sd > SMALLEST else math.inf for name, sd in sds.items()}
    return joined(f"{symbol(name)} = {value:.6g}" for name, value in precisions.items())


def _is_at(model: Model, peak: Maximum, precisions: Mapping[str, WrittenNumbers]) -> bool:
    """Whether the evidence is level from the peak to a point that rounds to the user's."""
    top = np.array([max(peak.sds[name], SMALLEST) for name in precisions])
    nearest = np.clip(top, *np.transpose([_range(written) for written in precisions.values()]))
    way = (dict(zip(precisions, sds, strict=True)) for sds in np.linspace(nearest, top, 4)[:-1])
    return all(abs(fit_at(model, sds).log_evidence - peak.log_evidence) <= _LEVEL for sds in way)


def _why(theirs: Sds, best: Maximum, lost: float) -> str:
    given, sds = np.array(list(theirs.values())) ** -2, np.array([best.sds[n] for n in theirs])
    if lost < 0.05:
        return " So little may come from stopping early, or from a slip in the update."
    if np.allclose(given * sds[::-1] ** 2, 1, 0.005):
        return " They would be right if swapped. In scikit-learn, lambda_ is α and alpha_ is β."
    for kind, values in (("variance", sds**2), ("sd", sds)):
        if np.allclose(given, values, 0.005, 0):
            return f" You gave the {kind} there, but a precision is asked for."
    return " If you fixed this and did not estimate it, state it in the model instead."

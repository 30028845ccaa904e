"""A user's posterior and predictive against PyMC's draws, which rest on no closed form."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import scipy.stats

import pymc_models
from analytic import InputError, Model
from comparisons.api import check
from comparisons.derivations.calling import CallResult
from comparisons.derivations.examples import EXAMPLES
from comparisons.derivations.validation import Outcome, Validation
from comparisons.run.printable import Comparison

_WHICH = 2  # the problem in which prior and data weigh most alike
_TOLERANCE = 0.05
_THEIRS = {"posterior": "weights", "predictive": "prediction"}


def added_to(
    result: Validation, answers: Mapping[str, Sequence[CallResult]], seed: int
) -> Validation:
    usable = {
        name: each[_WHICH].outputs
        for name, each in answers.items()
        if name in _THEIRS and not each[_WHICH].fault
    }
    try:
        comparison = _compared(usable, seed)
    except InputError as error:
        return dataclasses.replace(result, notes=(*result.notes, f"Nothing was sampled. {error}"))
    subject = f"PyMC's {comparison.health.chains} × {comparison.health.draws:,} draws"
    yours = f"your {' and '.join(usable)}"
    advice = result.advice
    if comparison.verdict == "pass":
        said = f"{subject} agree with {yours}, to {comparison.resolution:.2g} sd."
        said += " Sampling is too coarse to see the fault." * (result.first_wrong in usable)
    else:
        outcome = "differ from" if comparison.verdict == "fail" else "are inconclusive about"
        found = comparison.explanation.findings if comparison.verdict == "fail" else ()
        first = found[0].sentence("yours") if found else comparison.opening[0]
        said = f"{subject} {outcome} {yours}. {first}"
        if result.verdict == "pass":
            advice = (
                "Next: run again with another seed. Chance fails a correct run less than once in "
                "100. If it does not pass then, please report it."
            )
    outcomes = (*result.outcomes, Outcome("sampling", comparison.verdict, said))
    return Validation(outcomes, advice, result.notes, comparison)


def _compared(usable: Mapping[str, Mapping[str, np.ndarray]], seed: int) -> Comparison:
    if not usable:
        raise InputError("That needs a posterior or a predictive that returns numbers.")
    theirs = {_THEIRS[name]: _distribution(**outputs) for name, outputs in usable.items()}
    design, targets, alpha, beta, new = EXAMPLES[_WHICH]
    model = Model(design, targets, weight_precision=alpha, noise_precision=beta)
    draws = pymc_models.sample(model, new, seed=seed, form="textbook")
    return check(draws, theirs, tolerance=_TOLERANCE, seed=seed)


def _distribution(**outputs: np.ndarray) -> object:
    mean, spread = outputs.values()
    variances = np.linalg.eigvalsh(spread) if spread.ndim == 2 else spread
    if variances.min() <= 0 or not np.allclose(spread, spread.T, atol=1e-6):
        raise InputError("Your answer is no distribution: a variance is negative or asymmetric.")
    if spread.ndim == 2:
        return scipy.stats.multivariate_normal(mean, spread)
    return scipy.stats.norm(mean, np.sqrt(spread))

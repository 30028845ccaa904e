"""The mistakes that people make in these equations. Each replaces a symbol of the derivation."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analytic.spec.arrays import Array
from comparisons.derivations.derivation import RULES, Derivation, Rule, inverse, spread
from comparisons.derivations.examples import EXAMPLES


@dataclass(frozen=True, eq=False)
class Slip:
    name: str
    description: str
    changes: Mapping[str, Rule]


SLIPS: list[Slip] = []


def _slip(name: str, description: str, **changes: Rule) -> None:
    SLIPS.append(Slip(name, description, changes))


def _then(symbol: str, change: Callable[[Array], Array]) -> dict[str, Rule]:
    """The right value of a symbol, and then this done to it."""
    return {symbol: lambda d: change(RULES[symbol](d))}


def _diagonal(matrix: Array) -> Array:
    return np.diag(np.diag(matrix))


def _thin_covariance(d: Derivation) -> Array:
    axes = np.linalg.svd(d.phi, full_matrices=False).Vh
    return np.asarray(axes.T @ axes @ d.S)


def _thin_determinant(d: Derivation) -> float:
    return float(-np.log(d.alpha + d.beta * np.linalg.svdvals(d.phi) ** 2).sum() / 2)


def _transposed_factor(d: Derivation) -> Array:
    factor = np.linalg.cholesky(d.A)
    return inverse(factor.T @ factor)


def _after_alpha(step: str) -> Rule:
    def beta(d: Derivation) -> Array:
        moved = d.given._replace(alpha=getattr(d, f"{step}_alpha"))
        return np.asarray(getattr(Derivation(moved, {}), f"{step}_beta"))

    return beta


def _of_precision(name: str, letter: str) -> None:
    for kind, power, description in (
        ("as-variance", -1, "{0} is a precision, but is used as a variance: 1/{0} stands for it"),
        ("as-sd", -2, "{0} is a precision, but is used as an sd: 1/{0}² stands for it"),
        ("squared", 2, "{0}² stands for {0}, as if 1/{0} were an sd and not a variance"),
        ("root", 0.5, "√{0} stands for {0}, as if the sd 1/√{0} were a variance"),
    ):
        _slip(f"{name}-{kind}", description.format(letter), **_then(name, _raised(power)))


def _raised(power: float) -> Callable[[Array], Array]:
    return lambda value: value**power


def _times(factor: float) -> Callable[[Array], Array]:
    return lambda value: factor * value


def _of_term(name: str, written: str) -> None:
    for kind, factor, fault in (
        ("dropped", 0, "is left out"),
        ("flipped", -1, "has the wrong sign"),
        ("doubled", 2, "lacks its factor ½"),
    ):
        changes = _then(f"{name}_term", _times(factor))
        _slip(f"{name}-term-{kind}", f"the term {written} {fault}", **changes)


def _of_step(step: str, other: str, others_name: str) -> None:
    alpha, beta = f"{step}_alpha", f"{step}_beta"
    for letter, symbol in (("α", alpha), ("β", beta)):
        _slip(
            f"{symbol.replace('_', '-')}-inverted",
            f"the variance 1/{letter} is returned, and not the precision {letter}",
            **_then(symbol, _raised(-1)),
        )
    exchanged = {alpha: RULES[beta], beta: RULES[alpha]}
    _slip(f"{step}-reversed", "β is returned first, and α second", **exchanged)
    theirs = {alpha: RULES[f"{other}_alpha"], beta: RULES[f"{other}_beta"]}
    _slip(f"{other}-for-{step}", f"this is {others_name}, which has the same fixed point", **theirs)
    _slip(
        f"{step}-in-turn",
        "β is updated with the new α. That has the same fixed point, but PRML's step takes both "
        "from the old values",
        **{beta: _after_alpha(step)},
    )


# fmt: off
_slip("precisions-swapped", "α and β are swapped",
      alpha=lambda d: d.given.beta, beta=lambda d: d.given.alpha)
_of_precision("alpha", "α")
_of_precision("beta", "β")

_slip("prior-left-out", "αI is left out of S_N⁻¹ = αI + βΦᵀΦ, which gives least squares",
      prior_precision=lambda _: 0.0)
_slip("identity-left-out", "α is added to every entry of βΦᵀΦ, and not to its diagonal alone",
      prior_precision=lambda d: d.alpha)
_slip("first-weight-unpenalised", "the first weight has no prior, as if it were an intercept",
      prior_precision=lambda d: d.alpha * np.diag(np.arange(d.M) > 0))
_slip("beta-missing-from-precision", "β is missing from S_N⁻¹ = αI + βΦᵀΦ",
      data_precision=lambda d: d.gram)
_slip("not-inverted", "αI + βΦᵀΦ is used as S_N, without being inverted", S=lambda d: d.A)
_slip("inverted-by-entry", "αI + βΦᵀΦ is inverted entry by entry, and not as a matrix",
      S=lambda d: 1 / d.A)
_slip("factor-transposed", "a Cholesky factor is transposed: LᵀL stands for LLᵀ",
      S=_transposed_factor)
_slip("diagonal-throughout", "only the diagonal of S_N is used, in the mean too",
      **_then("S", _diagonal))
_slip("diagonal-only", "only the diagonal of S_N is used", cov=lambda d: _diagonal(d.S))
_slip("mean-field", "S_N is taken to be 1 over the diagonal of S_N⁻¹",
      cov=lambda d: np.diag(1 / np.diag(d.A)))
_slip("precision-for-covariance", "the precision matrix S_N⁻¹ stands for the covariance S_N",
      cov=lambda d: d.A)
_slip("ridge-covariance", "ridge's ((α/β)I + ΦᵀΦ)⁻¹ stands for S_N, without its factor 1/β",
      cov=lambda d: d.beta * d.S)
_slip("thin-covariance",
      "S_N lacks the prior variance 1/α of the directions that no row sees, as from a thin SVD",
      cov=_thin_covariance)
_slip("beta-missing-from-mean", "β is missing from m_N = βS_NΦᵀt",
      mean=lambda d: d.S @ (d.phi.T @ d.t))
_slip("alpha-in-mean", "α stands for β in m_N = βS_NΦᵀt",
      mean=lambda d: d.alpha * d.S @ (d.phi.T @ d.t))
_slip("beta-divides-mean", "m_N = βS_NΦᵀt is divided by β, and not multiplied",
      mean=lambda d: d.S @ (d.phi.T @ d.t) / d.beta)

_slip("noise-left-out", "the noise variance 1/β is left out of s²(x) = 1/β + φᵀSφ",
      noise_part=lambda _: 0.0)
_slip("weights-left-out", "the weights' variance φᵀSφ is left out of s²(x) = 1/β + φᵀSφ",
      weights_part=lambda d: np.zeros(len(d.new)))
_slip("noise-precision-added", "β stands for 1/β in s²(x) = 1/β + φᵀSφ",
      noise_part=lambda d: d.beta)
_slip("noise-sd-added", "the noise sd 1/√β stands for the variance 1/β in s²(x)",
      noise_part=lambda d: d.beta**-0.5)
_slip("noise-squared", "1/β² stands for 1/β in s²(x)", noise_part=lambda d: d.beta**-2)
_slip("alpha-for-noise", "1/α stands for 1/β in s²(x)", noise_part=lambda d: 1 / d.alpha)
_slip("prior-for-posterior", "the prior's covariance I/α stands for S_N in s²(x)",
      weights_part=lambda d: spread(d.new, np.eye(d.M) / d.alpha))
_slip("one-phi-missing", "φᵀS is summed, without the second φ of φᵀSφ",
      weights_part=lambda d: np.sum(d.new @ d.cov, axis=1))
_slip("rows-summed", "each row of ΦSΦᵀ is summed, where its diagonal is needed",
      weights_part=lambda d: d.new @ d.cov @ d.new.sum(0))
_slip("sd-returned", "the sd s(x) is returned, and not the variance s²(x)", **_then("s2", np.sqrt))
_slip("precision-returned", "1/s²(x) is returned, and not the variance s²(x)",
      **_then("s2", _raised(-1)))

_of_term("alpha", "+(M/2) ln α")
_of_term("beta", "+(N/2) ln β")
_of_term("misfit", "−(β/2)‖t − Φm_N‖²")
_of_term("size", "−(α/2) m_Nᵀm_N")
_of_term("determinant", "−½ ln|A|, where A = S_N⁻¹,")
_of_term("constant", "−(N/2) ln 2π")
_slip("n-for-m-in-evidence", "N stands for M in (M/2) ln α",
      alpha_term=lambda d: d.N / 2 * np.log(d.alpha))
_slip("m-for-n-in-evidence", "M stands for N in (N/2) ln β",
      beta_term=lambda d: d.M / 2 * np.log(d.beta))
_slip("m-for-n-in-constant", "M stands for N in (N/2) ln 2π",
      constant_term=lambda d: -d.M / 2 * np.log(2 * np.pi))
_slip("determinant-not-logged", "|A| stands for ln|A|",
      determinant_term=lambda d: -np.linalg.det(d.A) / 2)
_slip("thin-determinant",
      "ln|A| lacks a ln α for each direction that no row sees, as from a thin SVD",
      determinant_term=_thin_determinant)
_slip("evidence-negated", "minus the log evidence is returned", **_then("log_evidence", _times(-1)))
_slip("evidence-not-logged", "the evidence is returned, and not its log",
      **_then("log_evidence", np.exp))
_slip("misfit-not-squared", "‖t − Φm_N‖ is not squared", **_then("misfit", np.sqrt))
_slip("size-not-squared", "‖m_N‖ stands for m_Nᵀm_N", **_then("size", np.sqrt))
_slip("misfit-averaged", "‖t − Φm_N‖² is a mean over the rows, and not a sum",
      misfit=lambda d: RULES["misfit"](d) / d.N)

_slip("alpha-trace-left-out", "Tr S_N is left out of α = M / (m_Nᵀm_N + Tr S_N)",
      weights_trace=lambda _: 0.0)
_slip("beta-trace-left-out", "Tr ΦS_NΦᵀ is left out of β = N / (‖t − Φm_N‖² + Tr ΦS_NΦᵀ)",
      fit_trace=lambda _: 0.0)
_slip("wrong-trace", "Tr S_N stands for Tr ΦS_NΦᵀ in β's update",
      fit_trace=lambda d: np.trace(d.cov))
_slip("n-for-m-in-em", "N stands for M in α = M / (m_Nᵀm_N + Tr S_N)",
      em_alpha=lambda d: d.N / (d.size + d.weights_trace))
_slip("m-for-n-in-em", "M stands for N in β = N / (‖t − Φm_N‖² + Tr ΦS_NΦᵀ)",
      em_beta=lambda d: d.M / (d.misfit + d.fit_trace))
_of_step("em", "mackay", "MacKay's update")

_slip("eigenvalues-without-beta", "γ uses the eigenvalues of ΦᵀΦ, and not those of βΦᵀΦ",
      eigenvalues=lambda d: np.linalg.eigvalsh(d.gram))
_slip("eigenvalues-of-a", "γ uses the eigenvalues of αI + βΦᵀΦ, and not those of βΦᵀΦ",
      eigenvalues=lambda d: np.linalg.eigvalsh(d.A))
_slip("singular-values-not-squared", "γ uses Φ's singular values, and not their squares",
      eigenvalues=lambda d: d.beta * np.linalg.svdvals(d.phi))
_slip("gamma-complement", "γ sums α/(α + λ), and not λ/(α + λ)",
      gamma=lambda d: d.M - RULES["gamma"](d))
_slip("n-for-m-in-gamma", "N stands for M in γ = M − α Tr S_N",
      gamma=lambda d: d.N - d.M + RULES["gamma"](d))
_slip("m-for-gamma", "M stands for γ in α = γ / m_Nᵀm_N", mackay_alpha=lambda d: d.M / d.size)
_slip("gamma-left-out", "γ is left out of β = (N − γ) / ‖t − Φm_N‖²",
      mackay_beta=lambda d: d.N / d.misfit)
_slip("gamma-added", "N + γ stands for N − γ in β's update",
      mackay_beta=lambda d: (d.N + d.gamma) / d.misfit)
_slip("m-for-n-in-mackay", "M − γ stands for N − γ in β's update",
      mackay_beta=lambda d: (d.M - d.gamma) / d.misfit)
_slip("gamma-exchanged", "γ and N − γ are exchanged between the updates of α and β",
      mackay_alpha=lambda d: (d.N - d.gamma) / d.size, mackay_beta=lambda d: d.gamma / d.misfit)
_of_step("mackay", "em", "EM's step")
# fmt: on


def of_formula(formula: str) -> list[Slip]:
    """Those that change a symbol which the formula uses."""
    right = Derivation(EXAMPLES[0], {})
    right.outputs(formula)
    return [slip for slip in SLIPS if not vars(right).keys().isdisjoint(slip.changes)]


def pairs(slips: Sequence[Slip]) -> Iterator[tuple[Slip, Slip]]:
    """Those that can be made together."""
    return (
        (first, second)
        for first, second in itertools.combinations(slips, 2)
        if first.changes.keys().isdisjoint(second.changes)
    )

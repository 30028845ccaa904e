"""The evidence's maximum over one precision for each weight (PRML 7.2.2).

Given the others, each weight's best variance is closed form (Tipping and Faul, 2003), and it is 0
unless the weight's quality exceeds its sparsity. Sweeps of those updates never lower the evidence.
Columns that overlap give it many maxima, so the search then goes on from around the best one.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from analytic import solvers
from analytic.estimation.maxima import maxima
from analytic.solvers.projection import Projection
from analytic.spec import progress
from analytic.spec.arrays import Array, Indices
from analytic.spec.blocks import NOISE, WEIGHT, Learnt, Relevance, Scaled
from analytic.spec.errors import InputError, listed
from analytic.spec.model import Model
from analytic.spec.priors import Flat
from analytic.spec.scales import Estimate, Fixed

_SWEEPS = 1_000
_HOPELESS = 0.5  # a promise; given many rows, a weight with less leaves the start
_LEVEL = 1e-8  # a sweep that gains less log evidence is the last
_ROUGH_LEVEL = 1e-3  # the same, while the search is only looking around
_MILD = 1e7  # a variance over the noise's, up to which the normal equations serve
_APART = 0.25  # the least eigenvalue of the columns' correlations, if they hardly overlap
_PATIENCE, _MOST_WORK = 360, 1e8  # fruitless restarts in a row; and restarts × M³ in all
_NO_NOISE = 1e-10  # of the targets' mean square; below it the normal equations keep no digits


@dataclass(frozen=True, eq=False)
class _State:
    variances: Array
    noise: float  # its variance
    height: float  # the log evidence, less a constant
    whole: Array  # the sparsity ΦᵀC⁻¹Φ is (whole − halfᵀ half) / noise
    half: Array
    quality: Array  # ΦᵀC⁻¹t
    promise: Array  # quality² / sparsity; over 1, a larger variance would gain
    next_noise: float


def _times(left: Array, right: Array) -> Array:
    """By SciPy's BLAS, like the factorisations: NumPy's has its own threads, which compete."""
    if left.size * right.shape[1] < 50_000:
        return left @ right
    is_turned = left.flags.c_contiguous
    return np.asarray(blas.dgemm(1.0, left.T if is_turned else left, right, trans_a=is_turned))


def _inverse_root(precision: Array) -> tuple[Array, float]:
    """L⁻¹ for precision = LLᵀ, and the log determinant."""
    if not precision.size:
        return precision, 0.0
    factor, failed = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The weights' precision is not positive definite.")
    log_det = 2 * float(np.log(factor.diagonal()).sum())
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0], log_det


def _least_noise(rows: Projection) -> float:
    return _NO_NOISE * float(rows.reduced_targets @ rows.reduced_targets) / max(rows.free_rows, 1)


def is_noiseless(model: Model, noise_sd: float) -> bool:
    """Whether the search ran down to the least noise that it can tell."""
    return noise_sd**2 < 1.01 * _least_noise(Projection(model))


class _Search:
    """On columns of unit length. Those with a known prior keep their variance."""

    def __init__(self, model: Model) -> None:
        rows = Projection(model)
        kept = np.setdiff1d(range(len(model.names)), model.columns_with(Flat))
        self.is_free = np.isin(kept, model.columns_with(Relevance))
        lengths = np.linalg.norm(rows.reduced_design[:, kept], axis=0)
        whole = np.linalg.norm(model.summary.factor[:, kept], axis=0)
        self.is_seen = lengths > 1e-10 * whole * self.is_free
        self.is_searched = self.is_free & self.is_seen
        self.lengths = np.where(self.is_seen, lengths, 1.0)
        self.design = np.asfortranarray(
            rows.reduced_design[:, kept] * (self.is_seen / self.lengths)
        )
        self.targets, self.rows = rows.reduced_targets, rows.free_rows
        self.gram, self.pull = _times(self.design.T, self.design), self._pulled(self.targets)
        self.total = float(self.targets @ self.targets)
        self.least_noise, noise = _least_noise(rows), model.scales[NOISE]
        self.fixed_noise = noise.sd**2 if isinstance(noise, Fixed) else None
        if self.fixed_noise is None and not (self.rows and self.total):
            raise InputError("Nothing is left to estimate the noise from. Fix the noise sd.")

    def _pulled(self, residual: Array) -> Array:
        return _times(self.design.T, residual[:, None])[:, 0]

    def state(self, variances: Array, noise: float) -> _State:
        active = variances.nonzero()[0]
        sds = np.sqrt(variances[active] / noise)
        if sds.max(initial=0.0) ** 2 < _MILD:
            across = self.gram[active] * sds[:, None]
            precision = across[:, active] * sds
            precision.flat[:: len(active) + 1] += 1
            inverse, log_det = _inverse_root(precision)
            whole, half, along = (
                self.gram,
                _times(inverse, across),
                _times(inverse, (sds * self.pull[active])[:, None]),
            )
        else:
            inverse, log_det, along, left = self._by_qr(active, sds)
            whole, half = _times(left[:, :-1].T, left[:, :-1]), np.zeros((1, len(variances)))
        weights, standard = np.zeros(len(variances)), _times(inverse.T, along)[:, 0]
        weights[active] = sds * standard
        residual = self.targets - _times(self.design, weights[:, None])[:, 0]
        misfit, gamma = (
            float(residual @ residual),
            len(active) - np.einsum("ij,ij", inverse, inverse),
        )
        following = max(misfit / max(self.rows - gamma, 1e-12), self.least_noise)
        height = log_det + self.rows * math.log(noise) + (misfit + standard @ standard) / noise
        quality = (
            self._pulled(residual) if whole is self.gram else left[:, -1] @ left[:, :-1]
        ) / noise
        sparsity = (whole.diagonal() - np.vecdot(half.T, half.T)) / noise
        promise = quality**2 / np.maximum(sparsity, 1e-300)
        return _State(
            variances, noise, float(-height / 2), whole, half, quality, promise,
            self.fixed_noise or following,
        )  # fmt: skip

    def _by_qr(self, active: Indices, sds: Array) -> tuple[Array, float, Array, Array]:
        """L⁻¹, the log determinant, L⁻¹ times the pull, and what the active leave of [Φ t]."""
        size, rows = (
            len(active),
            np.column_stack([self.design[:, active] * sds, self.design, self.targets]),
        )
        factor = np.linalg.qr(np.vstack([rows, np.eye(size, rows.shape[1])]), mode="r")
        inverse = lapack.dtrtri(factor[:size, :size])[0].T
        log_det = 2 * float(np.log(np.abs(factor.diagonal()[:size])).sum())
        return inverse, log_det, factor[:size, -1:], factor[size:, size:]

    def swept(self, state: _State, among: np.ndarray) -> Array:
        """Each variance that can gain at its best in turn, the most promising first."""
        order = np.argsort(-state.promise)
        order = order[(among & ((state.promise > 1) | (state.variances > 0)))[order]]
        half, quality = state.half[:, order], state.quality[order]
        sparsity = ((state.whole[order][:, order] - _times(half.T, half)) / state.noise).T
        variances = state.variances[order].tolist()
        for j, old in enumerate(variances):
            own, pull = sparsity.item(j, j), quality.item(j)
            # PRML 7.101, with s and q written in terms of S and Q (7.104, 7.105).
            change = max((pull**2 - own) / own**2, -old) if own > 0 else 0.0
            if change and (rest := 1 + change * own) > 1e-12:
                variances[j], column = old + change, sparsity[:, j].copy()
                quality = blas.daxpy(column, quality, a=-change * pull / rest)
                sparsity = blas.dsyr(-change / rest, column, lower=True, a=sparsity, overwrite_a=1)
        found = state.variances.copy()
        found[order] = variances
        return found

    def climbed(
        self, state: _State, level: float = _LEVEL, among: np.ndarray | bool = True
    ) -> _State:
        for _ in range(_SWEEPS):
            variances = self.swept(state, self.is_searched & among)
            moved = self.state(variances, state.next_noise)
            if moved.height < state.height:  # the noise's update is no exact maximum
                moved = self.state(variances, state.noise)
            state, gain = max(moved, state, key=lambda one: one.height), moved.height - state.height
            if gain < level:
                break
        return state

    def explored(self, best: _State, others: list[_State]) -> _State:
        """Climb from the others, and then from ever new starts until they have long been fruitless.

        On overlapping bumps, as few as one start in 40 leads to the highest maximum.
        """
        rng, idle = np.random.default_rng(0), 0
        best = max([best, *map(self.climbed, others)], key=lambda state: state.height)
        for turn in range(int(_MOST_WORK / (len(self.gram) + 40) ** 3)):
            progress.require_time()
            with contextlib.suppress(np.linalg.LinAlgError):
                start = self._shaken(turn % 3, best, others, rng)
                if turn % 2:  # or the weights that were left out come straight back
                    start = self.climbed(start, _ROUGH_LEVEL, among=start.variances > 0)
                found = self.climbed(start, _ROUGH_LEVEL)
                idle = 0 if found.height > best.height + 0.01 else idle + 1
                best = self.climbed(found) if found.height > best.height else best
            if idle > min(_PATIENCE, 3 * int(self.is_searched.sum()) ** 2):
                break
        return best

    def _shaken(
        self, way: int, best: _State, others: list[_State], rng: np.random.Generator
    ) -> _State:
        """The best with a few weights swapped, a random subset, or all the weights but a few."""
        free = np.flatnonzero(self.is_searched)
        base = best if way == 0 or rng.random() < 0.5 else others[rng.integers(len(others))]
        variances, dropped = base.variances.copy(), rng.permutation(free)
        if way == 0:
            dropped = dropped[variances[dropped] > 0][: rng.integers(1, 3)]
            added = rng.choice(free, rng.integers(4))
        else:
            count = rng.integers(1, 5) if way == 2 else round(len(free) * rng.uniform(0, 0.7))
            dropped, added = np.split(dropped, [count])
        largest = variances[free].max() or self.total
        variances[dropped], variances[added] = 0, largest * 10 ** rng.uniform(-1, 2)
        return self.state(variances, self.state(variances, base.noise).next_noise)

    def has_overlap(self) -> bool:
        gram = self.gram[np.ix_(self.is_searched, self.is_searched)]
        return bool(len(gram) and lapack.dpotrf(gram - _APART * np.eye(len(gram)))[1])

    def shared(self, sd: float, noise_sd: float) -> _State:
        variances = self.lengths**2 * np.where(self.is_free, sd**2 * self.is_seen, 1)
        return self.state(variances, self.fixed_noise or max(noise_sd**2, self.least_noise))

    def unshrunk(self) -> _State:
        """With room for the least-squares weights, which are large where columns must cancel."""
        weights = np.linalg.lstsq(self.design, self.targets, rcond=1e-6)[0]
        variances = np.where(self.is_free, np.max(weights**2) * self.is_seen, self.lengths**2)
        first = self.state(variances, self.fixed_noise or self.total / self.rows)
        return self.state(variances, first.next_noise)

    def has_noise(self) -> bool:
        """Whether its sd is fixed, or least squares leaves more than rounding."""
        residual = self.targets - self.design @ np.linalg.lstsq(self.design, self.targets)[0]
        return self.fixed_noise is not None or bool(residual @ residual > 1e-26 * self.total)

    def starts(self) -> list[_State]:
        """From all weights, shrunk by MacKay's update; and, if the rows are few, from none too."""
        noise, known = self.fixed_noise or self.total / self.rows, self.lengths**2 * ~self.is_free
        is_free, is_tall = self.is_searched, self.rows >= 5 * len(known)
        full = self.state(known + is_free * self.total, self.fixed_noise or noise / 100)
        for _ in range(3):
            variances = np.minimum(full.variances * full.promise, 1e3 * self.total)
            variances *= full.promise > _HOPELESS * is_tall
            full = self.state(np.where(is_free, variances, known), full.next_noise)
        return [full] if is_tall else [full, self.state(known, noise)]


def _with_one_sd(model: Model) -> Iterator[tuple[float, float]]:
    """That sd and the noise's, at each maximum of the model in which the weights share it."""
    shared = model.with_priors(
        Scaled(WEIGHT) if p == Relevance() else p for p in model.column_priors
    )
    shared = shared.with_scales(weight=Estimate())
    with contextlib.suppress(InputError):  # its evidence may be level
        for peak in maxima(solvers.solver_for(shared, for_search=True), shared.scales):
            yield peak.sds[WEIGHT], peak.sds.get(NOISE, 0.0)


def learnt(model: Model) -> Model:
    """The model with each of `Relevance`'s sds, and the noise's, fixed at its estimate."""
    if others := [*model.scaled_columns, *model.hyperpriors]:
        raise InputError(
            f"Relevance cannot be combined with a group, a shared weight scale or a hyperprior, as "
            f"on {listed(dict.fromkeys(others))}. Give the other columns Flat or Normal priors, "
            "and fix or estimate the noise."
        )
    search = _Search(model)
    best = max(map(search.climbed, search.starts()), key=lambda state: state.height)
    if search.has_overlap():
        shared = [search.shared(*sds) for sds in _with_one_sd(model)]
        best = search.explored(best, [*shared, search.unshrunk()])
    if best.noise < 1.01 * search.least_noise and search.has_noise():
        raise InputError(
            "The noise is under 1e-5 of the targets' size, which is too little for Relevance's "
            "search."
            + " Fix the noise sd." * (search.fixed_noise is None)
            + " If the targets are far from 0, make the intercept Flat."
            * (Flat() not in model.priors)
        )
    sds = iter((np.sqrt(best.variances) / search.lengths)[search.is_free].tolist())
    if model.scales[NOISE] == Estimate():
        model = model.with_scales(noise=Fixed(best.noise**0.5))
    return model.with_priors(
        Learnt(0.0, next(sds)) if isinstance(prior, Relevance) else prior
        for prior in model.column_priors
    )

"""A regression's fit as an answer."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy

from analytic import Posterior, em
from analytic.integration.sobol import standard_scores
from analytic.results.marginals import GaussianMixture
from analytic.spec.arrays import Array, Indices
from analytic.spec.blocks import NOISE, WEIGHT
from analytic.spec.scales import POWERS
from comparisons import text
from comparisons.judge.answer import PICTURED, Answer
from comparisons.judge.dependence import Covariance, Pair
from comparisons.judge.joint import AtNodes, Whitened
from comparisons.judge.reference import Reference
from comparisons.judge.scores import Quantity, normal_score
from comparisons.judge.series import Series
from comparisons.regression import exact_sample
from comparisons.regression.sample import Sample, weight_name

_IN_WORDS = {"‖t − Φw‖²": "the sum of squared residuals", "wᵀw": "the sum of squared weights"}
_MOST_PAIRED = 1_000  # weights of a sparse model


class FitAnswer(Answer):
    def __init__(self, sample: Sample, exact: Posterior) -> None:
        super().__init__(sample.match)
        self.sample, self.exact, self.error = sample, exact, exact.rounding_error
        self.name = "hyperprior" if exact.model.is_integrated else "fixed"

    def references(self) -> Iterator[Reference]:
        sample, exact = self.sample, self.exact
        yield from map(exact.scale_marginal, sample.hyperparameters)
        if sample.columns:
            yield from exact.weight_marginals(list(sample.columns))
        if sample.at is not None and sample.predictions:
            prediction = sample.predicted_by(exact)
            for name in sample.predictions:
                yield from prediction.marginals(noise=name == "prediction")

    def whitened(self) -> Iterator[Whitened]:
        """The weights, standardised by the exact posterior given each draw's own scales."""
        sample, exact, scales = self.sample, self.exact, self.sample.hyperparameters
        scores = {n: Quantity(n, v, exact.scale_marginal(n)).scores for n, v in scales.items()}
        white, nodes = np.empty((*self.match.draws.grid, 0)), at_nodes(exact, [*scales])
        found = Whitened(white, [], "the weights", "u", None, scores, nodes)
        if sample.is_complete and (weights := sample.weights) is not None:
            labels, paired = list(map(weight_name, exact.model.names)), paired_columns(exact)
            found = replace(found, values=whiten(exact, weights, scales), labels=labels)
            if len(paired) == len(labels):
                found = replace(found, root=exact.whitening_root())
            else:
                lengths = exact.model.summary.norms[:-1].clip(1e-300)
                given_others = exact.scale_nodes().mode[NOISE] / lengths
                thinness = np.fmax(np.nan_to_num(exact.sd, posinf=0.0) / given_others, 1.0)
                axes = exact.solver.frame.loadings[paired].indices  # that these weights follow
                found = replace(found, paired=np.unique(axes), thinness=thinness)
        yield found

    def series(self) -> Iterator[Series]:
        """The two expectations that EM's M step consumes, as EM itself computes them."""
        model, weights = self.exact.model, self.sample.weights
        if model.is_integrated or weights is None:
            return
        step = em(model, max_iterations=0).history[0]
        squares = model.summary.residual_squares(weights)
        terms = {"‖t − Φw‖²": (squares, step.expected_residual_squares)}
        if (shared := model.scaled_columns.get(WEIGHT)) is not None:
            terms["wᵀw"] = (weights[..., shared] ** 2).sum(-1), step.expected_weight_squares
        for name, (squares, expected) in terms.items():
            # A variation that is lost in the rounding of its mean cannot be tested.
            if (sd := float(squares.std())) > 1e-9 * expected:
                yield Series(name, "E step", "raw values", (squares - expected) / sd, unit=0.5**0.5)

    def unchecked(self) -> Iterator[str]:
        if not self.sample.is_complete:
            yield "the joint distribution of the weights"
        elif (some := len(paired_columns(self.exact))) < (every := len(self.exact.model.names)):
            yield f"single correlations, beyond those among {some:,} of the {every:,} weights"

    def names(self) -> dict[str, str]:
        return _IN_WORDS | self.sample.names

    def why_rough(self, size: str, name: str = "") -> str:
        if self.exact.error > self.exact.rounding_error:
            return super().why_rough(size, name)
        return (
            f"Rounding may have moved the exact answer itself by {size}, so more draws will not "
            "help. Centre and rescale the response and the inputs."
        )

    def as_saved(self, quantity: Quantity, ours: str) -> Quantity:
        """A scale is checked as an sd, however the draws hold it."""
        for which in (which for which in self.sample.sds if ours == f"{which}_sd"):
            on, name = self.sample.scale_as_saved(which)
            marginal = self.exact.scale_marginal(f"{which}_{on}")
            return Quantity(name, quantity.draws ** POWERS[on], marginal)
        return quantity

    def sampled(self, names: Sequence[str]) -> Array:
        rng = np.random.default_rng(self.seed)
        return exact_sample.of_scalars(self.exact, names, PICTURED, rng)

    def covariances(self) -> Iterator[Covariance]:
        if (weights := self.sample.weights) is not None:
            exact, some = self.exact, paired_columns(self.exact)
            names = [weight_name(exact.model.names[j]) for j in some]
            yield Covariance(names, weights[..., some], exact.mean[some], exact.cov_of(some))

    def pairs(self) -> Iterator[Pair]:
        """The logs of the free scales with each other, with each weight, and with its distance.

        The exact correlations are sums over the quadrature's nodes, at which each weight is normal.
        """
        sample, nodes = self.sample, self.exact.weight_nodes
        mass, logs = nodes.mass, {}  # the draws, and the nodes standardised
        for which, drawn in sample.sds.items():
            on, name = sample.scale_as_saved(which)
            standard = standard_scores(mass, POWERS[on] * np.log(nodes.sds[which]))
            logs[f"log({name})"] = POWERS[on] * np.log(drawn), standard
        for (first, one), (second, other) in itertools.combinations(logs.items(), 2):
            yield Pair((first, second), (one[0], other[0]), float(mass @ (one[1] * other[1])))
        columns = [j for j in paired_columns(self.exact).tolist() if j in sample.columns and logs]
        marginals = self.exact.weight_marginals(columns) if columns else ()
        for column, marginal in zip(columns, marginals, strict=True):
            draws, name = sample.columns[column], sample.weight_names[column]
            assert isinstance(marginal, GaussianMixture)
            mean, sd = marginal.moments
            if not math.isfinite(sd):
                continue
            offsets, normal = marginal.means - mean, scipy.stats.norm
            z = offsets / marginal.sds
            distances = offsets * (2 * normal.cdf(z) - 1) + 2 * marginal.sds * normal.pdf(z)
            distances /= math.sqrt(sd**2 - (mass @ distances) ** 2)
            for label, values, given_scales in (
                (name, draws, offsets / sd),
                (f"the distance of {name} from its mean", np.abs(draws - mean), distances),
            ):
                for scale, (logged, standard) in logs.items():
                    exact = float(mass @ (given_scales * standard))
                    yield Pair((scale, label), (logged, values), exact)


def paired_columns(exact: Posterior) -> Indices:
    """The weights whose pairs are checked: all, or evenly spread levels of each group."""
    model, size = exact.model, len(exact.model.names)
    if size <= _MOST_PAIRED or not exact.solver.is_sparse:
        return np.arange(size)
    plain = np.setdiff1d(range(size), np.concatenate(list(model.scaled_columns.values())))
    blocks = sorted([plain, *model.scaled_columns.values()], key=len)
    # Blocks of one size get the same levels, so a level's intercept and slope stay together.
    each = max(
        n for n in range(_MOST_PAIRED + 1) if sum(min(len(b), n) for b in blocks) <= _MOST_PAIRED
    )
    return np.sort(np.concatenate([b[text.spread(len(b), each)] for b in blocks if len(b)]))


def whiten(exact: Posterior, weights: Array, scales: dict[str, Array]) -> Array:
    """For draws of shape (chain, draw, M), and those of the scales by their marginals' names."""
    limits = dict.fromkeys(exact.correlations, (-1 + 1e-12, 1 - 1e-12))
    each = {name: v.ravel().clip(*limits.get(name, (1e-70, 1e70))) for name, v in scales.items()}
    white = exact.whiten(weights.reshape(-1, weights.shape[-1]), **each)
    return white.clip(-1e30, 1e30).reshape(weights.shape)


def at_nodes(exact: Posterior, names: Sequence[str]) -> AtNodes | None:
    """The normal scores of these scales, if there are several to depend on each other."""
    nodes, scores = exact.scale_nodes(), []
    for name in names if len(names) > 1 else ():
        distinct, places = np.unique(nodes.sds[name.removesuffix("_sd")], return_inverse=True)
        scores.append(normal_score(exact.scale_marginal(name).cdf(distinct))[places])
    error_of = nodes.error_of if exact.error > 1e-6 else lambda _: np.zeros(1)
    return AtNodes(np.column_stack(scores), nodes.mass, error_of) if scores else None

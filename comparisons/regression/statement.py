"""The model as it was stated to us, in the user's names, to hold against their own code."""

from collections import defaultdict
from collections.abc import Iterator

from analytic.spec.blocks import NOISE, Scaled
from analytic.spec.scales import POWERS, Fixed, Hyperprior
from comparisons.regression.sample import Sample
from comparisons.text import joined

_RAISED = {1: "{}", 2: "{}²", 0.5: "√{}", -1: "1/{}", -2: "1/{}²", -0.5: "1/√{}"}
_LONGEST_SUM, _MOST_PRIORS = 64, 4


def lines(sample: Sample) -> Iterator[str]:
    """The likelihood of the target t, then each prior."""
    model, weights = sample.model, sample.weight_names
    mean = " + ".join(map(_term, weights, model.names))
    mean += " + the offset" * model.has_offset
    is_long = len(mean) > _LONGEST_SUM
    relative = ", times each row's own sd" * (model.summary.log_row_sd is not None)
    yield (
        f"t ~ Normal({'the sum of each weight × its column' if is_long else mean}, "
        f"{_argument(sample, NOISE)}{relative}), on {model.summary.count:,} rows"
    )
    if is_long:
        yield f"the {len(weights):,} columns, in order: {joined(model.names, 6)}"
    by_prior = defaultdict(list)
    for name, prior in zip(weights, model.column_priors, strict=True):
        said = (
            f"Normal(0, {_argument(sample, prior.scale)})"
            if isinstance(prior, Scaled)
            else str(prior)
        )
        by_prior[said].append(name)
    for prior_text, names in list(by_prior.items())[:_MOST_PRIORS]:
        few = joined(names, 3) if names[3:] else ", ".join(names)
        yield f"{'each weight' if len(names) == len(weights) > 3 else few} ~ {prior_text}"
    if len(by_prior) > _MOST_PRIORS:
        yield f"and {len(by_prior) - _MOST_PRIORS:,} more priors"
    for which, scale in model.hyperpriors.items():
        on, name = sample.scale_as_saved(which)
        stated = _RAISED[scale.power / POWERS[on]].format(name)
        yield f"{stated} ~ {scale.prior}" + " (our default)" * scale.is_default
    for term in model.correlated:
        yield f"the correlation of {joined(term.scales)} {term}"


def _term(weight: str, column: str) -> str:
    if column == "Intercept":
        return weight
    is_unclear = column == weight or column.isdecimal()
    return f"{weight} × {f'data[{column!r}]' if is_unclear else column}"


def _argument(sample: Sample, which: str) -> str:
    scale = sample.model.scales[which]
    if isinstance(scale, Hyperprior):
        return "=".join(sample.scale_as_saved(which))
    return f"{scale.on}={scale.value:.6g}" if isinstance(scale, Fixed) else str(scale)

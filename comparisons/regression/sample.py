"""A regression's variables, and their draws by kind: weights, scales and predictions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from analytic import Posterior, Prediction, Variational
from analytic.spec import limits
from analytic.spec.arrays import Array
from analytic.spec.blocks import WEIGHT
from analytic.spec.errors import InputError
from analytic.spec.model import Model
from analytic.spec.scales import POWERS, fixed_sds
from comparisons.draws.names import element_name, split_name
from comparisons.draws.reader import Draws
from comparisons.matching.match import Match
from comparisons.matching.matcher import Matcher
from comparisons.matching.variable import Variable

_PREDICTIONS = ("curve", "prediction")


def weight_name(column: str) -> str:
    return element_name("weights", [column])


def variables_of(model: Model, points: int) -> list[Variable]:
    """The free scales and correlations, each weight, and the predictions at so many points."""
    found = []
    forms: dict[str, Any]
    for which, scale in model.hyperpriors.items():
        forms = {f"{which}_{on}": partial(_as_sd, on) for on in (scale.on, *POWERS)}
        found.append(Variable(name := f"{which}_sd", is_needed=True, forms=forms, elements=[name]))
    found += [Variable(name, is_needed=True, elements=[name]) for name in model.free_correlations]
    for column, name in zip(model.names, map(weight_name, model.names), strict=True):
        forms = {column: np.asarray}
        found.append(Variable(name, is_needed=True, forms=forms, vector="weights", elements=[name]))
    for name, source in zip(_PREDICTIONS, ("weights", None), strict=True):
        elements = [element_name(name, [k]) for k in range(min(points, limits.MAX_CHECKED_POINTS))]
        found.append(Variable(name, (points,), "predicted", follows_from=source, elements=elements))
    return found


def _as_sd(on: str, values: Array) -> Array:
    with np.errstate(divide="ignore"):  # the sign is kept, for the judge to refuse
        return np.copysign(np.abs(values) ** (1 / POWERS[on]), values)


def require_free(model: Model, *named: Any) -> None:
    """Refuse, with its remedy, a scale among these lists of names that the model holds fixed."""
    names = {str(name) for some in named if isinstance(some, Iterable) for name in some}
    for which in {WEIGHT, *model.scales} - {*model.hyperpriors}:
        for name in names & {f"{which}_{on}" for on in POWERS} - {*model.names}:
            raise InputError(
                f"{name!r} is not a free quantity of this model. Give it a hyperprior, as in the "
                "model that was sampled."
            )


def predictions_in(draws: Draws, matcher: Matcher) -> list[str]:
    """The draws' names for the predictions that they hold, and that are to be checked."""
    wanted = (name for name in _PREDICTIONS if matcher.wants(matcher.variables[name]))
    return [name for name in map(matcher.theirs, wanted) if name in draws]


def has_predictions(source: Any, model: Model, var: Any) -> bool:
    matcher = Matcher(variables_of(model, model.summary.count), var, None)
    return bool(predictions_in(matcher.read(source), matcher))


@dataclass(frozen=True, eq=False)
class Sample:
    """What a match holds of a regression. Every array of draws starts with (chain, draw)."""

    model: Model
    found: Match
    columns: dict[int, Array]  # the weights, by position
    sds: dict[str, Array]  # of the free scales, by name
    correlations: dict[str, Array]
    predictions: dict[str, Array]  # "curve" and "prediction"
    at: Array | None
    at_row_sd: Array | None
    at_offset: Array | None

    @classmethod
    def of(cls, match: Match, model: Model, *rows: Array | None) -> "Sample":
        def held[Key](names: dict[Key, str]) -> dict[Key, Array]:
            return {key: match.values[name] for key, name in names.items() if name in match.values}

        return cls(
            model,
            match,
            held(dict(enumerate(map(weight_name, model.names)))),
            held({which: f"{which}_sd" for which in model.hyperpriors}),
            held({name: name for name in model.free_correlations}),
            held({name: name for name in _PREDICTIONS}),
            *rows,
        )

    def predicted_by(self, fit: Posterior | Variational) -> Prediction:
        assert self.at is not None
        return fit.predict(self.at, self.at_row_sd, self.at_offset)

    @property
    def match(self) -> Match:
        """With these values, which may have been changed to try a mistake."""
        weights = {weight_name(self.model.names[j]): draws for j, draws in self.columns.items()}
        return self.found.with_values(self.hyperparameters | weights | self.predictions)

    @property
    def hyperparameters(self) -> dict[str, Array]:
        """The sds and the correlations, under the names of their marginals."""
        return {f"{which}_sd": sd for which, sd in self.sds.items()} | self.correlations

    @cached_property
    def weights(self) -> Array | None:
        """All the weights, or None if any is missing."""
        if len(self.columns) < len(self.model.names):
            return None
        return np.stack([self.columns[j] for j in range(len(self.columns))], axis=-1)

    @property
    def with_fixed(self) -> dict[str, Array]:
        """Each scale's and correlation's draws, or fixed value. Missing draws are left out."""
        fixed = {name: np.array(sd) for name, sd in fixed_sds(self.model.scales).items()}
        return fixed | self.sds | self.correlations

    @property
    def is_complete(self) -> bool:
        """Whether it has every weight and every free scale."""
        free = {*self.model.hyperpriors, *self.model.free_correlations}
        return self.weights is not None and {*self.sds, *self.correlations} == free

    def is_usable(self) -> bool:
        """Whether every variable is finite and varies, and every scale is positive."""
        arrays = self.match.values.values()
        sound = all(np.abs(v).max() < limits.LARGEST and v.min() < v.max() for v in arrays)
        sound &= all(np.abs(values).max() < 1 for values in self.correlations.values())
        return sound and all(sd.min() > limits.SMALLEST for sd in self.sds.values())

    @cached_property
    def names(self) -> dict[str, str]:
        """The user's words for ours. A vector called "weights" is easier to read by its columns."""
        names = {o: t for o, t in self.found.names.items() if split_name(t)[0] != "weights"}
        for which in self.sds:
            on, name = self.scale_as_saved(which)
            names |= {f"{which}_sd": f"{name} (as an sd)"} if on != "sd" else {}
        if "curve" in self.predictions and "curve" not in self.found.origins:
            points = enumerate(self.found.elements("curve"))
            names |= {name: f"the curve at point {point}" for point, name in points}
        return names

    @cached_property
    def weight_names(self) -> list[str]:
        return [self.names.get(name, name) for name in map(weight_name, self.model.names)]

    def scale_as_saved(self, which: str) -> tuple[str, str]:
        """Whether the draws hold a scale as an sd, a variance or a precision, and its name."""
        if origin := self.found.origins.get(f"{which}_sd"):
            return origin.key.removeprefix(f"{which}_"), origin.elements[0]
        return (on := self.model.hyperpriors[which].on), f"{which}_{on}"

    def to_tree(self) -> xr.DataTree:
        axes, names = ("chain", "draw"), self.model.names
        posterior = xr.Dataset({name: (axes, v) for name, v in self.hyperparameters.items()})
        if self.columns:
            posterior["weights"] = (*axes, "column"), np.stack(list(self.columns.values()), axis=-1)
            posterior["column"] = [names[j] for j in self.columns]
        posterior.update({name: ((*axes, "point"), v) for name, v in self.predictions.items()})
        posterior = posterior.assign_coords({axis: range(posterior.sizes[axis]) for axis in axes})
        groups = {"posterior": posterior, "sample_stats": self.found.draws.statistics()}
        if self.at is not None:
            rows = {"at": (("point", "column"), self.at), "at_row_sd": ("point", self.at_row_sd)}
            rows |= {"at_offset": ("point", self.at_offset)} if self.model.has_offset else {}
            groups["constant_data"] = xr.Dataset(rows, {"column": list(names)})
        return xr.DataTree.from_dict(groups)

"""Find a regression's weights, scales and predictions among anyone's draws."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from analytic.spec import limits
from analytic.spec.arrays import Array, as_row_sd
from analytic.spec.errors import InputError, listed, suggest
from analytic.spec.model import Model
from analytic.spec.scales import POWERS, Fixed
from comparisons.reading.draws import Draws

_PREDICTIONS = ("curve", "prediction")


@dataclass(frozen=True, eq=False)
class Sample:
    """A regression's draws under our names. Every array starts with the axes (chain, draw)."""

    columns: dict[int, Array]  # the weights that are there, by position
    sds: dict[str, Array]  # of the free "weight" and "noise" scales that are there
    predictions: dict[str, Array]  # "curve" and "prediction", if there
    at: Array | None
    at_row_sd: Array | None
    diverging: np.ndarray | None
    unchecked: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)

    def weights(self, model: Model) -> Array | None:
        """All the weights, or None if any is missing."""
        if len(self.columns) < len(model.names):
            return None
        return np.stack([self.columns[j] for j in range(len(model.names))], axis=-1)

    def sd(self, model: Model, which: str) -> Array | None:
        """A scale's draws or its fixed value, or None if it is free and missing."""
        scale = model.scales.get(which, Fixed(1.0))
        return np.array(scale.sd) if isinstance(scale, Fixed) else self.sds.get(which)

    def is_usable(self) -> bool:
        """Whether every variable is finite and varies, and every scale is positive."""
        arrays = [*self.columns.values(), *self.sds.values(), *self.predictions.values()]
        sound = all(np.abs(v).max() < limits.LARGEST and v.min() < v.max() for v in arrays)
        return sound and all(sd.min() > limits.SMALLEST for sd in self.sds.values())

    def to_tree(self, model: Model, statistics: xr.Dataset) -> xr.DataTree:
        axes = ("chain", "draw")
        posterior = xr.Dataset({f"{which}_sd": (axes, sd) for which, sd in self.sds.items()})
        if self.columns:
            posterior["weights"] = (*axes, "column"), np.stack(list(self.columns.values()), axis=-1)
            posterior["column"] = [model.names[j] for j in self.columns]
        posterior.update({name: ((*axes, "point"), v) for name, v in self.predictions.items()})
        groups = {
            "posterior": posterior.assign_coords({a: range(posterior.sizes[a]) for a in axes})
        }
        groups["sample_stats"] = statistics
        if self.at is not None:
            constants = {
                "at": (("point", "column"), self.at),
                "at_row_sd": ("point", self.at_row_sd),
            }
            groups["constant_data"] = xr.Dataset(constants, {"column": list(model.names)})
        return xr.DataTree.from_dict(groups)


def select(
    draws: Draws,
    model: Model,
    *,
    at: ArrayLike | None = None,
    at_row_sd: ArrayLike | None = None,
    var: Mapping[str, str] | None = None,
    only: Collection[str] | None = None,
) -> Sample:
    """Take what `only` names or else all there is, insisting on the weights and free scales."""
    var = dict(var or {})
    only = [only] if isinstance(only, str) else list(only or ())
    _require_known(draws, model, var, only)

    def wanted(*names: str) -> bool:
        return not only or any(name in only for name in names)

    needed = [j for j, name in enumerate(model.names) if wanted("weights", name)]
    columns = _weights(draws, model, var, needed)
    sds = {
        which: _scale_sd(draws, model, var, which)
        for which in model.hyperpriors
        if wanted(*(f"{which}_{on}" for on in POWERS))
    }
    present = {
        n: var.get(n, n)
        for n in _PREDICTIONS
        if wanted(n) and (n in only or var.get(n, n) in draws)
    }
    design, row_sd = _points(draws, model, at, at_row_sd, list(present.values()))
    predictions = {}
    if design is not None:
        if (
            len(columns) == len(model.names)
            and wanted("curve")
            and var.get("curve", "curve") not in draws
        ):
            present.pop("curve", None)
            predictions["curve"] = np.stack(list(columns.values()), axis=-1) @ design.T
        predictions |= {ours: draws.take(name, (len(design),)) for ours, name in present.items()}

    left = [name for j, name in enumerate(model.names) if j not in columns]
    unchecked = [f"the weights {listed(left)}" if columns else "weights"] if left else []
    unchecked += [f"{which}_sd" for which in model.hyperpriors if which not in sds]
    if unchecked:
        unchecked.append("the joint distribution of the weights")
    unchecked += [name for name in _PREDICTIONS if name not in predictions]
    return Sample(columns, sds, predictions, design, row_sd, draws.diverging, tuple(unchecked), var)


def _require_known(draws: Draws, model: Model, var: Mapping[str, str], only: list[str]) -> None:
    scales = [f"{which}_{on}" for which in model.hyperpriors for on in POWERS]
    known = ["weights", *_PREDICTIONS, *scales, *model.names]
    for name in (*var, *only):
        if name not in known:
            is_scale = name in [f"{which}_{on}" for which in ("weight", "noise") for on in POWERS]
            remedy = "Give it a hyperprior, as in the model that was sampled."
            raise InputError(
                f"{name!r} is not a free quantity of this model. "
                + (remedy if is_scale else suggest(name, known))
            )
    rivals = [
        [f"{which}_{on}" for on in POWERS if f"{which}_{on}" in var] for which in model.hyperpriors
    ]
    if "weights" in var and all(name in var for name in model.names):
        rivals.append(["weights", *model.names])
    for names in rivals:
        if len(names) > 1:
            raise InputError(
                f"{listed(names)} map one thing twice, so one would go unchecked. Keep one."
            )
    for name in var.values():
        if name not in draws:
            raise InputError(f"The draws have no variable {name!r}. {suggest(name, draws.names)}")


def _missing(draws: Draws, ours: str, what: str) -> InputError:
    return InputError(
        f"The draws have no {what}; their variables are {listed(draws.names)}. Say which it is "
        f"with --var {ours}=NAME (var= in Python), or leave it out on purpose with --only."
    )


def _weights(
    draws: Draws, model: Model, var: Mapping[str, str], needed: list[int]
) -> dict[int, Array]:
    """Columns mapped singly come first. The vector of weights fills the others, in order."""
    names, vector = model.names, var.get("weights", "weights")
    found = {
        j: draws.take(var[name], ())
        for j, name in enumerate(names)
        if name in var and name != "weights"
    }
    rest = [j for j in range(len(names)) if j not in found]
    if set(needed) - set(found) and vector in draws:
        values = draws.take(vector, (len(rest),), [names[j] for j in rest])
        found |= {j: values[..., index] for index, j in enumerate(rest)}
    for j in needed:
        if j not in found:
            if names[j] not in draws:
                raise _missing(draws, names[j] if found else "weights", f"weight for {names[j]!r}")
            found[j] = draws.take(names[j], ())
    return {j: found[j] for j in needed}


def _scale_sd(draws: Draws, model: Model, var: Mapping[str, str], which: str) -> Array:
    ways = dict.fromkeys([model.hyperpriors[which].on, *POWERS])
    for on in sorted(ways, key=lambda on: f"{which}_{on}" not in var):
        name = var.get(f"{which}_{on}", f"{which}_{on}")
        if name in draws:
            values = draws.take(name, ())
            with np.errstate(divide="ignore"):  # the sign is kept, for the judge to refuse
                return np.copysign(np.abs(values) ** (1 / POWERS[on]), values)
    raise _missing(draws, f"{which}_sd", f"{which} scale")


def _points(
    draws: Draws, model: Model, at: ArrayLike | None, row_sd: ArrayLike | None, drawn: list[str]
) -> tuple[Array | None, Array | None]:
    """The rows of the predictions: as given, as the draws record, or else the data's own."""
    if at is None and draws.constant("at") is not None:
        at, row_sd = draws.constant("at"), draws.constant("at_row_sd") if row_sd is None else row_sd
    if at is None and drawn:
        if draws.size(drawn[0]) not in (None, model.summary.count):
            raise InputError(
                f"The draws of {drawn[0]!r} are not at the data's rows. Give their rows with --at "
                "(at= in Python), or leave them out with --only."
            )
        at, row_sd = model.rows.design, model.rows.row_sd if row_sd is None else row_sd
    if at is None:
        return None, None
    design = model.as_design(at)
    limits.require_within(len(design), limits.MAX_CHECKED_POINTS, "prediction points", "Use fewer.")
    return design, as_row_sd(1.0 if row_sd is None else row_sd, len(design))

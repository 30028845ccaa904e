"""Models and samplers that are really wrong, in the usual ways, to show that a check can fail."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import ArrayLike

from analytic.spec.errors import InputError, suggest
from analytic.spec.model import Model, as_model
from analytic.spec.priors import Gamma
from analytic.spec.rows import Rows
from analytic.spec.scales import Fixed, Hyperprior
from pymc_models.forms import building
from pymc_models.running import sampling
from pymc_models.running.program import Amendment, double_precision

__all__ = ["NAMES", "sample"]


def _confuse(which: str, model: Model) -> Model:
    """Pass an sd where a precision belongs, or a precision where an sd does."""
    scale = model.scales.get(which)
    if not isinstance(scale, Fixed | Hyperprior):
        raise InputError(f"This fault needs a {which} scale, and the model has none.")
    confused = dataclasses.replace(scale, on="precision" if scale.on == "sd" else "sd")
    return model.with_scales(**{which: confused})


def _rate_as_scale(model: Model) -> Model:
    misread = {
        which: Hyperprior(Gamma(scale.prior.shape, 1 / scale.prior.rate), scale.on)
        for which, scale in model.hyperpriors.items()
        if isinstance(scale.prior, Gamma)
    }
    if not misread:
        raise InputError("This fault needs a Gamma hyperprior, and the model has none.")
    return model.with_scales(**misread)


def _reverse_columns(model: Model) -> Model:
    rows = model.rows
    reversed_rows = Rows(rows.design[:, ::-1], rows.targets, rows.row_sd)
    return model.frozen().with_rows(reversed_rows).with_priors(model.column_priors[::-1])


def _drop_jacobian(model: Model, built: pm.Model) -> None:
    if not model.hyperpriors:
        raise InputError("This fault needs a hyperprior, and the model has none.")
    stated = [built[f"{which}_{scale.on}"] for which, scale in model.hyperpriors.items()]
    pm.Potential("fault", -sum(pm.math.log(variable) for variable in stated))


_RESTATED: dict[str, Callable[[Model], Model]] = {
    "weight-scale-confused": partial(_confuse, "weight"),
    "noise-scale-confused": partial(_confuse, "noise"),
    "rate-as-scale": _rate_as_scale,
    "weights-reordered": _reverse_columns,
}
_AMENDED: dict[str, Amendment] = {
    "missing-jacobian": _drop_jacobian,
    "prior-left-out": lambda _, built: pm.Potential("fault", -built["prior"]),
    "likelihood-twice": lambda _, built: pm.Potential("fault", 1.0 * built["likelihood"]),
}
NAMES = (*_RESTATED, *_AMENDED, "noise-left-out", "mean-field")


def sample(
    fault: str, model: Model, at: ArrayLike | None = None, *, seed: int = 0, **settings: Any
) -> xr.DataTree:
    """Draws that claim to be of `model`, but have the fault with this name, one of `NAMES`.

    The settings are those of `pymc_models.sample`, except `form`.
    """
    model = as_model(model, "sample")
    if str(fault) not in NAMES:
        raise InputError(f"There is no fault {fault!r}. {suggest(fault, NAMES)}")
    model.require_stated_scales("sample")
    at_row_sd = settings.pop("at_row_sd", None)
    known = [field.name for field in dataclasses.fields(sampling.Settings) if field.name != "form"]
    for name in settings.keys() - known:
        raise InputError(f"There is no setting {name!r}. {suggest(name, known)}")
    how = sampling.Settings(**settings, form="whitened")
    if fault == "mean-field":
        with double_precision():
            return _advi(model, at, at_row_sd, seed, how)
    if fault == "noise-left-out" and at is None:
        raise InputError("This fault is in the predictions, so it needs rows to predict at.")
    wrong = _RESTATED[fault](model) if fault in _RESTATED else model
    tree = sampling.run(wrong, at, at_row_sd, seed, how, _AMENDED.get(fault))
    if fault == "noise-left-out":
        tree["posterior"]["prediction"] = tree["posterior"]["curve"]
    return tree


def _advi(
    model: Model,
    at: ArrayLike | None,
    at_row_sd: ArrayLike | None,
    seed: int,
    how: sampling.Settings,
) -> xr.DataTree:
    built = building.build(model)
    fitted = pm.fit(
        20_000, method="advi", model=built, random_seed=seed, progressbar=how.shows_progress,
        obj_optimizer=pm.adam(learning_rate=0.003),
    )  # fmt: skip
    raw = fitted.sample(how.draws * how.chains, random_seed=seed)
    rng = np.random.default_rng(seed)
    return sampling.package(model, raw, at, at_row_sd, rng)

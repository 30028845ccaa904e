"""The data that draws record, where pm.set_data has since given their model others."""

import pickle
from collections.abc import Mapping
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
import xarray as xr

from pymc_models.user_model import UserModel


def differences(user: UserModel, groups: Mapping[str, xr.Dataset]) -> dict[str, xr.DataArray]:
    """The recorded data that differ from the model's, by name."""
    held = {"constant_data": pm.backends.arviz.find_constants(user.model)}
    held["observed_data"] = user.observed()
    return {
        name: theirs
        for group, data in held.items()
        for name, ours in data.items()
        if (theirs := groups.get(group, xr.Dataset()).get(name)) is not None
        and theirs.dtype.kind in "fiub"
        and not _are_equal(theirs.to_numpy(), ours)
    }


def restored(user: UserModel, recorded: Mapping[str, xr.DataArray]) -> pm.Model | None:
    """A copy of the model that holds these data, if they all belong in a pm.Data."""
    data, coords = {}, dict[str, Any]()
    for name, values in recorded.items():
        container = user.model.rvs_to_values.get(user.model[name], user.model[name])
        if container.owner and len(container.owner.inputs) == 1:  # counts are cast to integers
            container = container.owner.inputs[0]
        if container.name not in user.data:
            return None
        data[container.name] = values.to_numpy().reshape(values.shape if container.ndim else ())
        coords |= {str(dim): values[dim].to_numpy() for dim in values.dims}
    try:
        found = UserModel(_holding(user.model, data, coords))
    except (ValueError, pm.exceptions.ShapeError):
        return None
    arrays = {name: values.to_dataset() for name, values in recorded.items()}
    is_whole = not any(differences(found, {"observed_data": one}) for one in arrays.values())
    return found.model if is_whole else None


def as_first_given(user: UserModel) -> UserModel:
    """The model with the data that it had then, as a solution of it still has."""
    if all(_are_equal(user.model[name].get_value(), old) for name, old in user.data.items()):
        return user
    return UserModel(_holding(user.model, user.data, user.coords))


def _are_equal(first: Any, second: Any) -> bool:
    first, second = np.atleast_1d(first, second)
    return first.shape == second.shape and np.allclose(first, second, 1e-6, 0, equal_nan=True)


def copied(model: pm.Model) -> pm.Model:
    """By pickling, since PyMC's own copy refuses a model that has initial values."""
    return pickle.loads(cloudpickle.dumps(model))


def _holding(model: pm.Model, data: Mapping[str, Any], coords: Mapping[str, Any]) -> pm.Model:
    found = copied(model)
    for name, values in data.items():
        found.set_data(name, values, {dim: v for dim, v in coords.items() if v is not None})
    return found

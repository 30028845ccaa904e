"""ArviZ's groups for a set of draws: those that it has, or else those that its model supplies."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from analytic import InputError
from analytic.spec.arrays import Array, Indices
from comparisons.draws.reader import Draws

_THINNED = 4_000  # draws in all, for importance sampling
_HOW = {
    "observed_data": "pm.sample records it",
    "prior_predictive": "Add it with draws.update(pm.sample_prior_predictive())",
    "posterior_predictive": "Add it with draws.update(pm.sample_posterior_predictive(draws))",
    "log_likelihood": "Add it with pm.compute_log_likelihood(draws), or in Stan as log_lik",
    "log_prior": "Add it with pm.stats.compute_log_prior(draws)",
}

type Supplier = Callable[[str, slice], xr.Dataset]  # a group by its name, at these of the draws


def thinning(count: int) -> slice:
    """Which draws of each chain are kept, of so many in all."""
    return slice(None, None, math.ceil(count / _THINNED))


def by_row(values: xr.DataArray) -> Array:
    """As (chain, draw, row)."""
    ordered = values.transpose("chain", "draw", ...).to_numpy().astype(float, copy=False)
    return ordered.reshape(*ordered.shape[:2], -1)


class Groups:
    """Those that run over the posterior's draws are all thinned by `kept`."""

    def __init__(
        self, draws: Draws, supplier: Supplier | None = None, *, trusts_draws: bool = True,
        inputs: Callable[[], Mapping[str, Any]] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:  # fmt: skip
        """`inputs` gives the model's named data, and `labels` observed ones' plainer names."""
        self._inputs, self._labels = inputs, labels or {}
        self.draws, self._supplier, self._trusts_draws = draws, supplier, trusts_draws
        self.kept, self._found = thinning(math.prod(draws.grid)), dict[str, xr.Dataset]()
        self.count = draws.grid[0] * len(range(draws.grid[1])[self.kept])

    def __getitem__(self, name: str) -> xr.Dataset:
        if name not in self._found:
            recorded = self._recorded(name) if self._trusts_draws else None
            # Recorded densities may lack an observed variable, or hold group effects' priors.
            is_doubtful = self._supplier and name in ("log_likelihood", "log_prior")
            try:
                self._found[name] = (
                    recorded if recorded and not is_doubtful else self._supplied(name)
                )
            except InputError:
                if not recorded:
                    raise
                self._found[name] = recorded
        return self._found[name]

    def total(self, name: str) -> Array:
        """A log density, summed over its variables and their rows."""
        return sum((by_row(values).sum(2) for values in self[name].values()), np.zeros(1))

    def label(self, name: str) -> str:
        return self._labels.get(name, name)

    def places(self, count: int) -> Indices:
        """Of the `count` rows that the groups hold, among all the data's."""
        return np.arange(count)

    def table(self) -> tuple[pd.DataFrame, pd.Series]:
        """The predictors and the observed value in each row, of one variable after another."""
        observed = self["observed_data"]
        names = sorted(str(name) for name in observed if observed[name].dtype.kind in "fiub")
        if not names:
            raise InputError("The observed data are not numbers.")
        parts = [
            self._predictors(observed[name], {*names, *map(self.label, names)}) for name in names
        ]
        table = pd.concat(parts, keys=names, names=["variable"], join="inner")
        table = table.reset_index(0, drop=len(names) == 1)
        values = np.concatenate([observed[name] for name in names], axis=None, dtype=float)
        response = "observed" if names[1:] else self.label(names[0])
        return table.set_axis(range(1, len(table) + 1)), pd.Series(values, name=response)

    def _predictors(self, observed: xr.DataArray, responses: Collection[str]) -> pd.DataFrame:
        """Its axes' own labels, and any other data of its shape."""
        found = {
            str(dim): observed[dim].broadcast_like(observed).to_numpy().ravel()
            for dim in observed.dims
            if not np.array_equal(observed[dim], range(observed.sizes[dim]))
        }
        inputs = (
            self._inputs() if self._inputs else self.draws.other_groups.get("constant_data", {})
        )
        for name, values in inputs.items():
            if name not in responses and np.shape(values) == observed.shape:
                found[str(name)] = np.ravel(values)
        return pd.DataFrame(found, range(observed.size))

    def _recorded(self, name: str) -> xr.Dataset | None:
        found = self.draws.other_groups.get(name)
        if found is None and name == "log_likelihood" and (saved := self.draws.find("log_lik")):
            values = self.draws.take("log_lik", saved.values.shape[1:]).reshape(
                *self.draws.grid, -1
            )
            found = xr.Dataset({"log_lik": (("chain", "draw", "row"), values)})
        if found is None or name in ("observed_data", "prior_predictive"):
            return found
        if not {"chain", "draw"} <= set(found.dims):
            return None
        if (found.sizes["chain"], found.sizes["draw"]) == self.draws.grid:
            return found.isel(draw=self.kept)
        # Predictions at fewer draws still serve a predictive check.
        return found if name == "posterior_predictive" and not self._supplier else None

    def _supplied(self, name: str) -> xr.Dataset:
        if self._supplier is None:
            raise InputError(
                f"The draws have no {name} group. {_HOW[name]}, or give the model too (--model, "
                "or model= in Python)."
            )
        return self._supplier(name, self.kept)

"""A run from judged draws of any model, with no regression behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from analytic.spec.arrays import Array
from comparisons.draws.reader import Draws
from comparisons.judge.scores import Quantity
from comparisons.run import gathering, histograms
from comparisons.run.printable import Comparison, Run
from comparisons.run.run_values import Provenance


@dataclass(frozen=True, eq=False)
class Judged:
    comparison: Comparison
    quantities: Sequence[Quantity]
    draws: Draws
    scalars: Mapping[str, Array]  # all the draws to keep, checked or not

    def as_run(self, seed: int, shown: Sequence[str] | None) -> Run:
        """`shown` has the scalars that figures may draw, if not all."""
        result = self.comparison
        usable = [raw.quantity for raw in result.moments if not shown or raw.quantity in shown]
        return Run(
            kind="check",
            provenance=Provenance.now(seed, None),
            comparisons=(result,),
            exhibits=gathering.gather(
                margins=lambda: histograms.of_worst(usable, self.quantities, result)
            ),
            draws={result.name: tree_of(self.scalars, self.draws.statistics())},
            shown=tuple(shown or ()),
        )


def tree_of(scalars: Mapping[str, Array], statistics: xr.Dataset) -> xr.DataTree:
    """All in one array, since NetCDF does not allow every name that a variable may have."""
    values = xr.DataArray(
        np.stack(list(scalars.values()), axis=-1),
        {"quantity": list(scalars)},
        ("chain", "draw", "quantity"),
    )
    groups = {"posterior": values.to_dataset(name="value"), "sample_stats": statistics}
    return xr.DataTree.from_dict(groups)

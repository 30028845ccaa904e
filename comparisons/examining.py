"""Whole runs, ready for a report, from draws that someone else made."""

import contextlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from analytic import InputError, Posterior
from analytic.spec.arrays import as_count
from comparisons import diagnostics
from comparisons.checking import BROUGHT_TOLERANCE, check_sample
from comparisons.reading.draws import Draws
from comparisons.regression import assembly, plug_in
from comparisons.regression.selection import select
from comparisons.run import Provenance, Run


def examine(
    draws: Any,
    exact: Posterior,
    *,
    at: ArrayLike | None = None,
    at_row_sd: ArrayLike | None = None,
    var: Mapping[str, str] | None = None,
    only: Collection[str] | None = None,
    tolerance: float = BROUGHT_TOLERANCE,
    independent: bool = False,
    seed: int = 0,
) -> Run:
    """`check` for a regression, with the plug-in and all else that a report shows.

    If neither `at` nor the draws give rows to predict at, up to 50 of the data's are used.
    """
    model, found = exact.model, Draws(draws)
    model.require_stated_scales("check draws")
    sample = select(found, model, at=at, at_row_sd=at_row_sd, var=var, only=only)
    if sample.at is None and model.has_rows:
        some = assembly.some_rows(model)
        sample = select(found, model, at=some.design, at_row_sd=some.row_sd, var=var, only=only)
    result = check_sample(
        sample, exact, tolerance, independent=independent, seed=as_count(seed, "seed", 0)
    )
    estimated = None
    with contextlib.suppress(
        InputError
    ):  # the draws can be judged even if nothing can be estimated
        estimated = plug_in.estimate(model)
    tested = assembly.Tested(exact, result, sample.to_tree(model, found.statistics()), sample)
    return assembly.assemble("check", estimated, [tested], Provenance.now(seed, None), [])


def diagnose(draws: Any) -> Run:
    """The sampler's diagnostics for draws of any model. They claim no agreement with anything."""
    found = Draws(draws)
    scalars = found.scalars()
    if not scalars:
        raise InputError("The draws have no numeric variable.")
    values = xr.DataArray(
        np.stack(list(scalars.values()), axis=-1),
        {"quantity": list(scalars)},
        ("chain", "draw", "quantity"),
    )
    groups = {"posterior": values.to_dataset(name="value"), "sample_stats": found.statistics()}
    return Run(
        kind="draws",
        provenance=Provenance.now(None, None),
        health=diagnostics.assess(scalars, found.diverging),
        draws={"draws": xr.DataTree.from_dict(groups)},
    )

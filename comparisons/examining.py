"""Whole runs, ready for a report, from draws that someone else made."""

import contextlib
from collections.abc import Collection, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from analytic import InputError
from analytic.spec.arrays import as_count, as_mapping
from analytic.spec.errors import listed
from comparisons import checking
from comparisons.checking import BROUGHT_TOLERANCE
from comparisons.distributions import judging
from comparisons.draws.names import chosen_elements
from comparisons.draws.reader import Draws
from comparisons.judge import diagnostics
from comparisons.regression import plug_in_gap, run_builder
from comparisons.regression.judging import check_sample
from comparisons.regression.selection import open_draws, select
from comparisons.run.judged import Judged, tree_of
from comparisons.run.printable import Run
from comparisons.run.run_values import Provenance
from comparisons.workflow import exhibits
from comparisons.workflow.groups import Groups

if TYPE_CHECKING:
    from comparisons.solving.taking import Taken


def examine(
    draws: Any,
    exact: Any,
    *,
    at: ArrayLike | None = None,
    at_row_sd: ArrayLike | None = None,
    var: Mapping[str, str] | None = None,
    only: Collection[str] | None = None,
    tolerance: float = BROUGHT_TOLERANCE,
    independent: bool = False,
    seed: int = 0,
    var_names: Collection[str] | None = None,
) -> Run:
    """`check`, with all else that a report shows.

    For a regression, if neither `at` nor the draws give rows to predict at, up to 50 of the data's
    are used. For any other model, `var_names` are the variables that the report shows; all are
    still judged.
    """
    seed = as_count(seed, "seed", 0)
    if isinstance(exact, Mapping):
        checking.require_no_regression_options(at, at_row_sd, var, only)
        judged = judging.judged(draws, exact, tolerance, independent, seed)
        return _with_workflow(judged, Groups(judged.draws), seed, var_names)
    if checking.is_own_model(exact):
        options = var, only, tolerance, independent, seed
        return of_own_model(
            *checking.of_own_model(draws, exact, at, at_row_sd, *options), seed, var_names
        )
    require_no_var_names(var_names)
    exact = checking.as_exact(exact, "examine")
    model = exact.model
    found = open_draws(draws, model, at=at, var=var, only=only, independent=independent)
    sample = select(found, model, at=at, at_row_sd=at_row_sd, var=var, only=only)
    if sample.at is None and model.has_rows:
        some = run_builder.some_rows(model)
        sample = select(found, model, at=some.design, at_row_sd=some.row_sd, var=var, only=only)
    result, estimated = check_sample(sample, exact, tolerance), None
    # The draws can be judged even if nothing can be estimated.
    with contextlib.suppress(InputError):
        estimated = plug_in_gap.estimate(model)
    tested = run_builder.Tested(exact, result, sample.to_tree(model, found.statistics()), sample)
    return run_builder.assemble("check", estimated, [tested], Provenance.now(seed, None), [])


def require_no_var_names(var_names: object) -> None:
    if var_names is not None:
        raise InputError("var_names is for your own model. For a regression, use only=.")


def of_own_model(judged: Judged, taken: "Taken", seed: int, var_names: Any) -> Run:
    return _with_workflow(judged, _groups(taken, seed), seed, var_names)


def _groups(taken: "Taken", seed: int) -> Groups:
    from pymc_models import supplying  # noqa: PLC0415  other draws need no PyMC

    return Groups(taken.draws, partial(supplying.group, taken.brought, taken.values, seed))


def _with_workflow(judged: Judged, groups: Groups, seed: int, var_names: Any) -> Run:
    shown = None if var_names is None else chosen_elements(judged.scalars, var_names)
    parameters = shown or [row.name for row in judged.comparison.health.rows]
    scalars = {name: judged.scalars[name] for name in parameters}
    return exhibits.added_to(judged.as_run(seed, shown), groups, scalars, {})


def diagnose(
    draws: Any,
    model: Any = None,
    *,
    var_names: Collection[str] | None = None,
    against: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Run:
    """ArviZ's summaries and checks for the draws of any model, in any form that `check` takes.

    It returns a `Run` with `.health` and no verdict: with no exact answer, it claims no agreement.

    Parameters
    ----------
    model
        A PyMC or Bambi model, to supply the predictions and log densities that the draws lack.
    var_names
        The variables to show. By default, all.
    against
        The draws of other fits of the same data, by name, to rank this one among by LOO.
    """
    seed, rivals = as_count(seed, "seed", 0), as_mapping(against, "against", '{"robust": draws}')
    if model is None:
        groups = Groups(Draws(draws))
    else:
        from comparisons.solving import judging, taking  # noqa: PLC0415  other draws need no PyMC

        groups = _groups(taking.Taken.of(draws, judging.brought_of(model)), seed)
    found, every = groups.draws, groups.draws.scalars()
    if not every:
        raise InputError("The draws have no numeric variable.")
    if var_names is not None:
        every = {name: every[name] for name in chosen_elements(every, var_names)}
    scalars = diagnostics.without_constant_elements(every)
    remarks = [*found.remarks, *(f"Left out: {text}." for text in found.unchecked)]
    if constant := [name for name in every if name not in scalars]:
        remarks.append(
            f"{listed(constant)} are constant, like the diagonal of a correlation matrix, and were "
            "left out. If they should vary, the sampler never updates them."
        )
    run = Run(
        kind="draws",
        provenance=Provenance.now(None if model is None else seed, None),
        remarks=tuple(remarks),
        health=diagnostics.assess(scalars, found.diverging).with_first(found.doubts),
        draws={"draws": tree_of(scalars, found.statistics())},
    )
    others = {str(name): Groups(Draws(one)) for name, one in rivals.items()}
    return exhibits.added_to(
        run, groups, scalars, {"these draws": groups, **others} if others else {}
    )

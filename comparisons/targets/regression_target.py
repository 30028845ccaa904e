"""A regression: an `analytic.Model`, or its fit."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
import xarray as xr

from analytic import InputError, Posterior
from analytic.results.notes import UP_TO_A_CONSTANT
from analytic.results.posterior import as_posterior
from analytic.spec import limits
from analytic.spec.arrays import as_each, as_row_sd, dense, read_only
from analytic.spec.blocks import NOISE, WEIGHT
from analytic.spec.model import as_model
from comparisons import text
from comparisons.answers.fit_answer import FitAnswer
from comparisons.criticism.arviz_groups import Groups
from comparisons.draws.reader import Draws
from comparisons.judge.remedies import Centred
from comparisons.matching.derived import Derivation
from comparisons.matching.match import Levels, Match
from comparisons.matching.variable import Variable
from comparisons.mistakes.diagnosing import diagnose
from comparisons.moves.space import Space
from comparisons.regression import group_exhibits, plug_in_gap, statement, surfaces
from comparisons.regression.regression_groups import (
    RegressionGroups,
    observed_of,
    predictors_of,
    prior_predictive,
)
from comparisons.regression.regression_space import space_of
from comparisons.regression.sample import Sample, predictions_in, require_free, variables_of
from comparisons.run import predictions
from comparisons.run.figure_values import NamedRows
from comparisons.run.printable import Comparison, Run
from comparisons.run.run_values import ModelCard, Statement
from comparisons.targets.target import Assessment, Request, Target, target_of

if TYPE_CHECKING:
    from pymc_models.model_interface import LogDensity
    from pymc_models.running.sampling import Settings

_DEFAULT_POINTS = 50


class RegressionTarget(Target):
    foreign_groups = ()

    def __init__(self, given: Any, request: Request) -> None:
        self.given, self.request, self.model = given, request, as_model(given, request.purpose)
        self.at = self.at_row_sd = self.at_offset = None
        model = self.model
        if request.purpose != "compare":
            model.require_stated_scales("check draws")
        require_free(model, request.var, request.only)
        if request.at is not None:
            design = model.as_design(request.at)
            count, size = design.shape
            limits.require_within(
                count, limits.MAX_CHECKED_POINTS, "prediction points", "Use fewer."
            )
            limits.require_within(count * size, limits.MAX_NUMBERS, "numbers", "Use fewer points.")
            self.at = at = read_only(dense(design).copy())
            self.at_row_sd = as_row_sd(
                1.0 if request.at_row_sd is None else request.at_row_sd, len(at)
            )
            is_own = model.has_rows and count == model.summary.count
            self.at_new_rows = not (is_own and np.array_equal(at, dense(model.rows.design)))
            offset = request.at_offset
            if offset is None and model.has_offset:
                if self.at_new_rows:
                    raise InputError(
                        "The model has an offset, so give that of its new rows: at_offset."
                    )
                offset = model.rows.offset
            self.at_offset = as_each(0.0 if offset is None else offset, "at_offset", len(at))

    @cached_property
    def variables(self) -> Sequence[Variable]:
        return variables_of(
            self.model, self.model.summary.count if self.at is None else len(self.at)
        )

    @cached_property
    def density(self) -> "LogDensity":
        import pymc_models  # noqa: PLC0415  a check needs no PyMC

        return target_of(pymc_models.build(self.model), Request()).density

    @cached_property
    def exact(self) -> Posterior:
        return as_posterior(self.given, self.request.purpose)

    def answer(self, match: Match) -> FitAnswer:
        return FitAnswer(self.sample_of(match), self.exact)

    def space(self, match: Match) -> Space:
        return space_of(self.sample_of(match), self.density, self.request.seed)

    def sample_of(self, match: Match) -> Sample:
        return Sample.of(match, self.model, self.at, self.at_row_sd, self.at_offset)

    def as_sampled(self, draws: Draws) -> Target:
        """At the rows of the predictions: as given, as the draws record, or else the data's own."""
        constants = draws.other_groups.get("constant_data", xr.Dataset())
        row_sd, offset = self.request.at_row_sd, self.request.at_offset
        if self.at is not None or self.request.purpose == "diagnose":
            return self
        if "at" in constants:
            at = constants["at"].transpose(..., "column", missing_dims="ignore")
            row_sd = constants.get("at_row_sd") if row_sd is None else row_sd
            return self._at(self.given, at, row_sd, constants.get("at_offset", offset))
        for name in (drawn := predictions_in(draws, self.matcher)):
            is_forecast = draws.groups.get(name) == "predictions"
            if is_forecast or draws.size(name) not in (None, self.model.summary.count):
                raise InputError(
                    f"The draws of {name!r} are not at the data's rows. Give their rows with --at "
                    "(at= in Python), or leave them out with --only."
                )
        if drawn:
            rows = self.model.rows
            return self._at(
                self.given, rows.design, rows.row_sd if row_sd is None else row_sd, offset
            )
        is_shown = self.request.purpose == "examine" and self.model.has_rows
        return self._at(self.given, *self._some_rows()) if is_shown else self

    def derivations(self, match: Match) -> Mapping[str, Derivation]:
        names, at = [one.name for one in self.variables if one.vector], self.at
        is_wanted = self.matcher.wants(match.variables["curve"])
        if at is None or not is_wanted or not match.values.keys() >= set(names):
            return {}
        return {
            "curve": lambda values: (
                np.stack([values[name] for name in names], axis=-1) @ at.T + self.at_offset
            )
        }

    def levels(self, match: Match) -> Levels | None:
        sample = self.sample_of(match)
        noise_sd, curve = sample.with_fixed.get(NOISE), match.values.get("curve")
        if noise_sd is None or sample.at_row_sd is None or "prediction" not in match.values:
            return None
        with np.errstate(all="ignore"):
            if curve is None and sample.weights is not None and sample.at is not None:
                curve = sample.weights @ sample.at.T + np.asarray(sample.at_offset)
            if curve is None:
                return None
            noise = (match.values["prediction"] - curve) / noise_sd[..., None]
            return Levels(["prediction"], scipy.special.ndtr(noise / sample.at_row_sd))

    def centred(self) -> Sequence[Centred]:
        """As the model is stated. Our own sampler is not, and a user's need not be."""
        scales = self.model.scaled_columns.keys() & self.model.hyperpriors.keys()
        return [
            Centred(
                "the weights" + f" of {name}" * (name != WEIGHT), f"{name}_sd", is_certain=False
            )
            for name in sorted(scales)
            if self.request.purpose != "compare"
        ]

    def described(self, result: Comparison, match: Match) -> Comparison:
        sample = self.sample_of(match)
        is_exact = result.method == "exact"
        is_explicable = (
            is_exact and result.verdict == "fail" and result.differing and sample.is_usable()
        )
        return dataclasses.replace(
            result,
            name="hyperprior" if self.model.is_integrated else "fixed",
            assumed=tuple(statement.lines(sample)),
            predictions=plug_in_gap.pair(self.exact, sample) if is_exact else None,
            diagnosis=diagnose(sample, self.exact, result) if is_explicable else None,
            form=match.draws.attributes.get("form") if self.request.purpose == "compare" else None,
        )

    def to_sample(self, _: "Settings") -> tuple[Sequence[Target], list[str]]:
        """With the scales fixed at their estimates, and with hyperpriors."""
        self.model.require_rows("compare")
        asked: tuple[Any, ...] = self.at, self.request.at_row_sd, self.at_offset
        at, *known = self._some_rows() if self.at is None else asked
        self._estimated, fits, notes = plug_in_gap.fits_to_sample(self.model)
        at = dense(at)[
            :, np.isin(self.model.names, fits[0].model.names)
        ]  # Relevance may prune some
        notes += fits[-1].predict(at, *known).notes
        return [self._at(one, at, *known) for one in fits], notes

    def sample(self, settings: "Settings", seed: int) -> xr.DataTree:
        from pymc_models.running import sampling  # noqa: PLC0415  as in `density`

        return sampling.run(
            self.model, self.at, self.at_row_sd, seed, settings, offset=self.at_offset
        )

    def statement(self) -> Statement:
        return statement.of_model(self.model)

    def groups(self, match: Match) -> Groups:
        shown_by = None if self.request.purpose == "diagnose" else self.exact
        return RegressionGroups(self.sample_of(match), self.request.seed, shown_by)

    def exhibits(
        self, tests: Sequence[Assessment], featured: Assessment, groups: Groups
    ) -> Mapping[str, Callable[[], Any]]:
        assert isinstance(groups, RegressionGroups)
        estimated, full = self._estimated, _fit_of(tests[-1]).exact
        return {
            "shown": lambda: groups.shown,
            "prior_predictive": partial(prior_predictive, full.model, self.request.seed),
            "hyperparameters": partial(surfaces.hyperparameters, estimated, full),
            "scales": partial(group_exhibits.scales, estimated, full),
            "shrinkage": partial(group_exhibits.shrinkage, full),
            "leave_one_out": partial(groups.leave_one_out, _fit_of(featured).exact),
            "psis": lambda: None,  # it is shown beside the exact values
        }

    def stored(self, test: Assessment) -> xr.DataTree:
        return test.source if test.comparison.form else _fit_of(test).sample.to_tree()

    def completed(self, run: Run, tests: Sequence[Assessment]) -> Run:
        """With the plug-in, beside the last test, which is of the fullest model."""
        estimated, last = self._estimated, _fit_of(tests[-1])
        said_already = last.exact.intercept_notes if estimated else ()
        cautions = [*(estimated.notes if estimated else ())]
        cautions += [note for note in last.exact.notes if note not in said_already]
        remarks = [*cautions, *run.remarks]
        remarks += [
            "The predictive checks are of the response less its offset."
        ] * self.model.has_offset
        remarks += plug_in_gap.of_variational(last.exact, last.sample)
        cautions = [note for note in cautions if note != UP_TO_A_CONSTANT]  # which is no fault
        assert run.statement is not None
        run = dataclasses.replace(
            run,
            remarks=tuple(dict.fromkeys(remarks)),
            model=ModelCard.of(last.exact.model),
            statement=dataclasses.replace(run.statement, cautions=tuple(dict.fromkeys(cautions))),
        )
        run = predictions.at_points(run, _points(last.sample))
        if estimated is None:
            return run
        gap = plug_in_gap.measure(estimated, last.exact, last.sample, tests[-1].comparison)
        return dataclasses.replace(run, estimates=plug_in_gap.describe(estimated), predictive=gap)

    @cached_property
    def _estimated(self) -> Posterior | None:
        """The plug-in's fit. The draws can be judged even if nothing can be estimated."""
        with contextlib.suppress(InputError):
            return plug_in_gap.estimate(self.model)
        return None

    def _at(self, given: Any, at: Any, row_sd: Any, offset: Any) -> "RegressionTarget":
        request = dataclasses.replace(self.request, at=at, at_row_sd=row_sd, at_offset=offset)
        return RegressionTarget(given, request)

    def _some_rows(self) -> tuple[Any, Any, Any]:
        rows = self.model.rows[np.array(text.spread(self.model.summary.count, _DEFAULT_POINTS))]
        return rows.design, rows.row_sd, rows.offset


def _fit_of(test: Assessment) -> FitAnswer:
    """Whichever method judged the test."""
    assert isinstance(test.target, RegressionTarget)
    return test.target.answer(test.answer.match)


def _points(sample: Sample) -> NamedRows | None:
    """The rows of the predictions, which are some of the data's own or else new ones."""
    model, at = sample.model, sample.at
    if at is None or not model.has_rows:
        return None
    rows, own = model.rows, text.spread(model.summary.count, len(at))
    if len(own) < len(at) or not np.array_equal(at, dense(rows[np.array(own)].design)):
        return NamedRows.of(predictors_of(model, at), range(len(at)))
    return NamedRows.of(predictors_of(model, rows.design), own, observed_of(model))

"""A Bayesian linear regression: its rows, its columns' priors and its two scales."""

import copy
import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec.arrays import (
    MOST_COPIED,
    Array,
    Indices,
    as_mapping,
    as_matrix,
    copied_if_small,
    require_finite,
)
from analytic.spec.errors import InputError, listed, suggest
from analytic.spec.labels import column_order, labels_of, positions, require_upright
from analytic.spec.limits import SMALLEST
from analytic.spec.priors import Flat, HalfStudentT, Normal
from analytic.spec.rows import Rows, RowSummary
from analytic.spec.scales import (
    DefaultPrior,
    Estimate,
    Hyperprior,
    Scale,
    ScaleArgument,
    as_scale,
    instance_of,
)

type ColumnPrior = Normal | Flat | None  # None is the shared Normal(0, weight sd)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model:
    """targets ~ Normal(design @ weights, noise sd × row_sd), weights ~ Normal(0, weight sd).

    State each scale by its sd, its variance or its precision, as a number (fixed), a prior or
    `DefaultPrior()` (integrated out), or not at all (estimated, as with `Estimate()`).

    Parameters
    ----------
    design, targets
        N × M and N numbers. They are summarised at once. A design of over 2,000,000 numbers is not
        copied, and if it changes later, whatever needs the raw rows is refused.
    names
        The M columns' names. By default a DataFrame's own, or else "w0", "w1" and so on.
    priors
        `Normal(mean, sd)` or `Flat()` in place of the shared prior, by a column's name or position.
        The key "*" stands for all other columns.
    row_sd
        Each row's known noise sd, relative to the noise sd.
    """

    summary: RowSummary
    names: tuple[str, ...]
    priors: tuple[ColumnPrior, ...]
    _rows: Rows | None
    _scales: Mapping[str, Scale | DefaultPrior]

    def __init__(
        self,
        design: ArrayLike,
        targets: ArrayLike,
        *,
        weight_precision: ScaleArgument = None,
        weight_sd: ScaleArgument = None,
        noise_precision: ScaleArgument = None,
        noise_sd: ScaleArgument = None,
        names: Sequence[str] | None = None,
        priors: Mapping[Any, Normal | Flat] | None = None,
        row_sd: ArrayLike | None = None,
        weight_variance: ScaleArgument = None,
        noise_variance: ScaleArgument = None,
    ) -> None:
        rows = Rows.of(design, targets, row_sd)
        rows = dataclasses.replace(rows, design=copied_if_small(rows.design))
        scales = {
            "weight": as_scale(
                "weight", sd=weight_sd, variance=weight_variance, precision=weight_precision
            ),
            "noise": as_scale(
                "noise", sd=noise_sd, variance=noise_variance, precision=noise_precision
            ),
        }
        given = getattr(design, "columns", rows.labels) if names is None else names
        columns = _column_names(given, rows.design.shape[1])
        _require_no_conflict(columns, rows.labels)
        column_priors = _column_priors(priors, columns)
        if None not in column_priors and not isinstance(scales["weight"], Estimate | DefaultPrior):
            raise InputError(
                "Every column has its own prior, so the weight scale would have no effect. "
                "Leave it out, or let some column share it."
            )
        summary = rows.summarise()
        if 0 < np.abs(summary.factor[:, -1]).max() < SMALLEST:
            raise InputError(f"The targets are all smaller than {SMALLEST:g}. Rescale them.")
        vars(self).update(
            summary=summary, names=columns, priors=column_priors, _rows=rows, _scales=scales
        )

    @classmethod
    def from_chunks(
        cls, chunks: Iterable[Sequence[ArrayLike] | RowSummary], **settings: Any
    ) -> Self:
        """A model of more rows than memory holds. It can be fitted, but keeps no raw rows.

        Each chunk is (design, targets), (design, targets, row_sd) or a `RowSummary`.
        The settings are `Model`'s keywords.
        """
        if not isinstance(chunks, Iterable):
            raise InputError(f"The chunks must be an iterable, not a {type(chunks).__name__}.")
        parts = map(_summarised, chunks)
        first = next(parts, None)
        if first is None:
            raise InputError("There are no chunks. An iterator can be used only once.")
        if "row_sd" in settings:
            raise InputError("Give row sds with their chunks, as (design, targets, row_sd).")
        summary = functools.reduce(RowSummary.merge, parts, first)
        factor = summary.factor
        model = cls(factor[:, :-1], factor[:, -1], **settings)
        _require_no_conflict(model.names, summary.labels)
        return model._replace(summary=summary, _rows=None)

    def __repr__(self) -> str:
        scales = "; ".join(f"{which} {scale}" for which, scale in self._scales.items())
        return f"Model({self.summary.count:,} rows, {len(self.names):,} columns; {scales})"

    @property
    def has_rows(self) -> bool:
        return self._rows is not None

    @property
    def rows(self) -> Rows:
        """The raw `.design`, `.targets` and `.row_sd`."""
        if self._rows is None:
            raise InputError(
                "This needs the raw rows, but the model holds only their summary. "
                "Build it with Model(design, targets)."
            )
        if self._rows.design.size > MOST_COPIED and not self._rows.still_match(self.summary):
            raise InputError(
                "This needs the raw rows, but the design's array was changed after the model was "
                "built. One so large is not copied: build the model from design.copy()."
            )
        return self._rows

    @property
    def scales(self) -> dict[str, Scale]:
        """The "noise" scale, after the "weight" scale if any column shares it."""
        return {
            which: self._default_prior(which) if isinstance(scale, DefaultPrior) else scale
            for which, scale in self._scales.items()
            if which == "noise" or None in self.priors
        }

    @property
    def hyperpriors(self) -> dict[str, Hyperprior]:
        return {which: s for which, s in self.scales.items() if isinstance(s, Hyperprior)}

    @property
    def estimated(self) -> list[str]:
        return [which for which, scale in self.scales.items() if isinstance(scale, Estimate)]

    @property
    def is_proper(self) -> bool:
        """Whether every prior is proper. If not, the evidence is defined only up to a constant."""
        return Flat() not in self.priors and all(h.is_proper for h in self.hyperpriors.values())

    def columns_with(self, kind: type[Normal | Flat] | None) -> Indices:
        """The positions of the columns with an own prior of this kind, or (None) the shared one."""
        wanted = type(None) if kind is None else kind
        return np.array([j for j, p in enumerate(self.priors) if isinstance(p, wanted)], dtype=int)

    def own_moments(self) -> tuple[Array, Array]:
        """Each column's prior mean and sd where it has its own Normal, and otherwise 0 and 1."""
        pairs = [(p.mean, p.sd) if isinstance(p, Normal) else (0.0, 1.0) for p in self.priors]
        mean, sd = np.array(pairs).T
        return mean, sd

    def as_design(self, values: ArrayLike) -> Array:
        """Check new rows. Labelled columns are matched by name, and others by position."""
        design = as_matrix(values, "The new design")
        if design.shape[1] != len(self.names):
            raise InputError(
                f"The new design has {design.shape[1]} columns, but the model has "
                f"{len(self.names)}: {listed(self.names)}."
            )
        require_finite(design, "The new design")
        if len(design) == len(self.names):
            require_upright(values, self.names, "The new design")
        labels, own = labels_of(values), self.summary.labels
        if labels is None or labels in (self.names, own):
            return design
        is_unnamed = own is None and self.names in (_numbered("w", labels), _numbered("", labels))
        if is_unnamed and set(positions(self.names, labels)) == {None}:
            return design
        spellings = filter(None, [self.names, own])
        return design[:, column_order(labels, "The new design", *spellings)]

    def require_stated_scales(self, action: str) -> None:
        for which in self.estimated:
            raise InputError(
                f"Cannot {action} while the {which} scale is estimated. Fix it or give it a "
                f"hyperprior: {which}_sd=2.0 or {which}_sd=DefaultPrior() in Python, "
                f"--{which}-sd 2 or --{which}-sd default on the command line."
            )

    def with_scales(self, **scales: Scale | DefaultPrior) -> Self:
        return self._replace(_scales={**self._scales, **scales})

    def with_priors(self, priors: Iterable[ColumnPrior]) -> Self:
        return self._replace(priors=tuple(priors))

    def with_rows(self, rows: Rows | RowSummary) -> Self:
        """The same priors on other data. A default hyperprior follows the new data."""
        if isinstance(rows, RowSummary):
            return self._replace(summary=rows, _rows=None)
        return self._replace(summary=rows.summarise(), _rows=rows)

    def frozen(self) -> Self:
        """The model with its default hyperpriors pinned to the present data."""
        return self.with_scales(**self.scales)

    def _replace(self, **changes: object) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def _default_prior(self, which: str) -> Hyperprior:
        factor = self.summary.factor
        size = float(np.linalg.norm(factor[:, -1]))
        shared = float(np.linalg.norm(factor[:, self.columns_with(None)]))
        if size == 0 or (which == "weight" and shared == 0):
            raise InputError(
                f"The default prior on the {which} sd takes its units from the data, but the "
                f"{'targets' if size == 0 else 'columns'} are all zero. State the {which} sd."
            )
        scale = size / self.summary.count**0.5 if which == "noise" else 2.5 * size / shared
        return Hyperprior(HalfStudentT(4, scale), is_default=True)


def as_model(given: object, taker: str) -> Model:
    """The model itself, or that of a fit or a formula's regression."""
    model = getattr(given, "model", given)
    if not isinstance(model, Model):
        raise InputError(
            f"{taker} takes an analytic.Model, not a {type(given).__name__}. "
            "Build one with Model(design, targets) or Model.from_chunks(chunks)."
        )
    return model


def _summarised(chunk: Sequence[ArrayLike] | RowSummary) -> RowSummary:
    if isinstance(chunk, RowSummary):
        return chunk
    if not isinstance(chunk, Sequence) or len(chunk) not in (2, 3):
        raise InputError(
            "Each chunk must be (design, targets), (design, targets, row_sd) or a RowSummary."
        )
    return RowSummary.of(*chunk)


def _numbered(prefix: str, columns: Sized) -> tuple[str, ...]:
    return tuple(f"{prefix}{index}" for index in range(len(columns)))


def _require_no_conflict(names: Sequence[str], labels: Sequence[str] | None) -> None:
    if labels and tuple(labels) != tuple(names) and sorted(labels) == sorted(names):
        raise InputError(
            f"The design's columns are labelled {listed(labels)}, but the names put them in "
            f"another order: {listed(names)}. Reorder the columns, or leave out the names."
        )


def _column_names(given: Iterable[str] | None, count: int) -> tuple[str, ...]:
    if given is not None and not isinstance(given, Iterable):
        raise InputError(f"names must hold one name for each column, but it is {given!r}.")
    names = _numbered("w", range(count)) if given is None else tuple(map(str, given))
    if len(names) != count:
        raise InputError(f"There are {len(names)} names for {count} columns.")
    if len(set(names)) < count:
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise InputError(f"Column names must differ, but these are repeated: {listed(repeated)}.")
    return names


def column_position(column: str | int, names: Sequence[str]) -> int:
    if isinstance(column, int | np.integer) and 0 <= column < len(names):
        return int(column)
    if not isinstance(column, str) or column not in names:
        raise InputError(f"The model has no column {column!r}. {suggest(str(column), names)}")
    return names.index(column)


def _column_priors(given: object, names: Sequence[str]) -> tuple[ColumnPrior, ...]:
    own: dict[int | None, Normal | Flat] = {}
    for column, stated in as_mapping(given, "priors", '{"*": Normal(0, 5)}').items():
        prior = instance_of(stated)
        if not isinstance(prior, Normal | Flat):
            raise InputError(
                f"The prior of column {column!r} must be Normal(mean, sd) or Flat, not {prior}."
            )
        own[None if column == "*" else column_position(column, names)] = prior
    return tuple(own.get(position, own.get(None)) for position in range(len(names)))

"""From a formula and a table to a model, and to designs for new rows."""

import contextlib
import dataclasses
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError

import comparisons
from analytic import InputError, Model
from analytic.spec import limits
from analytic.spec.arrays import Array, as_flag, as_mapping
from analytic.spec.errors import suggest
from analytic.spec.scales import POWERS
from blrcheck.formulas import columns, formula_text
from blrcheck.formulas.evaluation import Remembering
from blrcheck.formulas.transforms import CONTEXT
from comparisons.tables.table import Table

if TYPE_CHECKING:
    from comparisons import Run

_GRID_POINTS, _GRID_MARGIN = 31, 0.1


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows to predict at, with the values of the one numeric input if there is just one."""

    design: Array
    row_sd: Array | None
    x: Array | None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Regression:
    """What `from_formula` returns: a formula applied to a table, with its `.model`.

    New rows get the same bases, scalings and categories as the table's own.
    """

    formula: str
    model: Model
    response: str
    notes: tuple[str, ...]
    _inputs: pd.DataFrame = field(repr=False)
    _spec: Any = field(repr=False)
    _row_sd: str | None = field(repr=False)

    def design(self, table: Any) -> Array:
        """The K × M design of K new rows, given as a DataFrame or a dict of columns."""
        return self.new_rows(table).design

    def compare(self, at: Any = None, **options: Any) -> "Run":
        """`comparisons.compare` at the rows of the table `at`, with the formula's labels.

        Without `at`: on a grid a little wider than the data if there is one numeric input, and
        otherwise at up to 50 of the rows.
        """
        new = self._grid() if at is None else self.new_rows(at)
        return self._labelled(comparisons.compare(self.model, **_at(new), **options), new)

    def examine(self, draws: Any, at: Any = None, **options: Any) -> "Run":
        """`comparisons.examine` at the rows of the table `at`, with the formula's labels.

        Without `at`, draws that hold predictions keep their own rows, and others get those of
        `compare`.
        """
        from comparisons.regression import selection  # noqa: PLC0415  `fit` need not load xarray

        self.model.require_stated_scales("check draws")
        if at is not None:
            new: NewRows | None = self.new_rows(at)
        elif selection.has_predictions(draws, self.model, options.get("var")):
            new = None
        else:
            new = self._grid()
        return self._labelled(comparisons.examine(draws, self.model, **_at(new), **options), new)

    def calibrate(self, **options: Any) -> "Run":
        """`comparisons.calibrate`, with the formula's labels."""
        return self._labelled(comparisons.calibrate(self.model, **options), None)

    @property
    def _only_input(self) -> str | None:
        kinds = [column.dtype.kind for _, column in self._inputs.items()]
        return str(self._inputs.columns[0]) if kinds == ["f"] else None

    def new_rows(self, table: Any) -> NewRows:
        """The `.design` of new rows, with their `.row_sd` if they have that column."""
        table = Table.of(table, "the new rows")
        if len(table) == 0:
            raise InputError(f"There are no rows in {table.source}.")
        numbers = len(table) * len(self.model.names)
        limits.require_within(
            numbers, limits.MAX_NUMBERS, "numbers in the design", "Use fewer rows."
        )
        with _explained(self.formula, table):
            self._require_rowwise_terms()
            frame = columns.like(self._inputs, table)
            columns.require_complete(frame, table, "Fill it in, or remove the row.")
            design = _finite(self._spec.get_model_matrix(frame, context=CONTEXT), frame, table)
        has_sd = self._row_sd is not None and table.find(self._row_sd)
        row_sd = columns.row_sds(table, self._row_sd or "", table.index) if has_sd else None
        x = frame[self._only_input].to_numpy() if self._only_input else None
        return NewRows(design, row_sd, x, tuple(table.notes))

    def _require_rowwise_terms(self) -> None:
        """A term such as np.cumsum(x) gives a row another value in other company."""
        if all(f.eval_method.value != "python" for term in self._spec.terms for f in term.factors):
            return
        design = self.model.rows.design
        some = np.linspace(0, len(design) - 1, min(len(design), 200)).astype(int)
        for rows in (some[:1], some[-1:], some[::-2], some[: len(some) // 2 + 1]):
            alone = self._spec.get_model_matrix(self._inputs.iloc[rows], context=CONTEXT)
            alike = np.isclose(np.asarray(alone), design[rows], 0, 1e-9 * np.abs(design).max(0))
            if not alike.all():
                raise InputError(
                    f"The term {self.model.names[np.argmin(alike.all(0))]} depends on the other "
                    "rows, so it would mean something else at new ones. Make it a column of both "
                    "tables."
                )

    def _grid(self) -> NewRows | None:
        if (name := self._only_input) is None:
            return None
        low, high = self._inputs[name].min(), self._inputs[name].max()
        # A logarithm or a spline may not reach beyond the data.
        for margin in (_GRID_MARGIN * (high - low), 0):
            with contextlib.suppress(InputError):
                grid = np.unique(np.linspace(low - margin, high + margin, _GRID_POINTS))
                return self.new_rows({name: grid})
        return None

    def _labelled(self, run: "Run", new: NewRows | None) -> "Run":
        if self._only_input and new and new.x is not None:
            run = run.against(self._inputs[self._only_input], new.x, self._only_input)
        remarks = dict.fromkeys([*self.notes, *(new.notes if new else ()), *run.remarks])
        return dataclasses.replace(
            run, formula=self.formula, response=self.response, remarks=tuple(remarks)
        )


def from_formula(
    formula: str,
    table: Any,
    *,
    priors: Mapping[str, Any] | None = None,
    row_sd: str | None = None,
    drop_missing: bool = False,
    **scales: Any,
) -> Regression:
    """Apply a formula to a DataFrame or a dict of columns. A formula is code: use only your own.

    `priors` is keyed by a design column, a term or "*"; `row_sd` names a column of the table; and
    the scales are `Model`'s: `weight_sd`, `noise_precision` and so on.
    """
    if not isinstance(formula, str):
        raise InputError(f"The formula must be text, such as 'y ~ x', not {formula!r}.")
    known = [f"{which}_{on}" for which in ("weight", "noise") for on in POWERS]
    for name in scales.keys() - known:
        raise InputError(f"There is no setting {name!r}. {suggest(name, known)}")
    formula, table, notes = unicodedata.normalize("NFC", formula), Table.of(table), []
    row_sd = None if row_sd is None else _column_name(row_sd)
    if len(table) == 0:
        raise InputError(f"There are no rows in {table.source}.")
    with _explained(formula, table):
        responses = {use.name for use in formula_text.uses(formula) if use.in_response}
        taken = {table.find(name) for name in (*responses, row_sd or "")}
        spelt = formula_text.without_dot(formula, [n for n in table.names if n not in taken])
        uses = formula_text.uses(spelt)
        frame = columns.for_training(table, uses)
        if as_flag(drop_missing, "drop_missing"):
            complete = frame.notna().all(axis=1) & (
                table.numbers(row_sd).notna() if row_sd else True
            )
            if not complete.any():
                raise InputError(
                    f"Every row of {table.source} has a missing value in a used column."
                )
            if not complete.all():
                notes.append(
                    f"Dropped {(~complete).sum():,} of {len(frame):,} rows for missing values."
                )
                frame = frame[complete].apply(_without_unused_categories)
        columns.require_complete(frame, table, "Fill it in, or pass --drop-missing.")
        parsed = formulaic.Formula(spelt)
        _require_within_limits(parsed, frame)
        # Missing values are refused above, and any that a transform makes are refused below.
        matrices = Remembering(frame, CONTEXT).get_model_matrix(
            parsed, na_action="ignore", output="numpy"
        )
        targets, design = (_finite(side, frame, table) for side in (matrices.lhs, matrices.rhs))
    if targets.shape[1] != 1 or design.shape[1] == 0:
        raise InputError(
            f"The formula {formula!r} must have one numeric response and at least one term."
        )
    spec = matrices.rhs.model_spec
    model = Model(
        design,
        targets,
        names=spec.column_names,
        priors=_by_column(as_mapping(priors, "priors", '{"x": Flat()}'), spec),
        row_sd=columns.row_sds(table, row_sd, frame.index) if row_sd else None,
        **scales,
    )
    on_right = {use.name for use in uses if not use.in_response}
    inputs = frame[[name for name in frame if name in on_right]]
    [response] = matrices.lhs.model_spec.column_names
    return Regression(formula, model, response, (*table.notes, *notes), inputs, spec, row_sd)


def _column_name(given: object) -> str:
    if not isinstance(given, str):
        raise InputError(
            f"row_sd must name a column of the table, not be a {type(given).__name__}."
        )
    return given


def _at(new: NewRows | None) -> dict[str, Any]:
    return {"at": new.design, "at_row_sd": new.row_sd} if new else {}


def _without_unused_categories(column: pd.Series) -> pd.Series:
    return column.cat.remove_unused_categories() if column.dtype == "category" else column


def _require_within_limits(formula: Any, frame: pd.DataFrame) -> None:
    levels = {str(n): len(c.cat.categories) for n, c in frame.items() if c.dtype == "category"}
    width, widest = formula_text.width(formula, levels)
    remedy = f"The widest term is {widest}; make it smaller, or leave it out if it is an ID."
    limits.require_within(width, limits.MAX_COLUMNS, "columns", remedy)
    limits.require_within(width * len(frame), limits.MAX_NUMBERS, "numbers in the design", remedy)


def _finite(matrix: Any, frame: pd.DataFrame, table: Table) -> Array:
    values = np.asarray(matrix, dtype=float)
    if values.shape[1] and len(values) != len(frame):
        raise InputError("A term of the formula does not have one value for each row.")
    if not (finite := np.isfinite(values)).all():
        row, column = np.argwhere(~finite)[0]
        raise InputError(
            f"The term {matrix.model_spec.column_names[column]} is {values[row, column]} at row "
            f"{frame.index[row]} of {table.source}. Change the term, or remove the row."
        )
    return values


def _by_column(priors: Mapping[str, Any], spec: Any) -> dict[str | int, Any]:
    """Spread each term's prior over its columns. A column's own entry wins over its term's."""
    known: dict[str, list[Any]] = {
        str(term): list(places) for term, places in spec.term_indices.items()
    }
    known |= {name: [place] for place, name in enumerate(spec.column_names)} | {"*": ["*"]}

    def plain(name: str) -> str:
        return re.sub(r"[\s`]", "", unicodedata.normalize("NFC", str(name))).casefold()

    found = []
    for name, prior in priors.items():
        matches = (
            [name] if name in known else [other for other in known if plain(other) == plain(name)]
        )
        if len(matches) != 1:
            raise InputError(f"The formula has no column or term {name!r}. {suggest(name, known)}")
        found.append((known[matches[0]], prior))
    return {
        place: prior
        for places, prior in sorted(found, key=lambda f: -len(f[0]))
        for place in places
    }


@contextlib.contextmanager
def _explained(formula: str, table: Table) -> Iterator[None]:
    """A formula is the user's code, so its errors are the user's to mend. Say how."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except (FormulaicError, DataMismatchWarning, SyntaxError, ValueError, TypeError) as error:
        message = re.sub(r"\x1b\[[\d;]*m|[⧛⧚]", "", " ".join(str(error).split()))
        if not isinstance(error, InputError):
            message = f"Cannot use the formula {formula!r}: {message.rstrip('.')}."
        bare = re.sub("`[^`]*`", "", formula)
        for name in table.names:
            if (
                not name.isidentifier()
                and not name.isdigit()
                and name.casefold() in bare.casefold()
            ):
                message += (
                    f" Put the name in backticks, as in '`{name}`' (with single quotes in a shell)."
                )
                break
        raise InputError(message) from error

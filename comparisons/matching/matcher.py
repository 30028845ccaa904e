"""Pair a model's variables with those of the draws, and account for all that is left over."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from analytic.spec.arrays import Array, as_mapping
from analytic.spec.errors import InputError, listed, suggest
from analytic.spec.labels import positions
from comparisons.draws.names import element_name, split_name
from comparisons.draws.reader import Draws
from comparisons.matching import axes
from comparisons.matching.match import Match, Origin
from comparisons.matching.variable import Variable
from comparisons.text import joined

type Found = dict[str, tuple[Array, Origin]]


class Matcher:
    """`var` has the draws' names for some of the variables, and `only` the ones to check."""

    def __init__(self, variables: Iterable[Variable], var: object, only: object) -> None:
        self.variables = {variable.name: variable for variable in variables}
        aliases = as_mapping(var, "var", '{"weights": "beta"}')
        self.var = {str(ours): str(theirs) for ours, theirs in aliases.items()}
        if only is not None and not isinstance(only, Iterable):
            raise InputError(f'only must be a list of names, such as ["weights"], not {only!r}.')
        self.only = [] if only is None else [only] if isinstance(only, str) else [*map(str, only)]
        self._keys = [key for one in self.variables.values() for key in _keys(one)]
        self._vectors: dict[str, list[Variable]] = {}
        for variable in self.variables.values():
            if variable.vector:
                self._vectors.setdefault(variable.vector, []).append(variable)
        self._require_known()

    def wants(self, variable: Variable) -> bool:
        return not self.only or any(key in self.only for key in _keys(variable))

    def theirs(self, key: str) -> str:
        return self.var.get(key, key)

    def read(self, source: Any, *, independent: bool = False, at_new_rows: bool = False) -> Draws:
        """The draws, read with the knowledge of what the variables are called and their shapes."""
        wanted = filter(self.wants, self.variables.values())
        shapes = {self.theirs(key): variable.shape for variable in wanted for key in variable.keys}
        for vector, members in self._vectors.items():
            singly = sum(one.keys[0] in self.var.keys() - {vector} for one in members)
            shapes[self.theirs(vector)] = (len(members) - singly,)
        known = list(map(self.theirs, self._keys))
        return Draws(source, shapes, known, independent=independent, at_new_rows=at_new_rows)

    def match(self, draws: Draws, foreign_groups: Collection[str] = ()) -> Match:
        """What is in a foreign group was drawn for other data, and is taken only if asked for."""
        for name in (name for name in self.var.values() if name not in draws):
            raise InputError(f"The draws have no variable {name!r}. {suggest(name, draws.names)}")
        found: Found = {}
        preface: list[str] = []
        for vector, members in self._vectors.items():
            found |= self._of_vector(draws, vector, members, preface)
        for variable in filter(self.wants, self.variables.values()):
            if not variable.vector:
                found |= self._of_variable(draws, variable, foreign_groups)
        found = {name: found[name] for name in self.variables if name in found}
        if self.variables and not found:
            raise InputError(
                f"The draws have {listed(draws.names)}, and none of the model's variables: "
                f"{listed(self._keys)}. Rename them, or map them with --var (var= in Python)."
            )
        values, origins = ({name: one[k] for name, one in found.items()} for k in (0, 1))
        unchecked = (*self._left_over(draws, found), *draws.passed_over, *draws.left_out)
        return Match(draws, self.variables, values, origins, unchecked, tuple(preface))  # type: ignore[arg-type]

    def _require_known(self) -> None:
        for name in (name for name in (*self.var, *self.only) if name not in self._keys):
            raise InputError(f"The model has no variable {name!r}. {suggest(name, self._keys)}")
        rivals = [[key for key in one.keys if key in self.var] for one in self.variables.values()]
        for vector, members in self._vectors.items():
            if all(key in self.var for one in members for key in _keys(one)):
                rivals.append([vector, *(one.keys[0] for one in members)])
        for names in (names for names in rivals if len(set(names)) > 1):
            raise InputError(
                f"{listed(names)} map one thing twice, so one would go unchecked. Keep one."
            )

    def _of_variable(self, draws: Draws, variable: Variable, foreign: Collection[str]) -> Found:
        keys = sorted(variable.keys, key=lambda key: key not in self.var)
        is_asked = variable.is_needed or bool(self.only) or keys[0] in self.var
        key = next((key for key in keys if self.theirs(key) in draws), None)
        if key is None:
            if is_asked and variable.follows_from not in self.only:
                raise _missing(draws, variable.name, variable.name)
            return {}
        name = self.theirs(key)
        # An observed variable's name may also be on its data, or on predictions at other rows.
        is_resized = variable.role == "predicted" and draws.size(name) != np.prod(variable.shape)
        if not is_asked and (is_resized or draws.groups.get(name) in foreign):
            return {}
        values, elements = _take(draws, name, variable)
        values = variable.forms[key](values) if variable.forms else values
        return {variable.name: (values, Origin(key, elements))}

    def _of_vector(
        self, draws: Draws, vector: str, members: Sequence[Variable], preface: list[str]
    ) -> Found:
        """Scalars that are named singly come first. The vector fills the others, in order."""
        name, by_key = self.theirs(vector), {one.keys[0]: one for one in members}
        singly = {key: self.var[key] for key in by_key if key in self.var and key != vector}
        singly |= self._by_label(draws, name, [key for key in by_key if key not in singly])
        rest = [key for key in by_key if key not in singly]
        wanted = [key for key, member in by_key.items() if self.wants(member)]
        taken = {key: (draws.take(singly[key], ()), singly[key]) for key in wanted if key in singly}
        if set(wanted) & set(rest) and name in draws:
            whole, saved = Variable(vector, (len(rest),), labels=[rest]), draws.find(name)
            if saved and axes.is_in_order(
                rest, labels := max(saved.labels, key=len, default=["0"])
            ):
                whole = dataclasses.replace(whole, labels=())
                is_named = any(key != f"w{j}" for j, key in enumerate(rest))
                preface += [
                    f"The draws of {name} are labelled {listed(labels)}, and were paired by "
                    f"position with the model's {listed(rest)}."
                ] * is_named
            values, elements = _take(draws, name, whole)
            taken |= {key: (values[..., j], elements[j]) for j, key in enumerate(rest)}
        for key in (key for key in wanted if key not in taken and by_key[key].is_needed):
            raise _missing(draws, key, key if taken else vector)
        return {
            by_key[key].name: (values, Origin(key, [element]))
            for key, (values, element) in taken.items()
            if key in wanted
        }

    def _by_label(self, draws: Draws, vector: str, keys: list[str]) -> dict[str, str]:
        """The draws that go by these names, as any tool spells them, if no vector covers all."""
        size = draws.size(vector) or 0
        if vector in draws and not 0 < size < len(keys):
            return {}
        theirs = [
            n
            for n in draws.scalar_names
            if n not in self.var.values() and split_name(n)[0] != vector
        ]
        prefixed = [name for name in theirs if name.startswith("b_")]
        plainly, as_brms = positions(keys, theirs), positions(keys, [name[2:] for name in prefixed])
        found = {}
        for key, own, brms in zip(keys, plainly, as_brms, strict=True):
            # Beside b_Intercept, brms saves an Intercept that belongs to centred predictors.
            if brms is not None and (own is None or prefixed[brms] == "b_Intercept"):
                found[key] = prefixed[brms]
            elif own is not None:
                found[key] = theirs[own]
        return found if size in (0, len(keys) - len(found)) else {}

    def _left_over(self, draws: Draws, found: Found) -> Iterator[str]:
        """All in the draws that was not read, and then the unknowns that they do not hold."""
        read = {element_name(*split_name(e)) for _, one in found.values() for e in one.elements}
        read |= {element for _, origin in found.values() for element in origin.elements}
        for name, (values, _) in found.items():
            for key, convert in self.variables[name].forms.items():
                if (
                    key not in read
                    and (saved := draws.find(key))
                    and saved.size == values[0, 0].size
                ):
                    other = convert(draws.take(key, values.shape[2:]))
                    read |= (
                        {*draws.element_names(key)}
                        if np.allclose(other, values, 1e-4, 0)
                        else set()
                    )
        for name in draws.names:
            elements = draws.element_names(name)
            if left := [element for element in elements if element not in read]:
                group = draws.groups.get(name, "posterior")
                place = f" in {group}" * (group != "posterior")
                yield (name if left == elements else joined(left)) + place
        absent: dict[str | None, list[str]] = {}
        for one in self.variables.values():
            is_there = one.name in found or any(self.theirs(key) in draws for key in _keys(one))
            if one.role == "unknown" and one.is_saved and not is_there:
                absent.setdefault(one.vector, []).append(one.keys[0] if one.vector else one.name)
        for vector, names in absent.items():
            yield (
                f"the {vector} {listed(names)}"
                if vector
                else f"{listed(names)}, which the draws lack"
            )


def _keys(variable: Variable) -> list[str]:
    return [*filter(None, [variable.vector]), *variable.keys]


def _take(draws: Draws, name: str, variable: Variable) -> tuple[Array, list[str]]:
    """The draws in the variable's own shape and order, and what they call each element."""
    if (saved := draws.find(name)) is None:
        return draws.take(name, variable.shape), []  # which says what is wrong
    places, elements = axes.places(name, saved, variable), draws.element_names(name)
    values = draws.take(name, saved.values.shape[1:]).reshape(*draws.grid, saved.size)
    values = values if (np.diff(places) == 1).all() else values[..., places]
    return values.reshape(*draws.grid, *variable.shape), [elements[place] for place in places]


def _missing(draws: Draws, name: str, key: str) -> InputError:
    return InputError(
        f"The draws have no variable {name!r}; their variables are {listed(draws.names)}. Say "
        f"which it is with --var {key}=NAME (var= in Python), or leave it out with --only."
    )

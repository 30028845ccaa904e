"""Read a formula before it is evaluated: which columns it uses, how wide it is, and its traps."""

import ast
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from formulaic.parser.algos.tokenize import tokenize

from analytic import InputError

_SIZED = ("gaussian", "sigmoid", "polynomial", "poly", "bs", "cr", "cs", "cc", "hashed")


@dataclass(frozen=True)
class Use:
    """One mention of a name that is not called as a function."""

    name: str
    in_response: bool
    as_category: bool = False  # it is the first argument of C()
    is_bare: bool = False  # it is a whole factor, so it can only be a column


def uses(formula: str) -> list[Use]:
    tokens = [(token.token, token.kind.value) for token in tokenize(formula) if token.kind]
    operators = "".join(text for text, kind in tokens if kind == "operator")
    if operators.count("~") != 1 or "|" in operators or tokens[0][0].startswith("~"):
        raise InputError(
            f"The formula {formula!r} must be one response, a tilde and the terms: y ~ x + (1 | g)."
        )
    _refuse_false_powers(tokens)
    if not operators.startswith("~"):
        response = formula.partition("~")[0].strip()
        raise InputError(
            f"A formula has one numeric response. For arithmetic, write I({response})."
        )
    found, in_response = [], True
    for text, kind in tokens:
        in_response &= not (kind == "operator" and "~" in text)
        if kind == "name":
            found.append(Use(text, in_response, is_bare=True))
        elif kind == "python":
            found += [Use(name, in_response, wrapped) for name, wrapped in _names(text)]
    _refuse_confusable({use.name for use in found if not use.is_bare})
    return found


def _refuse_confusable(names: set[str]) -> None:
    """In a function, formulaic turns each sign in a name into _, and keys its memory by that."""
    seen: dict[str, str] = {}
    for name in sorted(names):
        other = seen.setdefault(re.sub(r"\W", "_", name, flags=re.ASCII), name)
        if other != name and not (name.isidentifier() and other.isidentifier()):
            raise InputError(
                f"Inside functions, a formula cannot tell the column {name!r} from {other!r}. "
                "Rename one so that they differ in a letter or a digit."
            )


def without_dot(formula: str, others: list[str]) -> str:
    """Spell out "." as these columns. formulaic's own would take in a scaled response."""
    # In brackets of a few dozen, since formulaic copies all earlier terms at every plus.
    groups = (" + ".join(f"`{name}`" for name in some) for some in itertools.batched(others, 50))
    terms = " + ".join(f"({group})" for group in groups)
    for token in reversed([token for token in tokenize(formula) if token.token == "."]):
        if not others:
            raise InputError('There are no other columns for "." to stand for.')
        formula = f"{formula[: token.source_start]}({terms}){formula[token.source_end + 1 :]}"
    return formula


def width(formula: Any, levels: Mapping[str, int]) -> tuple[int, str]:
    """An upper bound on the design's columns, and the widest term, from the categories' counts."""
    widths = {
        str(term): math.prod(
            _factor_width(factor.expr, factor.eval_method.value, levels) for factor in term.factors
        )
        for term in formula.rhs
    }
    return sum(widths.values()), max(widths, key=widths.__getitem__, default="")


def _factor_width(expression: str, method: str, levels: Mapping[str, int]) -> int:
    if method != "python":
        return levels.get(expression, 1)
    size = math.prod(levels.get(name, 1) for name, wrapped in _names(expression) if wrapped)
    for node in ast.walk(parse(expression)[0]):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in _SIZED:
            counts = [
                k.value for k in node.keywords if k.arg in ("count", "degree", "df", "levels")
            ]
            size *= max([1, *map(_constant, node.args[1:2] + counts)])
    return size


def _constant(node: ast.expr) -> int:
    """A count written as a number or a power, such as 9, 1e8 or 10**8; otherwise 1."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        return int(_constant(node.left) ** min(_constant(node.right), 20))
    is_number = isinstance(node, ast.Constant) and isinstance(node.value, int | float)
    return int(min(node.value, 1e18)) if is_number else 1  # type: ignore[attr-defined]


def parse(code: str) -> tuple[ast.Expression, dict[str, str]]:
    """Python's syntax tree, with stand-ins for the names in backticks."""
    quoted: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        quoted[f"_quoted_{len(quoted)}"] = match[1]
        return f"_quoted_{len(quoted) - 1}"

    return ast.parse(re.sub("`([^`]*)`", stand_in, code).strip(), mode="eval"), quoted


def unparse(tree: ast.AST, quoted: Mapping[str, str]) -> str:
    return re.sub(r"\b_quoted_\d+\b", lambda match: f"`{quoted[match[0]]}`", ast.unparse(tree))


def _names(code: str) -> Iterator[tuple[str, bool]]:
    tree, quoted = parse(code)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    functions = {call.func for call in calls}
    wrapped = {call.args[0] for call in calls if ast.unparse(call.func) == "C" and call.args}
    for node in ast.walk(tree):
        if isinstance(node, ast.BitXor):
            raise InputError(f"In {code}, ^ is not a power. Write {code.replace('^', '**')}.")
        if isinstance(node, ast.Name) and node not in functions:
            yield quoted.get(node.id, node.id), node in wrapped
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "Q" and node.args:
            yield str(ast.literal_eval(node.args[0])), node in wrapped


def _refuse_false_powers(tokens: list[tuple[str, str]]) -> None:
    """To formulaic x^2, x**2 and x*x are all just x. Only (a + b)**2, for interactions, is real."""
    for index in range(1, len(tokens) - 1):
        (base, _), (operator, kind), (power, _) = tokens[index - 1 : index + 2]
        if kind != "operator":
            continue
        if operator in ("*", ":") and base == power != "(":
            typed, power = f"{base}{operator}{power}", "2"
        elif operator in ("^", "**"):
            group = _group_before(tokens, index)
            if _is_sum_of_terms(group):
                continue
            base = "".join(text for text, _ in group)
            typed = f"{base}{operator}{power}"
        else:
            continue
        raise InputError(
            f"In a formula, {typed} is not a power: it would silently mean {base}. "
            f"Write I({base}**{power}), or polynomial({base}, {power}) for all powers up to it."
        )


def _is_sum_of_terms(group: list[tuple[str, str]]) -> bool:
    texts = [text for text, _ in group]
    terms = {text for text, kind in group if kind in ("name", "python")}
    return "." in texts or (len(terms) > 1 and not any(t == "-" or t[0].isdigit() for t in texts))


def _group_before(tokens: list[tuple[str, str]], index: int) -> list[tuple[str, str]]:
    """The operand that ends just before `index`: one token, or a whole bracket."""
    steps = ({")": 1, "(": -1}.get(text, 0) for text, _ in reversed(tokens[:index]))
    length = 1 + sum(1 for _ in itertools.takewhile(bool, itertools.accumulate(steps)))
    return tokens[max(index - length, 0) : index]

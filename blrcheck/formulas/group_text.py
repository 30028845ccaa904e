"""Split lme4's group terms, such as (1 + x | g), off a formula."""

import itertools
import re
from dataclasses import dataclass

from formulaic.parser.algos.tokenize import tokenize

from analytic import InputError

_EXAMPLE = "Write each in brackets and add it, as in y ~ x + (1 + x | g)."


@dataclass(frozen=True)
class GroupTerm:
    effects: str  # a formula's right side: what varies by level
    factors: tuple[str, ...]  # the columns whose combinations are the levels
    is_correlated: bool
    exact_factors: frozenset[str] = frozenset()  # those in C(), whose letter case counts

    @property
    def name(self) -> str:
        return ":".join(self.factors)


def split(formula: str) -> tuple[str, list[GroupTerm]]:
    """The formula without its group terms, and those."""
    if "|" not in formula:
        return formula, []
    # With names and Python code blanked out, every sign that is left is the formula's own.
    masked = list(formula)
    for token in tokenize(formula):
        if token.kind and token.kind.value in ("name", "python", "value"):
            start, end = token.source_start, token.source_end + 1
            masked[start:end] = "_" * (end - start)
    terms: list[GroupTerm] = []
    plain, rest = "".join(masked), formula
    for start, end in reversed(_brackets(plain)):
        if not (bar := re.search(r"\|\|?", plain[start:end])):
            continue
        before, after = plain[:start].rstrip(), plain[end:].lstrip()
        if before[-1:] not in ("~", "+") or after[:1] not in ("", "+", "-") or "~" not in before:
            raise InputError(f"Cannot read the group term {formula[start:end]}. {_EXAMPLE}")
        effects, groups = slice(start + 1, start + bar.start()), slice(start + bar.end(), end - 1)
        if not formula[effects].strip():
            raise InputError(f"Nothing varies in {formula[start:end]}. {_EXAMPLE}")
        nested, exact = _factors(formula[groups], plain[groups], formula[start:end])
        terms[:0] = [
            GroupTerm(formula[effects].strip(), one, bar[0] == "|", exact) for one in nested
        ]
        # In the first place it gives way to the intercept, which is there anyway.
        rest = (
            rest[:start] + "1" + rest[end:]
            if before.endswith("~")
            else rest[: len(before) - 1] + rest[end:]
        )
    if plain.count("|") and not terms:
        raise InputError(f"Cannot read the group terms of {formula!r}. {_EXAMPLE}")
    return rest, terms


def _brackets(plain: str) -> list[tuple[int, int]]:
    """The spans of the outermost ones."""
    found, depth, start = [], 0, 0
    for place, sign in enumerate(plain):
        if sign == "(":
            start, depth = (start if depth else place), depth + 1
        elif sign == ")" and (depth := depth - 1) == 0:
            found.append((start, place + 1))
    return found


def _factors(text: str, plain: str, whole: str) -> tuple[list[tuple[str, ...]], frozenset[str]]:
    """Each group's columns, as g/h stands for g and g:h; and those that are written in C()."""
    cuts = [-1, *(match.start() for match in re.finditer("[/:]", plain)), len(text)]
    typed = [text[start + 1 : end].strip() for start, end in itertools.pairwise(cuts)]
    names = [re.sub(r"^C\(\s*(.*?)\s*\)$", r"\1", name) for name in typed]
    if not all(re.fullmatch(r"`[^`]+`|[^\W\d][\w.]*", name) for name in names):
        raise InputError(f"In {whole}, the levels must be a column, or columns joined by : or /.")
    ends = [count for count, cut in enumerate(cuts[1:], 1) if text[cut : cut + 1] != ":"]
    exact = frozenset(name.strip("`") for name in names if name not in typed)
    return [tuple(name.strip("`") for name in names[:count]) for count in ends], exact

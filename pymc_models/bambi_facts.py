"""What a Bambi model knows, and the PyMC model that it builds does not: its formula and table."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

# A response such as p(successes, trials) or censored(time, status) observes its first argument.
_WRAPPED = re.compile(r"(?:p|prop|proportion|censored|truncated|constrained|weighted)\((\w+),")


def of_model(model: Any) -> dict[str, str]:
    response, parts = model.response_term, model.conditional_parameters
    groups = {t.term.factor.name: len(t.groups) for t in _terms(model, "group_specific_terms")}
    references = dict(pair for term in _terms(model, "common_terms") for pair in _references(term))
    family, dropped = model.family.name, len(model.data) - len(response.data)
    if response.categorical and response.success is not None:
        family += f", for the chance that {response.name} is {response.success}"
    elif response.categorical and response.reference is not None:
        family += f", against {response.name} = {response.reference}"
    coded = response.levels if response.categorical and response.success is None else ()
    return {
        "Formula": "; ".join(model.formula.get_all_formulas()),
        "Family": family,
        "Its codes in the figures": ", ".join(f"{k} is {level}" for k, level in enumerate(coded)),
        "Link": ", ".join(f"{model.family.link[name].name} for {name}" for name in parts)
        + ". The terms are on that scale"
        * any(model.family.link[n].name != "identity" for n in parts),
        "Rows": f"{len(response.data):,}"
        + f", not counting {dropped:,} with missing values" * bool(dropped),
        "Groups": ", ".join(f"{name} has {count:,} levels" for name, count in groups.items()),
        "Reference levels": ", ".join(f"{name} = {level}" for name, level in references.items()),
    }


def observed_name(model: Any) -> str:
    name = str(model.response_term.name)
    return found[1] if (found := _WRAPPED.match(name)) else name


def predictors(model: Any) -> pd.DataFrame:
    """The columns that the terms use, and then any that the response does, such as its trials."""
    terms = [*_terms(model, "common_terms"), *_terms(model, "group_specific_terms")]
    names = [name for term in terms for name in sorted(term.term.var_names)]
    response = sorted(model.response_term.term.var_names & {*model.data})
    table = model.data[[name for name in dict.fromkeys(names + response) if name in model.data]]
    is_wrapped = observed_name(model) in response
    table = table.dropna().drop(columns=observed_name(model) if is_wrapped else response)
    groups = {n for t in _terms(model, "group_specific_terms") for n in t.term.factor.var_names}
    # A level may be a number, and is still only a label.
    return table.astype({n: str for n in table if n in groups or table[n].dtype.kind not in "fiu"})


def _terms(model: Any, kind: str) -> list[Any]:
    return [
        term
        for part in model.conditional_parameters.values()
        for term in getattr(part, kind).values()
    ]


def _references(term: Any) -> Iterator[tuple[str, Any]]:
    """The level that has no column, if a factor is coded so."""
    for factor in (one for one in term.term.components if one.kind == "categoric"):
        for level, row in zip(factor.levels, factor.contrast_matrix.matrix, strict=True):
            if not row.any():
                yield factor.name, level

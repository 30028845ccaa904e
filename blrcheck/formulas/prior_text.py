"""Priors as they are typed on the command line. The text is parsed, and never evaluated."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import analytic
from analytic import InputError
from analytic.spec.errors import suggest

_FOR_SCALES = (
    analytic.Gamma,
    analytic.HalfNormal,
    analytic.HalfCauchy,
    analytic.HalfStudentT,
    analytic.Exponential,
    analytic.LogNormal,
    analytic.Uniform,
    analytic.InverseGamma,
    analytic.Jeffreys,
    analytic.Flat,
)
_WORDS = {"estimate": analytic.Estimate, "default": analytic.DefaultPrior}
_CALL = r"\s*(?P<family>[A-Za-z][\w-]*)\s*(?:\((?P<arguments>[^()]*)\))?\s*"


def parse_scale(text: str) -> Any:
    """A number, "estimate", "default" or a prior such as "Gamma(shape=2, rate=1)"."""
    try:
        return float(text)
    except ValueError:
        return _parse(text, _WORDS | {family.__name__: family for family in _FOR_SCALES})


def parse_column_priors(texts: Sequence[str]) -> dict[str, Any]:
    """Each NAME=Q. The name may hold = itself, so it ends at the last one before Q's name."""
    priors = {}
    for text in texts:
        match = re.fullmatch(rf"(?P<name>.+)=(?P<prior>{_CALL})", text)
        if match is None:
            raise InputError(
                f"Cannot read the prior {text!r}. Write NAME=Flat or 'NAME=Normal(0, 5)', where "
                "NAME is a column, a term or *."
            )
        name = match["name"].strip()
        if name in priors:
            raise InputError(f"{name!r} is given two priors. Keep one.")
        priors[name] = _parse(match["prior"], {"Normal": analytic.Normal, "Flat": analytic.Flat})
    return priors


def _parse(text: str, families: dict[str, Any]) -> Any:
    match = re.fullmatch(_CALL, text)
    if match is None:
        raise InputError(
            f"Cannot read {text!r}. Write a number such as 0.5, or a prior such as HalfNormal(10)."
        )
    folded = re.sub("[-_]", "", match["family"]).casefold()
    family = next((f for name, f in families.items() if name.casefold() == folded), None)
    if family is None:
        raise InputError(
            f"{match['family']!r} is not a prior to use here. {suggest(match['family'], families)}"
        )

    parameters = [field.name for field in dataclasses.fields(family)]
    arguments = [
        part.rpartition("=") for part in (match["arguments"] or "").split(",") if part.strip()
    ]
    unused = iter(parameters)
    names = [name.strip().casefold() or next(unused, "") for name, _, _ in arguments]
    usage = f"{match['family']}({', '.join(f'{name}=…' for name in parameters)})"
    if sorted(names) != sorted(parameters):
        raise InputError(f"{text.strip()!r} has the wrong parameters. Write {usage}.")
    try:
        values = [float(value) for _, _, value in arguments]
    except ValueError:
        raise InputError(
            f"The parameters in {text.strip()!r} must be numbers. Write {usage}."
        ) from None
    return family(**dict(zip(names, values, strict=True)))

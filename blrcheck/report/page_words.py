"""The page's words, apart from the opening and the captions."""

from comparisons.run import concerns, predictions, summary
from comparisons.run.printable import Comparison, Run
from comparisons.text import joined, rounded_up

_CHECKS = {
    "posterior_predictive": "the posterior predictive check",
    "loo_pit": "calibration",
    "pareto_k": "influential rows",
    "sensitivity": "prior sensitivity",
    "prior_predictive": "the prior predictive check",
}
_FORMS = {
    "textbook": "the model as it is written",
    "whitened": "the same model in rescaled and decorrelated variables (its whitened form)",
}
_TERMS = {
    "agrees": "This check alone shows no error beyond chance. If others differ, it may still be "
    "off, as the verdict's sentences may say from the raw values.",
    "error / sd": "The draws' value less the right one, as a fraction of the posterior sd. Where a "
    "distribution is not normal, its values are first mapped to a normal by their quantiles, "
    "so a missed tail can make an sd too small here though the raw sd is too large.",
    "MCSE": "The Monte Carlo standard error: how far off that would be by chance.",
    "z and bound": "The error in MCSEs, and the most that chance allows among so many checks.",
    "resolution": "The error, in sds, that a check would catch half the time. A check with none "
    "can fail the draws, but promises no precision.",
}
_JOINT_TERMS = {
    "a × b": "A check of how two quantities vary together, with what the right answer expects of "
    "them taken out.",
    "being large together": "Whether the two lie far from their means in the same draws.",
    "the first's spread along the second": "Whether the first widens as the second grows.",
    "combination": "The parameters, rotated and rescaled so that right draws are uncorrelated with "
    "an sd of 1. Their numbers only tell them apart.",
}


def subject(run: Run) -> str:
    """What was judged, in a line."""
    statement, health = run.statement, run.chains
    model = f"a {statement.language}" if statement else "a model that was not given"
    if statement and "Formula" in statement.facts:
        model = f"the {statement.language} {statement.facts['Formula']}"
    if health is None:
        return f"On a sampler of {model}."
    count = len(concerns.warned(run))
    said = (
        f" {count} warning{'s' * (count > 1)} about the model follow{'s' * (count == 1)}."
        * bool(count)
    )
    if len(run.comparisons) > 1:
        return (
            f"On two runs of a sampler for {model}: one with its scales fixed, and one with "
            f"hyperpriors, which are priors on those scales.{said}"
        )
    return f"On {health.chains} × {health.draws:,} draws from {model}.{said}"


def other_checks(run: Run) -> str:
    """Those that gave no warning, and those that were not made. Silence would pass for either."""
    if run.calibration:
        return ""
    made = concerns.made(run)
    quiet = [_CHECKS[name] for name, one in made.items() if not one.is_warning]
    withheld = [
        _CHECKS[name] for name, check in concerns.CHECKS.items() if name not in made and check(run)
    ]
    lacking = [
        title for name, title in _CHECKS.items() if name not in made and title not in withheld
    ]
    kinds = {
        "No warning from {}.": quiet,
        "Withheld until the draws can be trusted: any conclusion from {}.": withheld,
        "Not checked, for the reasons at the end: {}.": lacking,
    }
    return " ".join(said.format(joined(names, 5)) for said, names in kinds.items() if names)


def on_em(run: Run) -> str:
    assert run.estimates is not None
    return (
        "The evidence is the probability of the data given the scales, and EM climbs it. Its "
        f"estimates are {summary.estimated(run)}. The log evidence there is "
        f"{run.estimates.log_evidence:.6g}."
    )


def on_test(run: Run, test: Comparison) -> str:
    against = "the moved draws" if test.method == "moves" else "the exact answer"
    outcome = f"{test.verdict.capitalize()} {predictions.setting(run, test)}".rstrip()
    size = f"{test.health.chains} × {test.health.draws:,}"
    said = f"{outcome}: {len(test.checks):,} checks of {size} draws"
    if (resolution := test.resolution) is None:
        return f"{said}."
    if resolution >= 1:
        return f"{said} against {against}. Some could miss an error of a whole posterior sd."
    return (
        f"{said} against {against}. Each would catch an error of {rounded_up(resolution):g} "
        "posterior sd in a mean or an sd at least half the time, which is their resolution."
    )


def terms(run: Run) -> dict[str, str]:
    checks = [check for test in run.comparisons for check in test.checks]
    return (_TERMS if checks else {}) | (_JOINT_TERMS if any(c.is_joint for c in checks) else {})


def reproduction(run: Run) -> dict[str, str]:
    provenance, is_ours = run.provenance, run.kind in ("compare", "calibrate")
    recorded, seed = dict(provenance.recorded), str(provenance.seed)
    own_seed, library = recorded.pop("seed", ""), recorded.pop("library", "")
    is_derived = library.startswith("nutpie")
    through = recorded.pop("through", "")
    forms = dict.fromkeys(_FORMS.get(t.form, t.form) for t in run.comparisons if t.form)
    facts = {
        "Command": provenance.command or "Called from Python.",
        "Sampler": (library or provenance.sampler or "Not recorded with the draws")
        + f", through {through}" * bool(through),
        "Its settings": ", ".join(f"{name} {value}" for name, value in recorded.items()),
        "It sampled": ", and then ".join(forms),
    }
    if is_ours:
        facts["Seed"] = f"{seed}, for the sampling and for the checks"
    else:
        made = " (nutpie's own; pm.sample makes it from random_seed)" * is_derived
        facts["Its seed"] = own_seed + made if own_seed else "Not recorded with the draws"
        facts["Seed of the checks"] = seed * (provenance.seed is not None)
    facts["SHA-256 of the data"] = run.model.data_hash if run.model else ""
    facts["Checked with"] = ", ".join(map(" ".join, provenance.versions.items()))
    return {heading: fact for heading, fact in facts.items() if fact}

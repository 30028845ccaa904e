"""A result's first sentences: what happened, and what to do. Every view shows these same ones."""

from collections.abc import Iterable, Iterator, Sequence

from comparisons.judge.diagnostics import Health
from comparisons.judge.judgement import Finding, Judgement
from comparisons.judge.ranks import Calibration
from comparisons.run import concerns, distance, predictions
from comparisons.run.run_values import RunValues
from comparisons.text import joined

MOST_FINDINGS = 3
_NARROW = 1.2  # a check this near its bound may be the rare false alarm
_OUTCOMES = {"pass": "passed", "fail": "failed", "inconclusive": "is inconclusive"}
_VOUCHES = (
    "Nothing that was checked needs fixing. A pass vouches for the computation, not the model."
)
_DESPITE = "The sampling needs no fixing. A pass does not vouch for the model: see its warnings."
_BLIND = (
    "So this vouches for the draws wherever those steps can reach. It cannot see a distant mode or "
    "a narrow neck that they never enter. To look for other modes, {} new chains, or scouts, began "
    "far away: {} reached the draws, and any others stopped where the mass is roughly nil (under "
    "0.25% of that around the draws)."
)
_FARTHER = "A drift shows which way the posterior lies, which may be farther on."
_FOR_A_WHILE = "Where the dependence is wrong, right margins drift for a while too."
_SAMPLERS_FAULT = {  # by whether the draws are independent
    False: "The density is the one that was sampled, so the fault is the sampler's: its moves, its "
    "acceptance step or its warm-up.",
    True: "The density is the one that was sampled, so the fault is in how the draws were made. "
    "An approximation may have stopped too soon, or be unable to take this shape.",
}
_WHERE_TO_LOOK = {
    "mean": "Check how your prior and likelihood treat {}: the data, the units and the sign.",
    "sd": "Check whether your model mixes up an sd, a variance and a precision for {}. "
    "An approximation such as ADVI also gives wrong sds.",
    "shape": "Check the family of the prior of {}, and any transform, Jacobian or truncation.",
    "correlation": "Check that each draw holds one iteration's values, with no variable sorted or "
    "shuffled on its own, and that each update uses the others' latest values.",
    "combination": "Check how the variables are drawn together, such as a covariance's factor, and "
    "that they were saved with enough digits.",
    "ridge": "Draws whose density is too low stray too far from where the data pin the variables "
    "together, and those whose density is too high stay too near. Check the likelihood's scale, "
    "and that it is counted once.",
}


type Paragraph = str | tuple[str, ...]  # one sentence or a few, each of which may be a note too


def of_run(run: RunValues) -> list[str]:
    return _joined(_of_run(run))


def of_comparison(test: Judgement, *, has_table: bool = True) -> list[str]:
    """`has_table` says that a table of all that differs will follow."""
    return _joined(_of_comparison(test, None, has_table))


def next_steps(test: Judgement) -> str:
    """After a failure."""
    return _joined([("Next:", *_next_steps(test, test.explanation.findings))])[0]


def unsaid(notes: Iterable[str], of: RunValues | Judgement) -> list[str]:
    """The notes that the opening does not hold."""
    paragraphs = _of_comparison(of, None) if isinstance(of, Judgement) else _of_run(of)
    said = {part for one in paragraphs for part in ([one] if isinstance(one, str) else one)}
    return [note for note in notes if note not in said]


def _joined(paragraphs: Iterable[Paragraph]) -> list[str]:
    each = (one if isinstance(one, str) else " ".join(filter(None, one)) for one in paragraphs)
    return list(filter(None, each))


def _of_run(run: RunValues) -> Iterator[Paragraph]:
    if run.calibration:
        yield from _of_calibration(run.calibration)
    elif run.health:
        yield from _of_diagnostics(run.health)
    elif run.verdict == "pass":
        yield from run.comparisons[-1].preface
        yield from _of_pass(run.comparisons, run)
    elif worst := run.featured:
        yield from _of_comparison(worst, run)
        for other in (test for test in run.comparisons if test is not worst):
            yield (
                f"All this is of the run {predictions.setting(run, worst)}. The run "
                f"{predictions.setting(run, other)} {_OUTCOMES[other.verdict]}"
                f"{' too' * (other.verdict == worst.verdict)}."
            )


def _of_comparison(
    test: Judgement, run: RunValues | None, has_table: bool = True
) -> Iterator[Paragraph]:
    yield from test.preface
    if test.verdict == "pass":
        yield from _of_pass([test], None)
    else:
        yield from (
            _of_failure(test, run, has_table) if test.verdict == "fail" else _of_doubt(test)
        )


def assumed(test: Judgement | None, response: str = "t") -> tuple[str, list[str]] | None:
    """After a failure of the user's draws: a warning, and the lines of the model it is about."""
    if test is None or test.verdict != "fail" or test.is_as_sampled or not test.assumed:
        return None
    warning = (
        "The mistake may be in how the model was stated to blrcheck, and not in your sampler. "
        "Compare your model with the one that was assumed:"
    )
    first, *rest = test.assumed
    return warning, [first if response == "t" else response + first.removeprefix("t"), *rest]


def _of_method(test: Judgement) -> str:
    """An exact answer needs no introduction."""
    if (moves := test.moves) is None:
        return ""
    return (
        f"This is by the moves, with no exact answer: {moves.walkers:,} of the draws each took "
        f"{moves.iterations} steps of a sampler that leaves the posterior as it is, under which "
        "right draws do not drift."
    )


def _of_pass(tests: Sequence[Judgement], run: RunValues | None) -> Iterator[Paragraph]:
    """The last test is of the fullest model."""
    last = tests[-1]
    yield from (predictions.match(test, run) for test in tests if test.predictions)
    yield from predictions.gap(run) if run else ()
    lead = ""
    if not (last.predictions and last.form):  # of our own draws, the predictions say enough
        names = joined((last.label(raw.quantity) for raw in distance.parameters(last)), 5)
        outcome = "do not drift" if last.moves else "match the exact distribution"
        lead = f"The draws of {names} {outcome}: {distance.bound(last)}."
    yield lead, *distance.beyond_the_bound(last), distance.worst(last), distance.unvisited(last)
    yield _of_method(last)
    if last.moves:
        yield _BLIND.format(last.moves.scouts, last.moves.returned)
    for note in filter(None, (test.health.divergence_note for test in tests)):
        yield note, "That is few, and every check holds, the reach of the draws among them."
    if last.unchecked and not (last.predictions and last.form):
        yield last.unchecked_note
    yield _DESPITE if run and concerns.warnings(run) else _VOUCHES


def _of_failure(test: Judgement, run: RunValues | None, has_table: bool) -> Iterator[Paragraph]:
    findings, right = test.explanation.findings, test.explanation.right
    if test.cause or not findings:
        yield test.cause or test.reasons[0]
    yield from (finding.sentence() for finding in findings[:MOST_FINDINGS])
    if findings[MOST_FINDINGS:] and has_table:
        yield "More differs, as the table shows."
    if findings and not test.cause:
        yield from test.contradictions[:1]
    reach = distance.unvisited(test) * (test.hole != test.cause)
    yield distance.worst(test) * bool(test.hole or not findings), reach
    if test.predictions and not test.cause:
        yield predictions.mismatch(test, run)
    if any(finding.is_drift for finding in findings):
        is_joint = findings[0].kind in ("correlation", "ridge") and findings[1:]
        yield _of_method(test), _FARTHER, _FOR_A_WHILE * bool(is_joint)
    else:
        yield _of_method(test)
    if right:
        yield f"What is right, within sampling error: {'; '.join(right)}."
    yield "Next:", *_next_steps(test, findings)


def _next_steps(test: Judgement, findings: tuple[Finding, ...]) -> Iterator[str]:
    likely = test.diagnosis.explains if test.diagnosis else ()
    if test.form:
        yield (
            "run again with another seed. These are blrcheck's own PyMC draws, and chance fails a "
            "correct run less than once in 100. If it fails again, please report it."
        )
        return
    yield "do not use these draws."
    if test.differing and not test.cause and test.differing[0].severity < _NARROW:
        yield "The difference is only just beyond chance, so confirm it with a longer run."
    if test.advice:
        yield test.advice
    elif likely:
        yield f"Likely mistake: {'; or '.join(mistake.description for mistake in likely)}."
        yield test.remedy
    elif test.remedy:
        yield from filter(None, [test.health.divergence_note, test.remedy])
    elif test.is_as_sampled and not test.contradictions and not (findings and findings[0].derived):
        yield _SAMPLERS_FAULT[test.health.is_independent]
    elif test.cause:
        yield "Find where those values come from."
    elif findings and findings[0].derived:
        yield "Check the code that predicts: its rows, their order, and the noise that it adds."
    elif findings:
        alike = dict.fromkeys(f.subject for f in findings if f.kind == findings[0].kind)
        yield _WHERE_TO_LOOK[findings[0].kind].format(joined(alike, 3))


def _of_doubt(test: Judgement) -> Iterator[Paragraph]:
    cause, health = test.cause or test.reasons[0], test.health
    option = "The option is --draws, or draws= in Python."
    remedy = test.remedy, option * bool(test.form and test.trouble.kind in ("too few", "slow"))
    if not test.checks and cause != health.cause:  # there is no answer
        yield cause
        yield health.cause or "The sampler's own diagnostics show no problem.", *remedy
    else:
        yield cause, *remedy
    for finding in test.explanation.findings[:1]:
        yield f"{finding.sentence()} With these draws, that is a hint and not proof."
    yield distance.worst(test), distance.unvisited(test) * (test.hole != cause)
    yield _of_method(test)
    yield "As they are, the draws show neither that the sampler is right nor that it is wrong."


def _of_calibration(found: Calibration) -> Iterator[str]:
    method = f"The sampler was run on {found.simulations:,} data sets simulated from the model."
    if found.verdict == "pass":
        yield f"{method} The true values fell evenly among its draws, as they should."
        yield _VOUCHES
    elif found.verdict == "fail":
        off = sorted((c for c in found.checks if c.outside), key=lambda check: -check.outside)
        yield (
            f"{method} The true values of {joined(check.quantity for check in off)} did not fall "
            "evenly among its draws, as they would for a correct sampler."
        )
        yield "Next: do not use this sampler. Compare its prior and likelihood with the model."
    else:
        yield found.reasons[-1]
        yield f"{method} So far it is shown to be neither right nor wrong."


def _of_diagnostics(health: Health) -> Iterator[Paragraph]:
    trouble = health.cause or next(iter(health.problems), health.divergence_note)
    healthy = f"No problem was found in these {health.chains} × {health.draws:,} draws."
    yield trouble or healthy, health.remedy
    yield (
        "No exact answer was given, so this claims no agreement. Healthy chains can still sample "
        "the wrong model."
    )

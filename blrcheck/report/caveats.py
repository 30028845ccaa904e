"""What a caption must add, so that draws which did not pass neither reassure nor accuse."""

from comparisons.run.printable import Run


def despite_failure(run: Run) -> str:
    """To follow any good news about the chains."""
    return " That does not make these draws right: they failed." * (run.verdict == "fail")


def distrust(run: Run) -> str:
    """In place of any conclusion about the model that would rest on draws which did not pass."""
    if run.verdict == "pass":
        return ""
    if _is_unjudged(run):
        return "The chains have problems, so it says little of the model yet." * _has_trouble(run)
    state = "failed" if run.verdict == "fail" else "did not pass"
    return f"This comes from draws that {state}, so it says nothing of the model yet."


def despite_trouble(run: Run) -> str:
    """To follow a summary of the posterior."""
    is_doubtful = _has_trouble(run) if _is_unjudged(run) else run.verdict != "pass"
    return " As the top of the page says, they may not be the posterior's." * is_doubtful


def _is_unjudged(run: Run) -> bool:
    has_checks = run.featured and run.featured.checks
    return run.model is None and not has_checks and run.verdict != "fail"


def _has_trouble(run: Run) -> bool:
    health = run.featured.health if run.featured else run.health
    return bool(health and (health.problems or health.divergence_note))


def model_only(run: Run) -> str:
    """To follow a conclusion about the model that no draw went into."""
    said = " This comes from the model as it was stated, and says nothing of the draws."
    return said * (run.verdict not in ("pass", None))

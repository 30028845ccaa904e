"""What a caption must add, so that draws which did not pass neither reassure nor accuse."""

from comparisons.run.results import Run


def is_failure(run: Run) -> bool:
    return run.verdict == "fail"


def despite_failure(run: Run) -> str:
    """To follow any good news about the chains."""
    return " That does not make these draws right: they failed." * is_failure(run)


def distrust(run: Run) -> str:
    """In place of any conclusion about the model that would rest on draws which did not pass."""
    if run.verdict == "pass":
        return ""
    state = "failed" if is_failure(run) else "did not pass"
    return f"This comes from draws that {state}, so it says nothing of the model yet."


def model_only(run: Run) -> str:
    """To follow a conclusion about the model that no draw went into."""
    said = " This comes from the model as it was stated, and says nothing of the draws."
    return said * (run.verdict != "pass")

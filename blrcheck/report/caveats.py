"""What a caption must add, so that draws which did not pass neither reassure nor accuse."""

from comparisons.run.concerns import are_draws_trusted, made
from comparisons.run.printable import Run


def despite_failure(run: Run) -> str:
    """To follow any good news about the chains."""
    return " That does not make these draws right: they failed." * (run.verdict == "fail")


def distrust(run: Run) -> str:
    """In place of any conclusion about the model that would rest on draws which did not pass."""
    if are_draws_trusted(run):
        return ""
    state = {"fail": "failed", None: "have problems"}.get(run.verdict, "did not pass")
    return f"This comes from draws that {state}, so it says nothing of the model yet."


def despite_trouble(run: Run) -> str:
    """To follow a summary of the posterior."""
    verb = "are not" if run.verdict == "fail" else "may not be"
    said = f" As the top of the page says, these draws {verb} the posterior's."
    return said * (not are_draws_trusted(run))


def critique(run: Run, name: str) -> str:
    """What a check of the model found, as far as the draws allow it to be said."""
    if (found := made(run).get(name)) is None:
        return distrust(run)
    return found.sentence + model_only(run) * (not found.needs_draws)


def model_only(run: Run) -> str:
    """To follow a conclusion about the model that no draw went into."""
    said = " This comes from the model as it was stated, and says nothing of the draws."
    return said * (run.verdict not in ("pass", None))

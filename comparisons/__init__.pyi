from . import problems
from .calibration.simulating import calibrate
from .checking import assert_matches, check
from .comparing import compare
from .derivations.functions import check_formulas
from .derivations.given_values import check_values
from .derivations.validation import Validation
from .examining import diagnose, examine
from .run.printable import Comparison, Run
from .scoring.scheduling import score
from .scoring.scoreboard import Score
from .solving.closed_forms import check_closed_form
from .solving.solution import Solution, solve

__all__ = [
    "Comparison",
    "Run",
    "Score",
    "Solution",
    "Validation",
    "assert_matches",
    "calibrate",
    "check",
    "check_closed_form",
    "check_formulas",
    "check_values",
    "compare",
    "diagnose",
    "examine",
    "problems",
    "score",
    "solve",
]

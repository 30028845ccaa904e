from . import problems
from .calibration.simulating import calibrate
from .checking import assert_matches, check
from .comparing import compare
from .examining import diagnose, examine
from .formulas.functions import check_formulas
from .formulas.results import Validation
from .formulas.values import check_values
from .run.results import Comparison, Run
from .scoring.results import Score
from .scoring.table import score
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

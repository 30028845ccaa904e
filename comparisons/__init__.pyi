from .calibration.simulating import calibrate
from .checking import assert_matches, check
from .examining import diagnose, examine
from .regression.comparing import compare
from .run.results import Comparison, Run

__all__ = [
    "Comparison",
    "Run",
    "assert_matches",
    "calibrate",
    "check",
    "compare",
    "diagnose",
    "examine",
]

from .checking import assert_matches, check
from .examining import diagnose, examine
from .judge.results import Comparison
from .regression.calibration import calibrate
from .regression.runner import compare
from .run import Run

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

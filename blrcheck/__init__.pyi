from . import sklearn as sklearn
from .formulas.formula_model import from_formula
from .formulas.formula_regression import Regression
from .report.figures import FIGURES, figure
from .report.writing import write_report
from .storage.run_folder import read_run

__all__ = ["FIGURES", "Regression", "figure", "from_formula", "read_run", "write_report"]

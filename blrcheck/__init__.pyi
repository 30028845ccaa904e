from . import sklearn as sklearn
from .formulas.building import from_formula
from .formulas.regression import Regression
from .report.catalogue import FIGURES, figure
from .report.writing import write_report
from .storage.run_folder import read_run

__all__ = ["FIGURES", "Regression", "figure", "from_formula", "read_run", "write_report"]

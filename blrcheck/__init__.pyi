from .io.formulas import Regression, from_formula
from .io.run_folder import read_run
from .report.catalogue import FIGURES, figure
from .report.writing import write_report

__all__ = ["FIGURES", "Regression", "figure", "from_formula", "read_run", "write_report"]

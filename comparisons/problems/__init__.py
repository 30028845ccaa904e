"""Problems with exact answers, for testing any sampler. Using one needs neither PyMC nor data.

catalogue            the problems, by name
problem              what a user holds
definition           what a problem is made from, as in the next two
shapes, regressions  the densities, with their answers
"""

from comparisons.problems.catalogue import NAMES, get
from comparisons.problems.problem import Problem

__all__ = ["NAMES", "Problem", "get"]

"""Draws against any exact answer. It knows neither PyMC nor regression. Start with `verdict`.

verdict               pass, fail or inconclusive
reference             all that it needs of an exact answer
scores                maps draws through their exact distribution
series                the statistics that are tested
measure               their Monte Carlo errors
diagnostics           whether those errors can be trusted
estimators            ArviZ's ESS and R-hat, made quicker
findings, dependence  a failure, in the user's variables
results               the values that it returns
ranks                 the verdict on a calibration
"""

"""The model in PyMC, in two forms. These are the files to read and copy.

Start with `textbook`. `whitened` is the same density without a funnel, and `building` chooses one.
Both use `pymc_priors` and `pymc_correlations`. `predictive` adds the curve at new rows.
"""

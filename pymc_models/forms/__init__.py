"""The model in PyMC, in two forms. These are the files to read and copy.

Start with `textbook`. `whitened` is the same density without a funnel, and `building` chooses one.
Its map is along `fixed_axes` or in `stages`, whose matrices are `matrix_data`. `penalties` has the
rough scales at which a map is made. Both forms use `pymc_priors` and `pymc_correlations`.
`predictive` adds the curve at new rows, and `ridges` straightens the ridge of an uncentred slope.
"""

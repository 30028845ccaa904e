"""What a model is, with no way to solve it. Both sides read this. Start with `model`.

model                           rows, prior blocks and named scales, as `stating` reads them
rows, factoring                 the data, and their summary
sparse_rows, grouping_factors   the same for many levels, and how their groups are nested
blocks, correlations            sets of columns with one prior, and how they pair up
scales                          a hyperparameter is fixed, estimated or given a prior
priors                          the distributions
bases                           from inputs to a design
arrays, labels, limits, errors  checks of what users pass
progress                        what long work shows, and its time limit
"""

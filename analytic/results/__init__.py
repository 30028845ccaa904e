"""What `fit` returns. Each result is an average over the nodes. Start with `posterior`.

posterior                       `fit`, which joins a solver to its nodes
moments, prediction, marginals  means, variances and whole distributions
hyperparameters                 the posterior of the scales and correlations
tabulated                       a distribution from its weighted values on Sobol nodes
sparse_moments                  the moments of many levels, with no covariance
loo, ranking                    scores of a model
rounding, notes                 what to beware of
variational                     an approximation, to hold against all this
"""

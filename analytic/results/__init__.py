"""What `fit` returns. Each result is an average over the nodes. Start with `posterior`.

posterior                       `fit`, which joins a solver to its nodes
moments, predictive, marginals  means, variances and whole distributions
loo, ranking                    scores of a model
rounding, notes                 what to beware of
"""

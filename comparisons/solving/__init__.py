"""A user's own PyMC model, solved without sampling. Start with `solution`.

solution   what `solve` returns
integrand  the model split into w and θ, with θ's modes and a proposal for nodes
cloud      weighted points that stand for the posterior
summaries  each variable's mean and sd, where they exist
whitening  the dependence between the variables
heights    the log density at the draws, against its exact distribution
"""

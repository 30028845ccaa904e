"""A user's own model, solved without sampling. Start with `solution`.

solution   what `solve` returns, with its `elements`, each `tabled_marginal` and `resampling`
reach      which of the `splits` leaves the least to integrate, if any is within the limits
integrand  the model split into w and θ, with θ's modes and a proposal for nodes
cloud      weighted points that stand for the posterior
summaries  each variable's mean and sd, where they exist
whitening  the dependence between the variables
heights    the log density at the draws, against its exact distribution
"""

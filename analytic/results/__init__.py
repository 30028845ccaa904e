"""What `fit` returns, and all that follows from it. Each is an average over the nodes.

Start with `posterior`, where `fit` joins a solver to its nodes. `moments`, `predictive` and
`marginals` average; `loo` and `ranking` score; `rounding` and `notes` say what to beware of.
"""

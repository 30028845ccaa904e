"""Estimate hyperparameters by maximising the evidence.

`em` has the textbook iterations, which reach a local maximum. `maxima` finds every one, and limits.
With several scales it uses `climbing`, which is `newton`'s method on the evidence's `surface`.
Its `expansions` come from closed-form `derivatives` or, for the sparse solver, from differences.
`scanning` finds the starts, and `identifiability` says whether the scales can be told apart.
`relevance` gives each weight its own precision.
"""

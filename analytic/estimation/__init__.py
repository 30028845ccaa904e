"""Estimate hyperparameters by maximising the evidence.

`em` has the textbook iterations, which reach a local maximum. `maxima` finds every one, and limits.
"""

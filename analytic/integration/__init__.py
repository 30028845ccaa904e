"""Integrate over the hyperparameters that have priors.

Start with `nodes`, the interface. `grid` makes nodes in one or two dimensions, each an `axis`.
`tails` says which integrals exist at all. In more dimensions, `modes`, `scans` and `spikes` find
the mass, a `proposal` covers it, `sobol` puts nodes there, and `rays` test that it is finite.
`hyperposterior` does that for a regression, in the coordinates of `charts`, with `thinning`.
"""

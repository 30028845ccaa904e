"""What a model is, with no way to solve it. The exact side and PyMC both read this, and only this.

Start with `model`: it is `rows`, prior `blocks`, and named `scales`, which may have `priors`.
`bases` make designs. `arrays`, `labels`, `limits` and `errors` check what users pass.
"""

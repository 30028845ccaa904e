"""SciPy's distributions as exact answers.

Start with `laws`. It turns each distribution into a `law`: its margins, which `adapters` makes
references, and for `vectors` and `matrices` a joint law.
"""

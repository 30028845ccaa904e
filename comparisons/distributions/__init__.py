"""SciPy's distributions as exact answers.

Start with `cases`, which makes the judge's case. `laws` gives each variable's margins and any joint
law, and `adapters` makes each margin a reference.
"""

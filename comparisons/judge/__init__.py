"""Draws against any exact `reference`. It knows neither PyMC nor regression.

Start with `verdict`. Draws become normal `scores`, then `series` of known mean. `measure` holds
those against their Monte Carlo error, if the `diagnostics` allow it. `findings` and `dependence`
put a failure in the user's variables, and `results` holds it all. `ranks` judges a calibration.
"""

"""How far are m(x) and s²(x), at EM's values, from a fully Bayesian fit? A measurement.

The gap has two parts: the plug-in's own error, which is known exactly, and Monte Carlo error.
"""

import arviz as az
import numpy as np
import pandas as pd

import analytic
import pymc_models
from comparisons import sine

design, targets, at = sine.problem()

default = analytic.DefaultPrior()
model = analytic.Model(design, targets, weight_sd=default, noise_sd=default)
full = analytic.fit(model).predict(at)
plug_in = analytic.fit(analytic.Model(design, targets)).predict(at)

sampled = pymc_models.sample(model, at=at, seed=1)["posterior"]["prediction"]
mean, var = sampled.mean(("chain", "draw")), sampled.var(("chain", "draw"))
table = {
    "m(x)": plug_in.mean,
    "sampled mean": mean,
    "s²(x)": plug_in.var,
    "sampled var": var,
    "plug-in's part": full.var - plug_in.var,
    "Monte Carlo's": var - full.var,
    "its MCSE": 2 * np.sqrt(var) * az.mcse(sampled, method="sd"),
}
print(pd.DataFrame(table).round(4).to_string())

sd = np.sqrt(full.var)
error = np.abs([(plug_in.mean - full.mean) / sd, np.sqrt(plug_in.var) / sd - 1]).max()
print(
    f"The two exact answers are up to {error:.3f} predictive sd apart. That is no sampling error."
)

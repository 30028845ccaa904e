"""Give both scales hyperpriors. Do PyMC's draws match the posterior by quadrature? A test."""

import sys

import arviz as az
import pandas as pd

import analytic
import comparisons
import pymc_models
from comparisons import sine

design, targets, at = sine.problem()

default = analytic.DefaultPrior()
model = analytic.Model(design, targets, weight_sd=default, noise_sd=default)
exact = analytic.fit(model)
print(exact, f"with a quadrature error under {exact.error:.0e}")

draws = pymc_models.sample(model, at=at, draws=20_000, seed=1)
scales = ["weight_sd", "noise_sd"]
print(az.summary(draws, var_names=scales))
print("Largest R-hat of a weight:", float(az.rhat(draws)["weights"].max()))

# The plug-in's m(x) and s²(x) are there to compare. The draws answer to the exact columns.
plug_in, predictive = analytic.fit(analytic.Model(design, targets)).predict(at), exact.predict(at)
sampled = draws["posterior"]["prediction"]
table = {
    "m(x)": plug_in.mean,
    "exact mean": predictive.mean,
    "sampled mean": sampled.mean(("chain", "draw")),
    "its MCSE": az.mcse(sampled, method="mean"),
    "s²(x)": plug_in.var,
    "exact var": predictive.var,
    "sampled var": sampled.var(("chain", "draw")),
}
print(pd.DataFrame(table).round(4).to_string())

result = comparisons.check(draws, exact, tolerance=0.03)
print(result)
sys.exit(result.exit_code)

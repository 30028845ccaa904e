"""Fix α and β at EM's values. Do PyMC's predictive draws match m(x) and s²(x)? A test."""

import sys

import arviz as az
import pandas as pd

import analytic
import comparisons
import pymc_models
from comparisons import sine

design, targets, at = sine.problem()

em = analytic.em(analytic.Model(design, targets))
print(f"EM: α = {em.weight_precision:.4g}, β = {em.noise_precision:.4g}. {em.message}")
model = analytic.Model(
    design, targets, weight_precision=em.weight_precision, noise_precision=em.noise_precision
)
exact = analytic.fit(model)
predictive = exact.predict(at)

draws = pymc_models.sample(model, at=at, form="textbook", draws=20_000, seed=1)
print(az.summary(draws, var_names="weights"))

sampled = draws["posterior"]["prediction"]
sd = sampled.std(("chain", "draw"))
table = {
    "m(x)": predictive.mean,
    "sampled mean": sampled.mean(("chain", "draw")),
    "its MCSE": az.mcse(sampled, method="mean"),
    "s²(x)": predictive.var,
    "sampled var": sd**2,
    "its MCSE ": 2 * sd * az.mcse(sampled, method="sd"),
}
print(pd.DataFrame(table).round(4).to_string())

result = comparisons.check(draws, exact, tolerance=0.03)
print(result)
sys.exit(result.exit_code)

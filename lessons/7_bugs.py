# %% [markdown]
# # 7. Can you find the bug?
#
# - **Teaches:** What R-hat cannot see, and simulation-based calibration
# - **Needs:** Lesson 4
# - **Takes:** about 40 minutes
# - **PRML:** Sections 3.3.1 and 11.2. Calibration is newer than the book
#
# Here are three faulty samplers of one regression. Each should draw from the posterior (3.53,
# 3.54),
#
# $$\mathbf{S}_N^{-1} = \alpha \mathbf{I} + \beta \Phi^\top \Phi$$
#
# $$\mathbf{m}_N = \beta \mathbf{S}_N \Phi^\top \mathbf{t}$$
#
# and each has one mistake that people really make.
#
# **Predict:** which of them will R-hat expose?

# %%
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import pandas as pd

import analytic
import blrcheck
import comparisons
from pymc_models import faults

rng = np.random.default_rng(7)
design = np.c_[np.ones(15), rng.normal(1, 1, size=(15, 2))]
t = design @ [0.5, -1, 2] + 0.5 * rng.normal(size=15)
model = analytic.Model(design, t, weight_sd=0.4, noise_sd=0.5)
exact = analytic.fit(model)

bugs = {"A": faults.NAMES[6], "B": faults.NAMES[3], "C": faults.NAMES[5]}  # do not look yet
suspects = {name: faults.sample(bug, model, draws=2000) for name, bug in bugs.items()}
for name, draws in suspects.items():
    rhat, ess = az.rhat(draws)["weights"].max(), az.ess(draws)["weights"].min()
    print(f"{name}: R-hat {float(rhat):.3f}, ESS {float(ess):,.0f}")

# %% [markdown]
# ## What went wrong
#
# It exposes none of them. R-hat asks whether the chains agree with each other, and they do: all of
# them sample the same wrong distribution, very well.
#
# ## Find them
#
# Compare with something that does not share the bug. Here are the three weights' means and sds.

# %%
table = {"exact": [*exact.mean, *exact.sd]}
for name, draws in suspects.items():
    weights = draws["posterior"]["weights"].to_numpy()
    table[name] = [*weights.mean((0, 1)), *weights.std((0, 1))]
labels = [f"{moment} of {column}" for moment in ("mean", "sd") for column in model.names]
pd.DataFrame(table, labels).round(3)

# %% [markdown]
# **Work it out before you go on.** Which sampler is too sure of itself, and by what factor? Which
# is not pulled towards zero? Which has the right numbers in the wrong places? What slip in the code
# would do each?
#
# Most mistakes turn the model into another one that also has an exact answer, so the check can try
# each against the draws. Open this when you have your own answers.

# %% tags=["spoiler"]
for name, draws in suspects.items():
    result = comparisons.check(draws, exact)
    print(f"{name}: {result.verdict}. {result.diagnosis.sentences()[0]}")

# %% [markdown]
# ## Without an exact answer
#
# Most models have none. *Simulation-based calibration* needs only the prior: draw true weights
# from it, simulate data, fit, and rank the truth among the draws. For a correct sampler the truth
# is one more draw from the posterior, so its rank is uniform.


# %% alt="The ranks of the true values leave their bands, too often at both extremes."
def sampler_a(simulated, seed):
    return faults.sample(bugs["A"], simulated, seed=seed, draws=300, tune=300)


with ThreadPoolExecutor(1) as here:  # this process has compiled the model already
    run = comparisons.calibrate(model, sampler=sampler_a, simulations=150, executor=here)
print(run.calibration)
blrcheck.figure(run, "calibration")

# %% [markdown]
# Sampler A's posterior is too narrow, so the truth is too often outside its draws, and the curves
# leave their bands. It took many fits, where the exact answer needed one.

# %% [markdown]
# ## Exercise
#
# Sampler A is a correct sampler of a model with some other noise sd. Which?


# %%
def check(noise_sd):
    other = analytic.fit(analytic.Model(design, t, weight_sd=0.4, noise_sd=noise_sd))
    # Two runs, so that a chance alarm in one does not reject a right answer.
    runs = (faults.sample(bugs["A"], model, draws=2000, seed=seed) for seed in (1, 2))
    return any(comparisons.check(draws, other).verdict == "pass" for draws in runs)


# %% [markdown] tags=["solution"]
# It counts the likelihood twice. Squaring a normal likelihood doubles its precision, which divides
# the sd by the root of two.

# %% tags=["solution"]
answer = 0.5 / np.sqrt(2)
assert check(answer)
assert not check(0.5 / 2)
print(f"A noise sd of {answer:.3f}.")

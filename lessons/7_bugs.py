# %% [markdown]
# # 7. Can you find the bug?
#
# Here are three faulty samplers of one regression. Each has a mistake that people really make.
#
# **Predict:** which of them will R-hat expose?

# %%
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np

import analytic
import blrcheck
import comparisons
from pymc_models import faults

rng = np.random.default_rng(7)
design = np.c_[np.ones(15), rng.normal(1, 1, size=(15, 2))]
t = design @ [0.5, -1, 2] + 0.5 * rng.normal(size=15)
model = analytic.Model(design, t, weight_sd=1, noise_sd=0.5)
exact = analytic.fit(model)

bugs = {"A": "likelihood-twice", "B": "noise-scale-confused", "C": "prior-left-out"}
suspects = {name: faults.sample(bug, model, draws=2000) for name, bug in bugs.items()}
for name, draws in suspects.items():
    rhat, ess = az.rhat(draws)["weights"].max(), az.ess(draws)["weights"].min()
    print(f"{name}: R-hat {float(rhat):.3f}, ESS {float(ess):,.0f}")

# %% [markdown]
# ## What went wrong
#
# It exposes none of them. R-hat asks whether the chains agree with each other, and they do:
# all of them sample the same wrong distribution, very well.
#
# ## The repair
#
# Compare with something that does not share the bug. Most mistakes turn the model into another one
# that also has an exact answer, so the check can try each against the draws.

# %%
for name, draws in suspects.items():
    result = comparisons.check(draws, exact)
    print(f"{name}: {result.verdict}. {result.diagnosis.sentences()[0]}")

# %% [markdown]
# ## Without an exact answer
#
# Most models have none. *Simulation-based calibration* needs only the prior: draw true weights
# from it, simulate data, fit, and rank the truth among the draws. For a correct sampler the truth
# is one more draw from the posterior, so its rank is uniform.


# %%
def sampler_a(simulated, seed):
    return faults.sample(bugs["A"], simulated, seed=seed, draws=300, tune=300)


with ThreadPoolExecutor(1) as here:  # this process has compiled the model already
    run = comparisons.calibrate(model, sampler=sampler_a, simulations=150, executor=here)
print(run.calibration)
blrcheck.figure(run, "calibration")

# %% [markdown]
# Counting the data twice makes the posterior too narrow, so the truth is too often outside the
# draws, and the curves leave their bands. It took many fits, where the exact answer needed one.
#
# ## Exercise
#
# Sampler A is a correct sampler of a model with some other noise sd. Which?


# %%
def check(noise_sd):
    other = analytic.fit(analytic.Model(design, t, weight_sd=1, noise_sd=noise_sd))
    # Two runs, so that a chance alarm in one does not reject a right answer.
    runs = (faults.sample(bugs["A"], model, draws=2000, seed=seed) for seed in (1, 2))
    return any(comparisons.check(draws, other).verdict == "pass" for draws in runs)


# %% [markdown]
# ### Solution
#
# Squaring a normal likelihood doubles its precision, which divides the sd by the root of two.

# %%
answer = 0.5 / np.sqrt(2)
assert check(answer)
assert not check(0.5 / 2)
print(f"A noise sd of {answer:.3f}.")

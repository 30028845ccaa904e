# %% [markdown]
# # 4. Does the sampler agree?
#
# - **Teaches:** Monte Carlo error, and a test that does not cry wolf
# - **Needs:** Lesson 2, and a first look at PyMC
# - **Takes:** about 30 minutes
# - **PRML:** The opening of chapter 11, and 11.2
#
# A sampler replaces an expectation by an average over L draws (11.1, 11.2):
#
# $$\mathrm{E}[f] \approx \frac{f(\mathbf{w}_1) + \dots + f(\mathbf{w}_L)}{L}$$
#
# Here is the regression in PyMC, as a textbook would write it. Its sampler, NUTS, is a form of the
# book's hybrid Monte Carlo (section 11.5). It knows nothing of the closed forms, so if its draws match
# them, both are very likely right.

# %%
import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm

import analytic
import comparisons
import pymc_models

rng = np.random.default_rng(4)
x = rng.uniform(0, 1, 60)
t = np.sin(2 * np.pi * x) + 0.3 * rng.normal(size=len(x))
design = analytic.gaussian(x, 40)(x)

with pm.Model():
    weights = pm.Normal("weights", mu=0, sigma=0.5, shape=design.shape[1])
    pm.Normal("t", mu=design @ weights, sigma=0.3, observed=t)
    draws = pm.sample(chains=4, random_seed=4, progressbar=False, quiet=True)

model = analytic.Model(design, t, weight_sd=0.5, noise_sd=0.3)
exact = analytic.fit(model)

# %% [markdown]
# A sampled mean is never exactly right. For independent draws its variance is var[f] / L (11.3). A
# Markov chain's draws are worth some other number, their *effective sample size*. The typical error
# is then the *Monte Carlo standard error*, and an error means something only in those units:
#
# $$\mathrm{MCSE} = \sqrt{\mathrm{var}[f] / \mathrm{ESS}}$$


# %%
def errors_in_mcse(draws):
    sampled = draws["posterior"]["weights"]
    of_means = (sampled.mean(("chain", "draw")) - exact.mean) / az.mcse(sampled, method="mean")
    of_sds = (sampled.std(("chain", "draw")) - exact.sd) / az.mcse(sampled, method="sd")
    return np.concatenate([of_means, of_sds])


errors = errors_in_mcse(draws)
print(f"The largest of {len(errors)} errors is {np.abs(errors).max():.1f} MCSE.")

# %% [markdown]
# A popular test asks that every error be within three MCSE.
#
# **Predict:** how often does a *correct* sampler fail that test? We run one again and again.

# %%
runs = [pymc_models.sample(model, seed=seed, draws=1000, form="textbook") for seed in range(30)]
largest = np.array([np.abs(errors_in_mcse(run)).max() for run in runs])
print(f"{np.sum(largest > 3)} of {len(runs)} correct runs fail.")

# %% [markdown]
# ## What went wrong
#
# Each single check rarely fails, but there are many, and the test fails if any does. The usual
# response is to try seeds, or to widen the tolerance, until the test is quiet. Then nobody knows
# what it can detect.
#
# ## The repair
#
# Choose the chance of a false alarm for the *whole run*, and share it among the checks. Allow too
# for the MCSE being an estimate. That is what `comparisons.check` does.

# %% alt="The largest error of each of 30 correct runs. Some exceed three MCSE, and all lie well under the bound for the whole run."
results = [comparisons.check(run, exact) for run in runs]
print(f"{sum(result.verdict == 'fail' for result in results)} of {len(runs)} correct runs fail.")
print(results[0])

_, axes = plt.subplots(figsize=(6.4, 2.6), layout="constrained")
axes.plot(largest, "o", color="#0072B2")
axes.axhline(3, color="#D55E00", linestyle="--", label="three MCSE")
axes.axhline(results[0].checks[0].critical, color="k", label="the bound for the whole run")
axes.set(xlabel="run", ylabel="largest error, in MCSE")
_ = axes.legend(loc="upper center", ncols=2, bbox_to_anchor=(0.5, 1.2), frameon=False)

# %% [markdown]
# The price is stated as the *resolution*: the error, in posterior sds, that would be flagged half
# the time. A pass says nothing of smaller errors, and only more draws can.

# %% [markdown]
# ## Exercise
#
# Find the bound, in MCSE, at which a run with a hundred independent checks has a 1% chance of any
# false alarm. Errors in either direction count. The check simulates such runs.


# %%
def check(bound):
    simulated = np.random.default_rng(0).normal(size=(200_000, 100))
    return bool(abs(np.mean(np.abs(simulated).max(axis=1) > bound) - 0.01) < 0.001)


# %% [markdown] tags=["solution"]
# Every check must pass, so each may fail with probability 1 − 0.99^(1/100), half on each side.

# %% tags=["solution"]
from statistics import NormalDist

each = 1 - 0.99 ** (1 / 100)
answer = NormalDist().inv_cdf(1 - each / 2)
assert check(answer)
assert not check(NormalDist().inv_cdf(1 - each))  # one side only
print(f"The bound is {answer:.2f} MCSE.")

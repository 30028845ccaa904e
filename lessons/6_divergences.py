# %% [markdown]
# # 6. What do divergences mean?
#
# Eight schools each estimated the effect of coaching, with a known standard error (Rubin, 1981;
# the numbers ship with ArviZ). Each school's effect is a common mean plus its own offset, and the
# offsets share an sd, τ. That is a linear regression, so we have its posterior exactly.

# %%
import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import analytic
import comparisons
import pymc_models

example = az.load_arviz_data("centered_eight")
model = analytic.Model(
    np.c_[np.ones(8), np.eye(8)],
    example["observed_data"]["obs"],
    row_sd=example["constant_data"]["sigma"],
    names=["mean", *example["posterior"]["school"].to_numpy()],
    priors={"mean": analytic.Normal(0, 5)},
    weight_sd=analytic.HalfCauchy(5),
    noise_sd=1,
)
exact = analytic.fit(model)
tau = exact.scale_marginal("weight_sd")

# %% [markdown]
# The textbook, or *centred*, form samples the offsets directly. NUTS reports a *divergence* when
# a step is too long for the local curvature, and the simulated path flies off.
#
# **Predict:** if only a handful of transitions diverge, can the draws be far wrong?


# %%
def show(draws):
    sampled = draws["posterior"]["weight_sd"].to_numpy().ravel()
    offset = draws["posterior"]["weights"].to_numpy()[..., 1].ravel()
    diverged = draws["sample_stats"]["diverging"].to_numpy().ravel()
    _, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True, layout="constrained")
    left.plot(offset, np.log(sampled), ".", color="#56B4E9", markersize=2)
    left.plot(offset[diverged], np.log(sampled[diverged]), "x", color="#D55E00", label="diverged")
    left.set(xlabel="the first school's offset", ylabel="log τ", ylim=(-4, 4))
    left.legend(loc="lower right")
    logs = np.linspace(-4, 4, 65)
    right.hist(np.log(sampled), logs, density=True, orientation="horizontal", color="#56B4E9")
    right.plot(tau.pdf(np.exp(logs)) * np.exp(logs), logs, "k", label="exact")
    right.set(xlabel="density")
    right.legend()
    print(f"{diverged.sum()} of {diverged.size:,} transitions diverged.")
    print(f"τ is below 0.5 in {np.mean(sampled < 0.5):.1%} of draws; exactly, {tau.cdf(0.5):.1%}.")
    print(comparisons.check(draws, exact).headline())


show(pymc_models.sample(model, form="textbook", draws=2000, target_accept=0.8, seed=6))

# %% [markdown]
# ## What went wrong
#
# The posterior is a funnel: when τ is small, the offsets must be small too. No single step size
# suits both the mouth and the neck. The chain diverges as it enters the neck, and so it either
# stays out or gets stuck there. Divergences do not count bad draws. They mark the edge of a region
# that the sampler cannot explore, and so they forbid a pass.
#
# ## The repair
#
# Sample offsets that are already divided by their sd, so that the shape is the same at every τ.
# That is the *non-centred* form. The `whitened` form does this, and allows for the data as well.

# %%
show(pymc_models.sample(model, form="whitened", draws=2000, target_accept=0.95, seed=6))

# %% [markdown]
# ## Exercise
#
# Suppose that a sampler never gets below τ = 1, and is otherwise perfect. What mean of τ would it
# report? Use `tau.pdf`, `tau.cdf` and `tau.mean()`.


# %%
def check(mean):
    quantiles = tau.ppf((np.arange(5000) + 0.5) / 5000)
    return bool(abs(mean / quantiles[quantiles > 1].mean() - 1) < 0.005)


# %% [markdown]
# ### Solution
#
# Take the neck's share out of the mean, and then scale up what is left to a probability of one.

# %%
neck = np.linspace(0, 1, 1001)
outside = tau.mean() - np.trapezoid(neck * tau.pdf(neck), neck)
answer = outside / (1 - tau.cdf(1))
assert check(answer)
assert not check(outside)
print(f"It would report {answer:.2f}, and the truth is {tau.mean():.2f}.")

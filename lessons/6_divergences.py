# %% [markdown]
# # 6. What do divergences mean?
#
# - **Teaches:** Funnels, and what cures them
# - **Needs:** Lesson 4
# - **Takes:** about 30 minutes
# - **PRML:** Section 11.5, for the leapfrog steps. The rest is newer than the book
#
# Eight schools each estimated the effect of coaching, with a known standard error σⱼ (Rubin, 1981;
# the numbers ship with ArviZ). Each school's effect is a common mean plus its own offset, and the
# offsets share an sd, τ:
#
# $$t_j \sim \mathcal{N}\left(\mu + b_j,\ \sigma_j^2\right)$$
#
# $$b_j \sim \mathcal{N}\left(0,\ \tau^2\right)$$
#
# That is the book's regression with α = 1/τ², so we have its posterior exactly.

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
# The textbook, or *centred*, form samples the offsets directly. NUTS follows a path in *leapfrog*
# steps of one length (11.64 to 11.66), which should keep its energy nearly constant. It reports a
# *divergence* when a step is too long for the local curvature, and the path flies off.
#
# **Predict:** if only a small share of the transitions diverge, can the draws be far wrong?


# %% alt="The draws form a funnel that stops short, with divergences at its neck. Their histogram misses the lower tail of the exact log τ."
def show(form, target_accept):
    draws = pymc_models.sample(model, form=form, target_accept=target_accept, draws=2000, seed=6)
    sampled = draws["posterior"]["weight_sd"].to_numpy().ravel()
    offset = draws["posterior"]["weights"].to_numpy()[..., 1].ravel()
    diverged = draws["sample_stats"]["diverging"].to_numpy().ravel()
    _, (left, right) = plt.subplots(1, 2, figsize=(6.4, 3), sharey=True, layout="constrained")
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


show("textbook", target_accept=0.8)

# %% [markdown]
# ## What went wrong
#
# The posterior is a funnel: when τ is small, the offsets must be small too. No single step size
# suits both the mouth and the neck. The chain diverges as it enters the neck, and so it either
# stays out or gets stuck there. Divergences do not count bad draws. They mark the edge of a region
# that the sampler cannot explore, and so they forbid a pass.

# %% [markdown]
# ## Change one thing: the step
#
# A higher `target_accept` makes the steps shorter. The form stays as it was.

# %% alt="With shorter steps the draws go somewhat deeper into the funnel, but still miss its neck."
show("textbook", target_accept=0.99)

# %% [markdown]
# The chain gets deeper, but the neck narrows without end, so every step is too long somewhere.
#
# ## Change the other: the form
#
# Go back to the first `target_accept`, and sample offsets that are already divided by their sd.
# Their shape is then the same at every τ:
#
# $$b_j = \tau z_j, \quad z_j \sim \mathcal{N}(0, 1)$$
#
# That is the *non-centred* form. Our `whitened` form does this, and allows for the data as well.

# %% alt="In the whitened form the draws fill the whole funnel, and their histogram matches the exact log τ."
show("whitened", target_accept=0.8)

# %% [markdown]
# So it was the form that cured the bias. If a stray divergence is left, it no longer marks a neck,
# and that is the kind which shorter steps do cure.

# %% [markdown]
# ## Exercise
#
# Suppose that a sampler never gets below τ = 1, and is otherwise perfect. What mean of τ would it
# report? Use `tau.pdf`, `tau.cdf` and `tau.mean()`.


# %%
def check(mean):
    quantiles = tau.ppf((np.arange(5000) + 0.5) / 5000)
    return bool(abs(mean / quantiles[quantiles > 1].mean() - 1) < 0.005)


# %% [markdown] tags=["solution"]
# Take the neck's share out of the mean, and then scale up what is left to a probability of one.

# %% tags=["solution"]
neck = np.linspace(0, 1, 1001)
outside = tau.mean() - np.trapezoid(neck * tau.pdf(neck), neck)
answer = outside / (1 - tau.cdf(1))
assert check(answer)
assert not check(outside)
print(f"It would report {answer:.2f}, and the truth is {tau.mean():.2f}.")

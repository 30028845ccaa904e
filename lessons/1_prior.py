# %% [markdown]
# # 1. What does the prior believe?
#
# A regression says that a target t is a curve wᵀφ(x) plus noise. The prior is on the weights w,
# which nobody has opinions about. We have opinions about curves. So the way to read a prior is to
# draw curves from it: a *prior predictive check*.
#
# Our targets will be a sine of height one, with some noise, on inputs from zero to ten. The model
# is a quintic, and each weight gets the innocent prior Normal(0, 1).
#
# **Predict:** how large are the targets that this prior expects at the right-hand end?

# %%
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm

import analytic
import pymc_models

rng = np.random.default_rng(1)
x = rng.uniform(0, 10, 40)
t = np.sin(x * np.pi / 5) + 0.2 * rng.normal(size=len(x))
grid = np.linspace(0, 10, 100)


def prior_curves(features, weight_sd):
    model = analytic.Model(features(x), t, weight_sd=weight_sd, noise_sd=0.2)
    curves = pm.draw(pymc_models.build(model, at=features(grid))["curve"], 200, random_seed=1)
    _, axes = plt.subplots(figsize=(7, 2.8), layout="constrained")
    axes.plot(grid, curves[:25].T, color="#56B4E9", linewidth=0.8)
    axes.plot(x, t, "k.")
    axes.set(xlabel="x", ylabel="t", title="Curves from the prior, and the data (dots)")
    print(f"At the right-hand end the prior's sd is {curves[:, -1].std():,.1f}.")
    print(f"No target is larger than {np.abs(t).max():.1f}.")


prior_curves(lambda x: np.c_[np.ones(len(x)), analytic.polynomial(5)(x)], weight_sd=1)

# %% [markdown]
# ## What went wrong
#
# The data has become a flat line. One sd for every weight is a mild belief only if the columns are
# of one size, and the fifth power dwarfs the constant.
#
# ## The repair
#
# Use columns that are all about as large as each other. Gaussian bumps never exceed one.

# %%
bumps = analytic.gaussian(x, 7)
prior_curves(bumps, weight_sd=1)

# %% [markdown]
# ## The posterior, as rows arrive
#
# Each row rules out some of those curves. Yesterday's posterior is today's prior, so learning row
# by row must end where fitting all rows at once does.

# %%
scales = {"weight_sd": 1, "noise_sd": 0.2}
exact = analytic.fit(analytic.Model(bumps(x[:1]), t[:1], **scales))
_, panels = plt.subplots(1, 3, figsize=(8, 2.6), sharey=True, layout="constrained")
shown = dict(zip([2, 6, len(x)], panels, strict=True))
for count in range(2, len(x) + 1):
    exact = exact.update(bumps(x[[count - 1]]), t[[count - 1]])
    if count in shown:
        found = exact.predict(bumps(grid))
        spread = 2 * np.sqrt(found.curve_var)
        shown[count].fill_between(grid, found.mean - spread, found.mean + spread, color="#56B4E9")
        shown[count].plot(x[:count], t[:count], "k.")
        shown[count].set(xlabel="x", title=f"after {count} rows")

batch = analytic.fit(analytic.Model(bumps(x), t, **scales))
print(f"Row by row and all at once differ by {np.abs(exact.mean - batch.mean).max():.0e}.")

# %% [markdown]
# ## Exercise
#
# Find the weight sd under which the prior sd of the curve at x = 5 is one half. Under the prior,
# the curve is a sum of independent normal terms wⱼφⱼ(x).


# %%
def check(weight_sd):
    no_data = analytic.Model(np.zeros((1, 7)), [0], weight_sd=weight_sd, noise_sd=1)
    return bool(np.isclose(analytic.fit(no_data).predict(bumps([5])).curve_var[0], 0.5**2))


# %% [markdown]
# ### Solution
#
# Variances add, so the curve's sd is the weight sd times the length of φ(x).

# %%
answer = 0.5 / np.linalg.norm(bumps([5]))
assert check(answer)
assert not check(0.5 / bumps([5]).sum())  # sds do not add
print(f"A weight sd of {answer:.3f}.")

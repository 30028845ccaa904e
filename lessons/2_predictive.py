# %% [markdown]
# # 2. Where do m(x) and s²(x) come from?
#
# With weight precision α and noise precision β, the weights' posterior is normal, with covariance
# S = (αI + βΦᵀΦ)⁻¹ and mean βSΦᵀt. A new target is wᵀφ(x) plus noise, a sum of two independent
# normals. So its mean is m(x), the mean weights times φ(x), and its variance has two terms:
#
# s²(x) = 1/β + φ(x)ᵀSφ(x).
#
# The first is the noise, which no amount of data removes. The second is our doubt about the
# weights. Here they are by hand, beside the library's.

# %%
import matplotlib.pyplot as plt
import numpy as np

import analytic

rng = np.random.default_rng(2)
x = rng.uniform(0, 1, 20)
t = np.sin(2 * np.pi * x) + 0.2 * rng.normal(size=len(x))
grid = np.linspace(-1, 2, 301)
alpha, beta = 2.0, 25.0


def fitted(basis):
    model = analytic.Model(basis(x), t, weight_precision=alpha, noise_precision=beta)
    return analytic.fit(model)


bumps = analytic.gaussian(x, 9)
design, new = bumps(x), bumps(grid)
cov = np.linalg.inv(alpha * np.eye(9) + beta * design.T @ design)
m = new @ (beta * cov @ design.T @ t)
s2 = 1 / beta + np.sum(new @ cov * new, axis=1)

found = fitted(bumps).predict(new)
print(f"The two differ by {np.abs([m - found.mean, s2 - found.var]).max():.0e} at most.")

# %% [markdown]
# **Predict:** the data lies between zero and one. Is s²(x) larger at x = 2, or in the middle of
# the data?


# %%
def show(basis):
    found = fitted(basis).predict(basis(grid))
    _, (upper, lower) = plt.subplots(2, figsize=(7, 4), sharex=True, layout="constrained")
    spread = 2 * np.sqrt(found.var)
    upper.fill_between(grid, found.mean - spread, found.mean + spread, color="#56B4E9")
    upper.plot(grid, found.mean, "k", x, t, "k.")
    upper.set(ylabel="m(x) ± 2s(x)")
    parts = {"noise": found.noise_var, "weights": found.curve_var}
    lower.stackplot(grid, *parts.values(), labels=parts, colors=["#BBBBBB", "#E69F00"])
    lower.set(xlabel="x", ylabel="s²(x)")
    lower.legend(loc="upper center", ncols=2, bbox_to_anchor=(0.5, 1.25), frameon=False)
    print(f"s² is {found.var[150]:.3f} mid-data, and {found.var[-1]:.3f} at x = {grid[-1]:g}.")


show(bumps)

# %% [markdown]
# ## What went wrong
#
# The model is surest where it has seen nothing. Far from every bump φ(x) is zero, so the curve is
# zero whatever the weights are, and only the noise is left. The algebra is right. It was the basis
# that ruled out every other curve, before any data came.
#
# ## The repair
#
# Put bumps wherever you mean to predict. Those that no row touches keep their prior variance.

# %%
wide = analytic.gaussian([-1.5, 2.5], 33)
show(wide)

# %% [markdown]
# ## Exercise
#
# You will measure ten new targets at x = 0.5, and average them. What is the predictive variance
# of that average? The check simulates the experiment.

# %%
exact = fitted(wide)


def check(variance):
    rng = np.random.default_rng(0)
    curves = rng.multivariate_normal(exact.mean, exact.cov, 100_000) @ wide([0.5]).T
    averages = rng.normal(curves, beta**-0.5, (len(curves), 10)).mean(axis=1)
    return bool(abs(variance / averages.var() - 1) < 5 * np.sqrt(2 / len(averages)))


# %% [markdown]
# ### Solution
#
# The ten have separate noise but share one curve, so only the noise averages out.

# %%
there = exact.predict(wide([0.5]))
answer = there.noise_var[0] / 10 + there.curve_var[0]
assert check(answer)
assert not check(there.var[0] / 10)
print(f"The variance is {answer:.4f}, and not s²(x) / 10 = {there.var[0] / 10:.4f}.")

# %% [markdown]
# # 3. How does EM choose α and β?
#
# The *evidence* is the density of the targets with the weights averaged out. EM climbs it by
# treating the weights as missing data. If we knew them, each precision would be a count divided by
# a sum of squares. We do not, so the E step finds the expected sums of squares under the present
# posterior, and the M step divides by those.
#
# ## Exercise
#
# Write the two M steps. `m_step(exact)` gets a posterior, with `exact.mean` and `exact.cov`, and
# returns the new (α, β). For any random vector v, E‖v‖² is ‖E v‖² plus the trace of its covariance.

# %%
import matplotlib.pyplot as plt
import numpy as np

import analytic

x = np.linspace(0, 1, 15)
t = np.sin(2 * np.pi * x) + 0.2 * np.random.default_rng(0).normal(size=len(x))
design = np.c_[np.ones(len(x)), analytic.polynomial(3)(x)]
model = analytic.Model(design, t)


def given(alpha, beta):
    return analytic.fit(analytic.Model(design, t, weight_precision=alpha, noise_precision=beta))


def check(m_step):
    step = analytic.em(model, start=(0.5, 3), max_iterations=1)
    return np.allclose(m_step(given(0.5, 3)), [step.weight_precision, step.noise_precision])


# %% [markdown]
# ### Solution


# %%
def m_step(exact, doubt=1):
    rows, columns = design.shape
    weight_squares = exact.mean @ exact.mean + doubt * np.trace(exact.cov)
    misfit = np.sum((t - design @ exact.mean) ** 2)
    residual_squares = misfit + doubt * np.trace(design @ exact.cov @ design.T)
    return columns / weight_squares, rows / residual_squares


assert check(m_step)
assert not check(lambda exact: m_step(exact, doubt=0))  # as if the mean were the true weights

# %% [markdown]
# ## MacKay's update
#
# Setting the evidence's gradient to zero gives the same fixed points in another form. It counts
# only the γ = M − α Tr S weights that the data determines, and it usually takes longer strides.
#
# **Predict:** EM never lowers the evidence. Does it therefore find the highest evidence?

# %%
climbs = {}
for start in [(1, 1), (0.01, 10)]:
    for method in ["em", "mackay"]:
        climbs[start, method] = found = analytic.em(model, start, method, max_iterations=2000)
        print(f"{method:>6} from {start}: log evidence {found.log_evidence:.2f}. {found.message}")

# %% [markdown]
# ## What went wrong
#
# The start decided the answer. This evidence has two maxima, which tell two stories: a cubic with
# large weights and little noise, or small weights and much noise. Climbing finds the nearer one.

# %%
log_alpha, log_beta = np.linspace(-9, 5, 45), np.linspace(-1, 4.5, 35)
heights = [[given(*np.exp([a, b])).log_evidence for a in log_alpha] for b in log_beta]
figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
levels = np.max(heights) + np.arange(-14, 1)
filled = axes.contourf(log_alpha, log_beta, heights, levels, cmap="Blues", extend="min")
figure.colorbar(filled, label="log evidence", format="%.0f")
for start, style in [((1, 1), "o-"), ((0.01, 10), "s--")]:
    path = np.log([(s.weight_precision, s.noise_precision) for s in climbs[start, "em"].history])
    axes.plot(*path.T, style, color="#D55E00", markersize=4, label=f"EM from {start}")
axes.set(xlabel="log α", ylabel="log β", xlim=log_alpha[[0, -1]])
_ = axes.legend()

# %% [markdown]
# ## The repair
#
# Given the ratio α/β, the best β has a closed form. That leaves one dimension, which can be
# scanned from end to end. `analytic.fit` does so, and reports every maximum.

# %%
best = analytic.fit(model)
print(best, *best.notes, sep="\n")
assert best.log_evidence > climbs[(1, 1), "em"].log_evidence + 1

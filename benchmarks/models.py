"""PyMC models as users write them, with their answers where those are known by other means."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
SCHOOLS = {"mu": (4.396820714, 3.317704463), "tau": (3.597705485, 3.219958415)}
SIX = np.array([2.1, 0.4, 1.7, 3.0, 1.2, 2.4])


def eight_schools(centred=False):
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            theta = pm.Deterministic(
                "theta", mu + tau * pm.Normal("z", dims="school"), dims="school"
            )
        pm.Normal("y", theta, ERRORS, observed=EFFECTS, dims="school")
    return model


def line(shift=0.0):
    rng = np.random.default_rng(0)
    x = rng.normal(shift, 1, 50)
    y = 1 + 2 * x + rng.normal(size=50)
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x
        pm.Normal("y", mean, pm.HalfNormal("sigma", 5), observed=y)
    return model


def stiff_normal(least=0.01, most=100, count=5):
    """Its sds differ greatly, which a sampler must learn in its warm-up."""
    with pm.Model() as model:
        pm.Normal("x", 0, np.geomspace(least, most, count))
    return model


def standard_normal(upper=None):
    with pm.Model() as model:
        pm.Normal("x") if upper is None else pm.TruncatedNormal("x", upper=upper)
    return model


def half_normal(is_declared=False):
    """With its edge in a Potential, or declared so that PyMC transforms it away."""
    with pm.Model() as model:
        if is_declared:
            pm.HalfNormal("x")
        else:
            pm.Potential("edge", pt.switch(pm.Normal("x", initval=2) > 0, 0, -np.inf))
    return model


def normal_inverse_gamma():
    with pm.Model() as model:
        s2 = pm.InverseGamma("s2", 3, 2)
        mu = pm.Normal("mu", 0, (s2 / 0.5) ** 0.5)
        pm.Normal("y", mu, s2**0.5, observed=SIX)
    return model


def normal_inverse_gamma_answer():
    """SciPy's mu, lmbda, a and b."""
    count = 0.5 + len(SIX)
    return SIX.sum() / count, count, 6, 2 + (SIX @ SIX - SIX.sum() ** 2 / count) / 2


def coin():
    """Its posterior is Beta(3, 9)."""
    with pm.Model() as model:
        pm.Binomial("heads", 10, pm.Beta("p", 1, 1), observed=2)
    return model


def dice():
    """Its posterior is Dirichlet(4, 1, 8, 3, 13, 2)."""
    with pm.Model() as model:
        pm.Multinomial("n", 25, pm.Dirichlet("p", np.ones(6)), observed=[3, 0, 7, 2, 12, 1])
    return model


def two_modes():
    """Its posterior is 0.3 Normal((−6, 2), 0.5² I) + 0.7 Normal((8, −3), I)."""
    with pm.Model() as model:
        parts = [pm.MvNormal.dist([-6, 2], np.eye(2) / 4), pm.MvNormal.dist([8, -3], np.eye(2))]
        pm.Mixture("x", [0.3, 0.7], parts)
    return model


def wave(periods=(2, 50)):
    """Its period is 11, and its density has a low local peak at each of many others."""
    t = np.arange(-100, 100)
    y = 1.5 * np.sin(2 * np.pi * t / 11) + np.random.default_rng(0).normal(size=len(t))
    with pm.Model() as model:
        curve = pm.Normal("a", 0, 3) * pm.math.sin(2 * np.pi * t / pm.Uniform("period", *periods))
        pm.Normal("y", curve, 1, observed=y)
    return model


def inputs(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return design, design @ rng.normal(0, 0.5, columns), rng


def logistic(columns=3):
    design, line, rng = inputs(80, columns)
    with pm.Model() as model:
        logit = pm.Normal("a", 0, 2) + design @ pm.Normal("b", 0, 2, shape=columns)
        pm.Bernoulli("y", logit_p=logit, observed=rng.logistic(size=80) < line)
    return model


def poisson():
    design, line, rng = inputs(40, 2)
    with pm.Model() as model:
        rate = pt.exp(pm.Normal("a", 0, 2) + design @ pm.Normal("b", 0, 1, shape=2))
        pm.Poisson("y", rate, observed=rng.poisson(np.exp(1 + line)))
    return model


def robust():
    design, line, rng = inputs(40, 2)
    with pm.Model() as model:
        mu = pm.Normal("a", 0, 10) + design @ pm.Normal("b", 0, 10, shape=2)
        nu, sigma = pm.Gamma("nu", 2, 0.1), pm.HalfNormal("sigma", 3)
        pm.StudentT("y", nu, mu=mu, sigma=sigma, observed=line + rng.standard_t(3, 40))
    return model


def mixture(ordered=True):
    rng = np.random.default_rng(0)
    data = np.append(rng.normal(-2, 0.7, 40), rng.normal(2.5, 0.7, 60))
    order = (
        {"transform": pm.distributions.transforms.ordered, "initval": [-1, 1]} if ordered else {}
    )
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 0, 5, shape=2, **order), pm.HalfNormal("sigma", 2)
        pm.NormalMixture("y", pm.Dirichlet("w", [2, 2]), mu, sigma, observed=data)
    return model


def correlated_slopes(table):
    """For the sleepstudy data."""
    subject, days = pd.factorize(table.Subject)[0], table.Days.to_numpy()
    with pm.Model() as model:
        sds = pm.HalfNormal.dist([50, 20])
        factor, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=sds)
        effects = pm.Deterministic("u", pm.Normal("z", shape=(18, 2)) @ factor.T)
        lines = pm.Normal("b", [250, 0], [100, 50]) + effects[subject]
        pm.Normal(
            "y",
            lines[:, 0] + lines[:, 1] * days,
            pm.HalfNormal("sigma", 50),
            observed=table.Reaction,
        )
    return model

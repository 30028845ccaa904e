"""The conditional interface: a model whose unknowns w have been integrated out, given θ.

The search for modes, the tests of existence and Sobol's nodes need no more of a model than this.
Each kind also has `given`, the law of w at a batch of θ, which its results average over the nodes.
A regression's `Solver` takes θ by name, and `Hyperposterior` puts it behind this interface.
"""

from typing import Protocol

from analytic.spec.arrays import Array


class Conditional(Protocol):
    def log_joint(self, theta: Array) -> Array:
        """log p(t, θ) at K points: −∞ outside the support, and NaN if it cannot be computed."""

    def gradient(self, theta: Array) -> Array:
        """Of `log_joint`, at one point."""

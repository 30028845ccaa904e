"""Every test of the exact side runs on both solvers."""

import pytest

from analytic import solvers


@pytest.fixture(autouse=True, params=["spectral", "dense"])
def solver(request, monkeypatch):
    if request.param == "dense":
        if request.node.get_closest_marker("spectral_only"):
            pytest.skip("It is of the spectral solver's own ways")
        monkeypatch.setattr(solvers, "solver_for", lambda model, **_: solvers.Dense(model))
    return request.param

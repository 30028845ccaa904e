"""The tests of the exact side run on both solvers, unless they are marked `one_solver`."""

import pytest

from analytic import solvers


def pytest_generate_tests(metafunc):
    is_single = metafunc.definition.get_closest_marker("one_solver")
    metafunc.parametrize("solver", ["spectral", "dense"][: 1 if is_single else 2], indirect=True)


@pytest.fixture(autouse=True)
def solver(request, monkeypatch):
    if request.param == "dense":
        monkeypatch.setattr(solvers, "solver_for", lambda model, **_: solvers.Dense(model))
    return request.param

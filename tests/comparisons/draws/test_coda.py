"""The CODA files of JAGS and BUGS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from analytic import InputError
from comparisons.draws.reader import Draws

VALUES = np.random.default_rng(0).normal(size=(2, 3, 50))  # chain, variable, draw


def written(folder, index="mu 1 50\nb[1] 51 100\nb[2] 101 150\n", gap="  ", end="\n"):
    (folder / "CODAindex.txt").write_text(index.replace(" ", gap), newline=end)
    for chain, values in enumerate(VALUES, 1):
        lines = (f"{i}{gap}{v:.6g}\n" for own in values for i, v in enumerate(own, 1001))
        (folder / f"CODAchain{chain}.txt").write_text("".join(lines), newline=end)
    return sorted(folder.iterdir())


@pytest.mark.parametrize(("gap", "end"), [("  ", "\n"), ("\t", "\r\n")], ids=["JAGS", "BUGS"])
def test_an_index_and_its_chains_are_read(tmp_path, gap, end):
    draws = Draws(written(tmp_path, gap=gap, end=end))
    assert_allclose(draws.take("mu", ()), VALUES[:, 0], rtol=1e-5)
    assert_allclose(draws.take("b", (2,)), VALUES[:, 1:].mT, rtol=1e-5)


@pytest.mark.parametrize("kept", [slice(2), slice(2, None)], ids=["no index", "no chain"])
def test_both_are_needed(tmp_path, kept):
    with pytest.raises(InputError, match="the one index with every chain"):
        Draws(written(tmp_path)[kept])


@pytest.mark.parametrize(
    ("index", "cause"),
    [("mu 1 50\nb 51 200\n", "200 lines"), ("mu 1 50\nb 51 150\n", "iterations")],
)
def test_an_index_that_does_not_fit_is_refused(tmp_path, index, cause):
    with pytest.raises(InputError, match=cause):
        Draws(written(tmp_path, index))

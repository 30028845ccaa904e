"""The score: its figures, its page, and samplers that misbehave."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest

import blrcheck
import comparisons
from analytic import InputError
from comparisons.scoring.scoreboard import size

MINE = """
import numpy as np

def sample(problem, seed):
    print("a line that must not spoil the JSON")
    if problem.name == "banana":
        raise RuntimeError("<script>no</script>")
    return np.random.default_rng(seed).normal(size=(4, 1000, problem.dim))
"""


@pytest.fixture(scope="module")
def here():
    """Cells are judged in this process, which has imported all that it takes."""
    with ThreadPoolExecutor(1) as executor:
        yield executor


def test_the_figures_are_the_true_ones_and_show_an_ess_that_lies(here):
    def honest(problem, seed):
        problem.gradient(np.zeros((10, 100, problem.dim)))
        return np.random.default_rng(seed).normal(size=(4, 1_000, problem.dim))

    def shifted(problem, seed):
        return honest(problem, seed) + 0.3

    found = comparisons.score([honest, shifted], problems="normal", seeds=8, executor=here)
    right, wrong = found
    assert (found.verdict, right.verdict, wrong.verdict) == ("fail", "pass", "fail")
    assert [trial.seed for trial in right.trials] == list(range(8))
    assert 2_500 < right.implied_ess < 6_500
    assert 3_500 < wrong.claimed_ess < 4_500
    assert wrong.implied_ess == pytest.approx(2 / 0.3**2, rel=0.05)
    assert (right.overclaims, wrong.overclaims) == (False, True)
    assert wrong.error == pytest.approx(0.32, abs=0.02)
    assert right.error_per_gradient == pytest.approx(right.error * 1_000**0.5)
    assert np.isnan([wrong.error_per_gradient, wrong.error_per_second]).all()
    assert found.on_problem("normal") == "On normal, only honest passed."
    assert found.to_frame().loc[("normal", "shifted"), "error"] == wrong.error
    assert "shifted on normal: The mean of x[" in repr(found)


def test_a_cells_number_sentence_and_figure_are_of_one_run_and_one_quantity(here):
    def sampler(_, seed):
        """A slight shift is the surest fault, and a slow chain's width the largest."""
        rng = np.random.default_rng(seed)
        draws = rng.normal(size=(4, 4_000, 5))
        if seed:
            draws[..., 0] += 0.3
            draws[..., 3] = (1.3 + 0.2 * seed) * draws[:, :400, 3].repeat(10, axis=1)
        return draws

    cell = comparisons.score(sampler, problems="normal", seeds=4, executor=here)["normal"]
    assert (cell.tally, cell.failed_seeds, cell.featured.seed) == ("fail 3/4", 3, 2)
    assert cell.error == pytest.approx(0.7, abs=0.1)
    assert cell.opening[0].startswith(f"The sd of x[3] is too large by {size(cell.error)} sd")
    assert [margin.name for margin in cell.margins] == ["x[3]"]
    assert "Of 4 seeds, 3 failed. All this is of seed 2." in cell.opening


@pytest.mark.parametrize("name", ["banana", "two_modes", "heavy_tails"])
def test_an_approximation_gets_no_advice_for_chains(name):
    problem = comparisons.problems.get(name)
    draws = np.random.default_rng(0).normal(1, 0.3, (1, 4_000, problem.dim))
    said = " ".join(problem.check(draws, independent=True).opening)
    assert "Next: do not use" in said
    assert not any(word in said for word in ("warm-up", "chains", "centred", "target_accept"))


def test_compiling_is_timed_apart(here):
    compiled = []

    def slow_at_first(_, seed):
        compiled.append(time.sleep(0.1 if compiled else 3))
        return np.random.default_rng(seed).normal(size=(4, 1_000, 5))

    cell = comparisons.score(slow_at_first, problems=["normal"], executor=here)["normal"]
    assert 0.1 <= cell.seconds < 1 < 2 < cell.compile_seconds
    assert np.isnan(cell.error_per_gradient)


def test_a_sampler_that_misbehaves_loses_only_that_cell(here, tmp_path):
    def sampler(problem, seed):
        import subprocess  # noqa: PLC0415

        draws = np.random.default_rng(seed).normal(size=(4, 1_000, problem.dim))
        if problem.name == "funnel":
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            (tmp_path / "pid").write_text(str(child.pid))
            child.wait()
        return {
            "banana": lambda: draws[0],
            "correlated": lambda: 1 / 0,
            "skewed": lambda: os._exit(3),
            "logistic": lambda: sys.exit(0),
            "two_modes": lambda: None,
            "heavy_tails": lambda: draws * np.nan,
        }.get(problem.name, lambda: draws)()

    faults = {
        "funnel": "still running at the time limit of 4 s",
        "banana": "shape (1000, 2), where an array of shape (chain, draw, 2)",
        "correlated": "raised ZeroDivisionError at line",
        "skewed": "exit code 3",
        "logistic": "raised SystemExit",
        "two_modes": "cannot be judged",
    }
    names = [*faults, "heavy_tails", "normal"]
    found = comparisons.score(sampler, problems=names, seeds=1, time_limit=4, executor=here)
    for name, said in faults.items():
        assert found[name].verdict is None
        assert said in found[name].fault
    assert (found["normal"].verdict, found["heavy_tails"].verdict) == ("pass", "inconclusive")
    assert np.isnan(found["heavy_tails"].error)
    assert found.exit_code == 3
    orphan = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(orphan) or psutil.Process(orphan).status() == "zombie"
    assert "ZeroDivisionError" in blrcheck.write_report(found, tmp_path / "out").read_text()


def test_a_failure_outlives_a_later_fault_and_an_unused_seed_is_noticed(here):
    def sampler(_, seed):
        return np.random.default_rng(0).normal(1, 1, (4, 1_000, 5)) if seed < 2 else os._exit(9)

    cell = comparisons.score(sampler, problems="normal", executor=here)["normal"]
    assert (cell.verdict, len(cell.trials)) == ("fail", 2)
    assert "use its seed" in cell.opening[-2]
    assert "exit code 9" in cell.opening[-1]


def test_an_outside_sampler_passes_two_problems(here):
    found = comparisons.score("emcee", problems=["normal", "skewed"], seeds=1, executor=here)
    assert [cell.verdict for cell in found] == ["pass", "pass"]
    assert found["normal"].densities > 32 * 10_000
    assert "emcee" in found.provenance.versions


def test_a_sampler_of_the_twin_is_judged_with_its_gradients_counted(here):
    cell = comparisons.score("NUTPIE", problems="normal", seeds=1, executor=here)["normal"]
    assert cell.verdict == "pass"
    assert cell.gradients > 4 * 3_000
    assert cell.seconds < cell.compile_seconds


def test_the_command_writes_a_page_and_the_same_values_as_json(cli):
    Path("mine.py").write_text(MINE)
    chosen = ["--problem", "normal", "--problem", "banana", "--problem", "funnel"]
    result = cli("score", "--sampler", "mine.py:sample", *chosen, "--out", "table", "--json")
    assert result.code == 1
    assert result.json == json.loads(Path("table/result.json").read_text())
    cells, page = result.json["cells"], Path("table/report.html").read_text()
    assert [cell["verdict"] for cell in cells] == ["pass", None, "fail"]
    assert "line 7 of mine.py" in cells[1]["fault"]
    assert "<script>" not in page
    assert page.count("<img") == 2
    for cell in cells:
        assert page.count(f'{cell["problem"]}-1"') == 2  # its link, and where that leads
    assert f">fail 3/3</a> {size(cells[2]['error'])}" in page
    assert "holds a score" in cli("report", "table").err

    Path("table/report.html").write_text("my own notes")
    assert "would be overwritten" in cli("score", "--sampler", "nutpie", "--out", "table").err


def test_cells_run_on_dask(cli):
    Path("mine.py").write_text(MINE)
    with distributed.LocalCluster(n_workers=1, dashboard_address=None) as cluster:
        arguments = "--sampler", "mine.py:sample", "--problem", "normal"
        assert cli("score", *arguments, "--scheduler", cluster.scheduler_address).code == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--sampler", "nutpy"], "Did you mean 'nutpie'"),
        (["--sampler", "mine.py"], "mine.py:sample"),
        (["--sampler", "mine.py:smaple"], "Did you mean 'sample'"),
        (["--sampler", "mine.py:np"], "not a function"),
        (["--sampler", "absent.py:sample"], "no file"),
        (["--sampler", "nutpie", "--problem", "bananas"], "Did you mean 'banana'"),
        (["--sampler", "nutpie", "--seeds", "0"], "seeds must be"),
        (["--sampler", "nutpie", "--time-limit", "0"], "time_limit must be"),
    ],
)
def test_bad_input_is_refused_at_once(cli, arguments, said):
    Path("mine.py").write_text(MINE)
    result = cli("score", *arguments)
    assert result.code == 2
    assert said in result.err


def test_a_missing_sampler_gets_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "emcee", None)
    with pytest.raises(InputError, match=r'pip install "\.\[samplers\]"'):
        comparisons.score("emcee")

"""Whole commands: what they leave running or lying about, and where they can run."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs process groups")

# It holds Python's lock for ever, as compiled code may.
STUCK = """
import re, subprocess
def sample(problem, seed):
    subprocess.Popen(["sleep", "600"])
    open("started", "w").close()
    re.match("(a+)+b", "a" * 99)
"""
STOPS = {
    "Ctrl-C": lambda pid: os.killpg(pid, signal.SIGINT),
    "a closed terminal": lambda pid: os.killpg(pid, signal.SIGHUP),
    "kill -9": lambda pid: os.kill(pid, signal.SIGKILL),
}


def soon(condition, seconds):
    end = time.monotonic() + seconds
    while not condition() and time.monotonic() < end:
        time.sleep(0.1)
    return condition()


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == "zombie"
    return True


@pytest.fixture
def without_a_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()  # not even root can make a folder under a file
    Path("tmp").mkdir()
    return os.environ | {"HOME": str(tmp_path / "file" / "home"), "TMPDIR": str(tmp_path / "tmp")}


@pytest.mark.parametrize("stop", STOPS)
def test_no_process_and_no_folder_outlives_a_score(stop, without_a_home):
    def with_default_signals():
        for number in signal.SIGINT, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)

    Path("stuck.py").write_text(STUCK)
    arguments = "score", "--sampler", "stuck.py:sample", "--problem", "normal"
    command = subprocess.Popen(
        [sys.executable, "-m", "blrcheck", *arguments],
        env=without_a_home, start_new_session=True, preexec_fn=with_default_signals,
    )  # fmt: skip
    assert soon(Path("started").exists, 120)
    family = psutil.Process(command.pid).children(recursive=True)
    assert "sleep" in [process.name() for process in family]
    STOPS[stop](command.pid)
    command.wait(60)
    assert soon(lambda: all(map(is_gone, family)), 30)
    assert not [*Path("tmp").iterdir()]


def test_a_long_model_is_compared_without_a_home_and_in_little_memory(without_a_home):
    Path("model.py").write_text(
        "import numpy as np, pymc as pm\n"
        "x, noise = np.random.default_rng(0).normal(size=(2, 6_000))\n"
        "with pm.Model() as model:\n"
        "    mu = pm.Deterministic('mu', pm.Normal('a', 0, 5) + pm.Normal('b', 0, 5) * x)\n"
        "    pm.Deterministic('at_one', model['a'] + model['b'])\n"
        "    pm.Normal('y', mu, 1, observed=1 + x + noise)\n"
    )
    arguments = "compare", "--model", "model.py", "--no-report", "--json"
    with subprocess.Popen(
        [sys.executable, "-m", "blrcheck", *arguments], env=without_a_home, stdout=subprocess.PIPE
    ) as command:
        peak, process = 0, psutil.Process(command.pid)
        with contextlib.suppress(psutil.NoSuchProcess):
            while (
                process.status() != "zombie"
                and not select.select([command.stdout], [], [], 0.05)[0]
            ):
                peak = max(peak, process.memory_info().rss)
        result = json.loads(command.stdout.read())
    assert {raw["quantity"] for raw in result["comparisons"][0]["moments"]} == {"a", "b", "at_one"}
    assert any("not mu" in note for note in result["notes"])
    assert 1e8 < peak < 2e9
    assert not [*Path("tmp").glob("*/")]  # PyTensor leaves its own small files

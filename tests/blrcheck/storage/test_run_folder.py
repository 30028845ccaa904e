"""A run never costs the user a file, whatever is in its folder and whenever it is stopped."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import blrcheck
import comparisons
from analytic import InputError
from blrcheck.storage import run_folder
from tests.cases import RUN_FOLDERS

STORED = RUN_FOLDERS / "demo_8d9116e"
PAGE = "<title>blrcheck: pass</title>"
RUN = comparisons.diagnose({"mu": np.random.default_rng(0).normal(size=(4, 100))})
WRITTEN = {"draws.nc", "report.html", "result.json", "run.json"}


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", sorted(WRITTEN))
@pytest.mark.parametrize("beside_a_run", [False, True])
def test_anothers_file_is_never_overwritten(stored, tmp_path, name, beside_a_run):
    folder = stored if beside_a_run else tmp_path / "other"
    folder.mkdir(exist_ok=True)
    (folder / name).write_text('{"format": 1, "mine": 1}')
    before = contents(folder)
    with pytest.raises(InputError, match=f"{name} would be overwritten"):
        run_folder.write(RUN, PAGE, folder)
    assert contents(folder) == before


def test_only_the_earlier_runs_own_files_go(stored):
    (stored / "fixed.nc").write_text("mine")
    (stored / "data").mkdir()
    with (stored / "my.json").open("w") as redirected:
        run_folder.write(RUN, PAGE, stored)
        redirected.write("kept")
    assert {path.name for path in stored.iterdir()} == {*WRITTEN, "fixed.nc", "data", "my.json"}
    assert [(stored / name).read_text() for name in ("fixed.nc", "my.json")] == ["mine", "kept"]


def test_a_page_that_is_not_ours_is_not_drawn_over(cli, stored):
    (stored / "report.html").write_text("mine")
    assert cli("report", stored).code == 2
    assert (stored / "report.html").read_text() == "mine"


def test_the_folder_itself_stays_as_a_mount_point_must(cli):
    Path("chains.csv").write_text("mu\n1\n2\n")
    before = Path().stat().st_ino
    for _ in range(2):
        assert cli("report", "chains.csv", "--out", ".").code == 0
    assert Path().stat().st_ino == before
    assert {path.name for path in Path().iterdir()} == {*WRITTEN, "chains.csv"}


def test_a_kill_at_any_step_leaves_the_old_run_or_the_new(tmp_path, monkeypatch):
    """A copy of the folder, taken before each change to it, is what a kill there would leave."""
    folder, copies = Path(shutil.copytree(STORED, tmp_path / "run")), []
    numbers = itertools.count()

    def watched(change):
        def copy_first(*arguments, **options):
            copies.append(shutil.copytree(folder, tmp_path / str(next(numbers))))
            return change(*arguments, **options)

        return copy_first

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, watched(getattr(os, name)))
        run_folder.write(RUN, PAGE, folder)
    kinds = [blrcheck.read_run(copy).kind for copy in copies]
    assert [kind for kind, _ in itertools.groupby(kinds)] == ["compare", "draws"]
    old = blrcheck.read_run(STORED)
    for copy in copies:
        run_folder.write(old, PAGE, copy)
        assert contents(copy).keys() == {*contents(STORED), "report.html"}


def test_a_full_disk_is_a_clear_error_and_costs_nothing(stored, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(stored)
    monkeypatch.setattr(os, "fsync", full)
    for folder in (stored, stored / "new" / "run"):
        with pytest.raises(InputError, match="disk is full"):
            run_folder.write(RUN, PAGE, folder)
    assert contents(stored) == before


WRITER = """
import os, resource, signal, sys, pathlib
from blrcheck.storage import run_folder
run = run_folder.read_run(sys.argv[1])
{}
run_folder.write(run, "<title>blrcheck", pathlib.Path(sys.argv[2]))
"""


def write_in_a_process(setup, folder):
    command = [sys.executable, "-c", WRITER.format(setup), STORED, folder]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_real_limit_on_writing_crashes_nothing(stored):
    before = contents(stored)
    done = write_in_a_process("resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))", stored)
    assert (done.returncode, "InputError" in done.stderr) == (1, True)
    assert contents(stored) == before


def test_sigterm_leaves_no_scratch(tmp_path):
    setup = "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM)"
    assert write_in_a_process(setup, tmp_path / "run").returncode == -signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert contents(tmp_path / "run").keys() == {*contents(STORED), "report.html"}


@pytest.mark.parametrize(
    ("out", "cause"),
    [("taken", "hyperprior.nc would be"), ("x" * 300, "too long"), ("full", "too full")],
    ids=["a name is taken", "a long name", "no room"],
)
def test_a_bad_folder_is_found_before_sampling(cli, monkeypatch, out, cause):
    Path("taken").mkdir()
    Path("taken/hyperprior.nc").write_text("mine")
    if out == "full":
        usage = shutil.disk_usage(".")._replace(free=2_000_000)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr("pymc_models.running.sampling.run", lambda *_: 1 / 0)
    result = cli("demo", "--out", out)
    assert result.code == 2
    assert cause in result.err


def test_a_record_cannot_name_a_file_outside(stored, tmp_path):
    record = json.loads((stored / "run.json").read_text())
    record["draws"]["../fixed"] = record["draws"]["fixed"]
    (stored / "run.json").write_text(json.dumps(record))
    shutil.copy(stored / "fixed.nc", tmp_path)
    run_folder.write(RUN, PAGE, stored)
    assert (tmp_path / "fixed.nc").exists()


def test_a_run_never_replaces_its_own_input(cli, stored):
    before = contents(stored)
    result = cli("report", stored / "fixed.nc", "--out", stored)
    assert (result.code, "is an input" in result.err) == (2, True)
    assert contents(stored) == before

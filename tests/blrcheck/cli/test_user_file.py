"""A user's file runs as under Python itself, and leaves us as we were."""

import json
import os
import pickle
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from blrcheck.cli.user_code import Function
from blrcheck.cli.user_file import UserFile

EVIDENCE = """
from analytic import closed_form
def log_evidence(*arguments):
    import helper
    return closed_form.log_evidence(*arguments) + helper.NOTHING + int(open("zero.txt").read())
"""


def folder_of(path, **files):
    path.mkdir()
    for name, source in files.items():
        (path / f"{name}.py").write_text(source)
    return path


def test_each_file_has_its_own_neighbours_arguments_and_folder(tmp_path):
    source = (
        "import os, sys, utils\nos.chdir(os.path.dirname(__file__))\nseen = utils.NAME, sys.argv"
    )
    before = sys.path[:], sys.argv[:], Path.cwd()
    for name in ("old", "new"):
        folder = folder_of(
            tmp_path / name,
            mine=source,
            utils="from statistics import NAME",
            statistics=f"NAME = {name!r}",
        )
        assert UserFile(folder / "mine.py").run()["seen"] == (name, [str(folder / "mine.py")])
    assert (sys.path, sys.argv, Path.cwd()) == before
    assert sys.modules["statistics"] is statistics
    assert "utils" not in sys.modules


def test_a_neighbour_that_is_not_imported_hides_no_library(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    mine = "import importlib\nfound = importlib.import_module('colorsys').rgb_to_hsv(0, 0, 0)"
    folder = folder_of(tmp_path / "project", mine=mine, colorsys="raise SystemExit")
    assert UserFile(folder / "mine.py").run()["found"] == (0, 0, 0)


def test_a_sampler_imports_its_neighbour_late_in_another_process(tmp_path):
    folder = folder_of(
        tmp_path / "a", mine="def f():\n    import json\n    return json.MINE", json="MINE = 7"
    )
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(), file=sys.__stdout__)"
    sent = pickle.dumps(Function.found(folder / "mine.py", "f"))
    assert subprocess.check_output([sys.executable, "-c", code], input=sent).strip() == b"7"


@pytest.mark.skipif(os.name != "posix", reason="it calls the C library by name")
def test_nothing_that_it_prints_reaches_standard_output(tmp_path):
    noisy = (
        "import argparse, atexit, ctypes, os, subprocess, sys\n"
        "argparse.ArgumentParser().parse_args()\n"
        "print(1); os.write(1, b'2'); subprocess.run(['echo', '3'])\n"
        "ctypes.CDLL(None).printf(b'4')\n"
        "atexit.register(print, 5); os.chdir(os.path.dirname(__file__))\n"
    )
    folder = folder_of(tmp_path / "project", mine=noisy + EVIDENCE, helper="NOTHING = 0")
    (folder / "zero.txt").write_text("0")
    command = [sys.executable, "-m", "blrcheck", "validate", "project/mine.py", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert json.loads(done.stdout)["verdict"] == "pass"

import gc
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from blrcheck import cli as command_line

os.environ["MPLBACKEND"] = "agg"
os.environ["BLRCHECK_CACHE"] = str(Path(__file__).parent.parent / ".compiled_cache")
gc.set_threshold(100_000)  # as the commands do; compiling makes millions of lasting objects

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of outside data. Once it is named, a missing one is a failure."""
    named = os.environ.get("BLRCHECK_REFERENCE")
    if not named:
        pytest.skip("BLRCHECK_REFERENCE does not name the folder of reference data")
    assert Path(named).is_dir(), f"BLRCHECK_REFERENCE names {named}, which is not a folder"
    return Path(named).resolve()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = command_line.run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        result = json.loads(out) if "--json" in arguments and code in (0, 1, 3) else None
        return SimpleNamespace(code=code, out=out, err=err, json=result)

    return run

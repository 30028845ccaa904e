import os
from pathlib import Path

import pytest
from hypothesis import settings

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

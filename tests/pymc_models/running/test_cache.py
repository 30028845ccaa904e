"""Compiled models that are kept between processes."""

import numpy as np
import nutpie
import pytest

import comparisons
import pymc_models
from analytic import HalfNormal, Model
from pymc_models.forms import textbook
from pymc_models.running import cache, native, program
from tests.cases import agrees, random_rows


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BLRCHECK_CACHE", str(tmp_path / "kept"))
    return tmp_path / "kept"


@pytest.fixture
def compilations(monkeypatch):
    """It grows by one whenever a model is compiled."""
    seen, compile_model = [], nutpie.compile_pymc_model
    monkeypatch.setattr(program, "_programs", {})
    monkeypatch.setattr(
        nutpie, "compile_pymc_model", lambda *a, **k: seen.append(1) or compile_model(*a, **k)
    )
    return seen


def is_right_in_a_new_process(model):
    program._programs.clear()
    return agrees(
        lambda seed: comparisons.check(pymc_models.sample(model, seed=seed, draws=1_000), model)
    )


def test_a_kept_model_serves_other_data_and_holds_none(folder, compilations):
    for seed in (1, 2):
        design, targets = np.random.default_rng(seed).normal(size=(2, 9, 2))
        names = [f"secret{seed}", "b"]
        model = Model(design, targets[:, 0], weight_sd=seed, noise_sd=HalfNormal(1), names=names)
        assert is_right_in_a_new_process(model)
    [entry] = folder.iterdir()
    assert len(compilations) == 1
    assert b"secret" not in entry.read_bytes()
    assert (folder.stat().st_mode | entry.stat().st_mode) & 0o077 == 0


@pytest.mark.usefixtures("folder")
def test_an_entry_of_another_density_is_never_used(compilations, monkeypatch):
    model, declare = Model(*random_rows(7, 2), weight_sd=1, noise_sd=1), textbook.declare
    with monkeypatch.context() as earlier:
        earlier.setattr(
            textbook,
            "declare",
            lambda m, given: declare(m, given | {"row_sd": 3 * given["row_sd"]}),
        )
        assert comparisons.check(pymc_models.sample(model, draws=1_000), model).verdict == "fail"
    assert is_right_in_a_new_process(model)
    assert is_right_in_a_new_process(model)
    assert len(compilations) == 2


def test_a_damaged_or_misplaced_entry_is_absent(folder):
    cache.write(b"one", b"content")
    [first] = folder.iterdir()
    whole = first.read_bytes()
    assert cache.read(b"one") == b"content"
    cache.write(b"two", b"other")
    [second] = {*folder.iterdir()} - {first}
    for spoilt in (b"", whole[:-1], whole[:-1] + b"?", second.read_bytes()):
        first.write_bytes(spoilt)
        assert cache.read(b"one") is None
    cache.write(b"one", b"again")
    assert cache.read(b"one") == b"again"


def test_what_others_could_have_written_is_not_read(folder):
    cache.write(b"key", b"content")
    for path in (*folder.iterdir(), folder):
        mode = path.stat().st_mode
        path.chmod(0o777)
        assert cache.read(b"key") is None
        path.chmod(mode)
    assert cache.read(b"key") == b"content"


def test_it_can_be_off_or_unwritable_and_stays_small(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_FILES", 3)
    for key in range(5):
        cache.write(bytes(key), b"content")
    assert len([*folder.iterdir()]) == 3
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    for setting in ("off", "file/below"):
        monkeypatch.setenv("BLRCHECK_CACHE", setting)
        cache.write(b"key", b"content")
        assert cache.read(b"key") is None
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "kept"]


@pytest.mark.usefixtures("folder")
def test_if_the_libraries_insides_change_the_model_is_compiled_afresh(compilations, monkeypatch):
    model = Model(*random_rows(7, 2), weight_sd=1, noise_sd=1)
    assert is_right_in_a_new_process(model)

    def renamed(*_):
        raise AttributeError("This release has no such attribute.")

    # In turn: Numba's engine, its processor's name, its compiler's class, and nutpie's fields.
    changes = [("codegen", None), ("registry", None), ("compiler", None), ("evaluate", renamed)]
    for count, (name, changed) in enumerate(changes, start=2):
        with monkeypatch.context() as later:
            later.setattr(native, name, changed)
            native._surroundings.cache_clear()
            assert is_right_in_a_new_process(model)
        assert len(compilations) == count

"""Run a Python file that the user named, to get at what it defines."""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from analytic import InputError
from analytic.spec.errors import listed, suggest
from comparisons.derivations.calling import raised_at


@dataclass(frozen=True)
class Function:
    """One of a file's. It carries the source along, and runs that in any process that gets it."""

    path: Path
    source: bytes
    name: str

    @classmethod
    def found(cls, path: Path, name: str) -> "Function":
        if not callable(value := _value(names_in(path), path, name)):
            raise InputError(f"{path}:{name} is a {type(value).__name__}, and not a function.")
        return cls(path.resolve(), path.read_bytes(), name)

    def __call__(self, *arguments: object) -> Any:
        return _defined(self.path, self.source, self.name)(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is unpickled as the function itself, so the file's imports are not timed."""
        return _defined, (self.path, self.source, self.name)


def _defined(path: Path, source: bytes, name: str) -> Any:
    return _run(path, source)[name]


def names_in(path: Path) -> dict[str, Any]:
    """As `import` would: its neighbours can be imported, and its `__main__` block does not run."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return _run(path, path.read_bytes())


def _run(path: Path, source: bytes) -> dict[str, Any]:
    loader = SourceFileLoader("blrcheck_user_code", str(path))
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    sys.modules[loader.name] = module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))
    with _running(path):
        exec(loader.source_to_code(source, str(path)), vars(module))
    return vars(module)


def model_in(text: str) -> Any:
    """The model that FILE.py[:NAME] names. NAME may be a function that returns one."""
    from comparisons.targets.target import kind_of

    def is_own_model(value: object) -> bool:
        return kind_of(value) == "pymc_target:PymcTarget"

    path, name = file_and_name(text)
    names = names_in(path)
    if name is None:
        found = {id(value): key for key, value in names.items() if is_own_model(value)}
        if len(found) != 1:
            choices = (
                f"the models {listed(found.values())}" if found else "no model at its top level"
            )
            raise InputError(
                f"{path} defines {choices}. Name one, or a function that returns one, as in "
                f"--model {path}:{next(iter(found.values()), 'build')}."
            )
        [name] = found.values()
    model = _value(names, path, name)
    if callable(model) and not is_own_model(model):
        with _running(f"{path}:{name}"):
            model = model()
    if not is_own_model(model):
        raise InputError(
            f"{path}:{name} gives a {type(model).__name__}, not a PyMC or Bambi model."
        )
    return model


def sampler_in(text: str) -> tuple[str, Any]:
    """Its label, and a known name or the function that FILE.py:FUNCTION names."""
    path, name = file_and_name(text)
    if name is not None:
        return text, Function.found(path, name)
    if path.suffix or path.is_file():
        raise InputError(f"Name the function too, as in --sampler {text}:sample.")
    return text.strip().lower(), text


def _value(names: dict[str, Any], path: Path, name: str) -> Any:
    if name not in names:
        own = (key for key in names if not key.startswith("__"))
        raise InputError(f"{path} does not define {name!r}. {suggest(name, own)}")
    return names[name]


def file_and_name(text: str) -> tuple[Path, str | None]:
    file, _, name = text.rpartition(":")
    return (Path(file), name) if file and name.isidentifier() else (Path(text), None)


@contextlib.contextmanager
def _running(what: object) -> Iterator[None]:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # not this frame
        raise InputError(f"Cannot run {what}: it raised {raised_at(error)}.") from error

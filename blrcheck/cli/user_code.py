"""The model or the sampler that a user names as FILE.py:NAME."""

import contextlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analytic import InputError
from analytic.spec.errors import listed, suggest
from blrcheck.cli.user_file import UserFile, failures_explained

_never_left = contextlib.ExitStack()


@dataclass(frozen=True)
class Function:
    """One of a file's. It carries the source along, and runs that in the process that gets it."""

    file: UserFile
    name: str

    @classmethod
    def found(cls, path: Path, name: str) -> "Function":
        if not callable(value := _value((file := UserFile(path)).run(), path, name)):
            raise InputError(f"{path}:{name} is a {type(value).__name__}, and not a function.")
        return cls(file, name)

    def __call__(self, *arguments: object) -> Any:
        function = self.file.run()[self.name]
        with self.file.entered():
            return function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is unpickled as the function itself, so the file's imports are not timed."""
        return _in_its_own_process, (self.file.path, self.file.source, self.name)


def _in_its_own_process(path: Path, source: bytes, name: str) -> Any:
    function = (file := UserFile(path, source)).run()[name]
    _never_left.enter_context(file.entered())
    return function


def model_in(text: str) -> Any:
    """The model that FILE.py[:NAME] names. NAME may be a function that returns one."""
    from comparisons.targets.target import kind_of

    def is_own_model(value: object) -> bool:
        return kind_of(value) == "pymc_target:PymcTarget"

    path, name = file_and_name(text)
    names = (file := UserFile(path)).run()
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
        with file.entered(), failures_explained(f"{path}:{name}"):
            model = model()
    if not is_own_model(model):
        raise InputError(
            f"{path}:{name} gives a {type(model).__name__}, not a PyMC or Bambi model."
        )
    # Its own logp or random runs later, and may import a neighbour only then.
    sys.path += [folder for folder in file.import_path if folder not in sys.path]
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

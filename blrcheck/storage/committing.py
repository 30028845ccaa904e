"""Put several files into a folder as one step, and leave all its other files where they are.

They are written to a hidden folder inside it. One rename of that folder commits them, and they are
then moved into place. If that is cut short, `find` sees the committed ones, and the next writer
finishes the move.
"""

import contextlib
import os
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

_LOCK, _STAGED, _COMMITTED = ".blrcheck-lock", ".blrcheck-staged", ".blrcheck-committed"
_OBSOLETE = ".obsolete"  # the suffix of an empty file that stands for a deletion


def find(folder: Path, name: str) -> Path:
    """Where the newest committed file of this name is."""
    waiting = folder / _COMMITTED / name
    return waiting if waiting.exists() else folder / name


def is_taken(folder: Path, name: str) -> bool:
    return (
        os.path.lexists(folder / name) and not (folder / _COMMITTED / (name + _OBSOLETE)).exists()
    )


@contextlib.contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """Hold the folder against other writers, and hold back signals that would leave it untidy."""
    missing = [place for place in (folder, *folder.parents) if not place.exists()]
    with _signals_deferred():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(folder / _LOCK):
                try:
                    _finish(folder)
                    yield
                finally:
                    shutil.rmtree(folder / _STAGED, ignore_errors=True)
                    (folder / _LOCK).unlink(missing_ok=True)
        finally:
            for place in missing:  # only those that stayed empty can be removed
                with contextlib.suppress(OSError):
                    place.rmdir()


def stage(folder: Path, name: str, content: bytes | memoryview) -> None:
    (folder / _STAGED).mkdir(exist_ok=True)
    with (folder / _STAGED / name).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def commit(folder: Path, obsolete: Iterable[str] = ()) -> None:
    """Put the staged files in place, and then delete the `obsolete` ones."""
    for name in obsolete:
        stage(folder, name + _OBSOLETE, b"")
    (folder / _STAGED).rename(folder / _COMMITTED)
    _finish(folder)


def _finish(folder: Path) -> None:
    shutil.rmtree(folder / _STAGED, ignore_errors=True)  # left by a writer that was killed
    if (folder / _COMMITTED).is_dir():
        for path in sorted((folder / _COMMITTED).iterdir()):
            if path.suffix == _OBSOLETE:
                (folder / path.stem).unlink(missing_ok=True)
                path.unlink()
            else:
                path.replace(folder / path.name)
        (folder / _COMMITTED).rmdir()


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    held = [s for s in signal.Signals if is_main and s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    caught: list[int] = []
    handlers = {s: signal.signal(s, lambda number, _: caught.append(number)) for s in held}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        for arrived in caught:
            signal.raise_signal(arrived)

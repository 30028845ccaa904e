"""Files that are kept between processes: private to the user, whole or absent, and never needed.

Each starts with the checksum of its key and its content, so a damaged one counts as absent.
"""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

_MOST_FILES = 200
_SUFFIX = ".compiled"


def folder() -> Path | None:
    """None if the cache is turned off, cannot be made, or could be written to by someone else."""
    chosen = os.environ.get("BLRCHECK_CACHE", "")
    if chosen.lower() in ("off", "0", "false", "no"):
        return None
    path = Path(chosen or platformdirs.user_cache_dir("blrcheck")).expanduser()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path if _is_private(path.stat()) else None
    except OSError:
        return None


def read(key: bytes) -> bytes | None:
    if path := _path(key):
        with contextlib.suppress(OSError), path.open("rb") as file:
            checksum, content = file.read(32), file.read()
            if _is_private(os.fstat(file.fileno())) and checksum == _checksum(key, content):
                with contextlib.suppress(OSError):
                    path.touch()  # the least recently used are the ones to go
                return content
    return None


def write(key: bytes, content: bytes) -> None:
    """By a rename, so a run at the same time sees the old file or the new one."""
    if not (path := _path(key)):
        return
    with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        (whole := Path(scratch, path.name)).write_bytes(_checksum(key, content) + content)
        whole.chmod(0o600)
        whole.replace(path)
        files = sorted(path.parent.glob(f"*{_SUFFIX}"), key=lambda file: file.stat().st_mtime)
        for old in files[:-_MOST_FILES]:
            old.unlink()


def _path(key: bytes) -> Path | None:
    place = folder()
    return place and place / f"{hashlib.sha256(key).hexdigest()[:32]}{_SUFFIX}"


def _checksum(key: bytes, content: bytes) -> bytes:
    return hashlib.sha256(hashlib.sha256(key).digest() + content).digest()


def _is_private(status: os.stat_result) -> bool:
    """The files hold code. Windows has no such modes, and keeps each user's folders apart."""
    return os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)

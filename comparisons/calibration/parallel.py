"""Run independent tasks on any `concurrent.futures` executor, by default a local process pool."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, as_completed

import loky

from analytic.spec import progress
from analytic.spec.errors import InputError

_MOST_WORKERS = 8  # each compiles its own copy of the model


def require_executor(executor: object) -> None:
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"The executor must be a concurrent.futures one, not {executor!r}.")


def completed[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item], executor: Executor | None, label: str
) -> Generator[Result]:
    """Yield each result as it finishes. Closing the generator cancels the rest."""
    if not items:
        return
    with contextlib.ExitStack() as stack:
        pool = executor or stack.enter_context(local_pool(len(items)))
        with _workers_ignore_interrupts() if executor is None else contextlib.nullcontext():
            futures = [pool.submit(task, items[0])]
        if executor is not None:
            stack.callback(lambda: [future.cancel() for future in futures])
        futures += [pool.submit(task, item) for item in items[1:]]
        finishing = as_completed(futures)
        stack.enter_context(progress.shown(label))
        for done in range(len(futures)):
            with progress.shown(f"{done:,} of {len(futures):,} done"):
                found = next(finishing).result()
            yield found


@contextlib.contextmanager
def local_pool(tasks: int) -> Iterator[Executor]:
    """loky's pool, since it needs no `__main__` guard, takes closures and can kill its workers."""
    workers = min(loky.cpu_count(), tasks, _MOST_WORKERS)
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_end_with, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": "1"}
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _end_with(parent: int) -> None:
    """A worker whose parent was killed would otherwise wait for tasks for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    try:
        import distributed  # noqa: PLC0415  an optional extra
    except ImportError as error:
        raise InputError(
            'A Dask cluster needs the dask extra. In a clone of blrcheck: pip install ".[dask]"'
        ) from error
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)


@contextlib.contextmanager
def _workers_ignore_interrupts() -> Iterator[None]:
    """Ctrl-C reaches every process. Workers started now ignore it, and leave it to this one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)

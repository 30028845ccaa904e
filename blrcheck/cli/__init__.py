"""The command line. It parses, calls the library and prints; it computes nothing itself.

Start with `commands`.
"""

import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import click

from blrcheck.cli import surroundings
from blrcheck.cli.commands import blrcheck
from blrcheck.cli.interrupts import INTERRUPTED, stop_at_once

_BAD_INPUT, _CRASH = 2, 70


def main() -> NoReturn:
    signal.signal(signal.SIGINT, stop_at_once)
    os.environ["MPLBACKEND"] = "agg"
    gc.set_threshold(100_000)  # imports make millions of objects, and nearly all of them stay
    surroundings.make_caches_writable()
    with surroundings.private_standard_output():
        code = run(sys.argv[1:])
    gc.freeze()  # nor need they be searched for cycles on the way out
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run a command, and return its exit code. Only a verdict of fail ever gives 1."""
    try:
        with blrcheck.make_context("blrcheck", list(arguments), obj=list(arguments)) as context:
            return int(blrcheck.invoke(context) or 0)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
        return _BAD_INPUT
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # as the shell reports for any program whose reader has gone
    except Exception as error:  # noqa: BLE001
        from analytic import InputError

        if isinstance(error, InputError | OSError | MemoryError):
            lead = "Out of memory; use fewer draws, points or columns. " * isinstance(
                error, MemoryError
            )
            click.echo(f"Error: {lead}{error}", err=True)
            return _BAD_INPUT
        traceback.print_exc()
        click.echo(
            "blrcheck crashed. This is a bug; please report it with the lines above.", err=True
        )
        return _CRASH

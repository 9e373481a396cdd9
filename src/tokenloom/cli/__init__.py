"""The `tokenloom` command.

Each command is a module of this package with `configure(parser)` and `run(args, console)`. A module imports
what it needs inside `run`, so that `--help` stays quick.
"""

from __future__ import annotations

import argparse
import atexit
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..errors import RecipeError, StateError, TokenloomError
from .console import Console

_COMMANDS = {
    "tokenize": "tokenize text once, into a token store or a trainer's format",
    "preprocess": "tokenize and save a dataset, with the flags of flame's preprocessing script",
    "peek": "show decoded rows, with their loss, boundaries and origin",
    "stats": "measure the mix, lengths and padding of a recipe or a store",
    "plan": "show a run before it is run: tokens, epochs, phases, and what looks wrong",
    "find": "find documents by their text or a benchmark, and the rows that hold them",
    "verify": "check every checksum of a token store",
}

_BAD_DATA, _BAD_USAGE, _INTERRUPTED, _BROKEN_PIPE = 1, 2, 130, 141


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tokenloom", description="Raw text to language-model training batches."
    )
    parser.add_argument("--version", action="version", version=f"tokenloom {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        module = importlib.import_module(f".{name}", __name__)
        # An abbreviation that works today would break when a flag is added.
        command = commands.add_parser(name, help=summary, description=module.__doc__, allow_abbrev=False)
        module.configure(command)
        output = command.add_argument_group("messages")
        output.add_argument("--json", action="store_true", help="print the result as one JSON object")
        output.add_argument(
            "--quiet", action="store_true", help="no progress bar and no notes; warnings remain"
        )
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 on success, 1 for bad data, 2 for bad usage."""
    args = _build_parser().parse_args(argv)
    with Console(as_json=args.json, quiet=args.quiet) as console:
        try:
            args.run(args, console)
            sys.stdout.flush()
        except BrokenPipeError:
            # As under `| head`. Python flushes once more at exit, which must not fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _BROKEN_PIPE
        except KeyboardInterrupt:
            console.error("interrupted")
            return _INTERRUPTED
        except TokenloomError as error:
            console.error(str(error))
            return _BAD_USAGE if isinstance(error, RecipeError | StateError) else _BAD_DATA
        except OSError as error:
            console.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
            return _BAD_DATA
        except MemoryError:
            console.error("out of memory")
            return _BAD_DATA
    return 0


def run_program() -> NoReturn:
    """Runs the command and ends the process, on success without tearing the interpreter down.

    That takes up to a tenth of a second. A job killed then would look failed, and yet running it again would
    be refused, since its output is finished.
    """
    status = None

    @atexit.register  # Before those of the libraries that the command loads, so it runs after them.
    def skip_teardown() -> None:
        if status == 0:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    status = main()
    sys.exit(status)

"""Reads every byte of a token store and checks it against the checksums."""

from __future__ import annotations

import argparse
from functools import partial

from .._log import printable
from ..errors import DataError
from . import values
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="the store's folder")
    parser.add_argument(
        "--threads", type=values.whole_number(1, values.MAX_THREADS), metavar="N", help="default: all cores"
    )


def run(args: argparse.Namespace, console: Console) -> None:
    from .._threads import usable_cores
    from ..store import verify

    try:
        found = verify(args.store, args.threads or usable_cores(), partial(console.progress, "verifying"))
    except DataError as error:
        if args.json:
            console.result({"ok": False, "errors": str(error).splitlines()}, "")
        raise
    sizes = f"{found['documents']:,} documents, {found['tokens']:,} tokens, {found['shards']:,} shards"
    console.result({"ok": True, **found}, f"{printable(args.store)}: every checksum is right ({sizes})")

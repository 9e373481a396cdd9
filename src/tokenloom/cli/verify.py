"""Reads every byte of a token store and checks it against the checksums."""

from __future__ import annotations

import argparse
from functools import partial

from .._log import printable
from ..errors import DataError
from ..transport.urls import redact
from . import values
from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="a store's folder or URL, or a folder of stores")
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
    name = redact(args.store)
    sizes = f"{found['documents']:,} documents, {found['tokens']:,} tokens, {found['shards']:,} shards"
    console.result({"ok": True, **found}, f"{printable(name)}: every checksum is right ({sizes})")

"""What `tokenize` and `preprocess` share."""

from __future__ import annotations

import argparse
import time
from typing import TYPE_CHECKING

from .._log import printable
from . import values
from .console import Console

if TYPE_CHECKING:
    from ..prepare.settings import Settings

_COUNTS = {
    "skipped": "bad records skipped",
    "filtered": "records left out by --where",
    "excluded": "documents left out by --exclude",
    "duplicates": "duplicates left out",
    "empty": "empty documents kept",
    "special_text": "documents that spell a special token, kept as text",
    "lone_surrogates": "lone surrogates replaced by U+FFFD",
    "messages_omitted": "messages that the chat template left out",
    "reasoning_omitted": "replies whose reasoning it left out",
    "tool_calls_omitted": "tool calls that it left out",
    "tools_omitted": "tool definitions that it left out",
    "repeated": "repeats of documents, to meet the weights",
    "unused": "documents left out, to meet the weights",
    "reused_shards": "shards kept from an earlier run",
}


def add_via_flag(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--tokenizer-via",
        choices=("file", "transformers"),
        help="whose ids to give: the tokenizer's own file's (default), or AutoTokenizer's",
    )


def add_job_flags(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--on-error",
        choices=("fail", "skip"),
        default="fail",
        help="stop at a bad record (default), or count it",
    )
    group.add_argument(
        "--overwrite",
        action="store_true",
        help="replace a finished output, or an unfinished job with other settings",
    )
    group.add_argument(
        "--ray",
        nargs="?",
        const="local",
        type=values.not_empty,
        metavar="ADDRESS",
        help="run on this Ray cluster; with no address, start a local one",
    )


def run_job(settings: Settings, console: Console) -> None:
    started = time.monotonic()
    from ..prepare.job import prepare

    summary = prepare(settings, console.progress)
    summary["seconds"] = round(time.monotonic() - started, 3)
    lines = [
        f"{printable(settings.out)}: {summary['documents']:,} documents, {summary['tokens']:,} tokens "
        f"({summary['format']}, {summary['dtype']}) from {summary['bytes']:,} bytes of text, "
        f"in {summary['seconds']:.1f} s"
    ]
    lines += [f"  {meaning}: {summary[name]:,}" for name, meaning in _COUNTS.items() if summary.get(name)]
    console.result(summary, "\n".join(lines))

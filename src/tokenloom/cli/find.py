"""Finds the documents that hold a text, and the rows that hold those; or all that overlap a benchmark."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING, Any

from .._log import printable
from ..errors import RecipeError
from . import values
from .console import Console

if TYPE_CHECKING:
    from .. import _core

_DEFAULT_WORDS, _MOST_WORDS = 13, 1000
_SHOWN_MATCHES, _SHOWN_ROWS = 20, 20
_IDS_AT_ONCE = 1 << 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a YAML or JSON file")
    sought = parser.add_mutually_exclusive_group(required=True)
    sought.add_argument("--text", type=_text, metavar="T", help="a text, letter for letter")
    sought.add_argument(
        "--overlap",
        type=values.not_empty,
        action="append",
        metavar="FILE",
        help="a benchmark's records, in any format that a source may have; may be repeated",
    )
    parser.add_argument_group("with --text").add_argument(
        "--rows",
        type=values.whole_number(1, 1 << 62),
        metavar="N",
        help="look only in the first N rows (default: all; in an endless run, a little over one pass)",
    )
    overlap = parser.add_argument_group("with --overlap")
    overlap.add_argument(
        "--words",
        type=values.whole_number(1, _MOST_WORDS),
        metavar="N",
        help=f"how many words in a row a document must share (default: {_DEFAULT_WORDS})",
    )
    overlap.add_argument(
        "--out", metavar="IDS", help="write the documents' ids here, as a file for `exclude`"
    )


def _text(text: str) -> str:
    if any("\ud800" <= letter <= "\udfff" for letter in text):
        raise argparse.ArgumentTypeError("the text is not valid UTF-8")
    return values.not_empty(text)


def run(args: argparse.Namespace, console: Console) -> None:
    from ..inspection.recipes import check_not_a_source, load_recipe
    from ..survey import search

    for flag, needed in (("rows", "text"), ("words", "overlap"), ("out", "overlap")):
        if getattr(args, flag) is not None and getattr(args, needed) is None:
            raise RecipeError(f"--{flag} needs --{needed}")
    if args.out is not None:
        kept = {args.recipe: "the recipe"} | dict.fromkeys(args.overlap, "the benchmark")
        values.check_output_file("--out", args.out, kept)
        if os.path.exists(args.out) and not os.path.isfile(args.out):
            raise RecipeError(
                f"--out {args.out} is not a regular file: give one, or take the ids from --json"
            )
    recipe = load_recipe(args.recipe)
    if args.out is not None:
        check_not_a_source("--out", args.out, recipe)
    if args.text is not None:
        found = search.find_text(recipe, args.text, args.rows, console.progress)
    else:
        found, matches = search.find_overlap(
            recipe, args.overlap, args.words or _DEFAULT_WORDS, console.progress
        )
        if args.out is not None:
            _write_ids(args.out, matches)
    console.result(found, _render(found, args.out))


def _write_ids(path: str, matches: _core.Matches) -> None:
    """A run that starts meanwhile reads the old list or the new one, and never a part."""
    from ..prepare.files import create, finish

    file = create(os.path.realpath(path))
    for first in range(0, matches.id_count, _IDS_AT_ONCE):
        file.append("".join(f"{id:016x}\n" for id in matches.ids(first, _IDS_AT_ONCE)).encode())
    finish(file)


def _render(found: dict[str, Any], out: str | None) -> str:
    from ..inspection.row_text import one_line
    from ..inspection.tables import counted

    blocks = []
    for match in found["matches"][:_SHOWN_MATCHES]:
        lines = [f"{match['id']}  {one_line(match['source'])}  {one_line(match['origin'])}"]
        lines += [one_line(match["excerpt"])] * bool(match["excerpt"])
        if "rows" in match:
            lines.append("in no row: it is excluded" if match["excluded"] else _rows_line(match["rows"]))
        blocks.append("\n  ".join(lines))
    what = (
        f"share {found['words']} words in a row with the benchmark" if "words" in found else "hold the text"
    )
    summary = [f"{found['documents']:,} of {counted(found['documents_searched'], 'document')} {what}."]
    if not blocks and "words" not in found:
        summary.append("Case, punctuation and white space count.")
    if len(blocks) < found["documents"]:
        summary.append(f"These are the first {len(blocks)}; --json lists {len(found['matches']):,}.")
    if "rows_searched" in found:
        rows = counted(found["rows_searched"], "row")
        summary.append(
            f"The run has {rows}."
            if found["whole_run"]
            else f"Only the first {rows} were searched; --rows sets how many."
        )
    if out is not None:
        summary.append(f"Wrote {counted(found['ids'], 'id')} to {printable(out)}.")
    return "\n\n".join([*blocks, " ".join(summary)])


def _rows_line(rows: list[int]) -> str:
    if not rows:
        return "in no row"
    more = f" and {len(rows) - _SHOWN_ROWS:,} more" if len(rows) > _SHOWN_ROWS else ""
    return f"in row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:_SHOWN_ROWS]))}{more}"

"""Measures a recipe's run or a token store: the mix, epochs, lengths, padding, and all that is left out."""

from __future__ import annotations

import argparse
import os
from functools import partial
from pathlib import Path
from typing import Any

from .._log import logger, warn
from ..errors import DataError
from . import values
from .console import Console

_Findings = tuple[dict[str, Any], list[dict[str, Any]]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="RECIPE|STORE", help="a YAML or JSON file, or a store's folder")
    parser.add_argument(
        "--rows",
        type=values.whole_number(1),
        metavar="N",
        help="measure at most this many rows (default: 100,000, or fewer that hold 134M tokens), or "
        "documents of a store (default: 10M)",
    )
    parser.add_argument(
        "--html", metavar="FILE", help="also write one self-contained page, with charts and the plan"
    )


def run(args: argparse.Namespace, console: Console) -> None:
    from ..inspection import page, stats_text

    if args.html is not None:
        values.check_output_file("--html", args.html, {args.path: "the recipe"})
    stats, samples = (_of_store if os.path.isdir(args.path) else _of_recipe)(args, console)
    if args.html is not None:
        title = os.path.basename(os.path.abspath(args.path))
        forecast = _forecast(args.path, console) if stats["kind"] == "recipe" else None
        Path(args.html).write_text(page.render(stats, title, samples, forecast), "utf-8")
        logger.info("wrote %s", args.html)
    console.result(stats, stats_text.render(stats))


def _forecast(path: str, console: Console) -> dict[str, Any] | None:
    """It reads further than the rows that were measured, and what it meets there must not cost the page."""
    from ..inspection.recipes import load_recipe
    from ..loader.plan import Plan
    from ..survey.forecast import forecast

    try:
        return forecast(Plan(load_recipe(path)), console.progress)
    except DataError as error:
        warn(f"the page has no plan: {error}")
        return None


def _of_store(args: argparse.Namespace, console: Console) -> _Findings:
    from ..inspection import page, store_stats
    from ..store.documents import StoreDocuments

    store = StoreDocuments(args.path)
    most = args.rows or store_stats.DEFAULT_DOCUMENTS
    stats = store_stats.measure_store(store, most, partial(console.progress, "measuring"))
    return stats, store_stats.first_documents(store, page.SAMPLES, page.SAMPLE_TOKENS) if args.html else []


def _of_recipe(args: argparse.Namespace, console: Console) -> _Findings:
    from ..inspection import page, run_stats
    from ..inspection.recipes import check_not_a_source, load_recipe

    recipe = load_recipe(args.path)
    if args.html is not None:
        check_not_a_source("--html", args.html, recipe)
    most = args.rows or run_stats.default_rows(recipe.seq_len)
    return run_stats.measure_run(
        recipe, most, page.SAMPLES if args.html else 0, partial(console.progress, "measuring")
    )

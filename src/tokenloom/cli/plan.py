"""Shows a run before it is run: each source's tokens, what each phase draws, and what looks wrong."""

from __future__ import annotations

import argparse

from .console import Console


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a YAML or JSON file")
    parser.add_argument(
        "--exact", action="store_true", help="read large sources through, instead of a sample"
    )


def run(args: argparse.Namespace, console: Console) -> None:
    from ..inspection import forecast_text
    from ..inspection.recipes import load_recipe
    from ..loader.plan import Plan
    from ..survey.forecast import forecast

    found = forecast(Plan(load_recipe(args.recipe)), console.progress, args.exact)
    console.result(found, forecast_text.render(found))

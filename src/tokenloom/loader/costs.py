"""Tells the user, when a loader is built, of work that another setting would spare."""

from __future__ import annotations

import math

from .._log import warn
from ..errors import RecipeError
from ..recipe.layouts import BestFit, Pad
from ..recipe.objectives import Denoising
from .plan import Plan, PlannedSource

_MANY_RANKS = 64
_COSTLY_DECODING_BYTES = 256 << 20
# Version 1 of the order packs this many rows at a time, however long they are.
_GROUP_ROWS = 256
_COSTLY_GROUP_TOKENS = 2**26
_MOST_GROUP_TOKENS = 2**30


def check_costs(plan: Plan, ranks: int) -> None:
    if plan.recipe.is_indexed:
        return
    _check_packing(plan)
    if isinstance(plan.layout, Pad) and plan.layout.group_by_length and len(plan.mixture.untils) > 1:
        warn(
            "group_by_length sorts 8,192 rows or more at a time, and a new phase's mix begins only with the "
            "next such pool. Remove it if a phase must begin on its row"
        )
    lanes = plan.recipe.lanes
    if ranks >= _MANY_RANKS and all(source.documents for source in plan.sources):
        warn(
            f"with stores on {ranks} ranks, order: indexed is faster: each rank then reads only its own rows"
        )
    if lanes > 1 and lanes % ranks != 0:
        warn(
            f"dp_size {ranks} does not divide lanes {lanes}, so some documents are tokenized by several "
            "ranks. The rows are the same"
        )
    for source in plan.sources:
        if source.documents:
            continue
        if large := source.listing.large_compressed_files:
            warn(
                f"source {source.name!r} has {len(large)} compressed file(s) over 1 GB. Each has one "
                "decoder, and a resume decodes it from its start: smaller files or a store avoid both"
            )
        if lanes > 1 and _lanes_decode_much(plan, source, lanes // math.gcd(lanes, ranks)):
            warn(
                f"each of the {lanes} lanes decodes much more of source {source.name!r} than its own "
                "records. Use a store, or shuffle at least as many files of like size as lanes"
            )
        if lanes == 1 and ranks > 1 and (work := _costly_work(plan, source)):
            warn(
                f"each of the {ranks} ranks {work} all of source {source.name!r} to find its own rows. "
                f"If the loader holds training back, set lanes: {ranks} (with epochs: null and max_rows)"
            )


def _check_packing(plan: Plan) -> None:
    recipe = plan.recipe
    if (
        not isinstance(plan.layout, BestFit)
        or isinstance(recipe.objective, Denoising)
        or plan.order_version > 1
    ):
        return
    tokens = _GROUP_ROWS * recipe.seq_len
    sizes = [source.stored_bytes for source in plan.sources]
    if recipe.epochs is not None and all(sizes):
        tokens = min(tokens, recipe.epochs * sum(sizes))
    message = (
        f"best_fit packs {_GROUP_ROWS} rows at a time, so its first batch waits for up to {tokens:,} "
        f"tokens, which take {4 * tokens / 2**30:,.1f} GiB. Set order: {{kind: streaming, version: 2}}, "
        "which packs fewer long rows"
    )
    if tokens > _MOST_GROUP_TOKENS:
        raise RecipeError(message)
    if tokens > _COSTLY_GROUP_TOKENS:
        warn(message)


def _lanes_decode_much(plan: Plan, source: PlannedSource, own_lanes: int) -> bool:
    """Lanes that share a split each decode all of it, and without a shuffle they share every split."""
    sizes = [split.stored_bytes for split in source.listing.splits]
    decoded = max(sizes, default=0) if plan.recipe.shuffle else sum(sizes)
    is_wasteful = not plan.recipe.shuffle or decoded * plan.recipe.lanes > 2 * sum(sizes)
    return is_wasteful and decoded * own_lanes >= _COSTLY_DECODING_BYTES


def _costly_work(plan: Plan, source: PlannedSource) -> str | None:
    if source.listing.is_remote:
        return "downloads"
    if source.encoding and source.encoding.runs_python:
        return "renders"
    return "tokenizes, slowly," if plan.tokenize and not plan.vocabulary.tokenizer.is_native else None

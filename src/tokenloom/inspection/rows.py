"""Describes rows: their text, loss, boundaries and origin."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _core
from ..loader.single_rows import by_row
from ..loader.stepper import Stepper
from ..recipe.layouts import Concat
from ..recipe.objectives import MLM, Denoising, Seq2Seq
from .lanes import lane_steppers
from .messages import trace_piece
from .sequences import Sequence, read_sequences
from .spans import SpanDecoder

Row = dict[str, Any]

# A stretch of a sequence: where it starts and ends, and which of the row's pieces it is.
_Part = tuple[int, int, int | None]


def resize(stepper: Stepper, batch_size: int) -> Stepper:
    """Takes over from `stepper`, with another batch size."""
    stepper.close()
    return stepper.fork(dataclasses.replace(stepper.share, batch_size=batch_size))


def decoder_of(stepper: Stepper) -> SpanDecoder:
    vocabulary = stepper.plan.vocabulary
    return SpanDecoder(vocabulary.tokenizer if vocabulary.has_tokenizer else None)


def describe_rows(start: Stepper, first: int, count: int, report: Callable[[float], None]) -> list[Row]:
    """`count` rows from row `first`, or as many as there are. `start` stands there or before."""
    recipe, decoder = start.plan.recipe, decoder_of(start)
    wanted = range(first, first + count if start.row_limit is None else min(first + count, start.row_limit))
    firsts = wanted[: recipe.lanes]
    rows = []
    for row, stepper in zip(firsts, lane_steppers(start, firsts), strict=True):
        with contextlib.closing(stepper):
            stepper.skip((row - stepper.progress.position.row) // recipe.lanes)
            numbers = range(row, wanted.stop, recipe.lanes)
            before = stepper.stats()
            for number, step in zip(numbers, iter(stepper.step, None), strict=False):
                after = stepper.stats()
                left_out = {key: after[key] - before[key] for key in ("filtered", "excluded")}
                rows.append(describe_row(stepper, step, number, decoder) | left_out)
                before = after
        report(len(rows) / count)
    return sorted(rows, key=lambda row: int(row["row"]))


def describe_row(stepper: Stepper, step: _core.Step, number: int, decoder: SpanDecoder) -> Row:
    """`step` is the stepper's last, and has one row."""
    plan, batch, [pieces] = stepper.plan, step.batch(), step.rows()
    row_bos = isinstance(plan.layout, Concat) and plan.layout.row_bos
    aligned = not isinstance(plan.recipe.objective, Denoising | Seq2Seq)  # These cut the pieces up.
    aligned &= not (plan.preference and plan.preference["paired"])
    arrays, kept = by_row(batch, plan)
    multiple = plan.recipe.pad_documents_to or 1
    sequences = []
    for sequence in read_sequences(batch, plan):
        parts = _piece_parts(sequence, pieces, row_bos, multiple) if aligned else _segment_parts(sequence)
        sequences.append(_describe_sequence(sequence, parts, decoder))
    values = {name: value[0].item() for name, value in arrays.items() if value.ndim == 1}
    if classes := plan.spec.derived.get("classes"):
        values["class"] = classes[values["labels"]] if pieces else None
    if isinstance(plan.recipe.objective, MLM):
        labels = batch["labels"][batch["labels"] != plan.recipe.ignore_index]
        values["labels"] = [decoder.spelling(id) for id in labels.tolist()]
    values |= {name: value[0] for name, value in kept.items()}
    return {
        "row": number,
        "pieces": [
            {
                "source": plan.sources[piece.source].name,
                "origin": stepper.engine.core.locate(piece),
                "id": f"{piece.document_id:016x}",
                "epoch": piece.epoch,
                "start": piece.start,
                "length": piece.length,
                "document_length": piece.document_length,
                "overlap": piece.overlap,
                **trace_piece(stepper, piece),
            }
            for piece in pieces
        ],
        "sequences": sequences,
        "arrays": {name: value[0].tolist() for name, value in arrays.items() if value.ndim > 1},
        **({"values": values} if values else {}),
    }


def _piece_parts(
    sequence: Sequence, pieces: list[_core.Piece], row_bos: bool, multiple: int
) -> Iterator[_Part]:
    real = np.flatnonzero(sequence.segments[0])
    if not real.size:
        return
    at, end = int(real[0]), int(real[-1]) + 1
    if row_bos:
        yield at, at + 1, None
        at += 1
    for number, piece in enumerate(pieces):
        if at < end:
            yield at, min(at + piece.length, end), number
        at += piece.length
        at += -at % multiple


def _segment_parts(sequence: Sequence) -> Iterator[_Part]:
    segments = sequence.segments[0]
    edges = [0, *(np.flatnonzero(segments[1:] != segments[:-1]) + 1).tolist(), len(segments)]
    return ((begin, end, None) for begin, end in itertools.pairwise(edges) if segments[begin])


def _describe_sequence(sequence: Sequence, parts: Iterator[_Part], decoder: SpanDecoder) -> dict[str, Any]:
    ids, loss = sequence.ids[0].tolist(), sequence.loss[0].tolist()
    described = [
        {
            "position": begin,
            "length": end - begin,
            "piece": piece,
            "spans": decoder.decode(ids[begin:end], loss[begin:end]),
        }
        for begin, end, piece in parts
    ]
    return {
        "name": sequence.name,
        "width": sequence.width,
        "padding": int(sequence.padding[0]),
        "loss": sum(loss),
        "parts": described,
    }

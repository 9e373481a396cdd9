"""Says which message each stretch of a conversation came from, and what its template left out."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from .. import _core
from ..loader.stepper import Stepper

_OMITTED = {
    "message": "message {}",
    "part": "part of message {}",
    "reasoning": "the reasoning of message {}",
    "call": "a tool call of message {}",
    "tool": "tool {}",
}


def trace_piece(stepper: Stepper, piece: _core.Piece) -> dict[str, Any]:
    """`messages` and `omitted` for a piece of a conversation, and nothing for any other. Numbers are from 1.

    A stretch's `start` counts tokens from the piece's own start.
    """
    encoding = stepper.plan.sources[piece.source].encoding
    if not encoding or not encoding.trace or piece.record is None:
        return {}
    # A record may give one document for each reply, and no two of them are equally long.
    for document in json.loads(encoding.trace(piece.record)):
        if document["length"] == piece.document_length:
            stretches = [
                {"message": message + 1, "role": role, "start": start, "length": stop - start}
                for message, role, begin, end in document["stretches"]
                if (start := max(begin - piece.start, 0)) < (stop := min(end - piece.start, piece.length))
            ]
            omitted = [{"what": what, "number": index + 1} for what, index in document["omitted"]]
            return {"messages": stretches, "omitted": omitted}
    return {}


def message_lines(piece: dict[str, Any], position: int) -> Iterator[str]:
    """`position` is the piece's in its row."""
    for stretch in piece.get("messages", ()):
        first = position + stretch["start"]
        yield f"[{first}-{first + stretch['length'] - 1}] message {stretch['message']}, {stretch['role']}"
    if omitted := piece.get("omitted"):
        yield "the template left out " + ", ".join(
            _OMITTED[one["what"]].format(one["number"]) for one in omitted
        )

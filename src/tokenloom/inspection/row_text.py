"""Rows for a terminal. A document's text always stands behind a gutter, so it cannot pass for a heading."""

from __future__ import annotations

import itertools
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._log import printable
from .messages import message_lines
from .rows import Row
from .spans import Span

_BOLD, _DIM, _GREEN, _MAGENTA, _CYAN = "1", "2", "32", "35", "36"
_GUTTERS = {True: "     loss | ", False: "  no loss | "}
# The places where a line may break, when it is wrapped and when not.
_WORDS = re.compile("\n|[!-~]{1,19} ?|[^\n]")
_LINES = re.compile("\n|[^\n]+")
_BREAKS = re.compile("[\t\n\u2028\u2029]")


def one_line(text: str) -> str:
    return _BREAKS.sub(lambda match: match.group().encode("unicode_escape").decode(), printable(text))


def cells(text: str) -> int:
    """Its width on a terminal."""
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
    )


def span_text(span: Span) -> str:
    """Brackets tell a special token from its spelling in the text. Only line feeds break the line."""
    if span["special"]:
        return f"⟦{one_line(span['text'])}⟧"
    return "↵\n".join(map(one_line, span["text"].split("\n")))


def counts_line(sequence: dict[str, Any]) -> str:
    tokens = sequence["width"] - sequence["padding"]
    loss = f"{sequence['loss']:,} with loss, " if sequence["name"] not in ("inputs", "targets") else ""
    return f"{tokens:,} {sequence['name']}, {loss}{sequence['padding']:,} padding"


def value_lines(row: Row) -> list[str]:
    """A row's label, margin and kept fields."""
    return [
        one_line(f"{name}: {json.dumps(value, ensure_ascii=False)}")
        for name, value in row.get("values", {}).items()
    ]


def places_pieces(row: Row) -> bool:
    """False where no stretch of the row is one piece: in a pair, and where a denoiser has cut them up."""
    return any(part["piece"] is not None for sequence in row["sequences"] for part in sequence["parts"])


def part_title(sequence: dict[str, Any], number: int) -> str:
    return f"{sequence['name']} of example {number}" if len(sequence["parts"]) > 1 else str(sequence["name"])


def piece_note(piece: dict[str, Any]) -> str:
    notes = []
    if piece["length"] < piece["document_length"]:
        last = piece["start"] + piece["length"] - 1
        notes.append(f"tokens {piece['start']}-{last} of {piece['document_length']}")
    if piece["overlap"]:
        notes.append(f"{piece['overlap']} also in an earlier row")
    if piece["epoch"]:
        notes.append(f"pass {piece['epoch'] + 1}")
    return ", ".join(notes)


@dataclass(frozen=True)
class Terminal:
    colour: bool
    columns: int | None  # None leaves lines unwrapped, for grep.
    shows_ids: bool = False

    def render(self, rows: list[Row], boundaries: bool) -> str:
        return "\n\n".join("\n".join(self._row(row, boundaries)) for row in rows)

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style and text else text

    def _row(self, row: Row, boundaries: bool) -> Iterator[str]:
        title = f"row {row['row']}" + (f" (rank {row['rank']})" if "rank" in row else "")
        sequences, pieces = row["sequences"], row["pieces"]
        facts = [counts_line(sequence) for sequence in sequences]
        placed = places_pieces(row)
        if placed and len(pieces) > 1:
            facts.append(
                f"{len(pieces)} documents, {'kept apart' if boundaries else 'which see those before them'}"
            )
        facts += [f"{row[key]:,} {key} on the way" for key in ("filtered", "excluded") if row.get(key)]
        yield f"{self._paint(title, _BOLD)}: {'; '.join(facts)}"
        if not placed:
            yield from (f"from {self._origin(piece)}" for piece in pieces)
        yield from (self._paint(f"  {line}", _DIM) for line in value_lines(row))
        for sequence in sequences:
            yield from self._sequence(sequence, pieces if placed else None)

    def _origin(self, piece: dict[str, Any]) -> str:
        note = piece_note(piece)
        place = f"{self._paint(one_line(piece['source']), _CYAN)}  {one_line(piece['origin'])}"
        if self.shows_ids:
            place += f"  id {piece['id']}"
        return f"{place}  {self._paint(f'({note})', _DIM)}" if note else place

    def _sequence(self, sequence: dict[str, Any], pieces: list[dict[str, Any]] | None) -> Iterator[str]:
        at = 0
        for number, part in enumerate(sequence["parts"], 1):
            yield from self._padding(at, part["position"])
            at = part["position"] + part["length"]
            if pieces is None:
                title = self._paint(part_title(sequence, number), _CYAN)
            else:
                title = "the row's BOS" if part["piece"] is None else self._origin(pieces[part["piece"]])
            yield f"[{part['position']}-{at - 1}] {title}"
            if pieces and part["piece"] is not None:
                for line in message_lines(pieces[part["piece"]], part["position"]):
                    yield self._paint(f"  {one_line(line)}", _DIM)
            yield from self.spans(part["spans"])
        yield from self._padding(at, sequence["width"])

    def _padding(self, begin: int, end: int) -> Iterator[str]:
        if begin < end:
            yield f"[{begin}-{end - 1}] {self._paint('padding', _DIM)}"

    def spans(self, spans: list[Span]) -> Iterator[str]:
        for loss, group in itertools.groupby(spans, lambda span: span["loss"]):
            gutter = self._paint(_GUTTERS[loss], _GREEN if loss else _DIM)
            for line in self._lines(group, "" if loss else _DIM):
                yield gutter + line

    def _lines(self, spans: Iterator[Span], style: str) -> list[str]:
        room = self.columns and max(20, self.columns - len(_GUTTERS[True]))
        lines, used = [""], 0
        for span in spans:
            for word in (_WORDS if room else _LINES).findall(span_text(span)):
                if word == "\n" or (room and used + cells(word) > room):
                    lines.append("")
                    used = 0
                if word != "\n":
                    lines[-1] += self._paint(word, _MAGENTA if span["special"] else style)
                    used += cells(word) if room else 0
        return lines[:-1] if len(lines) > 1 and not lines[-1] else lines

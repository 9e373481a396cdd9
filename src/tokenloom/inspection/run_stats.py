"""Runs a recipe and measures what it gives."""

from __future__ import annotations

import itertools
import json
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..errors import DataError
from ..loader.engine import Share
from ..loader.plan import Plan, PlannedSource
from ..loader.stats import report as count_sources
from ..loader.stats import report_counts
from ..loader.stepper import Stepper
from ..recipe.checks import plain
from ..recipe.layouts import varies_in_width
from ..recipe.recipe import Recipe
from .lanes import lane_steppers
from .lengths import Lengths
from .rows import Row, decoder_of, describe_row, describe_rows, resize
from .seeking import Report, rows_at_once
from .sequences import read_sequences

_DEFAULT_TOKENS = 1 << 27
_MOST_DEFAULT_ROWS = 100_000
_MOST_TIMELINE_POINTS = 64
# A larger source is not read through just to learn its size.
_MOST_BYTES_COUNTED = 256 << 20


def default_rows(seq_len: int) -> int:
    return max(1, min(_MOST_DEFAULT_ROWS, _DEFAULT_TOKENS // seq_len))


def bits_per_token(text_bytes: int, tokens: int) -> float | None:
    return 8 * text_bytes / tokens if text_bytes and tokens else None


def measure_run(
    recipe: Recipe, most_rows: int, samples: int, report: Report
) -> tuple[dict[str, Any], list[Row]]:
    """The figures, and the first `samples` rows."""
    limit = most_rows if recipe.row_limit is None else min(most_rows, recipe.row_limit)
    plan = Plan(replace(recipe, max_rows=limit))
    tally = _Tally(plan)
    first_rows = []
    lanes = range(max(1, min(recipe.lanes, limit)))
    for lane, stepper in enumerate(lane_steppers(Stepper(plan, Share(0, 1, 1, False)), lanes)):
        tally.start_lane(lane)
        try:
            # Steps start small and grow, so that a short run has a timeline too.
            for batch_size, steps in _strides(recipe):
                stepper = resize(stepper, batch_size)
                for step in itertools.islice(iter(stepper.step, None), steps):
                    rows = tally.add(step)
                    if rows and rows[0] < samples and batch_size == 1:
                        first_rows.append(describe_row(stepper, step, rows[0], decoder_of(stepper)))
                    report((lane + step.position.row / limit) / len(lanes))
                if stepper.progress.ended:
                    break
        finally:
            stepper.close()
        tally.end_lane(stepper.progress.position)

    if samples and not first_rows:
        first_rows = describe_rows(Stepper(plan, Share(0, 1, 1, False)), 0, samples, lambda _: None)
    first_rows.sort(key=lambda row: int(row["row"]))
    stats = report_counts(plan, stepper.progress.position, tally.counts)
    del stats["rows_filled"], stats["rows_dropped"]  # They depend on the job's batch size and ranks.
    for planned, lengths in zip(plan.sources, tally.lengths, strict=True):
        own = stats["sources"][planned.name]
        own["group"] = planned.source.group
        own["epochs"] = _epochs(planned, own, recipe)
        own["bits_per_token"] = bits_per_token(own["bytes_read"], own["tokens_read"])
        own["lengths"] = lengths.summary(recipe.seq_len)
    with_text = [own for own in stats["sources"].values() if own["bytes_read"]]
    return {
        "kind": "recipe",
        "complete": stats["rows"] < limit or limit == recipe.row_limit or _ends_here(recipe, stepper),
        "endless": recipe.is_endless,
        "seq_len": recipe.seq_len,
        "layout": plain(plan.layout),
        "objective": plain(recipe.objective),
        "row_label": plan.spec.derived.get("label_kind") or None,
        "mix_by": recipe.mix_by,
        "order": recipe.order.kind,
        "weighted": recipe.weighted,
        "bits_per_token": bits_per_token(stats["bytes_read"], sum(own["tokens_read"] for own in with_text)),
        "positions": tally.positions,
        "lengths": tally.all_lengths.summary(recipe.seq_len),
        "timeline": tally.timeline(),
        **stats,
    }, first_rows


def _strides(recipe: Recipe) -> list[tuple[int, int | None]]:
    if varies_in_width(recipe.layout):  # Then the padding depends on the batch size.
        return [(recipe.batch_size, None)]
    most = rows_at_once(recipe.seq_len)
    return [(1, _MOST_TIMELINE_POINTS), (min(most, 16), _MOST_TIMELINE_POINTS), (most, None)]


class _Tally:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._timeline: dict[int, NDArray[np.int64]] = {}
        self.counts: list[dict[str, int]] = []
        self.lengths = [Lengths() for _ in plan.sources]
        self.all_lengths = Lengths()
        self.positions: dict[str, dict[str, int]] = {}

    def start_lane(self, lane: int) -> None:
        self._next_row = lane
        self._points: list[_core.Position] = []
        self._rows_per_point = 1

    def end_lane(self, position: _core.Position) -> None:
        """Every lane takes the same steps, so their points fall on the same rows."""
        unit = self._plan.recipe.mix_by
        for point in self._points:
            given = np.array([own[unit] for own in json.loads(point.source_counts())])
            self._timeline[point.row] = given + self._timeline.get(point.row, 0)
        counts = json.loads(position.source_counts())
        for own, earlier in zip(counts, self.counts, strict=False):
            own.update(
                {key: min(n, own[key]) if key == "passes" else n + own[key] for key, n in earlier.items()}
            )
        self.counts = counts

    def add(self, step: _core.Step) -> range:
        """Returns the numbers of the step's rows."""
        numbers = range(self._next_row, step.position.row, self._plan.recipe.lanes)
        rows = len(numbers)
        self._next_row += rows * numbers.step
        for sequence in read_sequences(step.batch(), self._plan):
            counts = self.positions.setdefault(sequence.name, {"all": 0, "loss": 0, "padding": 0})
            counts["all"] += rows * sequence.width
            counts["loss"] += int(np.count_nonzero(sequence.loss[:rows]))
            counts["padding"] += int(sequence.padding[:rows].sum())
        sources, lengths = _core.new_documents(step).reshape(-1, 2).T
        self.all_lengths.add(lengths)
        for source in np.unique(sources):
            self.lengths[source].add(lengths[sources == source])
        self._mark(step.position)
        return numbers

    def _mark(self, position: _core.Position) -> None:
        """Keeps evenly spaced positions, and halves them whenever there are too many."""
        self._points.append(position)
        if len(self._points) > _MOST_TIMELINE_POINTS:
            self._rows_per_point *= 2
        latest = {(point.row - 1) // self._rows_per_point: point for point in self._points}
        self._points = list(latest.values())

    def timeline(self) -> list[dict[str, Any]]:
        """Each source's tokens or documents, as the recipe mixes, up to each of some rows."""
        unit = self._plan.recipe.mix_by
        return [{"rows": rows, unit: given.tolist()} for rows, given in self._timeline.items()]


def _ends_here(recipe: Recipe, stepper: Stepper) -> bool:
    """Whether the run would have ended where the limit stopped it."""
    if not recipe.may_run_out:
        return False
    scout = stepper.fork(Share(0, 1, 1, False), stepper.plan.with_keys(max_rows=recipe.max_rows))
    try:
        return scout.step() is None
    except DataError:
        return False  # There is more, and it lies beyond what was asked for.
    finally:
        scout.close()


def _epochs(source: PlannedSource, counts: dict[str, int], recipe: Recipe) -> float | None:
    """How many times the source was read. None is less than once, of a source whose size is unknown."""
    left_out = sum(
        counts[key] for key in ("empty", "skipped", "held_out", "filtered", "excluded", "documents_dropped")
    )
    taken = counts["records_read"] - left_out
    if source.documents:
        return counts["records_read"] / max(1, source.documents.size)
    if recipe.lanes == 1 and counts["passes"] and not counts["documents_repeated"]:
        return 1.0
    small = not source.listing.is_remote and source.stored_bytes <= _MOST_BYTES_COUNTED
    if small and (records := _count_records(source, recipe)):
        return counts["records_read"] / records
    return taken / max(1, taken - counts["documents_repeated"]) if counts["documents_repeated"] else None


def _count_records(source: PlannedSource, recipe: Recipe) -> int | None:
    bare = replace(source.source, weight=None, max_epochs=None, holdout=None, template=None, field=None)
    alone = Recipe(
        sources=(bare,), seq_len=1, shuffle=False, on_error="skip", max_record_bytes=recipe.max_record_bytes
    )
    stepper = Stepper(Plan(alone, tokenize=False), Share(0, 1, 4096, False))
    try:
        # Straight from the engine, whose notices would tell of records that the run never met.
        engine = stepper.engine.core
        engine.expect_skip(2**62)
        while not (step := engine.next()).is_end:
            pass
        return int(count_sources(stepper.plan, step.position)["records_read"])
    except DataError:
        return None
    finally:
        stepper.close()

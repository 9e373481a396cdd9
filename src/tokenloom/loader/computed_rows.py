"""The indexed order's rows, each made when it is asked for."""

from __future__ import annotations

import json
import os
from typing import Any

from .. import _core
from .._threads import usable_cores
from ..inputs import Services
from ..state.progress import Progress
from .engine import open_sources
from .plan import Plan
from .single_rows import by_row
from .stats import report


class ComputedRows:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._open()
        self._size = min(
            end for end in (self._reader.start.end_row, plan.recipe.row_limit) if end is not None
        )

    def _open(self) -> None:
        plan, threads = self._plan, self._plan.recipe.threads or usable_cores()
        self._pid = os.getpid()
        self._services = services = Services(
            lambda: plan.vocabulary.tokenizer, threads, plan.recipe.max_record_bytes
        )
        spec = plan.spec.for_engine(dp_rank=0, dp_size=1, batch_size=1, threads=threads)
        sources = open_sources(plan, Progress.start(plan.spec, [0]).joined, services)
        self._reader = _core.RowReader(
            spec, sources, services.tokenizer if "fim" in plan.spec.derived else None
        )

    def __len__(self) -> int:
        return self._size

    def row(self, number: int) -> dict[str, Any]:
        if os.getpid() != self._pid:  # A forked child has none of the threads that fetch.
            self._open()
        arrays, _ = by_row(self._reader.read(number), self._plan)
        return {name: value[0] for name, value in arrays.items()}

    def drawn_before(self, row: int) -> list[int]:
        """Each source's rows among the first `row`."""
        position = self._reader.start.at_row(min(row, self._size))
        return [counts["rows"] for counts in json.loads(position.source_counts())]

    def rows_per_pass(self) -> list[int]:
        return [rows for rows, _ in self._reader.clocks()]

    def capped_at(self) -> list[int | None]:
        """For each source that reaches its max_epochs in the run, the row after its last."""
        return [row if row is not None and row <= self._size else None for _, row in self._reader.clocks()]

    def stats(self) -> dict[str, Any]:
        return report(self._plan, self._reader.start.at_row(self._size))

    def __reduce__(self) -> tuple[Any, ...]:
        return ComputedRows, (self._plan,)

    def __del__(self) -> None:
        self._services.close()

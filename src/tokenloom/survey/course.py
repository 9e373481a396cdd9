"""How far each source has come by any row of a run."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..errors import DataError
from ..loader.plan import Plan
from .session import Report, Session
from .sizes import measure_sources


def _whole(rows: float) -> int:
    """A row that is begun counts, unless only by an error of rounding."""
    return math.ceil(rows - 1e-4)


class Course:
    def __init__(self, plan: Plan, report: Report, exact: bool = False) -> None:
        with Session(plan, report) as session:
            self.sizes = measure_sources(session, exact)
            if not any(size.used.documents for size in self.sizes):
                raise DataError(
                    "no source has a document to train on: each is empty, filtered, held out, too long for a "
                    "row or left with no loss"
                    + ". That is so in a sample: --exact reads all"
                    * any(size.error for size in self.sizes)
                )
            options = session.options(session.open_sources())
            found = session.follow(
                _core.forecast_run(options, [size.used for size in self.sizes]), "planning"
            )
        milestones = found.milestones
        self.is_endless, self.is_capped = found.is_endless, found.is_capped
        self.rows = np.array([milestone.row for milestone in milestones])
        self.end = _whole(self.rows[-1])
        self._passes = np.array([milestone.passes for milestone in milestones]).T

    def passes_before(self, rows: Any) -> NDArray[np.float64]:
        """With the sources along the first axis."""
        return np.array([np.interp(rows, self.rows, own) for own in self._passes])

    def row_after(self, source: int, passes: float) -> int | None:
        """Where the source has made that many, if it ever does."""
        own = self._passes[source]
        after = int(np.searchsorted(own, passes * (1 - 1e-9)))
        if after == len(own):
            return None
        return _whole(np.interp(passes, own[after - 1 : after + 1], self.rows[after - 1 : after + 1]))

    def row_after_last(self, source: int) -> int:
        own = self._passes[source]
        return _whole(self.rows[np.searchsorted(own, own[-1])])

    def rows_to_read(self, sources: Iterable[int]) -> int:
        """Until each of these sources has been read through, or is drawn no more."""
        return max(self.row_after(source, 1) or self.row_after_last(source) for source in sources)

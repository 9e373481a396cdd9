"""Goes through a run one lane at a time, since each lane takes the memory of a whole loader."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from ..loader.engine import Share
from ..loader.stepper import Stepper
from ..state.progress import make_position


def lane_steppers(start: Stepper, rows: Iterable[int]) -> Iterator[Stepper]:
    """For each row, a stepper at `start`'s position that gives that row's lane alone, a row a step."""
    count, position = start.plan.recipe.lanes, start.progress.position
    saved = position.lanes()
    start.close()
    for row in rows:
        lane = row % count
        stepper = start.fork(Share((row - position.row) % count, count, 1, False, keep_rows=True))
        alone = {lane: json.loads(saved.get(str(lane), "null"))}
        stepper.progress.position = make_position(start.plan.spec, position.row, 0, alone)
        yield stepper

"""The report that `Loader.stats()` gives."""

from __future__ import annotations

import json
from typing import Any

from .. import _core
from .plan import Plan


def report(plan: Plan, position: _core.Position) -> dict[str, Any]:
    counts: list[dict[str, int]] = json.loads(position.source_counts())
    totals = {key: sum(source[key] for source in counts) for key in counts[0] if key != "passes"}
    unit = plan.recipe.mix_by
    all_weights = sum(source.weight for source in plan.sources)
    return {
        "rows": position.row,
        "rows_filled": position.filler_rows,
        "rows_dropped": position.dropped_rows,
        **totals,
        "sources": {
            source.name: {
                "weight": source.weight / all_weights,
                "share": own[unit] / totals[unit] if totals[unit] else 0.0,
                **own,
            }
            for source, own in zip(plan.sources, counts, strict=True)
        },
    }

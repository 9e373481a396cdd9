"""The distribution of document lengths, in memory that does not grow with the number of documents."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_QUANTILES = {"p10": 0.1, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p90": 0.9, "p99": 0.99}
_MOST_PENDING = 1 << 20


class Lengths:
    """Keeps a count for each distinct length, so the quantiles are exact."""

    def __init__(self) -> None:
        self._values = self._counts = np.zeros(0, np.int64)
        self._pending: list[NDArray[np.int64]] = []
        self._pending_size = 0

    def add(self, lengths: NDArray[Any]) -> None:
        self._pending.append(lengths.astype(np.int64))
        self._pending_size += len(lengths) + 1
        if self._pending_size > _MOST_PENDING:
            self._merge()

    def _merge(self) -> None:
        every = np.concatenate([self._values, *self._pending])
        weights = np.concatenate([self._counts, np.ones(len(every) - len(self._counts), np.int64)])
        self._values, places = np.unique(every, return_inverse=True)
        self._counts = np.bincount(places, weights, len(self._values)).astype(np.int64)
        self._pending, self._pending_size = [], 0

    def summary(self, seq_len: int | None = None) -> dict[str, Any] | None:
        self._merge()
        values, counts = self._values, self._counts
        if not len(values):
            return None
        total = int(counts.sum())
        ranks = np.searchsorted(np.cumsum(counts), [share * total for share in _QUANTILES.values()])
        summary = {
            "documents": total,
            "mean": float(values @ counts / total),
            "min": int(values[0]),
            **dict(zip(_QUANTILES, values[ranks].tolist(), strict=True)),
            "max": int(values[-1]),
            "histogram": _histogram(values, counts),
        }
        if seq_len is not None:
            summary["over_seq_len"] = int(counts[values > seq_len].sum())
        return summary


def _histogram(values: NDArray[np.int64], counts: NDArray[np.int64]) -> list[dict[str, int]]:
    """Each bin ends at a power of two, as most values of seq_len do: 0-1, 2, 3-4, 5-8 and so on."""
    powers = np.frexp(np.maximum(values - 1, 0))[1]
    documents, tokens = np.bincount(powers, counts), np.bincount(powers, counts * values)
    return [
        {
            "min": 2 ** (power - 1) + 1 if power else 0,
            "max": 2**power,
            "documents": int(documents[power]),
            "tokens": int(tokens[power]),
        }
        for power in range(powers[0], powers[-1] + 1)
    ]

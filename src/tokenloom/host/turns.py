"""Which requests are served now and which wait, so that threads are few and no source starves another."""

from __future__ import annotations

import collections
import enum
from typing import Generic, TypeVar

T = TypeVar("T")

# Downloads at once, beside the one request that every source may have under way.
_DOWNLOADS = 16
# Threads that may be waiting on the network or on users' code.
_MOST_BLOCKED = 64


class Work(enum.Enum):
    COMPUTE = enum.auto()  # Needs only a core, so it soon ends.
    DOWNLOAD = enum.auto()
    RANGE = enum.auto()  # A few kilobytes of a store: all wait, so that many must be under way.
    USERS_CODE = enum.auto()  # May block for ever, and need not be thread-safe.


class Turns(Generic[T]):
    """The caller holds a lock."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._computing = 0
        self._blocked: collections.Counter[int] = collections.Counter()  # By source.
        self._to_compute: collections.deque[T] = collections.deque()
        self._to_block: list[tuple[Work, int, T]] = []

    def begin(self, work: Work, source: int, request: T) -> bool:
        """Whether to serve the request now. If not, a later `end` returns it."""
        if work is Work.COMPUTE:
            if self._computing >= self._cores:
                self._to_compute.append(request)
                return False
            self._computing += 1
        elif self._has_room(work, source, self._blocked.total()):
            self._blocked[source] += 1
        else:
            self._to_block.append((work, source, request))
            return False
        return True

    def end(self, work: Work, source: int) -> T | None:
        """Ends a turn, and returns the request that takes it over."""
        if work is Work.COMPUTE:
            if self._to_compute:
                return self._to_compute.popleft()
            self._computing -= 1
            return None
        self._blocked[source] -= 1
        total = self._blocked.total()
        # The source with the fewest requests under way goes first, and then the oldest request.
        ready = [
            (self._blocked[source], index)
            for index, (work, source, _) in enumerate(self._to_block)
            if self._has_room(work, source, total)
        ]
        if not ready:
            return None
        _, source, request = self._to_block.pop(min(ready)[1])
        self._blocked[source] += 1
        return request

    def _has_room(self, work: Work, source: int, blocked: int) -> bool:
        if self._blocked[source] == 0 or work is Work.RANGE:
            return blocked < _MOST_BLOCKED
        return work is Work.DOWNLOAD and blocked < _DOWNLOADS

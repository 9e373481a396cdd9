"""Python threads that serve the engine, and their safe end at exit and across a fork."""

from __future__ import annotations

import atexit
import collections
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from .errors import TokenloomError

# A thread stuck on the network is left behind after this long: it is outside the engine, so harmless.
_JOIN_SECONDS = 1.0
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


class Closable(Protocol):
    def close(self) -> None: ...


class Channel(Protocol):
    def take(self) -> Any: ...
    def fail(self, call: Any, message: str, /) -> None: ...
    def close(self) -> None: ...


_open: weakref.WeakSet[Closable] = weakref.WeakSet()


def close_at_exit(resource: Closable) -> None:
    """A daemon thread that is inside the engine when the interpreter ends would abort the process."""
    _open.add(resource)


@atexit.register
def _close_all() -> None:
    for resource in list(_open):
        resource.close()


os.register_at_fork(after_in_child=_open.clear)


def cause_of(message: str) -> BaseException | None:
    """The exception behind an error of the engine, if a service raised one. The bindings call this.

    The engine carries only the text of a failure, and may put a file's or a source's name around it.
    """
    services = [resource for resource in list(_open) if isinstance(resource, Service)]
    found = [failure for service in services for failure in list(service.failures) if failure[1] in message]
    return max(found, key=lambda failure: failure[0])[2] if found else None


def _cpu_quotas() -> Iterator[int]:
    """In whole cores, that of this process's control group and of each above it. Containers set them."""

    def words(*files: Path) -> list[str]:
        try:
            return [word for file in files for word in file.read_text(errors="replace").split()]
        except OSError:
            return []

    for line in words(_OWN_CGROUPS):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 of control groups names controllers, and has a tree and two files for the CPU's.
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        folder = Path(group.lstrip("/"))
        for above in (folder, *folder.parents):
            match words(*(_CGROUP_ROOT / controllers / above / name for name in names)):
                case [quota, period] if quota.isdecimal():
                    yield -(-int(quota) // int(period))


def usable_cores() -> int:
    """This process's share of the cores that it may run on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = min([cores, *_cpu_quotas()])
    neighbours = os.environ.get("LOCAL_WORLD_SIZE", "")
    return max(1, cores // max(1, int(neighbours))) if neighbours.isdecimal() else cores


class Service:
    """Answers a channel's calls. `handle` must answer each call or raise."""

    def __init__(self, channel: Channel, handle: Callable[[Any], None], threads: int = 1) -> None:
        self._channel = channel
        self._handle = handle
        self._pid = os.getpid()
        self._threads: list[threading.Thread] = []
        self.failures: collections.deque[tuple[float, str, BaseException]] = collections.deque(maxlen=64)
        close_at_exit(self)
        for _ in range(threads):
            self.add_thread()

    def add_thread(self) -> None:
        thread = threading.Thread(target=self._serve, args=(self._handle,), name="tokenloom", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _serve(self, handle: Callable[[Any], None]) -> None:
        while (call := self._channel.take()) is not None:
            self.answer(call, handle)

    def answer(self, call: Any, handle: Callable[[Any], None]) -> None:
        """Fails the call if `handle` raises, since the engine would wait for ever on an unanswered one."""
        try:
            handle(call)
        except BaseException as error:
            message = str(error)
            if not isinstance(error, TokenloomError):
                message = f"{type(error).__name__}: {message}"
            message = message.encode(errors="backslashreplace").decode()
            # Our own errors say it all. Any other comes from a user's code or a library.
            cause = error.__cause__ if isinstance(error, TokenloomError) else error
            if cause is not None:
                self.failures.append((time.monotonic(), message, cause))
            self._channel.fail(call, message)

    def close(self) -> None:
        """Cancels the engine's waiting calls and ends the threads. Does nothing in a forked child."""
        if os.getpid() != self._pid:
            return
        self._channel.close()
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(0.0, deadline - time.monotonic()))

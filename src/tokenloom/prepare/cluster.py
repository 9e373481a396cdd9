"""Runs a job's tasks on a Ray cluster. They meet in a shared file system; only counts come back."""

from __future__ import annotations

import collections
import contextlib
import functools
import logging
import os
import pickle
import site
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import RecipeError, TokenloomError
from .settings import Done, Report, Step, Task

_RETRIES = 10
_MAX_SUBMITTED = 4096
_WAIT_SECONDS = 0.05
_OBJECT_STORE_BYTES = 256 << 20  # It holds only the settings.


@functools.lru_cache(maxsize=1)
def _unpickle(pickled_step: bytes) -> Step[Any]:
    """A worker keeps its tokenizer, and the tokenizer its warm cache, from one task to the next."""
    step: Step[Any] = pickle.loads(pickled_step)
    return step


def _run_task(
    pickled_step: bytes, task: Any, threads: int, folder: str, environment: dict[str, str]
) -> Done | Exception:
    # Errors are returned, so that they reach the user as they are and Ray retries only lost workers.
    try:
        if not os.path.isdir(folder):
            raise RecipeError(
                f"the node {os.uname().nodename} cannot see {folder}. With --ray, the inputs and --out must "
                "lie at the same paths on every node. For a bucket, set TOKENLOOM_CACHE to a folder that "
                "they share."
            )
        os.environ.update(environment)
        return _unpickle(pickled_step).run([task], threads, lambda done: None)
    except (TokenloomError, OSError) as error:
        return error


def write_quiet_home(folder: str) -> dict[str, str]:
    """Returns the environment for starting a head node that contacts nobody.

    Even with its usage statistics off, a head asks the clouds' metadata services where it is, unless it
    finds a cluster configuration in the home folder.
    """
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    return {"HOME": folder, "PYTHONUSERBASE": site.getuserbase()}


class RayRunner:
    def __init__(self, address: str, threads: int | None, folder: str) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        is_own = address == "local"
        if is_own:
            # Keeps a cluster of our own on loopback. Ray reads it on import.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        try:
            import ray
        except ImportError:
            raise RecipeError("--ray needs Ray. Install it with: pip install 'tokenloom[ray]'") from None
        self._ray, self._threads, self._folder = ray, threads, folder
        # Our own workers start with another home, but need the user's for credentials.
        self._environment = {"HOME": os.path.expanduser("~")} if is_own else {}
        self._undo = contextlib.ExitStack()
        # Ray prints news of the cluster, and standard output is for the result alone.
        self._undo.enter_context(contextlib.redirect_stdout(sys.stderr))
        init = functools.partial(ray.init, logging_level=logging.ERROR, log_to_driver=False)
        try:
            if is_own:
                home = self._undo.enter_context(tempfile.TemporaryDirectory(prefix="tokenloom-"))
                os.environ.update(write_quiet_home(home))
                init(address="local", include_dashboard=False, object_store_memory=_OBJECT_STORE_BYTES)
            else:
                init(address=address)
        except (ConnectionError, ValueError, RuntimeError) as error:
            self._undo.close()
            raise RecipeError(f"--ray {address}: cannot reach the cluster: {error}") from None
        finally:
            os.environ.update(self._environment)

    def _threads_per_task(self, tasks: int) -> int:
        cpus = [int(node["Resources"].get("CPU", 0)) for node in self._ray.nodes() if node["Alive"]]
        cpus = [count for count in cpus if count]
        if not cpus:  # The workers are yet to join.
            return self._threads or 1
        if self._threads and self._threads > max(cpus):
            raise RecipeError(
                f"with --ray, --threads is per task, and no node has more than {max(cpus)} CPUs"
            )
        # No more than the smallest node has, so that any node can take over any task.
        return self._threads or max(1, min(sum(cpus) // tasks, *cpus))

    def run(self, step: Step[Task], tasks: Sequence[Task], report: Report) -> None:
        ray = self._ray
        threads = self._threads_per_task(len(tasks))
        remote = ray.remote(num_cpus=threads, max_retries=_RETRIES, scheduling_strategy="SPREAD")(_run_task)
        shared_step = ray.put(pickle.dumps(step))
        waiting = collections.deque(tasks)
        running: list[Any] = []
        total = Done(0, 0, 0)
        while waiting or running:
            while waiting and len(running) < _MAX_SUBMITTED:
                running.append(
                    remote.remote(shared_step, waiting.popleft(), threads, self._folder, self._environment)
                )
            finished, running = ray.wait(running, num_returns=len(running), timeout=_WAIT_SECONDS)
            for reference in finished:
                try:
                    done = ray.get(reference)
                except ray.exceptions.RayError as error:
                    raise TokenloomError(
                        f"a Ray task failed: {error}\nFinished shards are kept: run the same command again."
                    ) from None
                if isinstance(done, Exception):
                    raise done
                total = total.plus(done)
            report(total)

    def close(self) -> None:
        """Ends this job's tasks, and the cluster if it is our own."""
        self._ray.shutdown()
        self._undo.close()

"""Opens a plan's sources for the engine's long jobs, and follows those."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeVar

from .. import _core
from .._threads import usable_cores
from ..inputs import Services
from ..loader.engine import open_sources
from ..loader.plan import Plan
from ..state.progress import Progress

# Takes the name of a step, and the share of it that is done.
Report = Callable[[str, float], None]
Result_co = TypeVar("Result_co", covariant=True)


class Job(Protocol[Result_co]):
    def wait(self) -> bool: ...
    def progress(self) -> float: ...
    def take(self) -> Result_co: ...
    def cancel(self) -> None: ...
    def join(self) -> None: ...


class Session:
    def __init__(self, plan: Plan, report: Report) -> None:
        self.plan = plan
        self.threads = plan.recipe.threads or usable_cores()
        self.services = Services(
            lambda: plan.vocabulary.tokenizer, self.threads, plan.recipe.max_record_bytes
        )
        self._report = report

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.services.close()

    def open_sources(self) -> list[_core.Source]:
        """As at the start of the run, and giving each document's id."""
        joined = Progress.start(self.plan.spec, [0]).joined
        return open_sources(self.plan, joined, self.services, keep_rows=True)

    def options(self, sources: list[_core.Source]) -> _core.LoaderOptions:
        spec = self.plan.spec
        whole = spec.for_engine(dp_rank=0, dp_size=1, batch_size=1, threads=self.threads)
        return _core.loader_options(
            whole, sources, self.services.tokenizer if "fim" in spec.derived else None
        )

    def follow(self, job: Job[Result_co], step: str) -> Result_co:
        try:
            while not job.wait():
                self._report(step, min(1.0, job.progress()))
            return job.take()
        except BaseException:
            job.cancel()
            self.services.close()  # Its threads may be waiting for the host.
            raise
        finally:
            job.join()

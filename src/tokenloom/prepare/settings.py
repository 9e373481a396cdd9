"""What a job is asked to do, and how it reports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from ..recipe.source import Source
from ..recipe.templates import Template


class Settings(NamedTuple):
    inputs: list[Source]  # All with weights, or none; all with one field, `where` and `text`.
    out: str
    tokenizer: str | None = None
    tokenizer_options: dict[str, Any] | None = None  # The other keys of a tokenizer mapping.
    format: str = "store"
    max_record_bytes: int = 256 << 20
    on_error: str = "fail"
    shuffle: bool = False
    seed: int = 0
    mix_by: str = "tokens"
    stop: str = "all_exhausted"
    overwrite: bool = False
    threads: int | None = None
    ray: str | None = None  # An address, or "local" for a cluster of our own.
    template: Template | None = None  # For every input of records.
    warns_of_transformers: bool = False  # Where its AutoTokenizer gives other ids than the tokenizer's file.
    exclude: str | None = None  # A file of ids.
    dedup: bool = False

    @property
    def selection(self) -> dict[str, str]:
        """`where` and `text`, if they are given."""
        return {key: value for key in ("where", "text") if (value := getattr(self.inputs[0], key))}

    @property
    def weights(self) -> list[float] | None:
        return [source.weight for source in self.inputs if source.weight is not None] or None

    @property
    def field(self) -> str | None:
        return self.inputs[0].field


class Done(NamedTuple):
    """Work done so far. `weight` is in the unit of the tasks' weights."""

    weight: int
    documents: int
    tokens: int

    def plus(self, other: Done) -> Done:
        return Done(self.weight + other.weight, self.documents + other.documents, self.tokens + other.tokens)


Report = Callable[[Done], None]
# Hears the step's name, the share of it that is done, and the documents and tokens handled in this run.
Progress = Callable[[str, float, int, int], None]

Task = TypeVar("Task")
_AnyTask = TypeVar("_AnyTask", contravariant=True)


class Step(Protocol[_AnyTask]):
    """Picklable. Running a task again, anywhere, keeps what it has finished and gives the same files."""

    def run(self, tasks: Sequence[_AnyTask], threads: int, report: Report) -> Done: ...


class Runner(Protocol):
    def run(self, step: Step[Task], tasks: Sequence[Task], report: Report) -> None: ...
    def close(self) -> None: ...

"""A loader's arguments, checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import RecipeError
from .checks import Settings, check_choice, check_flag, parse_option, parse_settings, whole_number
from .layouts import LAYOUTS, Layout
from .objectives import OBJECTIVES, Causal, Objective
from .source import Source, parse_sources

# Offsets into a flattened batch are int32.
MOST_BATCH_TOKENS = 2**31 - 1
_MOST_LANES = 65536
_MOST_THREADS = 1024
_STOPS = ("each_once", "first_exhausted", "all_exhausted")


@dataclass(frozen=True, kw_only=True)
class Shuffle(Settings):
    """The window in which text is shuffled: per lane, shared among the sources. A store needs none."""

    documents: int = 10_000
    bytes: int = 128 << 20

    def __post_init__(self) -> None:
        self._set("documents", whole_number(self.documents, "shuffle's documents", most=2**40))
        self._set("bytes", whole_number(self.bytes, "shuffle's bytes", most=2**50))


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """Takes each setting in any spelling that a user may give, and holds it in the annotated one."""

    sources: tuple[Source, ...]
    seq_len: int
    tokenizer: Any = None
    batch_size: int = 1
    layout: Layout | None = None
    objective: Objective = Causal()  # noqa: RUF009 (it is frozen)
    next_token_targets: bool = False
    ignore_index: int = -100
    boundaries: bool = False
    source_ids: bool = False
    mix_by: str = "tokens"
    run_length: int = 1
    shuffle: Shuffle | Literal[False] = Shuffle()
    seed: int = 0
    epochs: int | None = 1
    stop: str | None = None
    max_rows: int | None = None
    drop_last: bool = False
    lanes: int = 1
    on_error: str = "fail"
    max_record_bytes: int = 256 << 20
    dp_rank: int | str | None = None
    dp_size: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        self._set("sources", parse_sources(self.sources))
        if self.layout is not None:
            self._set("layout", parse_option(self.layout, LAYOUTS, "layout"))
        self._set("objective", parse_option(self.objective, OBJECTIVES, "objective"))
        self._set("shuffle", _parse_shuffle(self.shuffle))
        for key in ("next_token_targets", "boundaries", "source_ids", "drop_last"):
            check_flag(getattr(self, key), key)
        check_choice(self.mix_by, ("tokens", "documents"), "mix_by")
        check_choice(self.on_error, ("fail", "skip"), "on_error")
        self._check_numbers()
        self._check_weights()

    def _check_numbers(self) -> None:
        for key in ("seq_len", "batch_size", "run_length"):
            self._set(key, whole_number(getattr(self, key), key, most=MOST_BATCH_TOKENS))
        self._set("lanes", whole_number(self.lanes, "lanes", most=_MOST_LANES))
        self._set("max_record_bytes", whole_number(self.max_record_bytes, "max_record_bytes"))
        self._set("seed", whole_number(self.seed, "seed", -(2**63), 2**64 - 1))
        self._set("ignore_index", whole_number(self.ignore_index, "ignore_index", -(2**31), 2**31 - 1))
        if self.epochs is not None:
            self._set("epochs", whole_number(self.epochs, "epochs (null for an endless run)"))
        if self.max_rows is not None:
            self._set("max_rows", whole_number(self.max_rows, "max_rows", least=0))
        if self.threads is not None:
            self._set("threads", whole_number(self.threads, "threads", most=_MOST_THREADS))
        if self.seq_len * self.batch_size > MOST_BATCH_TOKENS:
            raise RecipeError("a batch must hold fewer than 2^31 tokens: lower batch_size or seq_len")
        if self.lanes > 1 and self.epochs is not None:
            raise RecipeError(
                "several lanes need epochs: null, since a rank cannot know where other ranks' lanes end. "
                "Use max_rows for an end"
            )

    def _check_weights(self) -> None:
        if self.stop is not None:
            check_choice(self.stop, _STOPS, "stop")
        weights = [source.weight for source in self.sources]
        if not self.weighted:
            return
        if None in weights:
            raise RecipeError(
                f"source {weights.index(None) + 1} has no weight: give weights for all sources or for none"
            )
        if not any(weights):
            raise RecipeError("every weight is 0, which leaves no source")
        if self.stop is None and self.epochs is not None and len(weights) - weights.count(0) > 1:
            raise RecipeError(
                "weights with a finite number of epochs need `stop`, since the sources will not end "
                "together: each_once (every document once; the mix drifts as sources end), first_exhausted "
                "(the mix holds; some data is left unread) or all_exhausted (the mix holds; short sources "
                "repeat). Or set epochs: null for an endless run"
            )

    @property
    def weighted(self) -> bool:
        return any(source.weight is not None for source in self.sources)

    @property
    def effective_stop(self) -> str:
        """An endless weighted mix keeps its shares, so its sources do not wait for one another."""
        return self.stop or ("all_exhausted" if self.weighted and self.epochs is None else "each_once")


def _parse_shuffle(value: object) -> Shuffle | Literal[False]:
    if isinstance(value, bool):
        return Shuffle() if value else False
    if not isinstance(value, Mapping | Shuffle):
        raise RecipeError(
            f"shuffle must be true, false or a mapping such as {{documents: 10000}}, not {value!r}"
        )
    return parse_settings(value, Shuffle, "shuffle")

"""A loader's arguments, checked."""

# ruff: noqa: RUF009 (`key` makes a dataclass field)

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, Literal, TypeVar

from ..errors import RecipeError
from .checks import Settings, parse_settings, whole_number
from .keys import choice, flag, key, keys_of, number, option, optional
from .layouts import LAYOUTS, Layout
from .objectives import OBJECTIVES, Denoising, Objective
from .orders import ORDERS, Indexed, Order
from .source import Source, parse_sources, without_unweighted

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_BATCH_TOKENS = 2**27
_MOST_BATCH_ROWS = 2**20
_BYTES_PER_BATCH_TOKEN = 24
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
class Cache(Settings):
    """The disk space in which what was fetched of remote stores is kept. A machine's ranks share it."""

    path: Any = None  # A folder; by default TOKENLOOM_CACHE.
    bytes: int = 10**10

    def __post_init__(self) -> None:
        if self.path is not None:
            path = os.fspath(self.path) if isinstance(self.path, os.PathLike) else self.path
            if not isinstance(path, str) or not path or "://" in path or "\0" in path:
                raise RecipeError(f"the cache's path must be a local folder, not {self.path!r}")
            self._set("path", os.path.abspath(os.path.expanduser(path)))
        self._set("bytes", whole_number(self.bytes, "the cache's bytes", least=0, most=2**43))


def _parse_shuffle(value: object, name: str) -> Shuffle | Literal[False]:
    if isinstance(value, bool):
        return Shuffle() if value else False
    if not isinstance(value, Mapping | Shuffle):
        raise RecipeError(
            f"shuffle must be true, false or a mapping such as {{documents: 10000}}, not {value!r}"
        )
    return parse_settings(value, Shuffle, name)


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """Takes each key in any spelling that a user may give, and holds it in the annotated one.

    A line here is all that a key needs to reach `tl.Loader`'s signature, the Spec, states and the engine.
    """

    sources: tuple[Source, ...] = key("given", MISSING, lambda value, _: parse_sources(value))
    tokenizer: Any = key("given", None)
    seq_len: int = key("order", MISSING, number())
    batch_size: int = key("runtime", 1, number())
    layout: Layout | None = key("order", None, optional(option(LAYOUTS)))
    objective: Objective = key("order", "causal", option(OBJECTIVES))
    next_token_targets: bool = key("order", False, flag)
    ignore_index: int = key("presentation", -100, number(-(2**31), 2**31 - 1))
    boundaries: bool = key("order", False, flag)
    pad_documents_to: int | None = key("order", None, optional(number()))
    max_segments: int | None = key("order", None, optional(number()))
    source_ids: bool = key("presentation", False, flag)
    mix_by: str = key("order", "tokens", choice("tokens", "documents"), for_records=True)
    run_length: int = key("order", 1, number(most=2**31 - 1), for_records=True)
    shuffle: Shuffle | Literal[False] = key("fixed", True, _parse_shuffle, for_records=True)
    seed: int = key("fixed", 0, number(-(2**63), 2**64 - 1), for_records=True)
    epochs: int | None = key(
        "order", 1, optional(number(note=" (null for an endless run)")), for_records=True
    )
    stop: str | None = key("order", None, optional(choice(*_STOPS)), for_records=True)
    max_rows: int | None = key("runtime", None, optional(number(least=0)), for_records=True)
    drop_last: bool = key("runtime", False, flag, for_records=True)
    lanes: int = key("fixed", 1, number(most=65536), for_records=True)
    on_error: str = key("runtime", "fail", choice("fail", "skip"), for_records=True)
    max_record_bytes: int = key("runtime", 256 << 20, number(), for_records=True)
    dp_rank: int | str | None = key("runtime", None, for_records=True)
    dp_size: int | None = key("runtime", None, for_records=True)
    threads: int | None = key("runtime", None, optional(number(most=1024)), for_records=True)
    cache: Cache | None = key(
        "runtime", None, optional(lambda value, name: parse_settings(value, Cache, name))
    )
    order: Order = key("fixed", "streaming", option(ORDERS), for_records=True)

    def __post_init__(self) -> None:
        for name, declared in KEYS.items():
            self._set(name, declared.parse(getattr(self, name), name))
        self._check_batch_size()
        self._check_weights()
        if self.is_indexed and self.lanes > 1:
            raise RecipeError(
                "the indexed order has no lanes, since a rank reads only its own rows: remove lanes"
            )
        if self.lanes > 1 and self.epochs is not None:
            raise RecipeError(
                "several lanes need epochs: null, since a rank cannot know where other ranks' lanes end. "
                "Use max_rows for an end"
            )

    def _check_batch_size(self) -> None:
        width, keys = self.seq_len, "batch_size or seq_len"
        if isinstance(self.objective, Denoising):
            width, keys = width + (self.objective.targets_len or width), "batch_size, seq_len or targets_len"
        tokens = width * self.batch_size
        if tokens > _MOST_BATCH_TOKENS or self.batch_size > _MOST_BATCH_ROWS:
            raise RecipeError(
                f"a batch of {self.batch_size:,} rows and {tokens:,} tokens would take "
                f"{tokens * _BYTES_PER_BATCH_TOKEN / 2**30:,.1f} GiB, and the limits are "
                f"{_MOST_BATCH_ROWS:,} rows and {_MOST_BATCH_TOKENS:,} tokens: lower {keys}. batch_size "
                "counts one rank's rows"
            )

    def _check_weights(self) -> None:
        several = len(without_unweighted(self.sources)) > 1
        if several and self.weighted and self.stop is None and self.epochs is not None:
            raise RecipeError(
                "weights with a finite number of epochs need `stop`, since the sources will not end "
                "together: each_once (every document once; the mix drifts as sources end), first_exhausted "
                "(the mix holds; some data is left unread) or all_exhausted (the mix holds; short sources "
                "repeat). Or set epochs: null for an endless run"
            )

    @property
    def is_indexed(self) -> bool:
        return isinstance(self.order, Indexed)

    @property
    def share_unit(self) -> str:
        return "rows" if self.is_indexed else self.mix_by

    @property
    def weighted(self) -> bool:
        return any(source.weight is not None for source in self.sources)

    @property
    def effective_stop(self) -> str:
        """An endless weighted mix keeps its shares, so its sources do not wait for one another."""
        return self.stop or ("all_exhausted" if self.weighted and self.epochs is None else "each_once")


KEYS = keys_of(Recipe)


def make_recipe(sources: Any, tokenizer: Any, seq_len: Any, keys: Mapping[str, Any]) -> Recipe:
    """From the arguments of a loader, whose first three may be given by position."""
    first = {"sources": sources, "tokenizer": tokenizer, "seq_len": seq_len}
    given = {name: value for name, value in first.items() if value is not None}
    return parse_settings({**given, **keys}, Recipe, "the recipe")


def show_keys(function: Function) -> Function:
    """Lists the recipe's keys in the signature of a function that takes them as `**keys`, for help()."""
    *own, rest = inspect.signature(function).parameters.values()
    named = {parameter.name for parameter in own}
    keys = [
        inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type
        )
        for field in fields(Recipe)
        if field.name not in named
    ]
    function.__signature__ = inspect.Signature([*own, *keys, rest])  # type: ignore[attr-defined]
    return function

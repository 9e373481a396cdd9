"""A loader's arguments, checked."""

# ruff: noqa: RUF009 (`key` makes a dataclass field)

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, Literal, TypeVar

from ..errors import RecipeError
from .checks import Settings, parse_settings, token_count, whole_number
from .keys import choice, flag, key, keys_of, location, names, number, option, optional
from .layouts import LAYOUTS, Layout
from .mixture import Phase, all_capped, check_mixes, parse_mix, parse_phases, row_limit
from .objectives import OBJECTIVES, Denoising, Objective, Seq2Seq
from .orders import ORDERS, Indexed, Order
from .source import Source, parse_sources, without_unweighted

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_BATCH_TOKENS = 2**27
_MOST_BATCH_ROWS = 2**20
_BYTES_PER_BATCH_TOKEN = 24
_STOPS = ("each_once", "first_exhausted", "all_exhausted")


class _UsualEpochs(int):
    """Marks the `epochs` that the user did not ask for, which gives way to a mix or to caps."""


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
    document_ids: bool = key("presentation", False, flag)
    exclude: str | None = key("runtime", None, optional(location), for_records=True)
    mix: Mapping[str, float] | None = key("given", None, optional(parse_mix), for_records=True)
    phases: tuple[Phase, ...] | None = key("given", None, optional(parse_phases))
    keep: tuple[str, ...] | None = key("presentation", None, optional(names))
    mix_by: str = key("order", "tokens", choice("tokens", "documents"), for_records=True)
    run_length: int = key("order", 1, number(most=2**31 - 1), for_records=True)
    shuffle: Shuffle | Literal[False] = key("fixed", True, _parse_shuffle, for_records=True)
    seed: int = key("fixed", 0, number(-(2**63), 2**64 - 1), for_records=True)
    epochs: int | None = key(
        "order", _UsualEpochs(1), optional(number(note=" (null for an endless run)")), for_records=True
    )
    stop: str | None = key("order", None, optional(choice(*_STOPS)), for_records=True)
    max_rows: int | None = key("runtime", None, optional(number(least=0)), for_records=True)
    max_tokens: int | None = key("runtime", None, optional(lambda value, name: token_count(value, name, 0)))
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
        asked_for_epochs = self.epochs is not None and not isinstance(self.epochs, _UsualEpochs)
        for name, declared in KEYS.items():
            self._set(name, declared.parse(getattr(self, name), name))
        self._check_batch_size()
        if self.has_mixture:
            self._settle_epochs(asked_for_epochs)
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
        if self.lanes > 1 and self.may_run_out:
            raise RecipeError(
                "every source in a mix has max_epochs, and with several lanes a rank cannot know where other "
                "ranks' lanes end. Leave one source without max_epochs, and use max_tokens for an end; or "
                "use one lane, or order: indexed"
            )

    def _check_batch_size(self) -> None:
        width, keys = self.seq_len, "batch_size or seq_len"
        if isinstance(self.objective, Denoising | Seq2Seq):
            width, keys = width + (self.objective.targets_len or width), "batch_size, seq_len or targets_len"
        tokens = width * self.batch_size
        if tokens > _MOST_BATCH_TOKENS or self.batch_size > _MOST_BATCH_ROWS:
            raise RecipeError(
                f"a batch of {self.batch_size:,} rows and {tokens:,} tokens would take "
                f"{tokens * _BYTES_PER_BATCH_TOKEN / 2**30:,.1f} GiB, and the limits are "
                f"{_MOST_BATCH_ROWS:,} rows and {_MOST_BATCH_TOKENS:,} tokens: lower {keys}. batch_size "
                "counts one rank's rows"
            )

    def _settle_epochs(self, asked_for: bool) -> None:
        key = "phases" if self.phases else "mix" if self.mix else "max_epochs"
        if asked_for or self.stop:
            raise RecipeError(
                f"{'epochs' if asked_for else 'stop'} cannot be used with {key}: remove it. To end the run, "
                "set max_tokens, the last phase's until, or every source's max_epochs"
            )
        is_open = not self.all_phases and self.epochs is not None and self.row_limit is None
        self._set("epochs", None)
        if is_open and not self.may_run_out:
            raise RecipeError(
                "only some sources have max_epochs, so nothing ends the run: give it to the others too, set "
                "max_tokens, or set epochs: null for an endless run"
            )

    def _check_weights(self) -> None:
        if self.mix and self.phases:
            raise RecipeError("phases take the place of mix: give one of them, and set the other to null")
        if self.all_phases:
            names = [f"phase {number + 1}'s mix" for number in range(len(self.phases or ()))] or ["mix"]
            mixes = {name: phase.mix or {} for name, phase in zip(names, self.all_phases, strict=True)}
            return check_mixes(self.sources, mixes)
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
    def all_phases(self) -> tuple[Phase, ...]:
        """A `mix` is one endless phase."""
        return self.phases or ((Phase(None, self.mix),) if self.mix else ())

    @property
    def has_mixture(self) -> bool:
        """Whether `mix`, `phases` or `max_epochs` take the place of `epochs` and `stop`."""
        return bool(self.mix or self.phases) or any(source.max_epochs for source in self.sources)

    @property
    def row_limit(self) -> int | None:
        """Where max_rows, max_tokens or the last phase ends a run whose seq_len has never changed."""
        last_until: Any = self.phases[-1].until if self.phases else None
        return row_limit(self.max_rows, (self.max_tokens, last_until), self.seq_len)

    @property
    def may_run_out(self) -> bool:
        """Whether the data may end the run, so that only going through it tells where."""
        return self.epochs is not None or any(all_capped(self.sources, self.all_phases))

    @property
    def is_endless(self) -> bool:
        has_end = self.epochs is not None or self.row_limit is not None
        return not (has_end or all_capped(self.sources, self.all_phases)[-1])

    @property
    def keys_that_end(self) -> str:
        """For advice on an endless run."""
        return "max_tokens or max_rows" if self.has_mixture else "epochs or max_rows"

    @property
    def share_unit(self) -> str:
        return "rows" if self.is_indexed else self.mix_by

    @property
    def weighted(self) -> bool:
        return bool(self.mix or self.phases) or any(source.weight is not None for source in self.sources)

    @property
    def effective_stop(self) -> str:
        """An endless weighted mix keeps its shares, so its sources do not wait for one another."""
        keeps_shares = self.has_mixture or (self.weighted and self.epochs is None)
        return self.stop or ("all_exhausted" if keeps_shares else "each_once")


KEYS = keys_of(Recipe)


def make_recipe(sources: Any, tokenizer: Any, seq_len: Any, keys: Mapping[str, Any]) -> Recipe:
    """From the arguments of a loader, whose first three may be given by position."""
    first = {"sources": sources, "tokenizer": tokenizer, "seq_len": seq_len}
    given = {name: value for name, value in first.items() if value is not None}
    _check_not_of_an_option(keys)
    return parse_settings({**given, **keys}, Recipe, "the recipe")


def _check_not_of_an_option(keys: Mapping[str, Any]) -> None:
    """Other libraries take `group_by_length` and the like at the top, where the nearest key would mislead."""
    own = {field.name for field in fields(Recipe)}
    for option_name, kinds in (("layout", LAYOUTS), ("objective", OBJECTIVES)):
        for name in (name for name in keys if name not in own):
            if owners := [cls.kind for cls in kinds if name in {field.name for field in fields(cls)}]:
                raise RecipeError(
                    f"unknown key {name!r} in the recipe: it belongs in "
                    f"`{option_name}: {{kind: {' or '.join(owners)}, {name}: ...}}`"
                )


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

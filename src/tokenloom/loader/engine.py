"""One run of the engine: its threads, and the Python threads that serve it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .. import _core
from .._cache import cache_folder
from .._log import logger, printable, warn
from .._threads import close_at_exit, usable_cores
from ..host import CacheLimits
from ..inputs import Services
from ..recipe.layouts import BestFit
from ..recipe.recipe import Recipe
from ..recipe.templates import Tokens
from ..state.progress import Joined, Progress
from ..store.manifest import WITHOUT_BOS, WITHOUT_EOS
from .plan import Plan, PlannedSource

_Kind = _core.NoticeKind
_WARNINGS = (
    _Kind.special_text,
    _Kind.no_documents,
    _Kind.narrow_window,
    _Kind.template,
    _Kind.restart,
    _Kind.many_too_long,
)
# A model is served with the same omissions, so they are counted and logged, like dropped documents.
_OMISSION = ": the chat template leaves out "


@dataclass(frozen=True)
class Share:
    """Which rows of the sequence an engine delivers."""

    rank: int
    ranks: int
    batch_size: int
    drop_last: bool
    keep_rows: bool = False


class Engine:
    """Starts at once, and waits until the position has been checked against the data."""

    def __init__(self, plan: Plan, share: Share, start: Progress, told: set[object]) -> None:
        threads = plan.recipe.threads or usable_cores()
        self._pid = os.getpid()
        self._services = services = Services(
            lambda: plan.vocabulary.tokenizer, threads, plan.recipe.max_record_bytes
        )
        self._told = told
        self._loader: _core.Loader | None = None
        close_at_exit(self)
        try:
            spec = plan.spec.for_engine(
                start.token_offset,
                dp_rank=share.rank,
                dp_size=share.ranks,
                batch_size=share.batch_size,
                drop_last=share.drop_last,
                keep_rows=share.keep_rows,
                threads=threads,
            )
            sources = open_sources(plan, start.joined, services, share.keep_rows)
            tokenizer = services.tokenizer if "fim" in plan.spec.derived else None
            self.core = self._loader = _core.Loader(spec, sources, tokenizer, start.position, start.round)
            self.first_position = self.next().position
        except BaseException:
            self.close()
            raise

    @property
    def inherited(self) -> bool:
        """A forked child has the object, and none of its threads."""
        return os.getpid() != self._pid

    def next(self) -> _core.Step:
        step = self.core.next()
        for kind, message in step.notices():
            topic = _topic(kind, message)
            if topic in self._told:
                continue
            self._told.add(topic)
            if kind in _WARNINGS and _OMISSION not in message:
                warn(message)
            else:
                logger.warning("%s", printable(message))
        return step

    def close(self) -> None:
        if self.inherited:
            return
        self._services.close()
        if self._loader:
            self._loader.stop()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # By then the exit hook has closed it, and the modules that `close` uses may be gone.
        if not is_finalizing():
            self.close()


def _topic(kind: _core.NoticeKind, message: str) -> object:
    """Every lane gives its own notices, and those on one topic are told once."""
    if kind in (_Kind.special_text, _Kind.narrow_window):
        return kind
    if kind == _Kind.many_too_long:
        return kind, message.rpartition("': ")[0]
    if kind == _Kind.first_repeat:
        return message.partition("source ")[2]
    return message.partition(": ")[2] if kind == _Kind.template else message


def _tables_folder() -> str | None:
    """Without one, the indexed order goes through an index anew in each run."""
    try:
        os.makedirs(folder := os.path.join(cache_folder(), "tables"), exist_ok=True)
    except OSError:
        return None
    return folder


def _cache_limits(recipe: Recipe) -> CacheLimits:
    """The ids of a row stay in memory from when it is planned until its batch is filled."""
    rows_under_way = 64 + 4 * recipe.batch_size
    memory_bytes = CacheLimits().memory_bytes + 4 * recipe.seq_len * rows_under_way
    if recipe.cache is None:
        return CacheLimits(memory_bytes)
    return CacheLimits(memory_bytes, recipe.cache.path or str(cache_folder()), recipe.cache.bytes)


def open_sources(
    plan: Plan, joined: Sequence[Joined], services: Services, keep_rows: bool = False
) -> list[_core.Source]:
    return [
        _open_source(planned, own, plan, services, keep_rows)
        for planned, own in zip(plan.sources, joined, strict=True)
    ]


def _open_source(
    planned: PlannedSource, joined: Joined, plan: Plan, services: Services, keep_rows: bool
) -> _core.Source:
    source = _core.Source()
    source.name, source.weight = printable(planned.name), planned.weight
    source.key, source.dealt_by_count = joined.key, joined.dealt_by_count
    if plan.excluded:
        source.exclude(plan.excluded)
    if planned.documents:
        documents = planned.documents.open(services.host, _cache_limits(plan.recipe))
        source.read_documents(documents, planned.holdout)
        source.holds_out_by_prompt = planned.holdout_by == "prompt"
        source.has_empty = planned.documents.has_empty
        has_table = (
            source.has_empty
            or planned.source.holdout
            or planned.documents.template_kinds
            or isinstance(plan.layout, BestFit)
        )
        if plan.recipe.is_indexed and has_table and (folder := _tables_folder()):
            source.keep_tables_at(os.fsencode(os.path.join(folder, planned.documents.fingerprint)))
        if planned.documents.holds_eos:
            source.held_eos = plan.vocabulary.eos
        else:
            kinds = planned.documents.template_kinds
            if not kinds or not kinds <= WITHOUT_BOS:
                source.bos = plan.vocabulary.bos
            if not kinds or not kinds <= WITHOUT_EOS:
                source.eos = plan.vocabulary.eos
            source.may_spell_marks = not kinds and planned.documents.special_text == "match"
            source.is_masked = bool(kinds)
            source.marks_vary = len(kinds) > 1 or Tokens.kind in kinds
    elif planned.encoding:
        needs_ids = keep_rows or plan.recipe.document_ids or bool(plan.excluded)
        source.read_records(*planned.open(planned.encoding, services, needs_ids))
        source.bos, source.eos = planned.encoding.bos, planned.encoding.eos
        source.keep_records = keep_rows and planned.encoding.trace is not None
    else:
        source.read_records(*planned.open_untokenized(services, bool(plan.excluded)))
        source.keep_records = True
    if joined.history:
        source.follow_history(joined.history.for_engine(len(planned.listing.splits)))
    return source

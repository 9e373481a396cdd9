"""One run of the engine: its threads, and the Python threads that serve it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from .. import _core
from .._log import logger, printable, warn
from .._threads import close_at_exit, usable_cores
from ..host import Host
from ..recipe.source import Holdout
from ..templates import TEXT_FIELDS
from ..tokenizer import details
from .plan import Plan, PlannedSource


@dataclass(frozen=True)
class Share:
    """Which rows of the sequence an engine delivers."""

    rank: int
    ranks: int
    batch_size: int
    drop_last: bool
    keep_rows: bool = False


@dataclass(frozen=True)
class Place:
    """Where an engine starts."""

    position: _core.Position
    round: int
    keys: Sequence[int]  # Each source's random key.


class Engine:
    """Starts at once, and waits until the position has been checked against the data."""

    def __init__(self, plan: Plan, share: Share, place: Place) -> None:
        self._pid = os.getpid()
        self._services = ExitStack()
        self._told: set[object] = set()
        self._loader: _core.Loader | None = None
        close_at_exit(self)
        try:
            self.core = self._loader = _core.Loader(
                _options(plan, share, place, self._services), place.position
            )
            self.first_position = self.core.next().position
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
            # Each lane gives its own notices, and each source its first special text.
            topic = kind if kind == _core.NoticeKind.special_text else message
            if topic in self._told:
                continue
            self._told.add(topic)
            if kind in (_core.NoticeKind.special_text, _core.NoticeKind.no_documents):
                warn(message)
            else:
                logger.warning("%s", printable(message))
        return step

    def close(self) -> None:
        if self.inherited:
            return
        # Closing the services first frees the engine's threads that wait on them.
        self._services.close()
        if self._loader:
            self._loader.stop()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # By then the exit hook has closed it, and the modules that `close` uses may be gone.
        if not is_finalizing():
            self.close()


def _options(plan: Plan, share: Share, place: Place, services: ExitStack) -> _core.LoaderOptions:
    recipe = plan.recipe
    options = _core.LoaderOptions()
    options.threads = threads = recipe.threads or usable_cores()
    options.max_rows, options.round = recipe.max_rows, place.round
    options.rank, options.ranks = share.rank, share.ranks
    options.batch_size, options.drop_last, options.keep_rows = (
        share.batch_size,
        share.drop_last,
        share.keep_rows,
    )
    options.set_format(plan.rows.format if plan.tokenize else _core.record_rows())

    mix = options.mix
    mix.seed = recipe.seed % 2**64
    mix.shuffle = bool(recipe.shuffle)
    if recipe.shuffle:
        mix.set_window(recipe.shuffle.documents, recipe.shuffle.bytes)
    mix.stop = _core.Stop[recipe.effective_stop]
    mix.in_turn = not recipe.weighted and not recipe.shuffle and recipe.effective_stop == "each_once"
    mix.by_documents = recipe.mix_by == "documents"
    mix.run_length, mix.epochs, mix.lanes = recipe.run_length, recipe.epochs, recipe.lanes
    mix.skip_bad_records = recipe.on_error == "skip"
    if plan.tokenize and plan.rows.open_transform:
        mix.set_transform(plan.rows.open_transform(services))

    tokenizer = None
    if any(source.encoding for source in plan.sources):
        opened = details(plan.vocabulary.tokenizer).open(threads)
        services.callback(opened.close)
        tokenizer = opened.core
    host = Host(threads)
    services.callback(host.close)
    sources = [_open_source(source, plan, tokenizer, host, services) for source in plan.sources]
    for source, key in zip(sources, place.keys, strict=True):
        source.key = key
    options.sources = sources
    return options


def _open_source(
    planned: PlannedSource, plan: Plan, tokenizer: _core.Tokenizer | None, host: Host, services: ExitStack
) -> _core.Source:
    source = _core.Source()
    source.name, source.weight = printable(planned.name), planned.weight
    part = planned.source.holdout
    holdout = _core.Holdout(
        *((part.fraction, part.part == "validation") if isinstance(part, Holdout) else (0, False))
    )
    if planned.documents:
        source.read_documents(planned.documents.core, holdout)
        if planned.documents.holds_eos:
            source.held_eos = plan.vocabulary.eos
        else:
            source.bos, source.eos = plan.vocabulary.bos, plan.vocabulary.eos
        return source

    encoding = planned.encoding
    if encoding and tokenizer:
        encoder = encoding.open(tokenizer, holdout, services)
        source.bos, source.eos = encoding.bos, encoding.eos
    else:
        field = planned.source.field
        encoder = _core.record_checker([field] if field else TEXT_FIELDS if part else [], holdout)
        source.keep_records = True
    fields = encoding.fields if encoding else None
    source.read_records(host.open(planned.listing, fields, plan.recipe.max_record_bytes), encoder)
    return source

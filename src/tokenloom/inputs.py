"""A listed source, and its way from records to documents. The loader and `tokenize` share both."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TypeVar

from . import _core
from .catalog import Listing, resolve
from .errors import RecipeError
from .first_records import check_implicit_prompt, check_named_fields, fields_to_read, has_field
from .host import Host
from .recipe.checks import parse_option
from .recipe.source import Holdout, Source
from .recipe.templates import TEMPLATES, Chat, Completion, Instruction, Preference, Template, Text
from .selection import Selection
from .store import Documents, open_documents
from .templates import TEXT_FIELDS, Encoding, NamedField, named_fields, plan_encoding
from .tokenizer import Tokenizer, details

InputType = TypeVar("InputType", bound="Input")

_WITH_PROMPT = frozenset({Chat.kind, Completion.kind, Instruction.kind, Preference.kind})


@dataclasses.dataclass
class Input:
    source: Source
    name: str
    listing: Listing
    template: Template
    documents: Documents | None = None  # If it is tokenized already.

    def __post_init__(self) -> None:
        template = self.template
        # Whether batches have margins is settled before the first, so that all have the same keys.
        if (
            isinstance(template, Preference)
            and template.is_paired
            and not template.margin_field
            and not self.documents
            and has_field(self.listing, "margin")
        ):
            self.template = dataclasses.replace(template, margin_field="margin")
        self.selection = Selection(self.source, self.name, self.listing, self.template)

    @classmethod
    def of(
        cls: type[InputType], source: Source, name: str, listing: Listing, shuffled: bool = False
    ) -> InputType:
        """`shuffled` says that its documents will be read in random order."""
        documents = (
            None if listing.kind == "records" else open_documents(listing, source.dtype, shuffled=shuffled)
        )
        template = parse_option(
            source.template or ("tokens" if listing.holds_ids and not source.text else "text"),
            TEMPLATES,
            "template",
        )
        if documents and (source.field or template != Text()):
            raise RecipeError(f"source {name!r} is already tokenized, so it takes no field or template")
        made = cls(source, name, listing, template, documents)
        if documents and (by := made.holdout_by):
            kinds = documents.template_kinds
            if by != "prompt" or not kinds or not kinds <= _WITH_PROMPT:
                raise RecipeError(
                    f"source {name!r} is already tokenized and has no fields, so its holdout cannot go by "
                    f"{by!r}: read its records instead. A store of chat, completion, instruction or "
                    "preference records takes `by: prompt`"
                )
        return made

    @property
    def stored_bytes(self) -> int:
        return (self.documents or self.listing).stored_bytes

    @property
    def holdout(self) -> _core.Holdout:
        part = self.source.holdout
        return _core.Holdout(
            *((part.fraction, part.part == "validation") if isinstance(part, Holdout) else (0, False))
        )

    @property
    def holdout_by(self) -> str | None:
        return self.source.holdout.by if isinstance(self.source.holdout, Holdout) else None

    @property
    def _holdout_field(self) -> str | None:
        """For a template that has no prompt, `by: prompt` names a field like any other."""
        has_prompt = self.template.kind in _WITH_PROMPT
        return None if self.holdout_by == "prompt" and has_prompt else self.holdout_by

    def plan_encoding(
        self,
        tokenizer: Tokenizer,
        crop_chars: int = 0,
        ignore_index: int = -100,
        hashed: bool = False,
        boundaries: bool = False,
        keep: Sequence[str] = (),
        apart: bool = False,
    ) -> Encoding:
        """`hashed` asks for each text's hash, which a store keeps."""
        by_prompt, field = self.holdout_by == "prompt", self._holdout_field
        encoding = plan_encoding(
            self.template,
            self.source.field,
            tokenizer,
            crop_chars,
            ignore_index,
            hashed,
            boundaries,
            by_prompt,
            apart,
        )
        further = [NamedField(field, "the holdout's `by`", True)] if field else []
        further += [NamedField(name, "keep", True) for name in keep]
        check_named_fields(self.name, self.listing, self.selection.named_fields)
        check_named_fields(self.name, self.listing, named_fields(self.template) + further)
        if isinstance(self.template, Preference):
            check_implicit_prompt(self.name, self.listing, self.template)
        fields = fields_to_read(self.listing, encoding) + [[named.name] for named in further]
        return dataclasses.replace(encoding, fields=fields, keep=tuple(keep))

    def encoders_holdout(self, hashed: bool) -> _core.Holdout:
        """An encoder hashes its texts only for a holdout, so `hashed` gives it one that keeps everything."""
        part = self.source.holdout
        if isinstance(part, Holdout) and not self._holdout_field and (part.fraction or part.part != "train"):
            return self.holdout
        return _core.Holdout(hashed, hashed)

    def open(
        self, encoding: Encoding, services: Services, hashed: bool = False
    ) -> tuple[_core.RecordInput, _core.RecordEncoder]:
        """`hashed` gives each document its id, by which a store can also be parted."""
        field = self._holdout_field
        encoder = encoding.open(services.tokenizer, self.encoders_holdout(hashed), services.stack)
        if field:
            encoder = _core.hold_out_by_field(encoder, field, self.holdout)
        if encoding.keep:
            encoder = _core.keep_fields(encoder, list(encoding.keep))
        return self._open_selected(encoding.fields, encoder, services)

    def open_untokenized(
        self, services: Services, hashed: bool
    ) -> tuple[_core.RecordInput, _core.RecordEncoder]:
        """For `tl.records`: whole records, which are only checked."""
        by, field = self.holdout_by, self.source.field
        needs_text = hashed or (not by and (field or self.source.holdout))
        holdout = _core.Holdout(0, False) if by else self.holdout
        checker = _core.record_checker(
            ([field] if field else TEXT_FIELDS) if needs_text else [], holdout, hashed
        )
        if by:
            checker = _core.hold_out_by_field(checker, by, self.holdout)
        return self._open_selected(None, checker, services)

    def _open_selected(
        self, fields: list[list[str]] | None, encoder: _core.RecordEncoder, services: Services
    ) -> tuple[_core.RecordInput, _core.RecordEncoder]:
        open_records = functools.partial(
            services.host.open, self.listing, max_record_bytes=services.max_record_bytes
        )
        return self.selection.open(open_records, fields, encoder)


class Services:
    """The Python threads that serve one run of the engine, for all its inputs."""

    def __init__(self, load_tokenizer: Callable[[], Tokenizer], threads: int, max_record_bytes: int) -> None:
        self._load_tokenizer = load_tokenizer
        self._threads = threads
        self.max_record_bytes = max_record_bytes
        self.stack = ExitStack()

    @functools.cached_property
    def host(self) -> Host:
        return self.stack.enter_context(closing(Host(self._threads)))

    @functools.cached_property
    def tokenizer(self) -> _core.Tokenizer:
        return self.stack.enter_context(closing(details(self._load_tokenizer()).open(self._threads))).core

    def close(self) -> None:
        """Cancels the engine's calls that wait for them, so do this before waiting for its threads."""
        self.stack.close()


def list_files(source: Source, revision: str | None = None) -> Listing:
    """`revision` applies if the source names none."""
    return resolve(
        source.path,
        format=source.format,
        config=source.config,
        split=source.split,
        data_dir=source.data_dir,
        revision=source.revision or revision,
    )

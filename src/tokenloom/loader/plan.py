"""A recipe with its files listed and its tokenizer loaded: all that is settled before any record is read."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._log import warn
from ..catalog import Listing, resolve
from ..errors import RecipeError
from ..recipe.checks import Option, parse_option, plain
from ..recipe.layouts import Crop
from ..recipe.recipe import Recipe
from ..recipe.source import Source, source_names
from ..recipe.templates import TEMPLATES, Chat, Template, Text, Tokens, is_jinja
from ..store.documents import Documents, export_tokenizers, open_documents
from ..templates import Encoding, plan_encoding
from .rows import SourceRole, choose_layout, plan_rows
from .vocabulary import Vocabulary

_COSTLY_DECODING_BYTES = 256 << 20


@dataclasses.dataclass
class PlannedSource:
    source: Source
    name: str
    number: int  # Its place in the recipe, counting sources of weight 0.
    listing: Listing
    documents: Documents | None  # For a store.
    template: Template
    weight: float = 1.0
    encoding: Encoding | None = None  # For records that are tokenized.

    @property
    def stored_bytes(self) -> int:
        return (self.documents or self.listing).stored_bytes

    @property
    def role(self) -> SourceRole:
        # Ids that name no template, as `preprocess` saves them, are text documents.
        is_text = self.source.template is None or isinstance(self.template, Text)
        return SourceRole(self.name, self.number, is_text, is_text or isinstance(self.template, Tokens))

    def identity(self) -> dict[str, Any]:
        """What decides its documents, whatever their place on disk."""
        settings = {
            "data": (self.documents or self.listing).fingerprint,
            "field": self.source.field,
            "template": None if self.template == Text() else plain(self.template),
            "template's text": self.encoding and self.encoding.fingerprint,
            "holdout": plain(self.source.holdout),
        }
        return {key: value for key, value in settings.items() if value is not None}


def _list(source: Source, revision: str | None = None) -> Listing:
    return resolve(
        source.path,
        format=source.format,
        config=source.config,
        split=source.split,
        data_dir=source.data_dir,
        revision=source.revision or revision,
    )


def _anchored(source: Source, name: str) -> Source:
    """The source, with nothing left that depends on the working folder but the path, which gets listed."""
    template = source.template
    if (
        isinstance(template, Chat)
        and (given := template.chat_template)
        and not (isinstance(given, str) and is_jinja(given))
    ):
        template = dataclasses.replace(template, chat_template=Path(given).expanduser().absolute())
    return dataclasses.replace(source, name=name, template=template)


def _plan_source(source: Source, name: str, number: int, listing: Listing, shuffled: bool) -> PlannedSource:
    documents = None if listing.kind == "records" else open_documents(listing, shuffled=shuffled)
    template = parse_option(
        source.template or ("tokens" if listing.holds_ids else "text"), TEMPLATES, "template"
    )
    if documents and (source.field or template != Text()):
        raise RecipeError(f"source {name!r} is already tokenized, so it takes no field or template")
    return PlannedSource(source, name, number, listing, documents, template)


def _set_weights(sources: list[PlannedSource]) -> None:
    sizes = [source.stored_bytes for source in sources]
    # A source of unknown size counts as an average one.
    usual = sum(sizes) / sum(map(bool, sizes)) if any(sizes) else 1.0
    weights = [source.source.weight or size or usual for source, size in zip(sources, sizes, strict=True)]
    for source, weight in zip(sources, weights, strict=True):
        # Rounding makes 4:3 and 0.4:0.3 one recipe.
        source.weight = max(float(f"{weight / max(weights):.12g}"), 1e-300)


class Plan:
    """`listings` has the sources that are listed already, by name. Without `tokenize`, rows are records."""

    def __init__(
        self, recipe: Recipe, listings: Mapping[str, Listing] | None = None, tokenize: bool = True
    ) -> None:
        self.recipe = recipe
        self.tokenize = tokenize
        named = list(zip(recipe.sources, source_names(recipe.sources), strict=True))
        self._anchored_sources = tuple(_anchored(source, name) for source, name in named)
        self.sources = [
            _plan_source(
                source, name, number, (listings or {}).get(name) or _list(source), bool(recipe.shuffle)
            )
            for number, (source, name) in enumerate(named)
            if source.weight != 0
        ]
        _set_weights(self.sources)
        stores = {source.name: source.documents for source in self.sources if source.documents}
        if stores and not tokenize:
            raise RecipeError(
                f"source {next(iter(stores))!r} holds token ids, not records: read it with tl.Store"
            )
        self.vocabulary = Vocabulary(recipe.tokenizer, stores, tokenize and len(stores) < len(self.sources))
        for source in self.sources:
            self.vocabulary.check_export(source.name, export_tokenizers(source.listing))
        roles = [source.role for source in self.sources]
        self.layout = choose_layout(recipe, roles)
        if tokenize:
            self._plan_encodings()
            self.rows = plan_rows(recipe, self.layout, self.vocabulary, roles)

    def _plan_encodings(self) -> None:
        by_chars = isinstance(self.layout, Crop) and self.layout.unit == "chars"
        for source in self.sources:
            if by_chars and (source.documents or not isinstance(source.template, Text)):
                raise RecipeError(f"source {source.name!r} is not plain text, so crop it with unit: tokens")
            if not source.documents:
                crop_chars = self.recipe.seq_len + self.recipe.next_token_targets if by_chars else 0
                tokenizer = self.vocabulary.tokenizer
                source.encoding = plan_encoding(
                    source.template, source.source.field, tokenizer, crop_chars, self.recipe.ignore_index
                )
            elif not source.documents.holds_eos:
                self.vocabulary.require_eos()

    def at_revisions(self, revisions: Mapping[str, str]) -> Plan:
        """This plan, with the named Hub sources at those commits."""
        moved = {
            source.name: _list(source.source, revisions[source.name])
            for source in self.sources
            if source.listing.revision and revisions.get(source.name) not in (None, source.listing.revision)
        }
        if not moved:
            return self
        recipe, listings = self._settled()
        return Plan(recipe, listings | moved, self.tokenize)

    def with_max_rows(self, max_rows: int | None) -> Plan:
        plan = object.__new__(Plan)
        vars(plan).update(vars(self), recipe=dataclasses.replace(self.recipe, max_rows=max_rows))
        return plan

    def _settled(self) -> tuple[Recipe, dict[str, Listing]]:
        """What makes the same plan in any working folder, and without asking a server again."""
        # A live tokenizer may not pickle, and a tokenizer's name may mean other files elsewhere.
        tokenizer = None if self.recipe.tokenizer is None else self.vocabulary.tokenizer
        recipe = dataclasses.replace(self.recipe, sources=self._anchored_sources, tokenizer=tokenizer)
        return recipe, {one.name: one.listing for one in self.sources if one.listing.memory is None}

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (*self._settled(), self.tokenize)

    def identity(self) -> dict[str, Any]:
        """What decides the rows, apart from the sources. A state holds it, and leaves out the defaults."""
        recipe, vocabulary = self.recipe, self.vocabulary
        settings: dict[str, object] = {
            key: getattr(recipe, key)
            for key in _ORDER_KEYS
            if getattr(recipe, key) != getattr(Recipe, key, None)
        }
        if recipe.effective_stop != "each_once":
            settings["stop"] = recipe.effective_stop
        layout: Option = self.layout
        settings["layout"] = layout if self.tokenize else "records"
        settings["tokenizer"] = vocabulary.fingerprint
        settings["special_text"] = vocabulary.special_text
        settings |= {"bos": vocabulary.bos, "eos": vocabulary.eos, "pad": vocabulary.pad}
        return {key: plain(value) for key, value in settings.items()}

    def warn_of_costs(self, ranks: int) -> None:
        lanes = self.recipe.lanes
        if lanes > 1 and lanes % ranks != 0:
            warn(
                f"dp_size {ranks} does not divide lanes {lanes}, so some documents are tokenized by several "
                "ranks. The rows are the same"
            )
        for source in self.sources:
            if source.documents:
                continue
            if large := source.listing.large_compressed_files:
                warn(
                    f"source {source.name!r} has {len(large)} compressed file(s) over 1 GB. Each has one "
                    "decoder, and a resume decodes it from its start: smaller files or a store avoid both"
                )
            if self._lanes_decode_much(source, lanes // math.gcd(lanes, ranks)):
                warn(
                    f"each of the {lanes} lanes decodes all of source {source.name!r} to find its own "
                    "records. Use a store, or shuffle at least as many files of like size as lanes"
                )
            if lanes == 1 and ranks > 1 and (work := self._costly_work(source)):
                warn(
                    f"each of the {ranks} ranks {work} all of source {source.name!r} to find its own rows. "
                    f"If the loader holds training back, set lanes: {ranks} (with epochs: null and max_rows)"
                )

    def _lanes_decode_much(self, source: PlannedSource, own_lanes: int) -> bool:
        """Where whole splits cannot be shared out evenly, the engine deals single records to the lanes."""
        lanes, sizes = self.recipe.lanes, [split.stored_bytes for split in source.listing.splits]
        if lanes == 1 or sum(sizes) * own_lanes < _COSTLY_DECODING_BYTES:
            return False
        return not self.recipe.shuffle or len(sizes) < lanes or max(sizes) > 2 * sum(sizes) // lanes

    def _costly_work(self, source: PlannedSource) -> str | None:
        if source.listing.is_remote:
            return "downloads"
        if source.encoding and source.encoding.runs_python:
            return "renders"
        return "tokenizes, slowly," if self.tokenize and not self.vocabulary.tokenizer.is_native else None


_ORDER_KEYS = (
    "seq_len",
    "objective",
    "next_token_targets",
    "ignore_index",
    "boundaries",
    "source_ids",
    "mix_by",
    "run_length",
    "shuffle",
    "seed",
    "epochs",
    "lanes",
)

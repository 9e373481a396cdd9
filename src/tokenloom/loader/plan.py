"""A recipe with its files listed and its tokenizer loaded: all that is settled before any record is read."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _core
from ..catalog import Listing
from ..catalog.folder import in_parallel
from ..errors import RecipeError
from ..first_records import check_named_fields
from ..inputs import Input, list_files
from ..labels import settle_labels
from ..recipe.checks import complete
from ..recipe.layouts import Crop, Pad
from ..recipe.objectives import MLM, Seq2Seq
from ..recipe.recipe import Recipe
from ..recipe.source import Source, source_names
from ..recipe.spec import RECORDS_LAYOUT, Spec
from ..recipe.templates import Chat, Preference, Text, Tokens, is_jinja
from ..state.sketch import sketch_of
from ..store.documents import export_tokenizers
from ..templates import Encoding
from .batch_keys import check_keep
from .encoder_tasks import derive_encoder_task, formed_template, takes_one_record_a_row
from .exclusion import plan_exclusion
from .indexed import check_order
from .mixture import derive_reading, settle_mixture
from .preference import derive_preference
from .rows import SourceRole, check_prompts, choose_layout, derive_rows, has_one_document_a_row
from .vocabulary import Vocabulary


@dataclasses.dataclass
class PlannedSource(Input):
    number: int = 0  # Its place in the recipe, counting sources of weight 0.
    weight: float = 1.0  # Unused where the recipe has a mixture.
    encoding: Encoding | None = None  # For records that are tokenized.

    @property
    def role(self) -> SourceRole:
        if formed_template(self):
            return SourceRole(self.name, self.number, False, False, is_formed=True)
        if kinds := self.documents and self.documents.template_kinds:
            return SourceRole(self.name, self.number, False, kinds == {Tokens.kind})
        # Ids that name no template, as `preprocess` saves them, are text documents.
        is_text = self.source.template is None or isinstance(self.template, Text)
        return SourceRole(self.name, self.number, is_text, is_text or isinstance(self.template, Tokens))

    def describe(self, weighted: bool, has_mixture: bool) -> dict[str, Any]:
        """For the Spec. `identity` is what decides its documents, whatever their place on disk."""
        identity = {
            "data": (self.documents or self.listing).fingerprint,
            "field": self.source.field,
            "text": self.source.text,
            "where": self.source.where,
            "template": complete(self.template),
            "template's text": self.encoding and self.encoding.fingerprint,
            "holdout": complete(self.source.holdout),
        }
        return {
            "name": self.name,
            "weight": self.weight if weighted and not has_mixture else None,
            "size": None if weighted or has_mixture else self.stored_bytes,  # It stands in for the weight.
            "revision": self.listing.revision,
            "files": sketch_of(self.listing),
            "is_tokenized": self.documents is not None,
            "identity": {key: value for key, value in identity.items() if value is not None},
        }


def _anchored(source: Source, name: str) -> Source:
    """The source, with nothing left that depends on the working folder but the path, which gets listed."""
    template = source.template
    if (
        isinstance(template, Chat | Preference)
        and (given := template.chat_template)
        and not (isinstance(given, str) and is_jinja(given))
    ):
        template = dataclasses.replace(template, chat_template=Path(given).expanduser().absolute())
    return dataclasses.replace(source, name=name, template=template)


class Plan:
    """`listings` has the sources that are listed already, by name. Without `tokenize`, rows are records."""

    def __init__(
        self, recipe: Recipe, listings: Mapping[str, Listing] | None = None, tokenize: bool = True
    ) -> None:
        self.recipe = recipe
        self.tokenize = tokenize
        named = list(zip(recipe.sources, source_names(recipe.sources), strict=True))
        self._anchored_sources = tuple(_anchored(source, name) for source, name in named)

        def plan_source(number: int) -> PlannedSource:
            source, name = named[number]
            listing = (listings or {}).get(name) or list_files(source)
            planned = PlannedSource.of(source, name, listing, bool(recipe.shuffle))
            planned.number = number
            return planned

        numbers = [number for number, source in enumerate(recipe.sources) if source.weight != 0]
        # Opening a remote store is a few requests, one after another.
        waits = recipe.is_indexed and all(
            isinstance(source.path, str) and "://" in source.path for source in recipe.sources
        )
        self.sources = in_parallel(plan_source, numbers) if waits else list(map(plan_source, numbers))
        stores = {source.name: source.documents for source in self.sources if source.documents}
        if stores and not tokenize:
            raise RecipeError(
                f"source {next(iter(stores))!r} holds token ids, not records: read it with tl.Store"
            )
        self.vocabulary = Vocabulary(recipe.tokenizer, stores, tokenize and len(stores) < len(self.sources))
        for planned in self.sources:
            self.vocabulary.check_export(planned.name, export_tokenizers(planned.listing))
        if tokenize:
            settle_labels(self.sources)
        roles = [source.role for source in self.sources]
        self.preference = derive_preference(recipe, self.sources) if tokenize else None
        one_a_row = self.preference or (tokenize and takes_one_record_a_row(recipe, self.sources))
        self.layout = (recipe.layout or Pad()) if one_a_row else choose_layout(recipe, roles)
        check_keep(recipe, self.layout, self.sources, self.preference)
        check_prompts(self.layout, self.sources)
        check_order(recipe, self.layout, self.sources)
        mixes_by_documents = recipe.mix_by == "documents" and len(self.sources) > 1
        self._derived: dict[str, Any] = {
            "documents_set_pace": not tokenize
            or mixes_by_documents
            or has_one_document_a_row(recipe, self.layout),
            "preference": self.preference,
            "kept": [{"name": name} for name in recipe.keep or ()],
            "by_size": not recipe.weighted,
            "signed_seed": (recipe.seed + 2**63) % 2**64 - 2**63,  # The engine's JSON has no larger integers.
            "in_turn": not recipe.weighted and not recipe.shuffle and recipe.effective_stop == "each_once",
        }
        self._settle_mixture()
        if tokenize:
            self._derived |= derive_encoder_task(recipe, self.layout, self.vocabulary, self.sources)
            self._plan_encodings()
            self._derived |= derive_rows(recipe, self.layout, self.vocabulary, roles)
        else:
            for source in self.sources:
                check_named_fields(
                    source.name, source.listing, source.selection.named_fields, reads_whole=True
                )
        self.excluded = plan_exclusion(recipe, self.sources, tokenize)
        self.spec = self._make_spec()
        _core.check_rows(self.spec.for_engine())

    def _settle_mixture(self) -> None:
        recipe = self.recipe
        rows_are_documents = recipe.is_indexed and has_one_document_a_row(recipe, self.layout)
        named = [self._anchored_sources[source.number] for source in self.sources]
        by_documents = recipe.mix_by == "documents" or rows_are_documents
        self.mixture = settle_mixture(recipe, self.sources, named, by_documents)
        if recipe.has_mixture:
            self._derived["reading"] = list(map(derive_reading, self.sources))
        else:
            for source, weight in zip(self.sources, self.mixture.weights[0], strict=True):
                source.weight = weight

    @property
    def order_version(self) -> int:
        lanes_share_text = self.recipe.lanes > 1 and not all(source.documents for source in self.sources)
        return self.recipe.order.version or (2 if lanes_share_text else 1)

    @property
    def listings(self) -> dict[str, Listing]:
        return {source.name: source.listing for source in self.sources}

    def _make_spec(self) -> Spec:
        recipe, vocabulary = self.recipe, self.vocabulary
        settled = {
            "order": dataclasses.replace(recipe.order, version=self.order_version),
            "layout": self.layout if self.tokenize else RECORDS_LAYOUT,
            "stop": recipe.effective_stop,
            "tokenizer": vocabulary.fingerprint,
            "special_text": vocabulary.special_text,
            "bos": vocabulary.bos,
            "eos": vocabulary.eos,
            "pad": vocabulary.pad,
        }
        if isinstance(recipe.objective, MLM):
            settled["mask"] = vocabulary.tokenizer.mask_id
        weighted, has_mixture = recipe.weighted, recipe.has_mixture
        sources = [source.describe(weighted, has_mixture) for source in self.sources]
        return Spec.of(recipe, settled, sources, self._derived, self.mixture if has_mixture else None)

    def _plan_encodings(self) -> None:
        by_chars = isinstance(self.layout, Crop) and self.layout.unit == "chars"
        for source in self.sources:
            if by_chars and (source.documents or not isinstance(source.template, Text)):
                raise RecipeError(f"source {source.name!r} is not plain text, so crop it with unit: tokens")
            if not source.documents:
                crop_chars = self.recipe.seq_len + self.recipe.next_token_targets if by_chars else 0
                tokenizer = self.vocabulary.tokenizer
                source.encoding = source.plan_encoding(
                    tokenizer,
                    crop_chars,
                    self.recipe.ignore_index,
                    boundaries=self.recipe.boundaries,
                    keep=self.recipe.keep or (),
                    apart=isinstance(self.recipe.objective, Seq2Seq),
                )
            elif not source.documents.holds_eos and source.documents.template_kinds not in (
                {Chat.kind},
                {Preference.kind},
                {Text.kind},
            ):
                self.vocabulary.require_eos()

    def at_revisions(self, revisions: Mapping[str, str]) -> Plan:
        """This plan, with the named Hub sources at those commits."""
        moved = {
            source.name: list_files(source.source, revisions[source.name])
            for source in self.sources
            if source.listing.revision and revisions.get(source.name) not in (None, source.listing.revision)
        }
        if not moved:
            return self
        recipe, listings = self._settled()
        return Plan(recipe, listings | moved, self.tokenize)

    def with_keys(self, **keys: Any) -> Plan:
        """For keys that bear on no source and no token, such as `max_rows` and `order`."""
        plan = object.__new__(Plan)
        vars(plan).update(vars(self))
        plan.recipe = dataclasses.replace(self.recipe, **keys)
        plan.spec = plan._make_spec()
        return plan

    def _settled(self) -> tuple[Recipe, dict[str, Listing]]:
        """What makes the same plan in any working folder, and without asking a server again."""
        # A live tokenizer may not pickle, and a tokenizer's name may mean other files elsewhere.
        tokenizer = None if self.recipe.tokenizer is None else self.vocabulary.tokenizer
        recipe = dataclasses.replace(self.recipe, sources=self._anchored_sources, tokenizer=tokenizer)
        return recipe, {one.name: one.listing for one in self.sources if one.listing.memory is None}

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (*self._settled(), self.tokenize)

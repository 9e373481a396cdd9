"""A job's inputs and tokenizer, checked against each other, and the inputs' cut into tasks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from ..catalog import Listing
from ..errors import DataError, RecipeError
from ..id_lists import read_id_list
from ..inputs import list_files
from ..labels import settle_labels
from ..recipe.source import without_unweighted
from ..recipe.templates import Text
from ..selection import Selection
from ..store.documents import StoreDocuments
from ..store.folder import listed_stores
from ..store.manifest import TEXT_VERSION, version_for
from ..tokenizer import Tokenizer, details, varied, warn_if_transformers_differs
from .files import digest
from .settings import Settings
from .texts import TextInput
from .tokenizing import Group

# Small splits share a task, and so a shard, until it has this much, or about this share of the whole input.
MIN_GROUP_BYTES = 1 << 20
_USUAL_MOST_GROUPS = 4096


class Inputs:
    """Each input is either text, in `texts`, or a store, in `stores`. Both go by the input's number."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings = settings._replace(inputs=without_unweighted(settings.inputs))
        self.labels: list[str] = []
        self.texts: dict[int, TextInput] = {}
        self.stores: dict[int, StoreDocuments] = {}
        for number, source in enumerate(settings.inputs):
            listing = list_files(source)
            self.labels.append(listing.label)
            self._check_apart(listing)
            if listing.kind == "records":
                # Unless a template says otherwise, an input is text even if it holds ids too.
                self.texts[number] = TextInput(source, listing.label, listing, settings.template or Text())
            elif listing.kind == "store":
                Selection(source, listing.label, listing, Text())  # It refuses `where` and `text`.
                self.stores[number] = _open_store(listing)
            else:
                raise RecipeError(
                    f"{listing.label} is Megatron data or flat files of ids, which only a loader reads. "
                    "Give text or a store."
                )
        self.excluded = read_id_list(settings.exclude) if settings.exclude else None
        settle_labels(list(self.texts.values()))
        self.is_masked = self._check_masks()
        self.version = self._choose_version()
        self.listings = {number: text.listing for number, text in self.texts.items()}
        self._stamps = self._read_stamps()
        self.tokenizer = self._load_tokenizer()
        self.special_text = self._choose_special_text()
        if settings.warns_of_transformers and self.texts:
            fix = "For AutoTokenizer's, give --tokenizer-via transformers; the value file ends this warning"
            warn_if_transformers_differs(self.tokenizer, fix, add_special_tokens=True)

    def _check_apart(self, listing: Listing) -> None:
        out = os.path.join(os.path.realpath(os.path.expanduser(self.settings.out)), "")
        for folder in {os.path.dirname(file.path) for file in listing.files if not file.is_remote}:
            if os.path.join(os.path.realpath(folder), "").startswith(out):
                raise RecipeError(f"{listing.label} has files inside --out. Give another output folder.")

    def _choose_version(self) -> int:
        """Of the store format, on which all inputs must agree."""
        versions = {number: store.manifest.version for number, store in self.stores.items()}
        for number, text in self.texts.items():
            versions[number] = version_for([] if text.is_plain else [text.template.kind])
        label_of = {version: self.labels[number] for number, version in versions.items()}
        if len(label_of) > 1:
            raise RecipeError(
                f"{label_of[max(label_of)]} has labels or pairs and {label_of[min(label_of)]} has none, and "
                "a store holds one kind. Make two stores."
            )
        return max(label_of, default=TEXT_VERSION)

    def _check_masks(self) -> bool:
        """Whether the documents have loss masks. All must, or none."""
        if self.settings.template and not self.texts:
            raise RecipeError(
                f"{self.labels[0]} is already tokenized, so it takes no --template. Leave that out."
            )
        masked = {number: not text.is_plain for number, text in self.texts.items()}
        masked |= {number: bool(store.template_kinds) for number, store in self.stores.items()}
        label_of = {is_masked: self.labels[number] for number, is_masked in masked.items()}
        if len(label_of) > 1:
            raise RecipeError(
                f"{label_of[True]} has a loss mask and {label_of[False]} is plain text, and a store holds "
                "one kind. Give --template for records, or make two stores and mix them in the loader."
            )
        if True in label_of and self.settings.format != "store":
            raise RecipeError(
                f"--format {self.settings.format} cannot hold a template's loss mask. Use --format store."
            )
        return True in label_of

    def _load_tokenizer(self) -> Tokenizer:
        options = self.settings.tokenizer_options or {}
        first = next(iter(self.stores.values()), None)
        if self.settings.tokenizer is not None:
            chosen = first.chosen_marks() if first else {}
            tokenizer = Tokenizer.load(self.settings.tokenizer, **{**chosen, **options})
        elif first:
            tokenizer = first.load_tokenizer(**options)
        else:
            raise RecipeError("--tokenizer is required, unless an input is a store")
        for number, store in self.stores.items():
            if store.tokenizer_fingerprint != details(tokenizer).fingerprint:
                raise RecipeError(
                    f"{self.labels[number]} was made with another tokenizer, or other added tokens. "
                    "Leave those flags out, or give the text that it was made from."
                )
        return tokenizer

    def _choose_special_text(self) -> str:
        given = (self.settings.tokenizer_options or {}).get("special_text")
        chosen = given or next((store.special_text for store in self.stores.values()), None) or "plain"
        for number, store in self.stores.items():
            if store.special_text != chosen:
                raise RecipeError(
                    f"{self.labels[number]} was made with --special-text {store.special_text}, not {chosen}. "
                    "Give the text that it was made from."
                )
        return chosen

    def text_tokenizer(self, added: tuple[list[int], list[int]]) -> Tokenizer:
        """A store keeps bare ids, so it needs no EOS even if the tokenizer names none.

        `added` is what a flat export puts around a text. A text keeps any other BOS or EOS that it spells.
        """
        tokenizer = self.tokenizer
        if self.is_masked:  # A template must see the settings that a loader would show it.
            is_settled = details(tokenizer).special_text == self.special_text
            return tokenizer if is_settled else varied(tokenizer, special_text=self.special_text)
        marks = [tokenizer.bos_id, tokenizer.eos_id]
        bos, eos = marks
        if self.special_text == "match":
            bos, eos = (mark if mark in ids else None for mark, ids in zip(marks, added, strict=True))
        if eos is not None and [bos, eos] == marks and details(tokenizer).special_text == self.special_text:
            return tokenizer
        return varied(tokenizer, special_text=self.special_text, bos=bos, eos=eos)

    def describe_templates(self, tokenizer: Tokenizer) -> list[dict[str, Any]]:
        """Each template that makes, or made, any of the documents."""
        found = [text.describe_template(tokenizer) for text in self.texts.values() if not text.is_plain]
        found += [template for store in self.stores.values() for template in store.manifest.templates]
        return list({digest(template): template for template in found}.values())

    @property
    def identity(self) -> list[str]:
        """Tells another command's inputs from these, but stays when files are mended, added or moved."""
        return [os.path.basename(label.rstrip("/")) for label in self.labels]

    def _read_stamps(self) -> dict[int, list[tuple[Any, ...]]]:
        """For each file, what changes with its content."""
        stamps: dict[int, list[tuple[Any, ...]]] = {}
        for number, listing in self.listings.items():
            stamps[number] = []
            for file in listing.files:
                if file.is_remote:
                    version: tuple[Any, ...] = (file.size, file.label, listing.revision)
                else:
                    status = os.stat(file.path)
                    version = (status.st_size, status.st_mtime_ns)
                stamps[number].append((*version, file.name, file.format))
        return stamps

    def check_unchanged(self) -> None:
        for number, stamps in self._read_stamps().items():
            for file, before, now in zip(
                self.listings[number].files, self._stamps[number], stamps, strict=True
            ):
                if before != now or now[0] != file.size:
                    raise DataError(f"{file.label} changed during the job. Run the same command again.")

    def cut_into_groups(self, work: str, identity: dict[str, Any]) -> list[Group]:
        """`identity` is whatever else decides the shards."""
        groups: list[Group] = []
        first_origin = 0
        shared = digest(identity)
        total = sum(listing.stored_bytes for listing in self.listings.values())
        # A power of two, so that mending a file seldom moves the cuts.
        least = max(MIN_GROUP_BYTES, 1 << (total // _USUAL_MOST_GROUPS).bit_length())
        for number in range(len(self.labels)):
            if number in self.stores:
                first_origin += len(self.stores[number].manifest.origins)
                continue
            listing = self.listings[number]
            for first, end, weight in _cut(listing, least):
                splits = [(self._stamps[number][s.file], s.begin, s.end) for s in listing.splits[first:end]]
                folder = os.path.join(
                    work, "input-" + digest([shared, len(groups), first_origin, first, splits])
                )
                groups.append(Group(len(groups), number, first, end, first_origin, weight, folder))
            first_origin += len(listing.splits)
        return groups


def _open_store(listing: Listing) -> StoreDocuments:
    if listing.is_remote:
        raise RecipeError(
            f"{listing.label}: a store that is an input must be local. Copy it to a local disk."
        )
    if len(listing.files) > 1:
        raise RecipeError(f"{listing.label} is several stores. Give each as an input of its own.")
    return StoreDocuments(*listed_stores(listing))


def _cut(listing: Listing, least: int) -> Iterator[tuple[int, int, int]]:
    first = weight = 0
    for end, split in enumerate(listing.splits, 1):
        weight += split.stored_bytes
        if weight >= least or end == len(listing.splits):
            yield first, end, weight
            first, weight = end, 0

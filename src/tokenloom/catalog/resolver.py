"""Turns whatever a user gives as a source into a listing."""

from __future__ import annotations

import collections
import dataclasses
import glob
import itertools
import os
import posixpath
import re
from collections.abc import Sequence
from typing import Any

from .._hub import is_hub_name
from .._log import warn
from ..errors import DataError, RecipeError
from ..transport.ranges import size_and_version
from ..transport.urls import is_hub_repository, is_web, redact
from . import lakes, layout, local, names
from .buckets import BucketFolder
from .folder import Folder, in_parallel
from .listing import File, Listing, cut_into_splits
from .memory import list_memory
from .tokenized import list_stores, list_tokenized

_URL = re.compile(r"[a-z][a-z0-9+.-]*(://|::.*://)", re.IGNORECASE)


def resolve(
    path: Any,
    *,
    format: str | None = None,
    config: str | None = None,
    split: str | None = None,
    data_dir: str | None = None,
    revision: str | None = None,
) -> Listing:
    """Lists a file, folder, glob, URL, Hub dataset, a list of those, or data in memory."""
    below = posixpath.normpath(data_dir or ".").strip("/")
    resolver = _Resolver(names.check_format(format), config, split, "" if below == "." else below, revision)
    if isinstance(path, str | os.PathLike):
        listing = resolver.one(path)
    elif isinstance(path, list | tuple) and _holds_paths(path, format):
        listing = resolver.several(path)
    else:
        if config or data_dir:
            raise RecipeError(f"data in memory has no `{'config' if config else 'data_dir'}`; leave it out")
        return list_memory(path, split)
    if listing.kind != "records":
        return listing
    if listing.revision or resolver.card_entry:
        has_text = format is None and any(file.format == "text" for file in listing.files)
        layout.warn_of_other_records(resolver.card_entry, has_text, listing.label)
    return dataclasses.replace(listing, splits=cut_into_splits(listing.files))


def _holds_paths(items: Sequence[Any], format: str | None) -> bool:
    """A list of strings may be texts. Mistyped names among paths must not make it so."""

    def is_word(item: Any) -> bool:
        return isinstance(item, str) and not any(map(str.isspace, item))

    def looks_like_path(item: Any) -> bool:
        if not isinstance(item, str) or "\n" in item or "\0" in item:
            return isinstance(item, os.PathLike)
        item = item.encode(errors="replace").decode()
        named = names.format_of(item) is not None
        if is_word(item):
            matches = names.has_wildcard(item) and "/" not in item and glob.glob(item)
            return named or "/" in item or os.path.exists(item) or bool(matches)
        folder = os.path.dirname(item).strip("/") and os.path.dirname(item)
        return os.path.exists(item) or os.path.isdir(folder) or (named and "/" in item)

    sample = items[:64]
    if all(map(is_word, sample)) and (format or any(map(local.names_data_file, sample))):
        return True
    return 2 * sum(map(looks_like_path, sample)) >= len(sample)


def _remote_folder(url: str) -> Folder:
    if not is_web(url):
        return BucketFolder(url)
    from .web import WebFolder

    return WebFolder(url)


def _join(listings: list[Listing], revision: str | None) -> Listing:
    kind = listings[0].kind
    if any(listing.kind != kind for listing in listings):
        tokenized = next(listing for listing in listings if listing.kind != "records")
        raise RecipeError(
            f"{tokenized.label} is tokenized already, so it must be a source of its own, or be listed with "
            "its like"
        )
    prefixes = {root: posixpath.join(root, "") for root in {listing.root for listing in listings}}
    levels = zip(*(root.split("/") for root in prefixes), strict=False)
    root = "/".join(parts[0] for parts in itertools.takewhile(lambda parts: len(set(parts)) == 1, levels))
    files = [
        file._replace(name=(prefixes[listing.root] + file.name).removeprefix(root + "/"))
        for listing in listings
        for file in listing.files
    ]
    if kind == "megatron":  # Either file of a pair stands for both.
        files = list(dict.fromkeys(files))
    [(commonest, count)] = collections.Counter(file.path for file in files).most_common(1)
    if count > 1:
        label = next(file.label for file in files if file.path == commonest)
        warn(f"{label} is listed {count} times in one source, and will be read as often")
    label = f"{listings[0].label} and {len(listings) - 1} more"
    holds_ids = all(listing.holds_ids for listing in listings)
    return Listing(label, root or "/", tuple(files), kind, revision, holds_ids)


@dataclasses.dataclass
class _Resolver:
    format: str | None
    config: str | None
    split: str | None
    data_dir: str
    revision: str | None
    # Shared by the paths of a list, so that they cost one request and see one commit.
    repositories: dict[Any, Any] = dataclasses.field(default_factory=dict)
    parents: dict[str, Folder] = dataclasses.field(default_factory=dict)  # Of the local files in a list.
    card_entry: dict[str, Any] = dataclasses.field(default_factory=dict)  # The config that was read.

    @property
    def is_flat(self) -> bool:
        return self.format in names.FLAT_SUFFIXES

    def several(self, paths: Sequence[Any]) -> Listing:
        if not paths:
            raise RecipeError("a source is an empty list; give it files or records")
        if odd := [path for path in paths if not isinstance(path, str | os.PathLike)]:
            raise RecipeError(f"a list of files holds a {type(odd[0]).__name__}; give each its own source")
        if all(_URL.match(str(path)) and not str(path).startswith("hf://") for path in paths):
            listings = in_parallel(self.one, paths)
        else:
            listings = [self.one(path) for path in paths]
        if len(listings) == 1:
            return listings[0]
        commits = list(dict.fromkeys(folder.revision for folder in self.repositories.values()))
        pins = ",".join(f"{folder.repo}@{folder.revision}" for folder in self.repositories.values())
        return _join(listings, pins if len(commits) > 1 else next(iter(commits), None))

    def one(self, given: str | os.PathLike[str]) -> Listing:
        path = os.fsdecode(given)
        if not path or "\0" in path:
            raise RecipeError(f"the source path {path!r} names nothing")
        if is_hub_repository(path):
            return self._hub_url(path)
        if _URL.match(path) and not path.startswith("file://"):
            return self._url(path)
        path = os.path.expanduser(path.removeprefix("file://"))
        parent, name = os.path.split(path)
        if (size := local.plain_file_size(path)) is not None:
            if name.endswith((".bin", ".idx")) and not self.is_flat:
                return self._megatron(path[:-4], path)
            if name in names.STORE_MARKERS:
                return self._folder(local.LocalFolder(parent), path)
            if parent not in self.parents:
                self.parents[parent] = local.LocalFolder(parent)
            return self._file(self.parents[parent], name, size, path)
        if os.path.isdir(path):
            return self._folder(local.LocalFolder(path), path)
        if not os.path.exists(path) and os.path.exists(path + ".idx"):
            return self._megatron(path, path)
        if os.path.lexists(path):
            local.file_size(path)  # Says why this is no plain file.
        if names.has_wildcard(path):
            parent, pattern = local.split_glob(path)
            return self._glob(local.LocalFolder(parent), pattern, path)
        if isinstance(given, str) and self._may_be_hub_name(path):
            from .hub import find_dataset

            folder = find_dataset(
                path, self.revision, self.repositories, guessed=not (self.config or self.revision)
            )
            return self._dataset(folder, path, self.data_dir)
        hint = f" For a Hub dataset, write hf://datasets/{path}." if is_hub_name(path) and parent else ""
        raise DataError(local.not_found(path) + (hint if names.format_of(path) is None else ""))

    def _may_be_hub_name(self, path: str) -> bool:
        if not is_hub_name(path) or names.format_of(path):
            return False
        if self.config or self.revision:
            return True
        owner, slash, _ = path.partition("/")
        return bool(slash or self.split) and not os.path.exists(owner) and not local.similar_path(path)

    def _hub_url(self, url: str) -> Listing:
        from .hub import open_url

        folder, inside = open_url(url, self.revision, self.repositories)
        if not inside:
            return self._dataset(folder, url, self.data_dir)
        if names.has_wildcard(inside):
            return self._glob(folder, inside, url)
        if names.format_of(inside) or not folder.sizes(inside):
            size = folder.sizes(posixpath.dirname(inside)).get(inside)
            if size is not None:
                return self._file(folder, inside, size, url)
        return self._folder(folder, url, inside)

    def _url(self, url: str) -> Listing:
        label = redact(url)
        # In a web address, "?" starts the query.
        if "*" in label if is_web(url) else names.has_wildcard(url.rpartition("://")[2]):
            parent, pattern = names.split_glob(url)
            return self._glob(_remote_folder(parent), pattern, label)
        # A web server need not answer for a store's folder at all.
        may_be_store = is_web(url) and not (
            url.endswith("/") or "?" in url or self.format or names.format_of(label)
        )
        if may_be_store and (folder := _remote_folder(url)).is_store(self.data_dir):
            return list_stores(folder, [self.data_dir], label)
        found = None if url.endswith("/") else size_and_version(url)
        if found is None:
            return self._folder(_remote_folder(url), label)
        self._check_nothing_to_pick([label], label)
        root, _, name = label.rpartition("/")
        if name == names.STORE_MARKERS[0]:
            return self._folder(_remote_folder(url.rpartition("/")[0]), label)
        file = File(url, name, found[0], label, self.format or names.guess_format(name), found[1])
        return Listing(label, root, (file,), "flat" if self.is_flat else "records")

    def _file(self, folder: Folder, name: str, size: int, label: str) -> Listing:
        self._check_nothing_to_pick([label], label)
        if self.format is None and name.endswith((".npy", ".ds")):
            raise RecipeError(f"{label}: for a flat file of ids, set format: {name.rpartition('.')[2]}")
        files = (folder.file(name, size, self.format),)
        return Listing(label, folder.root, files, "flat" if self.is_flat else "records", folder.revision)

    def _glob(self, folder: Folder, pattern: str, label: str) -> Listing:
        if sizes := folder.glob(pattern):
            listing = self._files(folder, sizes, label, matched=True)
            self._check_nothing_to_pick([file.label for file in listing.files], label)
            if not self.split:
                layout.warn_of_held_out_files([file.name for file in listing.files], label)
            return listing
        raise DataError(f"{label}: the glob matches no file")

    def _check_nothing_to_pick(self, files: list[str], label: str) -> None:
        """Files that are named outright are all read, which must not pass for picking some of them."""
        unused = "config" if self.config else "data_dir" if self.data_dir else None
        if unused is None and self.split and not layout.are_one_split(files, self.split):
            unused = "split"
        if unused:
            raise RecipeError(
                f"{label}: `{unused}` picks files from a folder or dataset, not from a file or glob; "
                "name the folder, or name only the files that you want and leave it out"
            )

    def _megatron(self, prefix: str, label: str) -> Listing:
        parent, name = os.path.split(prefix)
        if not all(os.path.exists(prefix + suffix) for suffix in (".bin", ".idx")):
            raise DataError(
                f"{label}: Megatron data needs both {name}.bin and {name}.idx. For a flat file of ids, set "
                "format: bin or llmc"
            )
        sizes = {name + suffix: local.file_size(prefix + suffix) for suffix in (".bin", ".idx")}
        return self._files(local.LocalFolder(parent), sizes, label, matched=True)

    def _folder(self, folder: Folder, label: str, below: str = "") -> Listing:
        below = posixpath.join(below, self.data_dir).rstrip("/")
        if folder.is_store(below):
            return list_stores(folder, [below], label)
        sizes = folder.sizes(below)
        if any(posixpath.join(below, marker) in sizes for marker in names.STORE_MARKERS):
            return list_stores(folder, [below], label)
        if listing := self._saved(folder, sizes, label, below):
            return listing
        if self.config or self.split:
            sizes, self.card_entry = layout.dataset_files(folder, self.config, self.split, below)
            return self._files(folder, sizes, label)
        listing = self._files(folder, sizes, label)
        layout.warn_of_held_out_files([file.name.removeprefix(below + "/") for file in listing.files], label)
        return listing

    def _dataset(self, folder: Folder, label: str, below: str) -> Listing:
        if not below and folder.is_store(""):
            return list_stores(folder, [""], label)
        sizes, self.card_entry = layout.dataset_files(folder, self.config, self.split, below)
        label = "/".join(filter(None, [label, self.config or below]))
        return self._files(folder, sizes if self.format else layout.main_format_only(sizes, label), label)

    def _saved(self, folder: Folder, sizes: dict[str, int], label: str, below: str) -> Listing | None:
        saved = layout.saved_dataset(folder, sizes, below, self.split)
        if saved is None:
            return None
        shards, holds_ids = saved
        if not shards:
            raise DataError(f"{label}: the saved dataset is empty")
        files = tuple(folder.file(name, sizes[name], "arrow") for name in shards)
        return Listing(label, folder.root, files, revision=folder.revision, holds_ids=holds_ids)

    def _files(self, folder: Folder, sizes: dict[str, int], label: str, *, matched: bool = False) -> Listing:
        sizes = lakes.live_files(folder, sizes, label, matched=matched)
        visible = names.candidates(sizes)
        if listing := list_tokenized(folder, sizes, visible, self.format, label, matched):
            return listing
        chosen = names.data_names(visible, sizes, self.format, label, matched=matched)
        if not chosen:
            advice = f"; to read files such as {visible[0]}, set `format`" if visible else ""
            raise DataError(f"{label}: there are no data files here{advice}")
        files = tuple(folder.file(name, sizes[name], self.format) for name in chosen)
        return Listing(label, folder.root, files, revision=folder.revision)

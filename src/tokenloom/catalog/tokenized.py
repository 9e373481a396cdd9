"""Which of a folder's files are tokenized already: stores, Megatron pairs, or flat files of ids."""

from __future__ import annotations

import posixpath

from .._log import logger, printable
from ..errors import DataError, RecipeError
from . import names
from .folder import Folder
from .listing import File, Listing


def list_stores(folder: Folder, homes: list[str], label: str) -> Listing:
    """Each store is listed as its manifest, which says what else it holds."""
    manifests = [posixpath.join(home, names.STORE_MARKERS[0]) for home in homes]
    files = tuple(
        File(posixpath.join(folder.root, name), name, 0, posixpath.join(folder.label, name))
        for name in manifests
    )
    root = posixpath.join(folder.root, homes[0]).rstrip("/") if len(homes) == 1 else folder.root
    return Listing(label, root, files, "store", folder.revision)


def list_tokenized(
    folder: Folder, sizes: dict[str, int], visible: list[str], format: str | None, label: str, matched: bool
) -> Listing | None:
    """None if the source is records. `visible` has the `names.candidates` of `sizes`."""
    if format in names.FLAT_SUFFIXES:
        return _list_flat_files(folder, sizes, visible, format, label, matched)
    if format is None and (pairs := _megatron_pairs(sizes, visible, label)):
        files = tuple(folder.file(name, sizes[name]) for name in pairs)
        return Listing(label, folder.root, files, "megatron")
    homes = names.store_folders(sizes)
    if homes and not (visible if format else any(map(names.format_of, visible))):
        return list_stores(folder, homes, label)
    if homes and sum(sizes[name] for name in visible) * 100 < sum(sizes.values()):
        message = f"{label}: reading its records, and leaving out {len(homes)} store(s), such as {homes[0]}"
        logger.warning("%s. To read the stores, name only them in a glob or a list", printable(message))
    return None


def _megatron_pairs(sizes: dict[str, int], visible: list[str], label: str) -> list[str]:
    indexes = [name for name in visible if name.endswith(".idx") and name[:-3] + "bin" in sizes]
    pairs = [name[:-3] + suffix for name in indexes for suffix in ("bin", "idx")]
    texts = (
        name for name in visible if names.format_of(name) not in (None, "text") and not name.endswith(".json")
    )
    if pairs and (text := next(texts, None)):
        raise RecipeError(
            f"{label} holds both Megatron data ({pairs[0]}) and records ({text}); "
            "name the Megatron prefix, or the records with a glob"
        )
    return pairs


def _list_flat_files(
    folder: Folder, sizes: dict[str, int], visible: list[str], format: str, label: str, matched: bool
) -> Listing:
    suffix = names.FLAT_SUFFIXES[format]
    chosen = [name for name in visible if name.endswith(suffix)] or (visible if matched else [])
    if not chosen:
        raise DataError(f"{label}: there are no {suffix} files here; name other files with a glob")
    return Listing(
        label, folder.root, tuple(folder.file(name, sizes[name], format) for name in chosen), "flat"
    )

"""What a file's name says: its format, and whether it is data at all."""

from __future__ import annotations

import functools
import os
import posixpath
import re

from .. import _core
from .._log import logger, printable, warn
from ..errors import RecipeError

STORE_MARKERS = ("tokenloom-store.json", "tokenloom-job.json")
FLAT_SUFFIXES = {"bin": ".bin", "llmc": ".bin", "npy": ".npy", "ds": ".ds"}  # Of files of ids, by format.
_PLAIN_TEXT = ("text", "lines", "paragraphs")
_FORMATS = {"jsonl": "json"} | {
    name: name for name in ("json", *_PLAIN_TEXT, "csv", "tsv", "parquet", "arrow", *FLAT_SUFFIXES)
}
_ALIASES = {"ndjson": "json", "txt": "text", "feather": "arrow"}

_HIDDEN = re.compile(r"(^|/)(\.|~\$|__MACOSX/|__pycache__/|_temporary/|_delta_log/)")
_NOT_DATA = re.compile(
    r"""(readme([-_.][\w-]+)?|licen[cs]e|copying|notice|changelog|citation|_success)(\.(txt|md|rst|cff|html))?
    | (checksums?|(md5|sha\d+)(sums?)?)(\.\w+)? | .*[-_.](checksums?|(md5|sha\d+)(sums?)?|crc)(\.txt)?
    | (dataset_infos?|dataset_dict|dataset-metadata|state|config|croissant|tokenizer(_config)?)\.json
    | requirements\.txt | thumbs\.db | desktop\.ini""",
    re.IGNORECASE | re.VERBOSE,
)
_SIDECARS = (".idx", ".index", ".lock", ".metadata", ".sig", ".asc", ".dvc")
_LARGEST_NOTE = 1 << 20
_ONLY_A_DESCRIPTION = re.compile(
    r"dataset|croissant|tokenizer|checksum|md5|sha\d|crc|readme|licen[cs]e", re.IGNORECASE
)
_OTHER_COMPRESSED = re.compile(r"\.(tar|log|xml|html?|warc|wet|sql)\.\w+$", re.IGNORECASE)


def check_format(format: str | None) -> str | None:
    if format is None:
        return None
    name = str(format).lower().lstrip(".")
    if name not in _FORMATS and name not in _ALIASES:
        raise RecipeError(f"format {format!r} is unknown; use one of {', '.join(_FORMATS)}")
    return (_FORMATS | _ALIASES)[name]


def format_of(name: str) -> str | None:
    """A compressed file with no other known suffix, such as part-0007.gz, is taken for JSON."""
    return _format_of_suffixes(name.rpartition("/")[2].partition(".")[2])


@functools.lru_cache(maxsize=256)  # A folder's thousands of files share a few.
def _format_of_suffixes(suffixes: str) -> str | None:
    name = f"file.{suffixes}"
    encoded = os.fsencode(name)
    if (format := _core.format_of_name(encoded)) is not None:
        return format.name
    return "json" if _core.has_compression_suffix(encoded) and not _OTHER_COMPRESSED.search(name) else None


def guess_format(name: str) -> str:
    """For a file that the user named. JSON is safe to try, since nothing else passes for it."""
    return format_of(name) or ("text" if name.lower().endswith((".md", ".rst")) else "json")


def is_hidden(name: str) -> bool:
    return _HIDDEN.search(name) is not None


def store_folders(sizes: dict[str, int]) -> list[str]:
    """In sorted order. An unfinished store counts, so that it is refused and not passed over."""
    marks = (posixpath.split(name) for name in sizes if name.endswith(STORE_MARKERS) and not is_hidden(name))
    return sorted({home for home, name in marks if name in STORE_MARKERS})


def candidates(sizes: dict[str, int]) -> list[str]:
    """In sorted order, without hidden files, READMEs, checksums, and token stores further down."""
    stores = tuple(
        posixpath.dirname(name) + "/" for name in sizes if "/" in name and name.endswith(STORE_MARKERS)
    )
    return sorted(
        name
        for name in sizes
        if not (is_hidden(name) or name.startswith(stores) or _describes_data(name, sizes[name]))
    )


def _describes_data(name: str, size: int) -> bool:
    base = name.rpartition("/")[2]
    # A large state.json or notice.txt is a corpus that happens to be called so.
    return bool(_NOT_DATA.fullmatch(base) and (size < _LARGEST_NOTE or _ONLY_A_DESCRIPTION.search(base)))


def data_names(
    names: list[str], sizes: dict[str, int], format: str | None, label: str, *, matched: bool
) -> list[str]:
    """The data among the `candidates` of a folder's files, or of those that a glob `matched`."""
    formats = {name: format_of(name) for name in names}
    if format is None:
        chosen = [name for name in names if formats[name]]
    else:
        fitting = (
            ("text", None) if format in _PLAIN_TEXT else ("csv", "tsv") if format[1:] == "sv" else (format,)
        )
        chosen = [name for name in names if formats[name] in fitting]
    if not chosen:
        return names if format or matched else []
    if others := sorted(set(names).difference(chosen), key=lambda name: (-sizes[name], name)):
        reason = f"are not named as {format}" if format else "have no suffix of a known format"
        # Such as a.jsonl.1, a.jsonl.lz4 or a.parquet.incomplete.
        renamed = [name for name in others if not formats[name] and format_of(posixpath.splitext(name)[0])]
        renamed = [name for name in renamed if not name.endswith(_SIDECARS)]
        message = (
            f"{label}: leaving out {len(others)} file(s) that {reason}, such as {(renamed or others)[0]}"
        )
        if renamed or sum(sizes[name] for name in others) * 10 > max(
            sum(sizes[name] for name in chosen), 1 << 20
        ):
            warn(message + ". To read them too, name them in a list or a glob")
        else:
            logger.info("%s", printable(message))
    if len(names) < len(sizes):
        _point_out_namesakes({name: sizes[name] for name in sizes.keys() - names}, chosen, label)
    notes = [name for name in chosen if formats[name] == "text"]
    if format is None and 0 < len(notes) < len(chosen):
        message = f"{label}: reading {len(notes)} text file(s) among the records, such as {notes[0]}"
        logger.warning("%s. Set `format` to read one kind only", printable(message))
    return chosen


def _point_out_namesakes(left_out: dict[str, int], chosen: list[str], label: str) -> None:
    """Among city.json and county.json, a state.json is more likely data than a description of it."""
    suffixes = {name[name.rfind(".") :].lower() for name in chosen if "." in name}
    namesakes = sorted(
        name
        for name in left_out
        if not is_hidden(name)
        and _describes_data(name, left_out[name])
        and not _ONLY_A_DESCRIPTION.search(posixpath.basename(name))
        and posixpath.splitext(name)[1].lower() in suffixes
    )
    if namesakes:
        message = f"{label}: leaving out {len(namesakes)} file(s) named like a note, such as {namesakes[0]}"
        logger.warning("%s. To read them too, name them in a list", printable(message))


def has_wildcard(text: str) -> bool:
    return any(mark in text for mark in "*?[")


def split_glob(pattern: str) -> tuple[str, str]:
    """The folder before the first wildcard, and the rest."""
    parts = pattern.split("/")
    fixed = next((index for index, part in enumerate(parts) if has_wildcard(part)), len(parts) - 1)
    return "/".join(parts[:fixed]) or ("/" if pattern.startswith("/") else ""), "/".join(parts[fixed:])


def matching(sizes: dict[str, int], pattern: str, *, folders: bool = True) -> dict[str, int]:
    """The files that a glob matches, and those in the `folders` that it matches."""
    wildcards = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

    def translate(match: re.Match[str]) -> str:
        token = match.group()
        if token.startswith("[") and len(token) > 1:
            inside = re.sub(r"([\\\[^])", r"\\\1", token[1:-1])
            return f"[^{inside[1:]}]" if inside.startswith("!") and len(inside) > 1 else f"[{inside}]"
        return wildcards.get(token) or re.escape(token)

    try:
        regex = re.compile(
            re.sub(r"\*\*/?|\[[^]]+\]|.", translate, pattern.rstrip("/")) + ("(/.*)?" if folders else ""),
            re.DOTALL,
        )
    except re.error as error:
        raise RecipeError(f"the glob {pattern!r} is not valid: {error.msg}") from None
    return {name: size for name, size in sizes.items() if regex.fullmatch(name)}

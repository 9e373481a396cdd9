"""Tables that keep their old Parquet files: Delta's are read by their log, and the others are pointed out.

The log's format: https://github.com/delta-io/delta/blob/master/PROTOCOL.md
"""

from __future__ import annotations

import collections
import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from .._log import logger, printable, warn
from ..errors import DataError
from ..transport.urls import is_web
from .folder import Folder

_DELTA_LOG = "_delta_log"
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
_ICEBERG_METADATA = re.compile(r"(^|/)metadata/[^/]*\.metadata\.json(\.gz)?$")
_ADVICE = "list the files that you want, or export the table to plain Parquet"

Actions = list[dict[str, Any]]


def live_files(folder: Folder, sizes: dict[str, int], label: str, *, matched: bool) -> dict[str, int]:
    """`sizes`, less what lies in a Delta table and is no part of its newest version."""
    tables = [name for name in sizes if name.endswith(".parquet")]
    if not tables:
        return sizes
    if folder.folders_holding(".hoodie", tables) or any(map(_ICEBERG_METADATA.search, sizes)):
        warn(f"{label} holds an Iceberg or Hudi table, whose replaced files are read too; {_ADVICE}")
    for table in folder.folders_holding(_DELTA_LOG, tables):
        root = _full_path(folder, table)
        live = {posixpath.normpath(f"{root}/{path}") for path in _replay(folder, table, label)}
        # A glob, or a folder inside the table, asks for only some of the files.
        if not matched and not table.startswith(".."):
            present = {_full_path(folder, name) for name in folder.sizes(table)}
            if missing := live - present:
                name = min(missing).removeprefix(root + "/")
                raise DataError(f"{label}: the Delta table lacks {name}, which its log lists; {_ADVICE}")
        dead = {
            name
            for name in sizes
            if (path := _full_path(folder, name)).startswith(root + "/") and path not in live
        }
        sizes = {name: size for name, size in sizes.items() if name not in dead}
        logger.info("%s", printable(f"{label}: reading only the files that the Delta log lists as live"))
    return sizes


def _full_path(folder: Folder, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder.root, unquote(name) if is_web(folder.root) else name))


def _replay(folder: Folder, table: str, label: str) -> list[str]:
    """The live files' paths, relative to the table."""
    live: dict[str, Any] = {}
    try:
        for actions in _versions(folder, posixpath.join(table, _DELTA_LOG), label):
            # The actions of one version have no order, and one file may be both removed and added.
            for removed in filter(None, (action.get("remove") for action in actions)):
                live.pop(unquote(removed["path"]), None)
            for added in filter(None, (action.get("add") for action in actions)):
                live[unquote(added["path"])] = added.get("deletionVector")
            if any(action.get("sidecar") for action in actions):
                raise DataError(f"{label}: the Delta log has a V2 checkpoint, which is not read; {_ADVICE}")
    except (AttributeError, KeyError, TypeError, ValueError, OSError, RecursionError) as error:
        raise DataError(f"{label}: the Delta log is damaged ({error!r:.200}); {_ADVICE}") from None
    if any(live.values()):
        raise DataError(
            f"{label}: the Delta table has deletion vectors, so its files still hold deleted rows; "
            "run REORG TABLE ... APPLY (PURGE) on it"
        )
    return list(live)


def _versions(folder: Folder, log: str, label: str) -> Iterator[Actions]:
    """The newest whole checkpoint, and then each later commit."""
    sizes = folder.sizes(log)
    commits: dict[int, str] = {}
    checkpoints: dict[tuple[int, int], list[str]] = collections.defaultdict(list)  # By version and parts.
    for name in sizes:
        base = name.removeprefix(log + "/")
        if match := _COMMIT.fullmatch(base):
            commits[int(match[1])] = name
        elif match := _CHECKPOINT.fullmatch(base):
            checkpoints[int(match[1]), int(match[2] or 1)].append(name)
    start = max((key for key, parts in checkpoints.items() if len(parts) == key[1]), default=(-1, 0))
    for name in checkpoints[start]:
        yield _read_checkpoint(folder.read(name, sizes[name]))
    for version in range(start[0] + 1, max(commits, default=0) + 1):
        if (commit := commits.get(version)) is None:
            raise DataError(
                f"{label}: the Delta log lacks version {version}, or has only V2 checkpoints; {_ADVICE}"
            )
        yield [json.loads(line) for line in folder.read(commit, sizes[commit]).splitlines() if line.strip()]


def _read_checkpoint(data: bytes) -> Actions:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = ["add.path", "add.deletionVector", "sidecar.path"]
    return list(pq.ParquetFile(pa.BufferReader(data)).read(columns, use_threads=False).to_pylist())

"""Small files that appear whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import json
import os
from typing import Any

from .. import _core
from ..store.manifest import checksum


def encode_json(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"


def digest(value: Any) -> str:
    return checksum(json.dumps(value).encode())


def read_json(path: str) -> Any:
    """None for a file that is absent, or that a power cut left unwritten."""
    try:
        with open(path, "rb") as file:
            return json.load(file)
    except (FileNotFoundError, ValueError):
        return None


def create(path: str) -> _core.OutputFile:
    return _core.OutputFile(os.fsencode(path))


def finish(file: _core.OutputFile) -> None:
    file.sync()
    file.publish()


def write_file(path: str, data: bytes) -> None:
    file = create(path)
    file.append(data)
    finish(file)


def write_receipt(path: str, receipt: dict[str, Any]) -> None:
    """Records work whose files are synced. Losing it costs only that work, so it is not synced itself."""
    file = create(path + ".receipt")
    file.append(encode_json(receipt))
    file.publish()


def read_receipt(path: str) -> dict[str, Any] | None:
    """None unless the receipt is there, and all the files that it lists, at their sizes."""
    receipt: dict[str, Any] | None = read_json(path + ".receipt")
    folder = os.path.dirname(path)
    with contextlib.suppress(FileNotFoundError):
        if receipt and all(
            os.path.getsize(os.path.join(folder, n)) == size for n, size in receipt["files"].items()
        ):
            return receipt
    return None


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def sync(path: str) -> None:
    """Puts a file, or a folder's list of names, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot sync a folder.
            raise
    finally:
        os.close(descriptor)

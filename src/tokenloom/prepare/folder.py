"""The output folder: who may write there, where the work lies, and how it becomes the output."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import fnmatch
import os
import shutil
from collections.abc import Collection
from typing import Any

from .._log import logger, warn
from ..errors import RecipeError
from ..store.manifest import EXPORT_NAME, JOB_NAME, MANIFEST_NAME, TOKENIZER_FOLDER
from .files import encode_json, read_json, remove, sync, write_file

WORK_NAME = "tokenloom-work"
PLAN_NAME = "publish.json"

_NOBODYS = {"lost+found", ".DS_Store"}


class OutputFolder:
    """Holds the folder's lock while entered.

    All work lies in a subfolder, so an earlier output stays whole until the new one is ready. publish() then
    writes down which files to remove and to move, and whoever finds that plan carries it out.
    """

    def __init__(self, path: str) -> None:
        self.label = path
        self.path = os.path.abspath(os.path.expanduser(path))
        self.work = os.path.join(self.path, WORK_NAME)
        self._marker = os.path.join(self.path, JOB_NAME)
        self._plan = os.path.join(self.work, PLAN_NAME)
        self._created = False

    def __enter__(self) -> OutputFolder:
        if os.path.isdir(self.path):
            self._refuse_foreign(set(os.listdir(self.path)))
        elif os.path.lexists(self.path):
            raise RecipeError(f"{self.label} is not a folder. Give a new or empty folder.")
        else:
            os.makedirs(self.path, exist_ok=True)
            self._created = True
        self._descriptor = self._lock()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if not self._holds_progress():
                shutil.rmtree(self.work, ignore_errors=True)
                remove(self._marker)
                if self._created:
                    with contextlib.suppress(OSError):  # It holds the output.
                        os.rmdir(self.path)
        finally:
            os.close(self._descriptor)

    def _refuse_foreign(self, names: set[str]) -> None:
        if (names := names - _NOBODYS) and not names & {JOB_NAME, MANIFEST_NAME, EXPORT_NAME}:
            raise RecipeError(
                f"{self.label} holds files that tokenloom did not write, such as {min(names)!r}, so it "
                "is never overwritten. Give a new or empty folder."
            )

    def _lock(self) -> int:
        while True:
            descriptor = os.open(self._marker, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if error.errno in (errno.EAGAIN, errno.EACCES):
                    os.close(descriptor)
                    raise RecipeError(
                        f"another command is writing to {self.label}. Wait for it, or give another folder."
                    ) from None
                warn(f"{self.label} cannot be locked ({error.strerror}). Run one command at a time on it.")
            # A command that has just ended removed the file that we locked.
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), os.stat(self._marker)):
                    return descriptor
            os.close(descriptor)

    def _holds_progress(self) -> bool:
        return os.path.exists(self._plan) or any(map(_has_finished_file, self._work_folders()))

    def _work_folders(self) -> list[str]:
        if not os.path.isdir(self.work):
            return []
        return [entry.path for entry in os.scandir(self.work) if entry.is_dir()]

    def refresh(self) -> None:
        """An NFS client remembers that a file was absent, even after another node makes it, until it lists
        the folder again."""
        for folder in self._work_folders():
            os.listdir(folder)

    def recover(self, key: str) -> dict[str, Any] | None:
        """Finishes a publication that was cut off. Returns its summary if it was this very job's."""
        plan = read_json(self._plan)
        if plan is None:
            remove(self._plan)
            return None
        self._carry_out(plan)
        return plan["summary"] if plan["key"] == key else None

    def begin(self, settings: dict[str, Any], overwrite: bool) -> None:
        """Refuses to lose a finished output, or another job's finished shards, unless told to."""
        if not overwrite:
            if self._finished_files():
                raise RecipeError(f"{self.label} already holds a finished output. --overwrite replaces it.")
            earlier = read_json(self._marker) or settings
            changed = [name for name in {**settings, **earlier} if earlier.get(name) != settings.get(name)]
            if changed and self._holds_progress():
                raise RecipeError(
                    f"{self.label} holds an unfinished job that differs in: {', '.join(changed)}. "
                    "Run the earlier command again to finish it, or start afresh with --overwrite."
                )
        os.ftruncate(self._descriptor, 0)
        os.pwrite(self._descriptor, encode_json(settings), 0)
        os.makedirs(self.work, exist_ok=True)

    def keep_only(self, kind: str, names: Collection[str]) -> None:
        """Removes half-written files, and the folders of this kind that other inputs or settings gave."""
        stale = 0
        for folder in self._work_folders():
            name = os.path.basename(folder)
            if name in names:
                for leftover in fnmatch.filter(os.listdir(folder), "*.tmp"):
                    remove(os.path.join(folder, leftover))
            elif name.startswith(kind):
                stale += _has_finished_file(folder)
                shutil.rmtree(folder)
        if stale:
            logger.info("Inputs or settings changed, so %d parts of the unfinished job are done again", stale)

    def _finished_files(self) -> list[str]:
        """An earlier output's files, starting with those that make it look whole."""
        if os.path.exists(os.path.join(self.path, MANIFEST_NAME)):
            home = os.path.join(self.path, TOKENIZER_FOLDER)
            tokenizer = (
                [f"{TOKENIZER_FOLDER}/{name}" for name in os.listdir(home)] if os.path.isdir(home) else []
            )
            return [MANIFEST_NAME, *fnmatch.filter(os.listdir(self.path), "shard-*.tokens"), *tokenizer]
        if os.path.exists(export := os.path.join(self.path, EXPORT_NAME)):
            names = (read_json(export) or {}).get("files", [])
            return [EXPORT_NAME, *(os.path.basename(name) for name in reversed(names))]
        return []

    def publish(self, key: str, files: dict[str, str], summary: dict[str, Any]) -> None:
        """`files` maps each name in the output to a synced file of the work. The last completes it."""
        earlier = self._finished_files()
        for name in sorted(files.keys() - set(earlier)):
            if os.path.lexists(path := os.path.join(self.path, name)):
                raise RecipeError(f"{path} was not written by tokenloom. Move it away and run again.")
        moves = {name: os.path.relpath(path, self.work) for name, path in files.items()}
        plan = {"key": key, "summary": summary, "remove": earlier, "moves": moves}
        write_file(self._plan, encode_json(plan))
        self._carry_out(plan)

    def _carry_out(self, plan: dict[str, Any]) -> None:
        """May be cut off and started again at any point."""
        waiting = {name: os.path.join(self.work, source) for name, source in plan["moves"].items()}
        waiting = {name: source for name, source in waiting.items() if os.path.exists(source)}
        tokenizer = os.path.join(self.path, TOKENIZER_FOLDER)
        for name in plan["remove"]:
            if name in waiting or name not in plan["moves"]:
                remove(os.path.join(self.path, name))
        if plan["remove"]:
            with contextlib.suppress(OSError):  # Absent, or not empty.
                os.rmdir(tokenizer)
            sync(self.path)
        if waiting:
            if MANIFEST_NAME in waiting:
                os.makedirs(tokenizer, exist_ok=True)
            *others, last = waiting
            for name in others:
                os.replace(waiting[name], os.path.join(self.path, name))
            if MANIFEST_NAME in waiting:
                sync(tokenizer)
            sync(self.path)
            os.replace(waiting[last], os.path.join(self.path, last))
            sync(self.path)
        self._discard_work()
        remove(self._plan)

    def _discard_work(self) -> None:
        for folder in self._work_folders():
            shutil.rmtree(folder, ignore_errors=True)


def _has_finished_file(folder: str) -> bool:
    suffixes = {os.path.splitext(name)[1] for name in os.listdir(folder)}
    return ".receipt" in suffixes and bool(suffixes - {".receipt", ".tmp"})

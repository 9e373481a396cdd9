"""An output in a bucket. The work lies in a local folder, and is uploaded once it is all done."""

from __future__ import annotations

import contextlib
import fnmatch
import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from .._cache import cache_folder
from .._log import logger
from ..catalog.folder import in_parallel
from ..errors import RecipeError
from ..store.manifest import EXPORT_NAME, JOB_NAME, MANIFEST_NAME, TOKENIZER_FOLDER
from ..transport.buckets import file_system
from ..transport.retry import listing_call
from ..transport.urls import is_hub_repository, is_web, redact
from .files import digest, encode_json
from .folder import PLAN_NAME, WORK_NAME, OutputFolder

T = TypeVar("T")

_PLAN = f"{WORK_NAME}/{PLAN_NAME}"


class BucketOutput(OutputFolder):
    """Publishes as its base does: from the bucket's own work folder, by a plan that anyone may carry out."""

    def __init__(self, url: str) -> None:
        url = url.rstrip("/")
        if is_web(url) or is_hub_repository(url):
            raise RecipeError(
                f"{redact(url)} cannot be written to. Give a folder or a bucket, and upload the output from "
                "there."
            )
        self._system, self._root = file_system(url)
        super().__init__(str(cache_folder() / "outputs" / digest(redact(url))))
        self.label = redact(url)
        self._has_marked = False

    def _ask(self, request: Callable[..., T], *names: str) -> T:
        return listing_call(partial(request, *(f"{self._root}/{name}" for name in names)), self.label)

    def _sizes(self) -> dict[str, int]:
        self._system.invalidate_cache()
        found = self._ask(partial(self._system.find, detail=True), "")
        if self._root in found:
            raise RecipeError(f"{self.label} is not a folder. Give a new or empty folder.")
        # Consoles mark a folder with an empty object whose name ends in a slash.
        return {
            path.removeprefix(f"{self._root}/"): info["size"]
            for path, info in found.items()
            if info["type"] == "file" and not path.endswith("/")
        }

    def _read(self, name: str) -> Any:
        return json.loads(self._ask(self._system.cat_file, name))

    def _write(self, name: str, value: Any) -> None:
        self._ask(lambda path: self._system.pipe_file(path, encode_json(value)), name)

    def _remove(self, names: list[str]) -> None:
        in_parallel(partial(self._ask, self._system.rm_file), names)

    def __enter__(self) -> OutputFolder:
        self._refuse_foreign(set(self._sizes()))
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        try:
            if self._has_marked and not self._holds_progress():
                with contextlib.suppress(Exception):  # The error that ended the job says more.
                    if not any(name.startswith(f"{WORK_NAME}/") for name in self._sizes()):
                        self._remove([JOB_NAME])
        finally:
            super().__exit__(*exception)

    def recover(self, key: str) -> dict[str, Any] | None:
        if _PLAN not in self._sizes():
            return None
        self._carry_out(plan := self._read(_PLAN))
        return plan["summary"] if plan["key"] == key else None

    def begin(self, settings: dict[str, Any], overwrite: bool) -> None:
        super().begin(settings, overwrite)
        self._write(JOB_NAME, settings)  # It also shows, before the work, whether we may write.
        self._has_marked = True
        logger.info("The output is made in %s, and then uploaded", self.path)

    def _finished_files(self) -> list[str]:
        names = self._sizes()
        if MANIFEST_NAME in names:
            shards = fnmatch.filter(names, "shard-*.tokens")
            return [MANIFEST_NAME, *shards, *fnmatch.filter(names, f"{TOKENIZER_FOLDER}/*")]
        if EXPORT_NAME in names:
            return [EXPORT_NAME, *map(os.path.basename, reversed(self._read(EXPORT_NAME).get("files", [])))]
        return []

    def publish(self, key: str, files: dict[str, str], summary: dict[str, Any]) -> None:
        earlier, sizes = self._finished_files(), self._sizes()
        for name in sorted((files.keys() & sizes.keys()) - set(earlier)):
            raise RecipeError(
                f"{self.label}/{name} was not written by tokenloom. Move it away and run again."
            )
        moves = {name: f"{WORK_NAME}/{key}/{name}" for name in files}

        def upload(name: str) -> None:
            # An object appears whole or not at all, and the key stands for its bytes.
            if sizes.get(moves[name]) != os.path.getsize(files[name]):
                self._ask(partial(self._system.put_file, files[name]), moves[name])

        in_parallel(upload, files)
        self._write(_PLAN, plan := {"key": key, "summary": summary, "remove": earlier, "moves": moves})
        self._carry_out(plan)

    def _carry_out(self, plan: dict[str, Any]) -> None:
        """A bucket cannot rename, so files are copied. Their sources go only once the output is whole."""
        sizes = self._sizes()
        if all(source in sizes for source in plan["moves"].values()):
            *others, last = plan["moves"]
            # First goes whatever makes the folder look whole.
            old = [name for name in dict.fromkeys([last, *plan["remove"]]) if name in sizes]
            self._remove(old[:1])
            self._remove(old[1:])
            for names in (others, [last]):
                in_parallel(lambda name: self._ask(self._system.cp_file, plan["moves"][name], name), names)
        self._remove([name for name in sizes if name.startswith(f"{WORK_NAME}/") and name != _PLAN])
        self._discard_work()
        self._remove([_PLAN])
        self._has_marked = True

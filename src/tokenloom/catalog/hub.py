"""Datasets on the Hugging Face Hub. A commit never changes, so what is learned about one is kept on disk."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import re
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import huggingface_hub

from .._cache import cache_folder
from .._log import logger
from ..errors import DataError, RecipeError
from ..transport import hub
from ..transport.retry import RequestError, retrying
from . import local, names
from .folder import Folder

_COMMIT = re.compile("[0-9a-f]{40}")
# Past this many folders, one listing of the whole repository takes fewer requests.
_MAX_FOLDER_LISTINGS = 16

Repositories = dict[tuple[str, str, str | None], "HubFolder"]


def open_url(url: str, pinned: str | None, repositories: Repositories) -> tuple[HubFolder, str]:
    kind, repo, revision, inside = hub.parse_url(url)
    return _open(kind, repo, revision, pinned, repositories, guessed=False), inside


def find_dataset(name: str, pinned: str | None, repositories: Repositories, *, guessed: bool) -> HubFolder:
    """A `guessed` name may as well be a mistyped path, so the first request gives up quickly."""
    logger.info("%s is no local path; looking for a dataset of that name on the Hugging Face Hub", name)
    try:
        return _open("dataset", name, None, pinned, repositories, guessed=guessed)
    except DataError as error:
        cause = str(error).removeprefix(f"hf://datasets/{name}: ")
        raise DataError(f"{local.not_found(name)} Nor can it be read as a Hub dataset: {cause}") from None


def _open(
    kind: str,
    repo: str,
    revision: str | None,
    pinned: str | None,
    repositories: Repositories,
    *,
    guessed: bool,
) -> HubFolder:
    key = (kind, repo, revision)
    if key not in repositories:
        # A list over several repositories pins them as repo@commit,repo@commit, in the order of first use.
        pins = (pinned or "").split(",")
        if len(pins) > 1:
            pin = pins[len(repositories)] if len(repositories) < len(pins) else ""
            pinned = pin.removeprefix(repo + "@") if pin.startswith(repo + "@") else None
        repositories[key] = HubFolder(kind, repo, pinned or revision, guessed)
    return repositories[key]


class HubFolder(Folder):
    def __init__(self, kind: str, repo: str, revision: str | None, guessed: bool) -> None:
        self.repo = repo
        self.label = f"hf://{'' if kind == 'model' else kind + 's/'}{repo}"
        self._kind = kind
        self._api = huggingface_hub.HfApi(library_name="tokenloom")
        self._listed: dict[str, dict[str, int]] = {}
        self.revision = revision
        if revision and _COMMIT.fullmatch(revision):
            self._about = self._cached("about", lambda: self._ask_about(guessed=False))
        else:
            self._about = self._ask_about(guessed)
            self.revision = self._about["commit"]
            self._cached("about", lambda: self._about)
        self.root = f"{self.label}@{self.revision}"

    def _ask_about(self, guessed: bool) -> dict[str, Any]:
        timeout = hub.BRIEF_SECONDS if guessed else hub.PATIENT_SECONDS

        def ask() -> Any:
            return self._api.repo_info(
                self.repo, repo_type=self._kind, revision=self.revision, timeout=timeout
            )

        try:
            info = retrying(ask, self.label, unreachable_retries=0 if guessed else 3)
        except RequestError as error:
            if error.code == "RevisionNotFound":
                raise RecipeError(f"{self.label} has no revision {self.revision!r}") from None
            cause = f"it does not exist, or is closed to you ({error}). {hub.ACCESS_ADVICE}"
            raise DataError(f"{self.label}: {cause if error.status in (401, 403, 404) else error}") from None
        return {
            "commit": info.sha,
            "is_store": any(file.rfilename == names.STORE_MARKERS[0] for file in info.siblings or ()),
            "configs": info.card_data.get("configs") if info.card_data else None,
            "unread_card": not info.card_data
            and (not info.siblings or any(file.rfilename == "README.md" for file in info.siblings)),
        }

    def configs(self) -> Any:
        if self._about["unread_card"]:
            return self._cached("configs", super().configs)
        return self._about["configs"]

    def sizes(self, below: str = "") -> dict[str, int]:
        prefix = below + "/" if below else ""
        above = next((listed for listed in self._listed if prefix.startswith(listed)), None)
        if above is None:
            above = prefix if len(self._listed) < _MAX_FOLDER_LISTINGS else ""
            self._listed[above] = self._cached("files/" + above, lambda: self._list(above.rstrip("/")))
        if above == prefix:
            return self._listed[above]
        return {name: size for name, size in self._listed[above].items() if name.startswith(prefix)}

    def is_store(self, below: str) -> bool:
        return super().is_store(below) if below else bool(self._about.get("is_store"))

    def _listed_names(self) -> Iterable[str]:
        return itertools.chain(*self._listed.values())

    def _list(self, below: str) -> dict[str, int]:
        try:
            return hub.list_files(self._kind, self.repo, self.revision, below)
        except RequestError as error:
            # Any other 404 may be a proxy's, or mean that access was lost, and must not be cached as empty.
            if error.code == "EntryNotFound" and below:
                return {}
            advice = f". {hub.ACCESS_ADVICE}" if error.status in (401, 403) else ""
            raise DataError(f"{self.label}: {error}{advice}") from None

    def _cached(self, what: str, make: Callable[[], Any]) -> Any:
        key = json.dumps([self._api.endpoint, self._kind, self.repo, self.revision, what])
        path = cache_folder() / "listings" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
        with contextlib.suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        value = make()
        # Ranks write the same bytes at once, and a cache that cannot be written only costs requests.
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{uuid.uuid4().hex}")
            draft.write_text(json.dumps(value))
            os.replace(draft, path)
        return value

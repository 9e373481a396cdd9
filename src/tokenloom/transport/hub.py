"""The Hugging Face Hub: its URLs, its lists of files, and their bytes."""

from __future__ import annotations

import contextlib
import functools
import re
import urllib.parse
from typing import Any

import requests
from huggingface_hub import constants, hf_hub_url
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status

from ..errors import DataError, RecipeError
from . import http
from .retry import describe, http_reply, retrying

# How long to wait for a reply: when there is something else to try, and when there is not.
BRIEF_SECONDS = 5.0
PATIENT_SECONDS = 60.0
ACCESS_ADVICE = (
    "If it is gated or private, accept its terms on its page, and run `hf auth login` or set HF_TOKEN"
)

_URL = re.compile(
    r"hf://((?P<kind>dataset|model|space)s/)?(?P<repo>[^/@]+(/[^/@]+)?)"
    r"(@(?P<revision>refs/convert/\w+|refs/pr/\d+|[^/]+))?(/(?P<inside>.*))?",
    re.DOTALL,
)
_FRESH_LINKS = 3


def parse_url(url: str) -> tuple[str, str, str | None, str]:
    """The kind of repository, its name, the revision, and the path inside it."""
    match = _URL.fullmatch(url)
    if match is None:
        raise RecipeError(f"{url} is no Hub URL; write hf://datasets/OWNER/NAME, and then any path or glob")
    revision = match["revision"] and urllib.parse.unquote(match["revision"])
    return match["kind"] or "model", match["repo"], revision, (match["inside"] or "").strip("/")


def list_files(
    kind: str, repo: str, revision: str | None, below: str = "", *, brief: bool = False
) -> dict[str, int]:
    """The sizes of the files under a folder. `HfApi.list_repo_tree` gives the same, but has no timeout.

    A `brief` listing gives each page one short try.
    """

    def ask(url: str) -> tuple[Any, str | None]:
        timeout = BRIEF_SECONDS if brief else PATIENT_SECONDS
        page = get_session().get(url, headers=build_hf_headers(library_name="tokenloom"), timeout=timeout)
        hf_raise_for_status(page)
        return page.json(), page.links.get("next", {}).get("url")

    place = "/".join(urllib.parse.quote(part, safe="") for part in (revision or "main", below) if part)
    url: str | None = f"{constants.ENDPOINT}/api/{kind}s/{repo}/tree/{place}?recursive=true&expand=false"
    sizes: dict[str, int] = {}
    while url:
        entries, url = retrying(
            functools.partial(ask, url), repo, retries=0 if brief else None, unreachable_retries=3
        )
        sizes |= {entry["path"]: entry["size"] for entry in entries if entry["type"] == "file"}
    return sizes


class HubFile(http.WebFile):
    """A file at a commit. The Hub redirects to a signed link on a file server, used while it lasts."""

    def __init__(self, url: str, size: int) -> None:
        if constants.HF_HUB_OFFLINE:
            raise DataError(
                "HF_HUB_OFFLINE is set, and Hub files are streamed; unset it, or read a local copy"
            )
        kind, repo, commit, name = parse_url(url)
        super().__init__(hf_hub_url(repo, name, repo_type=kind, revision=commit), size)
        self._link: str | None = None

    def ask_size(self) -> int:
        return http.size_and_version(self._url, self._get)[0]

    def _get(self, headers: dict[str, str]) -> requests.Response:
        if link := self._link:
            with contextlib.suppress(requests.RequestException):
                return http.get(link, headers)
            self._link = None
        for _ in range(_FRESH_LINKS):
            login = build_hf_headers(library_name="tokenloom")  # The token may have been renewed.
            try:
                response = http.get(self._url, login | headers)
            except requests.HTTPError as error:
                if http_reply(error)[0] not in (401, 403):
                    raise
                if not self._is_from_hub(error.response):
                    refusal = f"the Hub's file server refuses the Hub's own links ({describe(error)})"
                    continue
                refusal = f"the Hub refuses access ({describe(error)}). {ACCESS_ADVICE}"
                if build_hf_headers(library_name="tokenloom") == login:
                    break
            else:
                self._link = None if self._is_from_hub(response) else response.url
                return response
        raise DataError(refusal)

    def _is_from_hub(self, response: Any) -> bool:
        return http.server_of(response.url) == http.server_of(self._url)

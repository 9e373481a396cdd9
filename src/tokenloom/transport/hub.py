"""Bytes from the Hugging Face Hub."""

from __future__ import annotations

import re
import urllib.error
import urllib.parse
from typing import Any

from ..errors import DataError, RecipeError
from . import http

_URL = re.compile(
    r"hf://((?P<kind>dataset|space)s/)?(?P<repo>[^/@]+(/[^/@]+)?)"
    r"(@(?P<revision>refs/convert/\w+|refs/pr/\d+|[^/]+))?(/(?P<inside>.*))?",
    re.DOTALL,
)
ACCESS_ADVICE = (
    "If it is gated or private, accept its terms on its page, and run `hf auth login` or set HF_TOKEN"
)


def parse_url(url: str) -> tuple[str, str, str | None, str]:
    """The kind of repository, its name, the revision, and the path inside it."""
    match = _URL.fullmatch(url)
    if match is None:
        raise RecipeError(f"{url} is no Hub URL; write hf://datasets/OWNER/NAME, and then any path or glob")
    revision = match["revision"] and urllib.parse.unquote(match["revision"])
    return match["kind"] or "model", match["repo"], revision, (match["inside"] or "").strip("/")


class HubRanges(http.WebRanges):
    """A file at a commit, read with the user's token and with no request to the Hub's API."""

    def __init__(self, url: str, size: int) -> None:
        from huggingface_hub import constants, hf_hub_url
        from huggingface_hub.utils import build_hf_headers

        if constants.HF_HUB_OFFLINE:
            raise DataError(
                "HF_HUB_OFFLINE is set, and Hub files are streamed; unset it, or read a local copy"
            )
        kind, repo, commit, name = parse_url(url)
        address = hf_hub_url(repo, name, repo_type=kind, revision=commit)
        super().__init__(address, size, build_hf_headers(library_name="tokenloom"))

    def open(self, begin: int, end: int) -> Any:
        try:
            return super().open(begin, end)
        except urllib.error.HTTPError as error:
            if error.code not in (401, 403):
                raise
            raise DataError(
                f"the Hub refuses access to the dataset (HTTP {error.code}). {ACCESS_ADVICE}"
            ) from None

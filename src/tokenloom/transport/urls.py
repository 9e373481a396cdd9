"""What a URL says by itself."""

from __future__ import annotations

import re


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def is_hub_repository(url: str) -> bool:
    """The Hub's buckets have no commits, and are read like any other bucket."""
    return url.startswith("hf://") and not url.startswith("hf://buckets/")


def redact(url: str) -> str:
    """Without a password, and without the query, which may be a signature."""
    if is_web(url):
        return re.split("[?#]", re.sub(r"^(\w+://)([^/?#]*|[^/@]*:[^/@]*)@", r"\1", url))[0]
    return re.sub(r"(?<=://)[^/@]*:[^/]*@", "", url)  # A name alone, as in Azure's URLs, is no secret.

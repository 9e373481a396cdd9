"""A folder on a web server, known from its index pages."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Iterable
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from ..transport import http
from ..transport.retry import RequestError, listing_call
from ..transport.urls import redact
from . import names
from .folder import Folder, in_parallel
from .listing import File


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (target := dict(attrs).get("href")):
            self.targets.append(target)


def _names_on_page(url: str) -> set[str]:
    """What a page links to inside its own folder, spelled as in a URL. A subfolder ends in a slash."""
    links = _Links()
    with http.get(url, {}) as page:
        if page.headers.get("content-type", "text/html").lower().startswith("text/html"):
            links.feed(page.content.decode(errors="replace"))
    here = urlsplit(url)
    found = set()
    for target in links.targets:
        link = urlsplit(urljoin(url, target))
        *folders, name = link.path.split("/", here.path.count("/"))
        is_inside = link.hostname == here.hostname and unquote("/".join(folders) + "/") == unquote(here.path)
        if is_inside and name.strip("/") and not link.query:  # A link with a query sorts the page.
            found.add(name)
    return found


class WebFolder(Folder):
    def __init__(self, url: str) -> None:
        self.root = url.rstrip("/")
        self.label = redact(self.root)
        self._ask = functools.cache(lambda name: http.size_and_version(f"{self.root}/{name}"))
        self._walk = functools.cache(self._files_under)

    def sizes(self, below: str = "") -> dict[str, int]:
        """A size costs a request, so a file of no known format counts as empty until it is chosen."""
        found = dict.fromkeys(self._walk(below and below + "/"), 0)
        data = [name for name in found if names.format_of(name)]
        answers = in_parallel(self._ask, data)
        return found | {name: size for name, (size, _) in zip(data, answers, strict=True)}

    def is_store(self, below: str) -> bool:
        """A store needs no index pages. Some servers answer every address, so the answer is looked at."""
        url = posixpath.join(self.root, below, names.STORE_MARKERS[0])

        def read_head() -> bytes:
            with http.get(url, {"range": "bytes=0-63"}) as response:
                return bytes(response.raw.read(64))

        try:
            return b"tokenloom" in listing_call(read_head, self.label)
        except RequestError as error:
            if error.is_lasting:
                return False
            raise

    def file(self, name: str, size: int, format: str | None = None) -> File:
        size, version = self._ask(name)
        return super().file(name, size, format)._replace(version=version)

    def _listed_names(self) -> Iterable[str]:
        return self._walk("")

    def _files_under(self, below: str) -> list[str]:
        url = f"{self.root}/{below}"
        files = []
        for name in listing_call(lambda: _names_on_page(url), redact(url)):
            files += self._walk(below + name) if name.endswith("/") else [below + name]
        return files

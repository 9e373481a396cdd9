"""Byte ranges over HTTP, through one pooled `requests` session.

fsspec's HTTP reader is not used: it returns the whole file when a server ignores a range, and loses the
bytes that arrived before a cut.
"""

from __future__ import annotations

import functools
import os
import re
import ssl
from collections.abc import Callable, Generator
from http.cookiejar import DefaultCookiePolicy
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import requests

from .._log import logger
from ..errors import DataError
from .retry import CHANGED, listing_call
from .urls import redact

_TIMEOUT_SECONDS = 60.0
_CHUNK_BYTES = 256 << 10  # Larger ones make malloc give pages back to the kernel and fault them in again.
_MOST_SKIPPED_BYTES = 16 << 20  # For one read at random, from a server that ignores ranges.
_POOLED_CONNECTIONS = 256  # To each server.
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_ROUTE_VARIABLES = (
    *_PROXY_VARIABLES,
    *map(str.upper, _PROXY_VARIABLES),
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
)


class _Session(requests.Session):
    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """As the base class's, but a login from ~/.netrc neither replaces a token nor spoils a signed URL."""
        if self.should_strip_auth(response.request.url, prepared_request.url):
            prepared_request.headers.pop("Authorization", None)


@functools.cache
def _session(pid: int) -> requests.Session:
    """One for each process, since a forked child must not speak over its parent's connections."""
    session = _Session()
    session.headers.update({"user-agent": "tokenloom", "accept-encoding": "identity"})
    session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))  # Threads would race for the jar.
    system = ssl.get_default_verify_paths()
    session.verify = system.cafile or system.capath or True
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(32, _POOLED_CONNECTIONS))
    return session


@functools.lru_cache(maxsize=64)
def _route(session: requests.Session, server: str, variables: tuple[str | None, ...]) -> Any:
    """The proxy and certificates for a server. Finding them anew would double the cost of a small request."""
    return session.merge_environment_settings(server, {}, True, None, None)


@functools.lru_cache(maxsize=1024)
def _bare_request(session: requests.Session, url: str) -> requests.PreparedRequest:
    parts = urlsplit(url)
    login = (unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or ""))
    auth = requests.auth.HTTPBasicAuth(*login) if any(login) else lambda request: request
    return session.prepare_request(requests.Request("GET", url, auth=auth))


def get(url: str, headers: dict[str, str]) -> requests.Response:
    """Follows redirects, raises for a status of failure, and leaves the body unread."""
    session = _session(os.getpid())
    request = _bare_request(session, url).copy()
    request.headers.update(headers)
    route = _route(session, server_of(url), tuple(map(os.environ.get, _ROUTE_VARIABLES)))
    response = session.send(request, timeout=_TIMEOUT_SECONDS, **route)
    if response.status_code >= 300:
        response.close()
        raise requests.HTTPError(response=response)
    return response


def server_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def _body(response: requests.Response) -> Generator[bytes, None, None]:
    """Whatever has arrived, chunk by chunk, so that a cut loses nothing. Stored bytes are not inflated."""
    while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=False):
        yield chunk


def _extent(response: requests.Response) -> tuple[int, int | None]:
    """Where the body starts in the file, and the file's size if the server tells it."""
    if response.status_code != 206:
        return 0, response.raw.length_remaining
    stated = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("content-range", "").strip())
    if stated is None:
        raise DataError("the server sent part of the file without saying which")
    return int(stated[1]), None if stated[2] == "*" else int(stated[2])


def _version(response: requests.Response) -> str:
    """The server and its tag for the file. Mirrors may tag the same bytes differently."""
    tag = response.headers.get("etag", "").removeprefix("W/")
    return f"{server_of(response.url)} {tag}" if tag else ""


def size_and_version(
    url: str, ask: Callable[[dict[str, str]], requests.Response] | None = None
) -> tuple[int, str]:
    """Asks for one byte, since a signed URL allows no HEAD. `ask` stands in for `get`."""
    ask = ask or functools.partial(get, url)

    def attempt() -> tuple[int, str]:
        try:
            response = ask({"range": "bytes=0-0"})
        except requests.HTTPError as error:
            if error.response is not None and error.response.status_code == 416:
                return 0, ""
            raise
        with response:
            is_page = response.headers.get("content-type", "").lower().startswith("text/html")
            if is_page and "." not in redact(url).rpartition("/")[2]:
                raise DataError("this is a web page; end a folder's URL with a slash, or name a file")
            size = _extent(response)[1]
            if response.status_code == 206:
                response.raw.drain_conn()  # Only a connection that was read to the end is used again.
        if size is None:
            logger.warning(
                "%s: the server does not tell the file's size, so it is read once to count", redact(url)
            )
            with ask({}) as response:
                size = sum(map(len, _body(response)))
        return size, _version(response)

    return listing_call(attempt, redact(url))


class WebFile:
    def __init__(self, url: str, size: int, version: str = "", at_random: bool = False) -> None:
        self._url = url
        self._size = size
        self._versions = {version.partition(" ")[0]: version}  # By server.
        self._at_random = at_random
        self.version = version

    def chunks(self, begin: int, end: int) -> Generator[bytes, None, None]:
        with self._get({"range": f"bytes={begin}-{end - 1}"}) as response:
            position, size = _extent(response)
            version = _version(response)
            if size not in (None, self._size) or (
                version and self._versions.setdefault(server_of(response.url), version) != version
            ):
                raise DataError(CHANGED)
            self.version = version
            if self._at_random and response.status_code != 206 and self._size > _MOST_SKIPPED_BYTES:
                raise DataError(
                    "the server ignores ranges, which a store needs. Use another, or a local copy"
                )
            if position > begin:
                raise DataError("the server sent another part of the file than was asked for")
            for chunk in _body(response):
                # A server that ignores ranges sends the whole file.
                yield chunk[max(begin - position, 0) : end - position]
                position += len(chunk)

    def _get(self, headers: dict[str, str]) -> requests.Response:
        try:
            return get(self._url, headers)
        except requests.HTTPError as error:
            if error.response is not None and error.response.status_code == 416:
                raise DataError(CHANGED) from None
            raise

"""Byte ranges over HTTP.

fsspec's HTTP reader is not used for data: it returns the whole file when a server ignores a range, and
loses the bytes that arrived before a cut.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import http.client
import importlib
import os
import re
import ssl
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from .._log import logger
from ..errors import DataError
from .retry import listing_call

_TIMEOUT_SECONDS = 60.0
_STEP = 1 << 20


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def redact(url: str) -> str:
    """Without a password, and without the query, which may be a signature."""
    url = re.sub(r"(?<=://)[^/@]*:[^/@]*@", "", url)
    return re.split("[?#]", url)[0] if is_web(url) else url


class _Redirects(urllib.request.HTTPRedirectHandler):
    """Credentials go no further than the server that they are for."""

    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        if not is_web(newurl):
            raise DataError(f"the server redirects to {redact(newurl)}, which is not HTTP")
        request = super().redirect_request(req, fp, code, msg, headers, newurl)
        if (
            request is not None
            and urllib.parse.urlsplit(newurl)[:2] != urllib.parse.urlsplit(req.full_url)[:2]
        ):
            request.remove_header("Authorization")
        return request


class _Https(urllib.request.HTTPSHandler):
    """Loads the certificates once, and only when they are needed."""

    def __init__(self) -> None:
        urllib.request.AbstractHTTPHandler.__init__(self)

    @functools.cached_property
    def _context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        if bundle and os.path.isfile(bundle):
            context.load_verify_locations(bundle)
        elif not any(ssl.get_default_verify_paths()[:2]):  # As with python.org's builds for macOS.
            with contextlib.suppress(ImportError):
                context.load_verify_locations(importlib.import_module("certifi").where())
        return context

    def https_open(self, req: Any) -> Any:
        return self.do_open(http.client.HTTPSConnection, req, context=self._context)


@functools.cache
def _opener() -> urllib.request.OpenerDirector:
    return urllib.request.build_opener(_Redirects, _Https)


def get(url: str, headers: dict[str, str]) -> Any:
    parts = urllib.parse.urlsplit(url)
    headers = {"user-agent": "tokenloom", "accept-encoding": "identity", **headers}
    login, _, host = parts.netloc.rpartition("@")
    if login:
        secret = urllib.parse.unquote_to_bytes(login if ":" in login else login + ":")
        headers["authorization"] = "Basic " + base64.b64encode(secret).decode()
    url = urllib.parse.quote(parts._replace(netloc=host).geturl(), safe="%/:=&?~#+!$,;'@()*[]")
    try:
        return _opener().open(urllib.request.Request(url, headers=headers), timeout=_TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        error.close()
        raise


def _extent(response: Any) -> tuple[int, int | None]:
    """Where the body starts in the file, and the file's size if the server tells it."""
    if response.status != 206:
        return 0, response.length
    stated = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("content-range", "").strip())
    if stated is None:
        raise DataError("the server sent part of the file without saying which")
    return int(stated[1]), None if stated[2] == "*" else int(stated[2])


def size_of(url: str) -> int:
    """Asks for one byte, since a signed URL allows no HEAD."""

    def attempt() -> int:
        try:
            response = get(url, {"range": "bytes=0-0"})
        except urllib.error.HTTPError as error:
            if error.code == 416:
                return 0
            raise
        with response:
            if (
                response.headers.get_content_type() == "text/html"
                and "." not in redact(url).rpartition("/")[2]
            ):
                raise DataError("this is a web page; end a folder's URL with a slash, or name a file")
            if (size := _extent(response)[1]) is not None:
                return size
        logger.warning(
            "%s: the server does not tell the file's size, so it is read once to count", redact(url)
        )
        with get(url, {}) as response:
            return sum(map(len, iter(lambda: response.read(_STEP), b"")))

    return listing_call(attempt, redact(url))


class WebRanges:
    """Opens ranges of one file, and notices if the file is replaced."""

    def __init__(self, url: str, size: int, headers: dict[str, str]) -> None:
        self._url = url
        self._size = size
        self._headers = headers
        self._versions: dict[str, str] = {}

    def open(self, begin: int, end: int) -> Any:
        response = get(self._url, {**self._headers, "range": f"bytes={begin}-{end - 1}"})
        try:
            start, size = _extent(response)
            # Mirrors may tag the same bytes differently.
            server = urllib.parse.urlsplit(response.url).netloc
            version = response.headers.get("etag", "").removeprefix("W/")
            if size not in (None, self._size) or (
                version and self._versions.setdefault(server, version) != version
            ):
                raise DataError("the file has changed on the server since it was listed")
            if start > begin:
                raise DataError("the server sent another part of the file than was asked for")
            while start < begin:  # The server ignores ranges.
                dropped = len(response.read(min(_STEP, begin - start)))
                if not dropped:
                    raise ConnectionError("the connection was cut")
                start += dropped
        except BaseException:
            response.close()
            raise
        return _Body(response)


class _Body:
    def __init__(self, response: Any) -> None:
        self._response = response

    def read_into(self, out: memoryview) -> int:
        # readinto() would lose count of what arrived before a reset.
        data = self._response.read1(min(len(out), _STEP))
        out[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._response.close()

"""Waits out the network's passing failures, and words its lasting ones.

urllib3's own retries cannot do this: they do not cover a cut body or fsspec, and nothing ends their sleep.
"""

from __future__ import annotations

import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .._log import logger, printable
from ..errors import DataError, TokenloomError

T = TypeVar("T")

CHANGED = "the file has changed on the server since it was listed"
STOPPED = "the job was stopped"

_RETRIES = 10
_FIRST_WAIT = 0.1
_LONGEST_WAIT = 30.0
_LONGEST_ASKED_WAIT = 3600.0
# Every library has its own classes for these, which share no base but do share their words.
_PASSING = re.compile(
    "Connect|Timeout|Network|Transport|Protocol|Payload|Incomplete|Stream|Client(OS|Http)|HttpProcessing|SSL"
)
_LASTING = re.compile(
    "Certificate|CertVerif|Invalid(URL|Schema)|TooManyRedirects|Unsupported|Offline|Credentials"
)
_UNREACHABLE = re.compile("(Connect|NewConnection|EndpointConnection)Error|ConnectionRefused|Proxy|Timeout")
_MEANINGS = {401: "credentials are missing or wrong", 403: "access is denied", 404: "there is no such file"}
_jitter = random.Random()  # Its own, since the global one may be seeded for training.


class RequestError(DataError):
    """Holds the reply, if there was one. The library's exception is dropped, since it may quote a secret."""

    status: int | None = None
    code: str | None = None  # The Hub's name for the failure.
    is_lasting = False  # Trying again would not help.


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def http_reply(error: BaseException) -> tuple[int | None, dict[str, str]]:
    """The status and headers behind an error of aiohttp, requests, httpx, botocore or gcsfs."""
    # aiohttp gives a reply that was cut a status of its own making, and a redirect loop has no end.
    if re.search("HttpProcessingError|TooManyRedirects", _kinds(error)):
        return None, {}
    for cause in _causes(error):
        if type(cause) is OSError and str(cause).startswith("Forbidden: "):  # How gcsfs raises a 403.
            return 403, {}
        reply: Any = getattr(cause, "response", None)
        if isinstance(reply, dict):
            described = reply.get("ResponseMetadata", {})
            status, headers = described.get("HTTPStatusCode"), described.get("HTTPHeaders")
        else:
            reply = cause if reply is None else reply
            status = next(
                filter(None, (getattr(reply, key, None) for key in ("status_code", "status", "code"))), None
            )
            headers = getattr(reply, "headers", None)
        if isinstance(status, int) and status >= 300:
            return status, {key.lower(): value for key, value in (headers or {}).items()}
    return None, {}


def _kinds(error: BaseException) -> str:
    return " ".join(kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__)


def _may_pass(error: Exception, status: int | None) -> bool:
    if status is not None:
        return status in (408, 425, 429) or (status >= 500 and status != 501)
    if _LASTING.search(_kinds(error)) or isinstance(
        error, FileNotFoundError | PermissionError | IsADirectoryError
    ):
        return False
    return isinstance(error, OSError) or _PASSING.search(_kinds(error)) is not None


def _asked_wait(status: int | None, headers: dict[str, str]) -> float:
    """Retry-After, in seconds or as a date, or else the seconds until a spent quota of the Hub is renewed."""
    import email.utils  # Slow to load, and seldom needed.

    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    if date := email.utils.parsedate_tz(value):
        return email.utils.mktime_tz(date) - time.time()
    reset = re.search(r"\br\s*=\s*0\s*;\s*t\s*=\s*(\d+)", headers.get("ratelimit", ""))
    return float(reset.group(1)) if reset and status == 429 else 0.0


def retrying(
    attempt: Callable[[], T],
    label: str,
    stop: threading.Event | None = None,
    *,
    retries: int | None = None,
    unreachable_retries: int | None = None,
) -> T:
    """Raises RequestError, without the label, for a lasting failure or one that outlasts the retries.

    `unreachable_retries` applies when no server answers, which at the start suggests a wrong name.
    """
    failures = 0
    while True:
        try:
            return attempt()
        except TokenloomError:
            raise
        except Exception as error:
            status, headers = http_reply(error)
            cause = describe(error)
            setting = os.environ.get("TOKENLOOM_RETRIES", "")
            limit = retries if retries is not None else int(setting) if setting.isdecimal() else _RETRIES
            if unreachable_retries is not None and status is None and _UNREACHABLE.search(_kinds(error)):
                limit = min(limit, unreachable_retries)
            is_lasting = not _may_pass(error, status)
        if is_lasting or failures >= limit:
            failure = RequestError(cause + (f" (tried {failures + 1} times)" if failures else ""))
            failure.status, failure.code = status, headers.get("x-error-code")
            failure.is_lasting = is_lasting
            raise failure
        backoff = min(_FIRST_WAIT * 2 ** min(failures, 20), _LONGEST_WAIT) * _jitter.uniform(1.0, 1.5)
        wait = max(backoff, min(_asked_wait(status, headers), _LONGEST_ASKED_WAIT))
        failures += 1
        log = logger.warning if wait >= 3 else logger.info
        log("%s", printable(f"{label}: {cause}; trying again in {wait:.1f} s"))
        if (stop or threading.Event()).wait(wait):
            raise DataError(STOPPED)


def describe(error: BaseException) -> str:
    status, headers = http_reply(error)
    if status is not None:
        reason = headers.get("x-error-message") or _MEANINGS.get(status)
        return f"HTTP {status}" + (f": {printable(reason[:500])}" if reason else "")
    if "NoCredentials" in type(error).__name__:
        return "no credentials were found; set them up, or set FSSPEC_S3_ANON=true for a public bucket"
    if isinstance(error, FileNotFoundError):
        return _MEANINGS[404]
    for cause in _causes(error):  # requests and urllib3 wrap the system's reason three times.
        error = cause
        if not type(cause).__module__.startswith(("requests.", "urllib3.")):
            break
    # A URL may hold a password, and its query a signature.
    return re.sub(r"(?<=://)[^/\s]*@|\?\S+", "", f"{type(error).__name__}: {error}")


def listing_call(attempt: Callable[[], T], label: str) -> T:
    """A request made while a source is being listed."""
    try:
        return retrying(attempt, label, unreachable_retries=3)
    except DataError as error:
        error.args = (f"{label}: {error}",)
        raise

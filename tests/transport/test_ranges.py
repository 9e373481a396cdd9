"""RangeReader over HTTP: connections, redirects, proxies and secrets."""

import functools
import os
import random
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.servers import Reply, Server, file_reply, self_signed, unreliable

from tokenloom import DataError
from tokenloom.catalog import resolve
from tokenloom.transport import http
from tokenloom.transport.ranges import RangeReader

CONTENT = random.Random(0).randbytes(200_000)


@pytest.fixture
def url(web, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(CONTENT)
    return f"{web.url}/a.jsonl"


def open_reader(url):
    [file] = resolve(url).files
    return RangeReader(file.path, file.size, file.version)


@pytest.mark.parametrize("faults", [False, True])
def test_threads_share_a_reader_and_its_connections(web, url, monkeypatch, faults):
    monkeypatch.setenv("TOKENLOOM_RETRIES", "100")  # One thread may draw many of the shared faults.
    reader, rng = open_reader(url), random.Random(1)
    ranges = [(begin := rng.randrange(len(CONTENT)), begin + rng.randrange(9000)) for _ in range(60)]
    if faults:
        web.fault = unreliable()
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda span: reader.read(*span), ranges)) == [CONTENT[a:b] for a, b in ranges]
    assert faults or len({request.port for request in web.requests}) <= 6


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_its_own_connections(web, url):
    open_reader(url)
    if (child := os.fork()) == 0:
        try:
            os._exit(open_reader(url).read(5, 50) != CONTENT[5:50])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert open_reader(url).read(5, 50) == CONTENT[5:50]
    parents, *childs, last = (request.port for request in web.requests[:3] + web.requests[-1:])
    assert parents == last and parents not in childs


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_followed_without_the_credentials(web, url, tmp_path, monkeypatch, status):
    (tmp_path / "netrc").write_text("default login other password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with Server(lambda request: Reply(status, headers={"location": url})) as front:
        assert open_reader(front.url.replace("//", "//me:secret@") + "/b.jsonl").read(5, 50) == CONTENT[5:50]
    assert {request.headers["authorization"] for request in front.requests} == {"Basic bWU6c2VjcmV0"}
    assert not any("authorization" in request.headers for request in web.requests)


@pytest.mark.parametrize(
    ("location", "words"), [("file:///a.jsonl", "InvalidSchema"), ("/a.jsonl", "redirects")]
)
def test_a_redirect_that_leads_nowhere_fails_at_once(web, url, location, words):
    web.fault = lambda request: Reply(302, headers={"location": location})
    with pytest.raises(DataError, match=words) as caught:
        resolve(url)
    assert "tried" not in str(caught.value)


def test_the_environments_proxy_is_used(web, url, tmp_path, monkeypatch):
    with Server(lambda request: file_reply(tmp_path / "a.jsonl", request)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:secret@"))
        monkeypatch.setenv("no_proxy", "example.invalid")
        assert open_reader(url).read(5, 50) == CONTENT[5:50]
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        resolve(url)
    assert [request.path for request in proxy.requests] == [url] * 2 and len(web.requests) == 1
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic bWU6c2VjcmV0"


def test_a_traceback_holds_no_secret(quick_retries):
    with Server(None) as gone:
        url = gone.url.replace("//", "//me:hidden@") + "/a.jsonl?signature=hidden"
    with pytest.raises(DataError, match=r"Connection refused \(tried 4 times\)") as caught:
        resolve(url)
    assert "hidden" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("content", [CONTENT[::-1], CONTENT + b"more", b"less"], ids=["same", "more", "less"])
def test_a_file_that_is_replaced_after_listing_is_refused(url, tmp_path, content):
    reader = open_reader(url)
    (tmp_path / "a.jsonl").write_bytes(content)
    os.utime(tmp_path / "a.jsonl", (0, 0))
    with pytest.raises(DataError, match="changed on the server"):
        reader.read(5, 50)


def test_a_429_with_quota_left_does_not_wait_for_the_next_window(web, url, caplog):
    busy = Reply(429, headers={"ratelimit": '"resolvers";r=40;t=4'})
    web.fault = lambda request: busy if len(web.requests) == 1 else None
    with caplog.at_level("INFO", "tokenloom"):
        resolve(url)
    assert "trying again in 0.0 s" in caplog.text


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", None])
def test_https_trusts_the_certificates_that_the_environment_names(url, tmp_path, monkeypatch, variable):
    pem, context = tmp_path / "server.pem", self_signed(tmp_path)
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(http, "_session", functools.cache(http._session.__wrapped__))
    with Server(lambda request: file_reply(tmp_path / "a.jsonl", request), context) as server:
        if variable is None:
            with pytest.raises(DataError, match="certificate verify failed") as caught:
                resolve(f"{server.url}/a.jsonl")
            assert "tried" not in str(caught.value)
        else:
            monkeypatch.setenv(variable, str(pem))
            server.fault = unreliable()
            assert open_reader(f"{server.url}/a.jsonl").read(5, 50_000) == CONTENT[5:50_000]

"""Loopback stand-ins: a file server that can misbehave, and the part of the Hub's HTTP API that is used."""

import contextlib
import hashlib
import http.client
import http.server
import json
import re
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
import urllib.parse
import weakref
from dataclasses import dataclass, field


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    time: float
    port: int  # The client's, which tells connections apart.
    sent: int = 0


class Server(http.server.ThreadingHTTPServer):
    """`fault(request)` gives None, a Reply, or the number of bytes after which to cut the connection."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.fault = lambda request: None
        self.resets = False
        self.requests = []
        self.connections = weakref.WeakSet()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, connection, address):
        self.connections.add(connection)
        super().process_request(connection, address)

    def handle_error(self, connection, address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # A client may hang up at any time.
            super().handle_error(connection, address)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        headers = {key.lower(): value for key, value in self.headers.items()}
        request = Request(self.command, self.path, headers, time.monotonic(), self.client_address[1])
        self.server.requests.append(request)
        fault = self.server.fault(request)
        reply = fault if isinstance(fault, Reply) else self.server.answer(request)
        body = reply.body[:fault] if isinstance(fault, int) else reply.body
        request.sent = len(body)
        self.close_connection |= len(body) < len(reply.body) or reply.headers.get("content-length", 0) is None
        with contextlib.suppress(ConnectionError):
            self.send_response(reply.status)
            for key, value in {"content-length": len(reply.body), **reply.headers}.items():
                if value is not None:
                    self.send_header(key, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)
        if len(body) < len(reply.body) and self.server.resets:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            socket.close(self.connection.detach())

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def file_reply(path, request, ranges=True):
    if not path.is_file():
        return Reply(404)
    size = path.stat().st_size
    headers = {"etag": f'"{path.stat().st_mtime_ns}"'}
    asked = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))
    if not (asked and ranges):
        return Reply(200, path.read_bytes(), headers)
    begin, last = int(asked[1]), min(int(asked[2]), size - 1)
    if begin >= size:
        return Reply(416)
    with path.open("rb") as file:
        file.seek(begin)
        return Reply(
            206, file.read(last + 1 - begin), {**headers, "content-range": f"bytes {begin}-{last}/{size}"}
        )


def serve_files(folder, ranges=True, tls=None):
    def answer(request):
        path = folder / urllib.parse.unquote(urllib.parse.urlsplit(request.path).path).lstrip("/")
        if not path.is_dir():
            return file_reply(path, request, ranges)
        names = [urllib.parse.quote(child.name) + "/" * child.is_dir() for child in path.iterdir()]
        page = "".join(f'<a href="{name}">{name}</a>' for name in names)
        return Reply(200, page.encode(), {"content-type": "text/html"})

    return Server(answer, tls)


def self_signed(folder):
    """A server's TLS settings for 127.0.0.1. Its certificate is `folder / "server.pem"`."""
    pem, key = folder / "server.pem", folder / "key"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, key)
    return context


def forward_to(port):
    """A proxy for a loopback server, through which faults can be injected."""

    def answer(request):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(request.method, request.path, headers=request.headers)
            response = connection.getresponse()
            headers = {key.lower(): value for key, value in response.getheaders()}
            dropped = ("transfer-encoding", "connection", "server", "date")
            return Reply(
                response.status, response.read(), {k: v for k, v in headers.items() if k not in dropped}
            )

    return Server(answer)


def unreliable(cut_after=3000):
    """Of each four requests for a path, one gets 429, one 502, and one is cut."""
    turns = {}

    def fault(request):
        turn = turns[request.path] = turns.get(request.path, -1) + 1
        return [Reply(429, headers={"retry-after": 0}), Reply(502), cut_after, None][turn % 4]

    return fault


class Hub:
    """The routes of huggingface_hub's repo_info, list_repo_tree and hf_hub_url, for one repository.

    As on the Hub, listings come in pages, and a file's address redirects to another server.
    """

    PAGE = 1000

    def __init__(self, repo):
        self.repo = repo
        self.kind = "dataset"
        self.commits = {}
        self.main = None
        self.token = None
        self.api = Server(self._answer)
        self.cdn = Server(self._serve_file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.__exit__()
        self.cdn.__exit__()

    def commit(self, folder, card=None):
        self.main = hashlib.sha1(f"{folder} {len(self.commits)}".encode()).hexdigest()
        self.commits[self.main] = (folder, card)
        return self.main

    @property
    def listing_requests(self):
        return [request for request in self.api.requests if request.path.startswith("/api/datasets")]

    def _serve_file(self, request):
        _, commit, name = urllib.parse.unquote(request.path.partition("?")[0]).split("/", 2)
        return file_reply(self.commits[commit][0] / name, request)

    def _answer(self, request):
        path, _, query = request.path.partition("?")
        prefix = "" if self.kind == "model" else f"/{self.kind}s"
        route = re.fullmatch(
            rf"(/api/{self.kind}s|{prefix})/{self.repo}(?:/(revision|tree|resolve)/([^/]+)/?(.*))?", path
        )
        if route is None:
            return Reply(401, headers={"x-error-code": "RepoNotFound"})
        _, action, revision, inside = route.groups("")
        commit = self.main if revision in ("", "main") else revision
        if commit not in self.commits:
            return Reply(404, headers={"x-error-code": "RevisionNotFound"})
        folder, card = self.commits[commit]
        if action == "resolve":
            if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
                return Reply(401, headers={"x-error-code": "GatedRepo"})
            return Reply(302, headers={"location": f"{self.cdn.url}/{commit}/{inside}?signature=secret"})
        below = folder / urllib.parse.unquote(inside)
        if not below.is_dir():
            return Reply(404, headers={"x-error-code": "EntryNotFound"})
        entries = [
            {"type": "directory" if found.is_dir() else "file", "oid": "0" * 40,
             "size": found.stat().st_size, "path": str(found.relative_to(folder))}
            for found in sorted(below.rglob("*"))
        ]  # fmt: skip
        if action != "tree":
            siblings = [{"rfilename": entry["path"]} for entry in entries if entry["type"] == "file"]
            about = {"id": self.repo, "sha": commit, "cardData": card, "siblings": siblings}
            return Reply(200, json.dumps(about).encode())
        start = int(urllib.parse.parse_qs(query).get("cursor", [0])[0])
        end = start + self.PAGE
        link = (
            f'<{self.api.url}{path}?recursive=true&cursor={end}>; rel="next"' if end < len(entries) else None
        )
        return Reply(200, json.dumps(entries[start:end]).encode(), {"link": link})

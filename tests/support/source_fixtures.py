"""Fixtures for the tests of reading: small splits, a web server, a Hub and S3."""

import pytest

from support.servers import Hub, forward_to, serve_files


@pytest.fixture
def split_bytes(monkeypatch):
    """Call it to make splits small."""
    return lambda size: monkeypatch.setattr("tokenloom.catalog.listing._SPLIT_BYTES", size)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("tokenloom.transport.retry._FIRST_WAIT", 0.001)


@pytest.fixture
def web(tmp_path, quick_retries):
    """Serves tmp_path."""
    with serve_files(tmp_path) as server:
        yield server


@pytest.fixture
def hub(tmp_path, monkeypatch, quick_retries):
    """huggingface_hub, pointed at a stand-in that holds uonlp/CulturaX."""
    from huggingface_hub import constants, file_download

    with Hub("uonlp/CulturaX") as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.api.url)
        template = hub.api.url + "/{repo_id}/resolve/{revision}/{filename}"
        for module in (constants, file_download):  # Before version 1, the second keeps a copy.
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        monkeypatch.setenv("TOKENLOOM_CACHE", str(tmp_path / "cache"))
        yield hub


@pytest.fixture
def s3(monkeypatch, quick_retries):
    """A client of moto's S3 server, and the proxy through which s3fs reaches it."""
    moto = pytest.importorskip("moto.server")
    # With the libraries' own retries off, every fault reaches ours.
    monkeypatch.setattr(pytest.importorskip("s3fs").S3FileSystem, "retries", 1)
    import boto3
    import fsspec

    settings = {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "DEFAULT_REGION": "us-east-1",
        "MAX_ATTEMPTS": "1",
    }
    for key, value in settings.items():
        monkeypatch.setenv(f"AWS_{key}", value)
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    port = server.get_host_and_port()[1]
    with forward_to(port) as proxy:
        monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": proxy.url})
        yield boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}"), proxy
    server.stop()

"""Fixtures for the tests of reading: small splits, a web server and a Hub."""

import pytest

from support.servers import Hub, serve_files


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
    from huggingface_hub import constants

    with Hub("uonlp/CulturaX") as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.api.url)
        template = hub.api.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        monkeypatch.setenv("TOKENLOOM_CACHE", str(tmp_path / "cache"))
        yield hub

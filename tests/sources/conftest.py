import pytest


@pytest.fixture
def split_bytes(monkeypatch):
    """Call it to make splits small."""
    return lambda size: monkeypatch.setattr("tokenloom.sources.listing._SPLIT_BYTES", size)

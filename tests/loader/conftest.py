import pytest
from support.loaders import write_source


@pytest.fixture
def three(tmp_path):
    """Three small sources of uneven files, one of them compressed."""
    return [
        write_source(tmp_path, "a", [9, 1, 14, 6]),
        write_source(tmp_path, "b", [5, 5], words=(10, 40), suffix=".jsonl.zst"),
        write_source(tmp_path, "c", [7]),
    ]


@pytest.fixture
def weighted(three):
    return [{"path": path, "weight": weight} for path, weight in zip(three, (0.4, 0.3, 0.3), strict=True)]

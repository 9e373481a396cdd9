import os

import pytest
from support.data import DATA
from support.loaders import write_source

pytest_plugins = ["support.source_fixtures"]

os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    TOKENIZERS_PARALLELISM="false",
    JAX_PLATFORMS="cpu",
)


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora and vocabularies."""
    if not DATA.is_dir():
        pytest.skip(f"no test data at {DATA}; set TOKENLOOM_TEST_DATA")
    return DATA


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    os.environ["TOKENLOOM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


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

import os

import pytest
from support.data import DATA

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

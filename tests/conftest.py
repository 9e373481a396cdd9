import os
import re
import signal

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

# Undo what the tests and their children inherit from whatever started them. A shell starts a background job
# with SIGINT ignored, so Python never raises KeyboardInterrupt; a launcher makes them one rank of many.
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM, signal.SIGCHLD):
    signal.signal(number, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_SETMASK, [])
for name in list(os.environ):
    if re.match(r"(LOCAL_)?(RANK|WORLD_SIZE)$|SLURM_|OMPI_|PMI_|(NO|FORCE)_COLOR$|COLUMNS$", name):
        del os.environ[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


def fail_if_skipped_in_ci(report):
    """CI has all the data and packages, so a skip there hides a test that no longer runs."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not re.search(r"\b(CUDA|GPU|CPU)\b", reason):
            report.outcome = "failed"
            report.longrepr = f"{reason}\nIn CI a test may skip only for the GPU or CPU that it finds."
    return report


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

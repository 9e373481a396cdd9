"""torchtitan's own code drives the adapter. Each release needs a process of its own."""

import pytest
from torch_jobs import run_with


@pytest.mark.parametrize("release", ["0.2", "0.3"])
def test_it_gives_the_recipes_rows_and_resumes_on_fewer_ranks(release, tmp_path):
    run_with(f"torchtitan-{release}", "torchtitan_jobs", f"release_{release.replace('.', '_')}", tmp_path)

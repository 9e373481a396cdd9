"""The rules of conftest.py hold, as seen from a run of pytest of its own."""

import os
import signal
import subprocess
import sys

from support.data import ROOT

FILES = {
    "test_module.py": "import pytest\npytest.importorskip('no_such_package')",
    "test_single.py": """
import os, subprocess, sys, pytest
def test_data(data): pass
@pytest.mark.skipif(True, reason="no CUDA device")
def test_gpu(): pass
def test_a_child_hears_ctrl_c():
    child = subprocess.run([sys.executable, "-c", "import signal; signal.raise_signal(signal.SIGINT)"])
    assert child.returncode != 0 and "WORLD_SIZE" not in os.environ
""",
}


def test_skips_fail_in_ci_and_nothing_depends_on_how_pytest_was_started(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    variables = {"PYTHONPATH": str(ROOT / "tests"), "TOKENLOOM_TEST_DATA": "none", "WORLD_SIZE": "2"}

    def summary(ci):
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-p", "conftest", "--continue-on-collection-errors"],
            cwd=tmp_path,
            env={**os.environ, **variables, "CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
            capture_output=True,
            text=True,
        ).stdout.splitlines()[-1]

    assert summary("").startswith("1 passed, 3 skipped in")
    assert summary("true").startswith("1 passed, 1 skipped, 2 errors in")

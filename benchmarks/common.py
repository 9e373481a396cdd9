"""What the benchmarks share: the data, the hardware's name, whole-process measurement and tables."""

import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.support.data import DATA, read_texts

__all__ = ["CORPUS", "DATA", "TOKENIZERS", "Finished", "hardware", "print_table", "read_texts", "run_process"]

CORPUS = DATA / "corpus"
TOKENIZERS = DATA / "tokenizers"

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true", RAY_USAGE_STATS_ENABLED="0")

# A child's peak memory starts from its parent's, so a small process stands between ours and the command.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_mb: float
    stdout: str


def run_process(command: Sequence[object], env: dict[str, str] | None = None) -> Finished:
    """Wall time and peak resident memory of a whole process."""
    result = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *map(str, command)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
    )
    if result.returncode != 0:
        raise SystemExit(f"{command} failed:\n{result.stderr}")
    stdout, _, usage = result.stdout.rstrip("\n").rpartition("\n")
    seconds, peak = map(float, usage.split())
    return Finished(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, stdout)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", cpuinfo.read_text(), re.M)) if cpuinfo.exists() else {}
    name = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    return f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}, {time.strftime('%Y-%m-%d')}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown a row at a time, so a generator shows its progress."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print(f"\n{hardware()}")

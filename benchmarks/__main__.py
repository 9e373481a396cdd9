"""Runs tokenloom and its peers side by side: `python -m benchmarks [TOPIC [OPTIONS]]`."""

import importlib
import subprocess
import sys
from pathlib import Path


def main() -> int:
    topics = sorted(
        file.stem for file in Path(__file__).parent.glob("[a-z]*.py") if "\ndef main(" in file.read_text()
    )
    if len(sys.argv) == 1:
        # A process for each, so that no topic inherits another's caches or threads.
        return max(subprocess.call([sys.executable, "-m", "benchmarks", topic]) for topic in topics)
    if sys.argv[1] not in topics:
        print(f"usage: python -m benchmarks [{' | '.join(topics)}] [options]", file=sys.stderr)
        return 2
    importlib.import_module(f"benchmarks.{sys.argv[1]}").main(sys.argv[2:])
    return 0


sys.exit(main())

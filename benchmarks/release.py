"""This checkout against an earlier commit, taking turns, with the results checked equal."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.support.data import ROOT, write_jsonl

from .common import CORPUS, print_table, read_texts, run_process
from .formats import WRITERS
from .release_runs import FILES_IN_EACH, FORMATS, JOBS, MANY_FOLDERS, TOKENIZER

LAST_RELEASE = "ec29483"


def install(commit: str) -> Path:
    """Builds it once, under build/, and gives its Python."""
    commit = subprocess.check_output(["git", "rev-parse", commit], cwd=ROOT, text=True).strip()
    folder = ROOT / "build" / f"release-{commit[:12]}"
    if not (folder / "bin" / "tokenloom").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "-q", f"git+{ROOT.as_uri()}@{commit}"], check=True)
    return folder / "bin" / "python"


def write_inputs(names: list[str], scratch: Path, earlier: Path) -> None:
    """Only what the chosen jobs read. The earlier commit writes the store, so that both can open it."""
    texts = read_texts(CORPUS / "en")
    for suffix in FORMATS:
        if f"format {suffix}" in names:
            (scratch / f"en.{suffix}").write_bytes(WRITERS[suffix](texts))
    if any(name.startswith("sources") for name in names):
        count = MANY_FOLDERS * FILES_IN_EACH
        for number in range(count):
            write_jsonl(scratch / f"many/{number % MANY_FOLDERS}/{number}.jsonl", texts[number::count])
    if any(name.startswith(("store", "denoising")) for name in names):
        command = [earlier, "-m", "tokenloom", "tokenize", CORPUS / "en", "--out", scratch / "store"]
        run_process([*command, "--tokenizer", TOKENIZER, "--extra-ids", 127])


def run_job(python: Path, action: str, name: str, scratch: Path) -> dict[str, float]:
    finished = run_process([python, "-m", "benchmarks.release_runs", action, name, scratch])
    return {**json.loads(finished.stdout.splitlines()[-1]), "mb": finished.peak_mb}


def compare(name: str, pythons: list[Path], scratch: Path, runs: int) -> list[dict[str, float]]:
    """Each installation's least figures, since other work on the machine only ever adds to them."""
    checks = [run_job(python, "check", name, scratch) for python in pythons]
    if checks[0]["checksum"] != checks[1]["checksum"]:
        raise SystemExit(f"{name}: the two give different results")
    turns = [[run_job(python, "measure", name, scratch) for python in pythons] for _ in range(runs)]
    return [
        checked | {key: min(result[key] for result in results) for key in results[0]}
        for checked, results in zip(checks, zip(*turns, strict=True), strict=True)
    ]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks release", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"names, or their first words, of: {', '.join(JOBS)}")
    other = parser.add_mutually_exclusive_group()
    other.add_argument("--commit", default=LAST_RELEASE, help="built from git; default: the last release")
    other.add_argument("--python", type=Path, help="of an environment that already has the earlier one")
    parser.add_argument("--runs", type=int, default=3, help="of each job on each side; the best counts")
    arguments = parser.parse_args(argv)
    if unknown := [start for start in arguments.jobs if not any(name.startswith(start) for name in JOBS)]:
        parser.error(f"no job's name starts with {unknown[0]!r}")
    names = [name for name in JOBS if not arguments.jobs or name.startswith(tuple(arguments.jobs))]
    pythons = [arguments.python or install(arguments.commit), Path(sys.executable)]
    cpu: dict[str, list[float]] = {}

    def rows(scratch: Path) -> Iterator[list[str]]:
        for name in names:
            before, now = compare(name, pythons, scratch, arguments.runs)
            cpu[name] = [before["cpu"], now["cpu"]]
            ratios = [f"{now[key] / before[key]:.2f}" for key in ("seconds", "cpu")]
            pairs = [f"{before[key]:.0f}, {now[key]:.0f}" for key in ("mb", "threads")]
            yield [name, f"{now['seconds']:.2f}", *ratios, *pairs]

    with tempfile.TemporaryDirectory() as scratch:
        write_inputs(names, Path(scratch), pythons[0])
        header = ["Job", "Seconds", "Time, to before", "CPU, to before", "Peak MB before, now", "Threads"]
        print_table(header, rows(Path(scratch)))
    if cpu.keys() >= {"sources 4", "sources 400"}:
        before, now = (many / few for many, few in zip(cpu["sources 400"], cpu["sources 4"], strict=True))
        print(f"400 sources take {now:.1f} times the CPU of 4; before, {before:.1f}")

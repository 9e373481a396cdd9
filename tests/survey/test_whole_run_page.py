"""Follows docs/whole-run.md from top to bottom."""

import os
import re
import shutil
import subprocess
import sys

from support.data import ROOT


def test_the_commands_and_samples_run_and_print_what_the_page_shows(tmp_path):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / "whole-run.md").read_text(), re.M | re.S)
    for folder in ("examples", "recipes"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (program := tmp_path / "tokenloom").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m tokenloom "$@"\n')
    program.chmod(0o755)

    def run(command, kind):
        code = "\n".join(code for own, code in blocks if own == kind)
        env = {**os.environ, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
        result = subprocess.run([*command, code], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    printed = run(["sh", "-ec"], "sh").replace(str(tmp_path.resolve()), "/data")
    assert [shown for kind, shown in blocks if kind == "text" and shown not in printed] == []
    assert len((tmp_path / "leaked.txt").read_text().split()) == 1
    assert run([sys.executable, "-c"], "python") == "1\n"

import os
import re
import runpy
import signal
import subprocess
import sys

import psutil
import pytest
from support.data import ROOT
from torch_jobs import LOOPBACK, run_ranks

GPT2 = ROOT / "examples" / "train_gpt2.py"


def losses_in(output):
    return {int(step): float(loss) for step, loss in re.findall(r"^step (\d+) loss (\S+)\n", output, re.M)}


def kill_two_processes_midway(folder):
    """Meeting through files leaves gloo's as the only sockets, and those are on loopback."""
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--local-addr",
        "127.0.0.1",
    ]
    launch += [
        "--rdzv-backend",
        "c10d",
        "--rdzv-conf",
        "store_type=file",
        "--rdzv-endpoint",
        folder / "agent",
    ]
    example = [
        GPT2,
        "--out",
        folder / "run",
        "--save-every",
        "5",
        "--init-method",
        f"file://{folder}/meeting",
    ]
    environment = {**os.environ, **LOOPBACK, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    with (
        open(folder / "errors", "w") as errors,
        subprocess.Popen(
            launch + example, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
        ) as job,
    ):
        output = ""
        try:
            while 12 not in losses_in(output):
                output += (line := job.stdout.readline())
                assert line, (folder / "errors").read_text()
            processes = [psutil.Process(job.pid), *psutil.Process(job.pid).children()]
            sockets = [one for process in processes for one in process.net_connections()]
            for process in processes:
                process.kill()
            assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} <= {
                "127.0.0.1",
                "::1",
            }
            assert job.wait() == -signal.SIGKILL
        finally:
            job.terminate()
        return losses_in(output + job.stdout.read())


def test_gpt2_killed_on_two_processes_resumes_on_one_with_the_same_losses(tmp_path, capsys):
    before = kill_two_processes_midway(tmp_path)
    main, steps = runpy.run_path(str(GPT2))["main"], max(before) + 20
    main(["--out", str(tmp_path / "run"), "--steps", str(steps)])
    after = losses_in(capsys.readouterr().out)
    main(["--out", str(tmp_path / "unbroken"), "--steps", str(steps)])
    unbroken = losses_in(capsys.readouterr().out)

    assert 10 < min(after) <= max(before) + 1
    assert max(after) == steps
    for run in (before, after):
        assert run == pytest.approx({step: unbroken[step] for step in run}, abs=1e-4)
    assert unbroken[steps] < unbroken[1] - 0.5


def run_trainer_example(*argv):
    state = runpy.run_path(str(GPT2.with_name("trainer.py")))["main"](argv).state
    return [(entry["epoch"], entry["eval_loss"]) for entry in state.log_history if "eval_loss" in entry]


def test_the_trainer_example_learns_on_two_processes_and_goes_on_on_one(tmp_path):
    first, second = run_ranks(2, run_trainer_example, "--out", str(tmp_path), "--cpu", "--epochs", "2")
    assert first == second
    resumed = run_trainer_example("--out", str(tmp_path), "--cpu", "--epochs", "3", "--resume")
    epochs, losses = zip(*resumed, strict=True)
    assert (resumed[:2], epochs) == (first, (1, 2, 3))
    assert losses[0] > losses[1] > losses[2]

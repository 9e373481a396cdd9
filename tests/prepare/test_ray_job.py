import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time

import pytest
from support.data import write_jsonl
from support.stores import SAMPLE, command, refusal, shard_stamps, tokenize, tokenize_args, tree, write_corpus

from tokenloom.prepare import inputs, tokenizing
from tokenloom.prepare.cluster import write_quiet_home

# Two nodes on loopback. A line on standard input kills the second, and the end of input stops the cluster.
CLUSTER = """
import sys
from ray.cluster_utils import Cluster
node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20}
node["include_dashboard"] = False
cluster = Cluster(initialize_head=True, head_node_args=node)
second = cluster.add_node(**node)
print(cluster.address, flush=True)
for _ in sys.stdin:
    cluster.remove_node(second, allow_graceful=False)
    print("killed", flush=True)
cluster.shutdown()
"""

# Each task reports its node and then waits for the test, after its first shard, so the kill falls mid-task.
PAUSING_STEP = """
import os, time
import ray
from tokenloom.prepare.tokenizing import Tokenizing

class Pausing(Tokenizing):
    def _publish(self, *args):
        super()._publish(*args)
        signals = os.path.dirname(__file__)
        open(os.path.join(signals, "node-" + ray.get_runtime_context().get_node_id()), "w").close()
        while not os.path.exists(os.path.join(signals, "go")):
            time.sleep(0.01)
"""


@pytest.fixture
def ray_environment(tmp_path):
    pytest.importorskip("ray")
    short = tempfile.mkdtemp(prefix="ray")  # Ray's sockets need a short path.
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    yield {
        **os.environ,
        **write_quiet_home(short),
        "PYTHONPATH": path,
        "RAY_TMPDIR": short,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Every part of Ray then listens on loopback.
        "RAY_health_check_initial_delay_ms": "0",
        "RAY_health_check_period_ms": "500",
    }
    shutil.rmtree(short, ignore_errors=True)


@contextlib.contextmanager
def started(args, environment):
    process = subprocess.Popen(
        args, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    try:
        yield process
    finally:
        with contextlib.suppress(subprocess.TimeoutExpired, ValueError):
            process.communicate(timeout=30)
        process.kill()


def test_two_nodes_of_which_one_is_killed_give_the_local_bytes(tmp_path, ray_environment, monkeypatch):
    monkeypatch.setattr(tokenizing, "SHARD_BYTES", 60_000)
    monkeypatch.setattr(inputs, "MIN_GROUP_BYTES", 1)
    write_corpus(tmp_path / "in", files=6, documents=2000)
    tokenize(tmp_path / "in", out=tmp_path / "local")
    (tmp_path / "pausing.py").write_text(PAUSING_STEP)
    setup = """
import pausing
from tokenloom.prepare import inputs, tokenizing
tokenizing.SHARD_BYTES, inputs.MIN_GROUP_BYTES, tokenizing.Tokenizing = 60_000, 1, pausing.Pausing
"""
    with started([sys.executable, "-c", CLUSTER], ray_environment) as cluster:
        ray = ["--ray", cluster.stdout.readline().strip()]
        args = tokenize_args(tmp_path / "in", *ray, out=tmp_path / "ray")
        with started(command(args, setup), ray_environment) as job:
            deadline = time.monotonic() + 90
            while len(list(tmp_path.glob("node-*"))) < 2:
                assert job.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            finished = shard_stamps(tmp_path / "ray")
            print(file=cluster.stdin, flush=True)
            assert cluster.stdout.readline() == "killed\n"
            (tmp_path / "go").touch()
            assert json.loads(job.stdout.read())["documents"] == 12_000
        assert tree(tmp_path / "ray") == tree(tmp_path / "local")
        assert len(finished) == 2 and finished <= shard_stamps(tmp_path / "ray")

        flags = [tmp_path / "ray", "--format", "hf", "--shuffle"]
        tokenize(*flags, out=tmp_path / "local-hf")
        subprocess.run(
            command(tokenize_args(*flags, *ray, out=tmp_path / "ray-hf")), env=ray_environment, check=True
        )
        assert tree(tmp_path / "ray-hf") == tree(tmp_path / "local-hf")


@pytest.mark.slow
def test_a_local_cluster_starts_and_reports_bad_data_plainly(tmp_path, ray_environment):
    def run(*args):
        args = command(tokenize_args(*args, "--ray", out=tmp_path / "ray"))
        return subprocess.run(args, env=ray_environment, capture_output=True, text=True)

    inputs = [SAMPLE / "en", write_jsonl(tmp_path / "bad.jsonl", ["good", {}])]
    failed = run(*inputs)
    assert failed.returncode == 1 and "bad.jsonl:2" in failed.stderr and "Traceback" not in failed.stderr
    assert json.loads(run(*inputs, "--on-error", "skip").stdout)["skipped"] == 1
    tokenize(*inputs, "--on-error", "skip", out=tmp_path / "local")
    assert tree(tmp_path / "ray") == tree(tmp_path / "local")


@pytest.mark.slow
def test_a_chat_store_made_on_ray_has_the_local_bytes(tmp_path, ray_environment):
    args = [SAMPLE / "chat.jsonl", "--template", "{kind: chat, turns: each}", "--shuffle"]
    subprocess.run(
        command(tokenize_args(*args, "--ray", out=tmp_path / "ray")), env=ray_environment, check=True
    )
    tokenize(*args, out=tmp_path / "local")
    assert tree(tmp_path / "ray") == tree(tmp_path / "local")


@pytest.mark.slow
def test_the_selection_flags_give_the_local_bytes(tmp_path, ray_environment):
    write_jsonl(tmp_path / "a.jsonl", [{"n": n, "body": str(n % 50)} for n in range(200)])
    args = [tmp_path / "a.jsonl", "--where", "n >= 20", "--text", "<{body}>", "--dedup"]
    subprocess.run(
        command(tokenize_args(*args, "--ray", out=tmp_path / "ray")), env=ray_environment, check=True
    )
    assert tokenize(*args, out=tmp_path / "local")["duplicates"] == 130
    assert tree(tmp_path / "ray") == tree(tmp_path / "local")


def test_without_ray_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "tokenloom[ray]" in refusal(2, SAMPLE / "en", "--ray", out=tmp_path / "store")

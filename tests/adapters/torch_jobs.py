"""Runs a function on several ranks, forked from one server that has paid for the imports."""

import datetime
import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from support.data import ROOT
from support.loaders import small_tokenizer

import tokenloom as tl

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
_PRELOADED = [
    "lightning",
    "megatron.core",
    "torch.distributed.checkpoint",
    "transformers.trainer",
    "trl.trainer.dpo_trainer",
    "trl.trainer.sft_trainer",
    "transformers.models.gpt2.modeling_gpt2",
    "transformers.models.llama.modeling_llama",
]


def torch_loader(recipe=None, /, **keys):
    return tl.torch.Loader(**{"tokenizer": small_tokenizer(), "seq_len": 16, **(recipe or {}), **keys})


def run_ranks(ranks, function, *arguments, killed=False, start="forkserver"):
    """Each rank's result. The ranks meet through a file, since a TCP store listens on every interface.

    With `killed`, they must end by SIGKILL instead, and give no result.
    """
    context = multiprocessing.get_context(start)
    context.set_forkserver_preload(_PRELOADED)
    with tempfile.TemporaryDirectory() as folder:
        jobs = [(Path(folder), rank, ranks, function, arguments) for rank in range(ranks)]
        processes = [context.Process(target=_run_rank, args=job) for job in jobs]
        try:
            for process in processes:
                process.start()
            for process in processes:
                process.join(200)
            errors = [path.read_text() for path in sorted(Path(folder).glob("*.error"))]
            assert not errors, "\n".join(errors)
            assert [process.exitcode for process in processes] == [-signal.SIGKILL * killed] * ranks
        finally:
            for process in processes:
                process.kill()
        if killed:
            return None
        return [pickle.loads((Path(folder) / f"{rank}.result").read_bytes()) for rank in range(ranks)]


def _run_rank(folder, rank, ranks, function, arguments):
    os.environ.update(LOOPBACK, MASTER_ADDR="127.0.0.1", RANK=str(rank), LOCAL_RANK=str(rank))
    os.environ.update(WORLD_SIZE=str(ranks), LOCAL_WORLD_SIZE=str(ranks))
    torch.set_num_threads(1)
    gc.freeze()  # A collection would copy every page that the fork shares.
    try:
        patience = datetime.timedelta(seconds=120)
        dist.init_process_group("gloo", f"file://{folder}/meeting", patience, ranks, rank)
        (folder / f"{rank}.result").write_bytes(pickle.dumps(function(*arguments)))
        dist.barrier()
        dist.destroy_process_group()
    except BaseException:
        (folder / f"{rank}.error").write_text(traceback.format_exc())
        raise


def interleave(ranks):
    """The ranks' rows in the sequence's order, without filler."""
    return [row for rows in zip(*ranks, strict=True) for row in rows if not is_filler(row)]


def is_filler(row):
    arrays = dict(row)
    return not any(arrays.get("attention_mask") or arrays["segment_ids"])


def run_with(packages, module, *arguments):
    """Runs a module of this folder as a program, with a folder of packages and triton first on its path."""
    folder = Path(sys.prefix) / packages
    if not folder.exists():
        pytest.skip(f"`make test` installs {packages}")
    path = os.pathsep.join(
        map(str, [folder, folder.with_name("triton"), ROOT / "tests", ROOT / "tests" / "adapters"])
    )
    command, environment = (
        [sys.executable, "-m", module, *arguments],
        {**os.environ, **LOOPBACK, "PYTHONPATH": path},
    )
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

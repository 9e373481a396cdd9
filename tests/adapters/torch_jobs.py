"""Runs a function on several ranks, forked from one server that has paid for the imports."""

import datetime
import gc
import multiprocessing
import os
import pickle
import sys
import tempfile
import traceback
from pathlib import Path

import torch
import torch.distributed as dist
from support.loaders import small_tokenizer

import tokenloom as tl

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
_PRELOADED = [
    "torch.distributed.checkpoint",
    "transformers.trainer",
    "trl.trainer.dpo_trainer",
    "trl.trainer.sft_trainer",
    "transformers.models.gpt2.modeling_gpt2",
    "transformers.models.llama.modeling_llama",
]


def torch_loader(recipe=None, /, **keys):
    return tl.torch.Loader(**{"tokenizer": small_tokenizer(), "seq_len": 16, **(recipe or {}), **keys})


def run_ranks(ranks, function, *arguments):
    """Each rank's result. The ranks meet through a file, since a TCP store listens on every interface."""
    context = multiprocessing.get_context("forkserver")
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
            assert [process.exitcode for process in processes] == [0] * ranks
        finally:
            for process in processes:
                process.kill()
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

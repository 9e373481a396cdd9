"""A loop of your own on Megatron-Core's groups, with context parallelism. It needs no GPU.

It is for Megatron-Core 0.16. In 0.21, `get_batch_on_this_cp_rank` also wants `dynamic_cp` and `cp_group`.

torchrun --standalone --nproc-per-node 4 examples/train_megatron.py --context-parallel 2
"""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from megatron.core import parallel_state
from megatron.core.tensor_parallel import vocab_parallel_cross_entropy
from megatron.core.utils import get_batch_on_this_cp_rank

import tokenloom as tl

SAMPLE = Path(__file__).resolve().parent / "sample"
RECIPE = {"sources": [SAMPLE / "en", SAMPLE / "ja"], "tokenizer": SAMPLE / "tokenizer", "seq_len": 64}


def train(context_parallel):
    parallel_state.initialize_model_parallel(context_parallel_size=context_parallel)
    batches = tl.megatron.Loader(RECIPE, batch_size=8 // parallel_state.get_data_parallel_world_size())
    torch.manual_seed(0)
    size = batches.loader.tokenizer.vocab_size
    bigrams = torch.nn.Sequential(torch.nn.Embedding(size, 32), torch.nn.Linear(32, size))
    model = torch.nn.parallel.DistributedDataParallel(bigrams)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for whole in batches:
        batch = get_batch_on_this_cp_rank(whole)
        losses = vocab_parallel_cross_entropy(model(batch["tokens"]), batch["labels"])
        loss = (losses * batch["loss_mask"]).sum()
        totals = torch.stack([loss.detach(), batch["loss_mask"].sum()])
        dist.all_reduce(totals)
        optimizer.zero_grad()
        (loss * dist.get_world_size() / totals[1]).backward()
        optimizer.step()
        yield float(totals[0] / totals[1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--context-parallel", type=int, default=1)
    dist.init_process_group("gloo")
    for step, mean in enumerate(train(parser.parse_args().context_parallel), 1):
        if dist.get_rank() == 0:
            print(f"step {step} loss {mean:.4f}")
    dist.destroy_process_group()

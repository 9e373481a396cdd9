"""Trains a small GPT-2 from random weights, and resumes exactly on any number of processes.

torchrun --standalone --nproc-per-node 2 examples/train_gpt2.py --out run    # kill it at any time
python examples/train_gpt2.py --out run                                      # the same losses follow
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from transformers import GPT2Config, GPT2LMHeadModel

import tokenloom as tl

SAMPLE = Path(__file__).resolve().parent / "sample"


def parse_arguments(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="the folder of checkpoints")
    parser.add_argument("--sources", nargs="+", default=[SAMPLE / name for name in ("en", "ja", "zh")])
    parser.add_argument("--tokenizer", default=SAMPLE / "tokenizer")
    parser.add_argument("--seq-len", type=int, default=64)
    parser.add_argument(
        "--global-batch", type=int, default=8, help="rows per step, on all processes together"
    )
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--save-every", type=int, default=50)
    parser.add_argument("--init-method", default="env://", help="how the processes find one another")
    return parser.parse_args(argv)


def build_model(tokenizer, seq_len):
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=tokenizer.vocab_size,
        bos_token_id=tokenizer.bos_id,
        eos_token_id=tokenizer.eos_id,
        n_positions=seq_len,
        n_embd=64,
        n_layer=2,
        n_head=2,
        # Dropout's draws would depend on which process has which row.
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        resid_pdrop=0.0,
    )
    return GPT2LMHeadModel(config)


def save(folder, step, model, optimizer, loader):
    weights, moments = get_state_dict(model, optimizer)
    state = {"step": step, "model": weights, "optimizer": moments, "loader": loader}
    dcp.save(state, checkpoint_id=folder / f"step-{step:08}", no_dist=not dist.is_initialized())


def restore(folder, model, optimizer, loader):
    """Returns the number of steps already taken."""
    # The metadata is written last, so a checkpoint that was cut short has none.
    finished = sorted(folder.glob("step-*/.metadata"))
    if not finished:
        return 0
    weights, moments = get_state_dict(model, optimizer)
    state = {"step": 0, "model": weights, "optimizer": moments, "loader": loader}
    dcp.load(state, checkpoint_id=finished[-1].parent, no_dist=not dist.is_initialized())
    set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
    return state["step"]


def train_step(model, optimizer, batch, ranks):
    """Returns the mean loss per token over all ranks, which does not depend on how rows are dealt to them."""
    targets = batch.pop("targets")
    loss = cross_entropy(model(**batch).logits.flatten(0, 1), targets.flatten(), reduction="sum")
    totals = torch.stack([loss.detach(), (targets != -100).sum()])
    if ranks > 1:
        dist.all_reduce(totals)
    (loss * ranks / totals[1]).backward()  # DDP divides the gradients by the number of ranks.
    optimizer.step()
    optimizer.zero_grad()
    return float(totals[0] / totals[1])


def main(argv=None):
    args = parse_arguments(argv)
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if args.global_batch % ranks:
        raise SystemExit(f"--global-batch must be a multiple of the {ranks} processes")
    if ranks > 1:
        dist.init_process_group("gloo", init_method=args.init_method, rank=rank, world_size=ranks)

    loader = tl.torch.Loader(
        args.sources,
        args.tokenizer,
        args.seq_len,
        batch_size=args.global_batch // ranks,
        next_token_targets=True,
        epochs=None,
        dp_rank="auto",
    )
    model = build_model(loader.tokenizer, args.seq_len)
    if ranks > 1:
        model = DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    done = restore(args.out, model, optimizer, loader)

    # The range goes first, so that no batch is drawn after the last step.
    for step, batch in zip(range(done + 1, args.steps + 1), loader, strict=False):
        loss = train_step(model, optimizer, batch, ranks)
        if rank == 0:
            print(f"step {step} loss {loss:.6f}", flush=True)
        if step % args.save_every == 0:
            save(args.out, step, model, optimizer, loader)

    loader.close()
    if ranks > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()

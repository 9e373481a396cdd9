"""Run as a program, with one release of torchtitan on the path: `torchtitan_jobs.py FUNCTION FOLDER`."""

import runpy
import sys
import time
import types
from pathlib import Path

import torch
import torch._utils
from support.data import ROOT, SMALL_TOKENIZER, write_jsonl
from support.inspection import write_recipe
from support.loaders import make_loader, make_texts
from torch_jobs import run_ranks

import tokenloom as tl

TEXTS = make_texts("a", 200)
RECIPE = {"sources": [TEXTS], "tokenizer": SMALL_TOKENIZER, "epochs": None}
SEQ_LEN = 32


def use_the_cpu():
    """torchtitan assumes a GPU, and asks it about its memory."""
    torch._utils._get_available_device_type = lambda: "cpu"
    torch.cpu.get_device_name = lambda _: "cpu"
    torch.cpu.get_device_properties = lambda _: types.SimpleNamespace(total_memory=1)
    torch.cpu.memory_stats = lambda _: {}
    torch.cpu.reset_peak_memory_stats = torch.cpu.empty_cache = lambda: None
    torch.cpu.current_device = lambda: 0
    time.sleep = lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.01))  # It ends with a pause.


def expected(rows, **keys):
    return next(iter(make_loader(RECIPE, seq_len=SEQ_LEN, next_token_targets=True, batch_size=rows, **keys)))


def train(folder, steps, *flags):
    """What the model and the loss were given, for each micro-batch."""
    from torchtitan.config import ConfigManager
    from torchtitan.train import Trainer

    seen = []

    class Watched(Trainer):
        def post_dataloading_process(self, *batch):
            processed = super().post_dataloading_process(*batch)
            seen.append(torch.stack(processed[:2]))
            return processed

    settings = (
        f"--job.dump_folder {folder} --model.name llama3_tokenloom --model.flavor tiny "
        f"--model.hf_assets_path {SMALL_TOKENIZER} --training.steps {steps} --training.seq_len {SEQ_LEN} "
        f"--training.dataset_path {folder}/recipe.json "
        "--training.local_batch_size 2 --training.global_batch_size 4 --lr_scheduler.warmup_steps 1 "
        "--optimizer.implementation for-loop --activation_checkpoint.mode none --checkpoint.enable "
        "--checkpoint.no-last-save-model-only --checkpoint.keep_latest_k 0"
    )
    trainer = Watched(ConfigManager().parse_args([*settings.split(), *flags]))
    trainer.train()
    trainer.close()
    return torch.cat(seen, dim=1).numpy()


def slice_for_context(recipe, job_config):
    import torch.distributed as dist
    from torchtitan.distributed.context_parallel import prepare_context_parallel_input

    loader = tl.torchtitan.Config(recipe=recipe).build(dp_rank=0, dp_world_size=1, job_config=job_config)
    inputs, labels = next(iter(loader))
    mesh = dist.init_device_mesh("cpu", (2,), mesh_dim_names=("cp",))
    tokens, labels, extra = prepare_context_parallel_input(
        inputs["input"], labels, {}, mesh, torch.device("cpu")
    )
    return tokens.numpy(), labels.numpy(), extra["positions"][0].numpy()


def release_0_2(folder):
    from torchtitan.config import JobConfig
    from torchtitan.models.llama3 import TransformerModelArgs, llama3_args

    llama3_args["tiny"] = TransformerModelArgs(dim=16, n_layers=1, n_heads=2, multiple_of=8, vocab_size=2048)
    runpy.run_path(str(ROOT / "examples" / "train_torchtitan.py"))
    keys = {"sources": write_jsonl(folder / "texts.jsonl", TEXTS), "lanes": 2}
    recipe = write_recipe(folder, **RECIPE | keys, seq_len=SEQ_LEN)
    first, second = run_ranks(
        2, train, folder, 2, "--parallelism.data_parallel_replicate_degree", "2", start="fork"
    )
    [resumed] = run_ranks(1, train, folder, 4, start="fork")
    whole = expected(16, **keys)
    for part, key in enumerate(("input_ids", "targets")):
        assert first[part].tolist() == whole[key][0:8:2].tolist()
        assert second[part].tolist() == whole[key][1:8:2].tolist()
        assert resumed[part].tolist() == whole[key][8:].tolist()

    job_config = JobConfig()
    job_config.training.seq_len, job_config.training.local_batch_size = SEQ_LEN, 2
    slices = run_ranks(2, slice_for_context, recipe, job_config, start="fork")
    assert sorted(place for *_, places in slices for place in places) == list(range(SEQ_LEN))
    for tokens, labels, places in slices:
        assert tokens.tolist() == whole["input_ids"][:2, places].tolist()
        assert labels.tolist() == whole["targets"][:2, places].tolist()


def release_0_3(folder):
    """Its attention has no backward pass on a CPU, so its Trainer cannot run."""
    import torch.distributed.checkpoint as dcp
    from torchtitan.components.dataloader import BaseDataLoader

    config = tl.torchtitan.Config(recipe={**RECIPE, "boundaries": True})
    assert isinstance(config, BaseDataLoader.Config) and "recipe" in config.to_dict()
    given = {"tokenizer": None, "seq_len": SEQ_LEN, "local_batch_size": 2, "snapshot_every_n_steps": None}
    first, second = (config.build(dp_world_size=size, dp_rank=0, **given) for size in (2, 1))
    assert isinstance(first, BaseDataLoader)
    next(iter(first))
    dcp.save({"dataloader": first}, checkpoint_id=folder)
    dcp.load({"dataloader": second}, checkpoint_id=folder)
    (inputs, labels), whole = next(iter(second)), expected(6, boundaries=True)
    assert inputs["input"].tolist() == whole["input_ids"][4:].tolist()
    assert inputs["positions"].tolist() == whole["position_ids"][4:].tolist()
    assert labels.tolist() == whole["targets"][4:].tolist()
    try:
        tl.torchtitan.Config(recipe={**RECIPE, "seq_len": 8}).build(dp_world_size=1, dp_rank=0, **given)
    except tl.RecipeError as error:
        assert "make them equal" in str(error)
    else:
        raise AssertionError("another seq_len was accepted")


if __name__ == "__main__":
    use_the_cpu()
    globals()[sys.argv[1]](Path(sys.argv[2]))

r"""Trains torchtitan 0.2's Llama on a recipe. The arguments are torchtitan's own.

torchrun --nproc-per-node 8 examples/train_torchtitan.py --job.config_file llama3_8b.toml \
    --model.name llama3_tokenloom --training.dataset_path recipe.yaml
"""

import dataclasses

from torchtitan.protocols.train_spec import get_train_spec, register_train_spec
from torchtitan.train import Trainer, main

import tokenloom as tl


def build_loader(job_config, **given):
    config = tl.torchtitan.Config(recipe=job_config.training.dataset_path)
    return config.build(job_config=job_config, **given)


spec = dataclasses.replace(get_train_spec("llama3"), build_dataloader_fn=build_loader)
register_train_spec("llama3_tokenloom", spec)

if __name__ == "__main__":
    main(Trainer)

"""Run as a program, with a release of Megatron that has `megatron.training`: `megatron_lm_job.py FOLDER`."""

import sys
import typing

import pytest
import torch.distributed as dist
import typing_extensions
from support.data import SMALL_TOKENIZER
from support.loaders import make_loader, make_texts
from torch_jobs import run_ranks

import tokenloom as tl

typing.override = typing_extensions.override  # All that it needs of Python 3.12.

from megatron.core import parallel_state, utils  # noqa: E402
from megatron.training import argument_utils, arguments, checkpointing, global_vars, training  # noqa: E402

RECIPE = {"sources": [make_texts("a", 200)], "tokenizer": SMALL_TOKENIZER, "epochs": None, "boundaries": True}
FLAGS = (
    "--num-layers 1 --hidden-size 16 --num-attention-heads 2 --max-position-embeddings 32 --seq-length 32 "
    "--micro-batch-size 2 --train-iters 9 --eval-iters 1 --eval-interval 3 --save-interval 1 "
    "--tokenizer-type NullTokenizer --transformer-impl local --dataloader-type external "
    "--vocab-size 999 --dataloader-inter-document-masking"
)


def start(folder, iteration):
    """What `pretrain` does before it asks for data, less the model."""
    sys.argv[1:] = [*FLAGS.split(), "--save", folder, "--load", folder]
    args = arguments.parse_and_validate_args()
    global_vars.set_run_config(argument_utils.pretrain_cfg_container_from_args(args))
    global_vars._set_train_state()
    global_vars.get_train_state().iteration = iteration
    parallel_state.initialize_model_parallel()
    training.broadcast_data_flags = lambda **_: None  # It makes a tensor on a GPU.
    return args


def take_a_step(folder, iteration):
    args, found = start(folder, iteration), {}
    for lanes in (1, 2):
        args.save = args.load = f"{folder}/{lanes}"
        provider = tl.megatron.provider({**RECIPE, "lanes": lanes}, {**RECIPE, "epochs": 1, "max_rows": 1})
        train, validation, _ = training.build_train_valid_test_data_iterators(provider)
        batch = utils.flatten_batch_for_packed_sequences(next(train))
        found[lanes] = {name: value[0].tolist() for name, value in batch.items()}
        assert next(validation)["tokens"].shape == next(validation)["tokens"].shape == (2, 32)
        if lanes == 2:  # An interleaved pipeline has an iterator for each of a rank's stages.
            train = [train, provider(None, vp_stage=1)[0]]
        checkpointing.maybe_save_dataloader_state(train, iteration + 1, args.dataloader_save)
    dist.barrier()
    global_vars.get_train_state().iteration = 7
    with pytest.raises(tl.StateError, match="--finetune"):
        provider(None)
    args.skip_train = True
    provider(None)
    unpacked = tl.megatron.provider({**RECIPE, "boundaries": False}, {**RECIPE, "boundaries": False})
    with pytest.raises(tl.RecipeError, match="boundaries: true"):
        unpacked(None)
    args.dataloader_inter_document_masking, args.reset_attention_mask = False, True
    with pytest.warns(UserWarning, match="--reset-attention-mask has no effect"):
        unpacked(None)
    args.dataloader_type = "single"
    with pytest.raises(tl.RecipeError, match="--dataloader-type external"):
        provider(None)
    return found


def check(found, steps, **place):
    for lanes, batch in found.items():
        loader = make_loader(RECIPE, lanes=lanes, seq_len=32, batch_size=2, next_token_targets=True, **place)
        loader.skip(steps)
        whole = next(iter(loader))
        assert batch["tokens"] == whole["input_ids"].ravel().tolist()
        assert batch["cu_seqlens"] == whole["cu_seq_lens_q"].tolist()
        assert batch["max_seqlen"] == whole["max_length_q"]


if __name__ == "__main__":
    for rank, found in enumerate(run_ranks(2, take_a_step, sys.argv[1], 0, start="fork")):
        check(found, 0, dp_rank=rank, dp_size=2)
    check(*run_ranks(1, take_a_step, sys.argv[1], 1, start="fork"), 2)

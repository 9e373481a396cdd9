import itertools

import pytest
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from accelerate import Accelerator, DataLoaderConfiguration
from support.loaders import all_rows, make_loader, names_of, split_rows, write_source
from torch.utils.data import DataLoader, IterableDataset
from torch_jobs import interleave, run_ranks, torch_loader

import tokenloom as tl


def reduce_each_step(source):
    rows, tokens = [], 0
    for batch in torch_loader(sources=source, seq_len=64, layout="pad", batch_size=2, dp_rank="auto"):
        count = batch["attention_mask"].sum()
        dist.all_reduce(count)
        tokens += int(count)
        rows += split_rows(batch)
    return rows, tokens


def test_uneven_files_give_four_ranks_equal_steps(tmp_path):
    source = write_source(tmp_path, "a", [1, 10, 1000], words=(0, 4))
    rows, tokens = zip(*run_ranks(4, reduce_each_step, source), strict=True)
    assert [len(own) for own in rows] == [254] * 4
    assert sorted(names_of(interleave(rows))) == sorted(f"a{i}" for i in range(1011))
    assert set(tokens) == {count_tokens(source)}


def count_tokens(source):
    return sum(int(batch["attention_mask"].sum()) for batch in make_loader(sources=source))


def continue_from_checkpoint(recipe, folder, stage):
    """Loads the stage before, takes five steps and saves. Returns the rows for each way of doing that."""
    from torchdata.stateful_dataloader import StatefulDataLoader

    rows = {}
    for lanes, wrapped in itertools.product((1, 4), (False, True)):
        loader = torch_loader(recipe, lanes=lanes, epochs=None, batch_size=1 + stage % 2, dp_rank="auto")
        if wrapped:
            loader = StatefulDataLoader(loader, batch_size=None)
        if stage:
            dcp.load({"loader": loader}, checkpoint_id=folder / f"{lanes}-{wrapped}-{stage - 1}")
        rows[lanes, wrapped] = [row for batch in itertools.islice(loader, 5) for row in split_rows(batch)]
        dcp.save({"loader": loader}, checkpoint_id=folder / f"{lanes}-{wrapped}-{stage}")
    return rows


def test_distributed_checkpoints_load_on_other_world_sizes(recipe, tmp_path):
    stages = [
        run_ranks(ranks, continue_from_checkpoint, recipe, tmp_path, stage)
        for stage, ranks in enumerate([2, 3, 4, 1])
    ]
    for way in stages[0][0]:
        rows = [row for stage in stages for row in interleave([rank[way] for rank in stage])]
        assert rows == all_rows(recipe, lanes=way[0], epochs=None, max_rows=70), way


class Rows(IterableDataset):
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        for batch in self.loader:
            yield from batch["input_ids"]


def prepare_in_every_way(recipe):
    for dispatch in (None, False):
        accelerator = Accelerator(
            cpu=True, dataloader_config=DataLoaderConfiguration(dispatch_batches=dispatch)
        )
        for build in (torch_loader, make_loader):
            with pytest.raises(tl.RecipeError, match="Leave the loader out of prepare"):
                next(iter(accelerator.prepare(DataLoader(build(recipe, dp_rank="auto")))))
    with pytest.raises(tl.RecipeError, match="Leave the loader out of prepare"):
        next(iter(accelerator.prepare(DataLoader(Rows(torch_loader(recipe, dp_rank="auto"))))))

    unsharded = Rows(torch_loader(recipe, dp_rank=0, dp_size=1, max_rows=8))
    sharded_once = [ids[0].tolist() for ids in accelerator.prepare(DataLoader(unsharded))]
    loader = torch_loader(recipe, dp_rank="auto", max_rows=8)
    assert accelerator.prepare(loader) is loader
    return sharded_once, [batch["input_ids"][0].tolist() for batch in loader]


def test_accelerate_may_not_shard_twice(recipe):
    whole = [list(dict(row)["input_ids"]) for row in all_rows(recipe, max_rows=8)]
    assert run_ranks(2, prepare_in_every_way, recipe) == [(whole[rank::2],) * 2 for rank in range(2)]

import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from support.data import SMALL_TOKENIZER
from support.loaders import all_rows, make_loader, small_tokenizer, split_rows
from support.preference import KTO, make_pairs, unpaired
from torch.utils.data import DataLoader, IterableDataset
from torch_jobs import torch_loader

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
BOTH_LOADERS = pytest.mark.parametrize("build", [torch_loader, make_loader])


def rows_of(batches):
    return [row for batch in batches for row in split_rows(batch)]


def assert_same(tensors, arrays):
    assert list(tensors) == list(arrays)
    for name, value in arrays.items():
        if isinstance(value, np.ndarray):
            np.testing.assert_array_equal(tensors[name].numpy(), value, strict=True)
        else:
            assert (tensors[name], type(tensors[name])) == (value, type(value))


class Wrapper(IterableDataset):
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        yield from self.loader


@pytest.mark.parametrize("keys", [{}, {"boundaries": True, "source_ids": True}, {"next_token_targets": True}])
def test_batches_are_the_core_loaders_as_tensors(recipe, keys):
    loader = torch_loader(recipe, batch_size=3, **keys)
    assert isinstance(loader, IterableDataset)
    for tensors, arrays in zip(loader, make_loader(recipe, batch_size=3, **keys), strict=True):
        assert_same(tensors, arrays)


def test_tensors_share_the_engines_memory(recipe, monkeypatch):
    arrays = next(iter(make_loader(recipe)))
    monkeypatch.setattr(tl.Loader, "_batches", lambda self: iter([arrays]))
    tensors = next(iter(torch_loader(recipe)))
    assert all(tensors[name].data_ptr() == array.ctypes.data for name, array in arrays.items())


def test_from_recipe_takes_a_device_and_pickles(recipe):
    keys = {**recipe, "tokenizer": small_tokenizer(), "seq_len": 16, "boundaries": True}
    loader = tl.torch.Loader.from_recipe(keys, device="meta")
    loader.skip(2)
    copy = pickle.loads(pickle.dumps(loader))
    assert copy.state_dict() == loader.state_dict()
    batch = next(iter(copy))
    assert {value.device.type for value in batch.values() if torch.is_tensor(value)} == {"meta"}
    assert isinstance(batch["max_length_q"], int)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"device": "gpu"}, "device 'gpu'"), ({"pin_memory": 2}, "pin_memory"), ({"sed": 1}, "seed")],
)
def test_bad_arguments_are_named(recipe, keys, message):
    with pytest.raises(tl.RecipeError, match=message):
        torch_loader(recipe, **keys)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_without_cuda_pinning_warns_and_the_device_is_refused(recipe):
    with pytest.warns(UserWarning, match="pin_memory has no effect"):
        assert rows_of(torch_loader(recipe, pin_memory=True)) == all_rows(recipe)
    with pytest.raises(tl.RecipeError, match="device 'cuda' cannot be used"):
        torch_loader(recipe, device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_pinned_batches_reach_the_gpu(recipe):
    assert next(iter(torch_loader(recipe, pin_memory=True)))["input_ids"].is_pinned()
    batches = list(torch_loader(recipe, pin_memory=True, device="cuda"))
    assert all(batch["input_ids"].is_cuda for batch in batches)
    assert rows_of(batches) == all_rows(recipe)


@BOTH_LOADERS
def test_a_dataloader_without_workers_changes_nothing(recipe, build):
    loader, bare = (
        build(recipe, batch_size=2, boundaries=True),
        make_loader(recipe, batch_size=2, boundaries=True),
    )
    wrapped = DataLoader(loader, batch_size=None)
    for _ in range(3):
        for tensors, arrays in zip(wrapped, bare, strict=True):
            assert_same(tensors, arrays)
            assert loader.state_dict() == bare.state_dict()


@BOTH_LOADERS
@pytest.mark.parametrize(("workers", "wrap"), [(1, None), (3, None), (1, Wrapper)])
def test_workers_are_refused(recipe, build, workers, wrap):
    loader = build(recipe)
    wrapped = DataLoader(
        wrap(loader) if wrap else loader, None, num_workers=workers, multiprocessing_context="fork"
    )
    batches = iter(wrapped)
    with pytest.raises(tl.RecipeError, match="num_workers=0"):
        next(batches)
    batches._shutdown_workers()  # Left to the garbage collector, each worker costs a wait of five seconds.


@BOTH_LOADERS
def test_a_second_batch_axis_is_refused(recipe, build):
    with pytest.raises(tl.RecipeError, match="batch_size=None"):
        next(iter(DataLoader(build(recipe))))
    assert rows_of(DataLoader(build(recipe), collate_fn=lambda batches: batches[0])) == all_rows(recipe)


@pytest.mark.parametrize("workers", [0, 2])
def test_dataset_rows_collate_to_the_loaders_batches(recipe, workers):
    keys = {"boundaries": True, "layout": "best_fit", "max_rows": 12}
    dataset = tl.Dataset(tokenizer=small_tokenizer(), seq_len=16, **recipe, **keys)
    context = "fork" if workers else None
    batches = DataLoader(
        dataset, 4, num_workers=workers, collate_fn=tl.torch.collate, multiprocessing_context=context
    )
    for tensors, arrays in zip(batches, make_loader(recipe, batch_size=4, **keys), strict=True):
        assert_same(tensors, arrays)


def test_stateful_dataloader_resumes_at_every_step_of_two_epochs(recipe):
    def build():
        return stateful.StatefulDataLoader(torch_loader(recipe, batch_size=8), batch_size=None)

    stateful = pytest.importorskip("torchdata.stateful_dataloader")
    bare = make_loader(recipe, batch_size=8)
    whole = [split_rows(batch) for _ in range(4) for batch in bare]
    wrapped = build()
    states = [(0, wrapped.state_dict())]
    for _ in range(2):
        for batch in wrapped:
            done = states[-1][0]
            assert split_rows(batch) == whole[done]
            states.append((done + 1, wrapped.state_dict()))
        states.append((states[-1][0], wrapped.state_dict()))
    for done, state in states:
        resumed = build()
        resumed.load_state_dict(state)
        batches = itertools.chain.from_iterable(itertools.repeat(resumed))
        assert [split_rows(batch) for batch in itertools.islice(batches, 3)] == whole[done : done + 3]


def test_stateful_dataloader_workers_are_refused(recipe):
    stateful = pytest.importorskip("torchdata.stateful_dataloader")
    with pytest.raises(tl.RecipeError, match="num_workers=0"):
        next(
            iter(
                stateful.StatefulDataLoader(
                    torch_loader(recipe), None, num_workers=1, multiprocessing_context="fork"
                )
            )
        )


def test_frameworks_are_imported_only_on_request_and_jax_takes_the_batches(recipe):
    pytest.importorskip("jaxlib")
    program = """
import sys
import tokenloom as tl

def imported():
    return {"torch", "jax", "tensorflow", "transformers", "accelerate", "datasets"} & set(sys.modules)

loader = tl.Loader(sys.argv[2:], sys.argv[1], 16, batch_size=2)
batch = next(iter(loader))
loader.load_state_dict(loader.state_dict())
tl.Dataset(sys.argv[2:], sys.argv[1], 16)[0], next(tl.records(sys.argv[2:]))
assert imported() == set(), imported()
assert tl.torch.TrainerMixin and imported() == {"torch"}, imported()

import jax
total = jax.jit(lambda batch: (batch["input_ids"] * batch["attention_mask"]).sum())
assert total(batch) == (batch["input_ids"] * batch["attention_mask"]).sum()
packed = next(iter(tl.Loader(sys.argv[2:], sys.argv[1], 16, boundaries=True)))
for moved in (jax.device_put(packed), jax.jit(lambda batch: batch)(packed)):
    assert all((moved[name] == value).all() for name, value in packed.items())

# Frameworks keep a running loader alive until the modules are torn down.
import os
from tokenloom.loader import engine
os.kept, sys.kept = loader, engine
next(iter(loader))
"""
    command = [sys.executable, "-W", "error::UserWarning", "-c", program, SMALL_TOKENIZER, *recipe["sources"]]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Exception ignored" not in result.stderr


@pytest.mark.parametrize(
    ("records", "template"), [(make_pairs(6), "preference"), (unpaired(make_pairs(6)), KTO)]
)
def test_preference_data_and_kept_fields_come_as_tensors_and_lists(records, template):
    source = tl.Source([record | {"id": i} for i, record in enumerate(records)], template=template)
    recipe = {"sources": [source], "tokenizer": SMALL_TOKENIZER, "seq_len": 48, "keep": ["id", "prompt"]}
    expected = list(make_loader(recipe, batch_size=3))
    collated = DataLoader(tl.Dataset(**recipe), batch_size=3, collate_fn=tl.torch.collate)
    for tensors, items, arrays in zip(torch_loader(recipe, batch_size=3), collated, expected, strict=True):
        assert_same(tensors, arrays)
        assert_same({name: items[name] for name in arrays}, arrays)

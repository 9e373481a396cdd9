"""With `max_segments`, packed batches are compiled once."""

import itertools
import runpy

import jax
import pytest
import torch
from support.data import ROOT
from support.loaders import make_loader, make_texts
from torch_jobs import torch_loader

PACKED = {"sources": [make_texts("a", 900)], "seq_len": 64, "batch_size": 2, "boundaries": True}


def fifty(loader):
    batches = list(itertools.islice(loader, 50))
    assert len(batches) == 50
    return batches


def use_every_key(batch):
    lengths = batch["cu_seq_lens_q"][1:] - batch["cu_seq_lens_k"][:-1]
    tokens = batch["input_ids"] + batch["labels"] + batch["position_ids"] + batch["segment_ids"]
    return tokens.sum() + lengths.max() + batch["max_length_q"] + batch["max_length_k"] + batch["use_cache"]


@pytest.mark.parametrize("layout", ["concat", "best_fit"])
def test_torch_compiles_once(layout):
    def compilations(**keys):
        graphs = []
        torch.compiler.reset()
        step = torch.compile(use_every_key, backend=lambda graph, _: graphs.append(graph) or graph)
        for batch in fifty(torch_loader(PACKED, layout=layout, **keys)):
            assert step(batch) == use_every_key(batch)
        return len(graphs)

    assert compilations(max_segments=6) == 1 < compilations()


def test_jax_compiles_once():
    def compilations(**keys):
        traces = []
        step = jax.jit(lambda batch: traces.append(batch) or use_every_key(batch))
        for batch in fifty(make_loader(PACKED, layout="best_fit", **keys)):
            assert step(batch) == use_every_key(batch)
        return len(traces)

    assert compilations(max_segments=6, pad_documents_to=4) == 1 < compilations()


def test_the_jax_example_learns_and_compiles_once(capsys, caplog):
    with jax.log_compiles():
        runpy.run_path(str(ROOT / "examples" / "train_jax.py"))["main"]()
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(losses) == 50 and losses[-1] < losses[0] - 0.5
    assert caplog.text.count("Finished XLA compilation of jit(train_step)") == 1

"""Megatron-Core's own groups, slicing, iterator and loss drive the adapter."""

import runpy

import pytest
from support.data import ROOT, SMALL_TOKENIZER
from support.loaders import make_loader, make_texts
from torch_jobs import run_ranks, run_with

import tokenloom as tl

RECIPE = {"sources": [make_texts("a", 60)], "tokenizer": SMALL_TOKENIZER, "seq_len": 32, "batch_size": 2}
PACKED = {"boundaries": True, "layout": "best_fit", "pad_documents_to": 4, "max_segments": 3}
UNFIT = {
    "remove side: left": {"layout": tl.Pad(side="left")},
    "remove width: longest": {"layout": tl.Pad(width="longest")},
    "causal or fim": {"objective": tl.PrefixLM(decoder_only=True)},
}


def expected(**keys):
    return next(iter(make_loader(RECIPE, next_token_targets=True, batch_size=6, **keys)))


def refusal(**keys):
    with pytest.raises(tl.RecipeError) as caught:
        tl.megatron.Loader(RECIPE, **keys)
    return str(caught.value)


def as_arrays(batch):
    return {name: value.numpy() for name, value in batch.items()}


def take_batches():
    """Two data-parallel ranks of two context-parallel ones, and then one of four tensor-parallel ones."""
    from megatron.core import parallel_state
    from megatron.core.rerun_state_machine import RerunDataIterator
    from megatron.core.utils import get_batch_on_this_cp_rank

    found = {"early": refusal()}
    parallel_state.initialize_model_parallel(context_parallel_size=2)
    found["place"] = parallel_state.get_data_parallel_rank(), parallel_state.get_context_parallel_rank()
    found["uneven"] = refusal(boundaries=True), refusal(seq_len=30)
    found["unfit"] = [refusal(**keys) for keys in UNFIT.values()]
    iterator = RerunDataIterator(tl.megatron.Loader(RECIPE))
    found["slice"] = as_arrays(get_batch_on_this_cp_rank(next(iterator)))
    found["packed"] = as_arrays(next(tl.megatron.Loader(RECIPE, **PACKED)))

    parallel_state.destroy_model_parallel()
    parallel_state.initialize_model_parallel(tensor_model_parallel_size=4)
    resumed = tl.megatron.Loader(RECIPE)
    resumed.restore_state(iterator.iterable.save_state())
    found["resumed"] = as_arrays(next(resumed))

    with pytest.raises(StopIteration, match="epochs: null"):
        next(tl.megatron.Loader(RECIPE, max_rows=0))

    example = runpy.run_path(str(ROOT / "examples" / "train_megatron.py"))
    for context_parallel in (1, 2):
        parallel_state.destroy_model_parallel()
        found["losses", context_parallel] = list(example["train"](context_parallel))
    return found


@pytest.fixture(scope="module")
def ranks():
    return run_ranks(4, take_batches)


def test_context_parallel_ranks_share_their_data_parallel_ranks_rows(ranks):
    whole = expected()
    assert sorted(found["place"] for found in ranks) == [(0, 0), (0, 1), (1, 0), (1, 1)]
    for found in ranks:
        (data, context), batch = found["place"], found["slice"]
        places = [*range(8), *range(24, 32)] if context == 0 else list(range(8, 24))
        assert batch.keys() == {"tokens", "labels", "loss_mask", "position_ids"}
        assert batch["position_ids"].tolist() == [places] * 2
        assert batch["tokens"].tolist() == whole["input_ids"][data:4:2, places].tolist()
        assert batch["labels"].tolist() == whole["targets"][data:4:2, places].tolist()


def test_packed_rows_have_their_edges_and_a_mask(ranks):
    whole = expected(**PACKED)
    for found in ranks:
        batch, rows = found["packed"], slice(found["place"][0], 4, 2)
        has_loss = whole["targets"][rows] != -100
        assert batch["loss_mask"].dtype == "float32" and batch["loss_mask"].tolist() == has_loss.tolist()
        assert batch["labels"].tolist() == (whole["targets"][rows] * has_loss).tolist()
        assert batch["cu_seqlens"].dtype == batch["max_seqlen"].dtype == "int32"
        for own, longest, row in zip(batch["cu_seqlens"], batch["max_seqlen"], range(4)[rows], strict=True):
            edges = sorted({edge - 32 * row for edge in whole["cu_seq_lens_q"].tolist()} & {*range(33)})
            assert own.tolist() == edges + [32] * (5 - len(edges))
            assert longest == (own[1:] - own[:-1]).max()


def test_it_resumes_with_another_layout_of_ranks(ranks):
    assert [found["resumed"]["tokens"].tolist() for found in ranks] == [
        expected()["input_ids"][4:].tolist()
    ] * 4


def test_refusals_say_what_to_do(ranks):
    assert "call initialize_model_parallel" in ranks[0]["early"]
    packed, plain = ranks[0]["uneven"]
    assert "pad_documents_to to a multiple of 4" in packed and "seq_len to a multiple of 4" in plain
    assert all(fix in message for fix, message in zip(UNFIT, ranks[0]["unfit"], strict=True))


def test_the_example_learns_the_same_with_context_parallelism(ranks):
    losses = ranks[0]["losses", 1]
    assert ranks[0]["losses", 2] == pytest.approx(losses, rel=1e-4) and losses[-1] < losses[0]


def test_megatron_lm_takes_the_provider_and_resumes_from_its_own_files(tmp_path):
    run_with("megatron-0.21", "megatron_lm_job", tmp_path)

"""`width: longest` and `group_by_length`."""

import itertools

import numpy as np
import pytest
from support.data import write_jsonl
from support.loaders import Job, all_rows, make_loader, make_texts, names_of, small_tokenizer, write_source
from support.stores import tokenize

import tokenloom as tl

LONGEST = {"kind": "pad", "width": "longest"}
GROUPED = {"kind": "pad", "group_by_length": 4}
DENOISING = {"tokenizer": {"extra_ids": 40}, "seq_len": 40}


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return write_source(tmp_path_factory.mktemp("widths"), "a", [120, 83], words=(0, 20))


@pytest.fixture(scope="module")
def store(text):
    tokenize(text, out=text.parent / "store")
    return text.parent / "store"


@pytest.fixture(params=["text", "store", "indexed"])
def source(request, text, store):
    order = "indexed" if request.param == "indexed" else "streaming"
    return {"sources": text if request.param == "text" else store, "order": order, "seq_len": 64}


def lengths_of(rows):
    return np.array([sum(dict(row)["attention_mask"]) for row in rows])


def padding_of(loaders):
    masks = [batch["attention_mask"] for loader in loaders for batch in loader]
    masks = [mask[mask.any(axis=1)] for mask in masks]
    return sum(int((mask == 0).sum()) for mask in masks), sum(mask.size for mask in masks)


@pytest.mark.parametrize("multiple", [1, 8, 48])
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("targets", [False, True])
def test_a_batch_is_the_full_one_less_its_empty_columns(source, multiple, side, targets):
    keys = {**source, "batch_size": 5, "next_token_targets": targets, "source_ids": True}
    full = make_loader(keys, layout=tl.Pad(side=side))
    narrow = make_loader(keys, layout=tl.Pad(side=side, width="longest", multiple_of=multiple))
    for whole, batch in zip(full, narrow, strict=True):
        width = min(64, -(-whole["attention_mask"].sum(axis=1).max() // multiple) * multiple)
        for name, array in whole.items():
            expected = array[:, :width] if side == "right" else array[:, -width:]
            shifted_out = int(name == "labels")
            assert np.array_equal(batch[name][:, shifted_out:], expected[:, shifted_out:])


@pytest.mark.parametrize("decoder_only", [False, True])
def test_denoising_batches_are_as_wide_as_their_longest_row(store, decoder_only):
    objective = {"kind": "prefix_lm", "decoder_only": decoder_only, "example_len": 30}
    keys = {**DENOISING, "sources": store, "objective": objective, "batch_size": 3}
    loader = make_loader(keys, layout=LONGEST)
    for whole, batch in zip(make_loader(keys), loader, strict=True):
        assert batch["attention_mask"][:, -1].any() and (batch["labels"][:, -1] != -100).any()
        assert batch["attention_mask"].sum() == whole["attention_mask"].sum()
        for name, array in batch.items():
            assert np.array_equal(array, whole[name][:, : array.shape[1]])
    assert loader.stats()["padding"] == padding_of([make_loader(keys, layout=LONGEST)])[0]


def test_stats_count_the_padding_that_batches_have(source):
    job = Job({**source, "layout": {**LONGEST, "multiple_of": 4}, "batch_size": 4}, ranks=3)
    padding, _ = padding_of(job.loaders)
    counted = [loader.stats()["padding"] for loader in job.loaders]
    assert padding == (sum(counted) if source["order"] == "indexed" else counted[0])


def test_a_batch_of_filler_has_a_column(source):
    loader = make_loader(source, layout=LONGEST, max_rows=1, dp_rank=1, dp_size=2)
    assert [batch["attention_mask"].tolist() for batch in loader] == [[[0]]]


@pytest.mark.parametrize("shuffle", [True, False])
def test_groups_are_of_like_length_and_each_epoch_is_whole(source, shuffle):
    rows = all_rows(source, layout=GROUPED, epochs=3, shuffle=shuffle, seq_len=128)
    for start in range(0, 609, 203):
        assert sorted(names_of(rows[start : start + 203])) == sorted(f"a{i}" for i in range(203))
    groups = lengths_of(rows[:608]).reshape(-1, 4)
    assert np.ptp(groups, axis=1).mean() < 1.5
    assert abs(np.corrcoef(groups[:50, 0], np.arange(50))[0, 1]) < 0.3
    assert names_of(rows[:200]) != names_of(rows[203:403])


def test_each_iteration_and_seed_has_its_own_order_of_lengths(source):
    loader = make_loader(source, layout=GROUPED, batch_size=4)
    other = make_loader(source, layout=GROUPED, batch_size=4, seed=1)
    orders = {tuple(int(batch["attention_mask"].sum()) for batch in one) for one in (loader, loader, other)}
    assert len(orders) == 3


@pytest.mark.parametrize("lanes", [2, 3, 8])
def test_lanes_agree_on_each_group_s_length(tmp_path, lanes):
    path = write_source(tmp_path, "a", [2400], words=(0, 20))
    keys = {"sources": path, "layout": GROUPED, "lanes": lanes, "epochs": None, "max_rows": 4000}
    lengths = lengths_of(all_rows(keys, seq_len=64, batch_size=200))
    assert np.ptp(lengths.reshape(-1, 4), axis=1).mean() < lengths.std() / 3


def check_resumes(recipe, stops):
    whole = all_rows(recipe, batch_size=50)
    job, done = Job(recipe, 2, batch_size=3), 0
    for number, steps in enumerate(stops):
        done += len(job.take(steps))
        assert Job(recipe, 1 + number % 3, job.state(), batch_size=7).take() == whole[done:]
    assert 0 < done < len(whole)


def test_groups_resume_at_another_world_size(source):
    check_resumes({**source, "layout": GROUPED, "epochs": 2}, [1, 16, 16, 1, 1, 20])


def test_groups_resume_between_two_pools(tmp_path):
    recipe = {"sources": write_source(tmp_path, "a", [12]), "layout": GROUPED, "epochs": 4}
    check_resumes(recipe, [1] * 7)


def test_groups_resume_in_a_mix_with_lanes(weighted):
    recipe = {"sources": weighted, "layout": GROUPED, "lanes": 6, "epochs": None, "max_rows": 300}
    check_resumes(recipe, [1, 5, 9, 3, 11])


def test_denoised_rows_are_grouped_and_resume(store):
    recipe = {**DENOISING, "sources": store, "objective": "prefix_lm", "epochs": 2}
    rows = all_rows(recipe, layout=GROUPED)
    assert sorted(rows) == sorted(all_rows(recipe))
    assert np.ptp(lengths_of(rows[:192]).reshape(-1, 4), axis=1).mean() < 2
    check_resumes({**recipe, "layout": GROUPED}, [1, 10, 10, 10])


def test_a_source_of_several_pools_gives_each_document_once(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", make_texts("a", 17_000, (0, 2)))
    tokenize(tmp_path / "a.jsonl", out=tmp_path / "store")
    for order in ("streaming", "indexed"):
        keys = {"sources": tmp_path / "store", "order": order, "batch_size": 4250}
        grouped, plain = (
            np.vstack([batch["input_ids"] for batch in make_loader(keys, layout=layout)])
            for layout in (GROUPED, "pad")
        )
        assert sorted(map(bytes, grouped)) == sorted(map(bytes, plain))
        loader = make_loader(keys, layout=GROUPED)
        loader.skip(3)
        resumed = make_loader(keys, layout=GROUPED)
        resumed.load_state_dict(loader.state_dict())
        assert np.array_equal(next(iter(resumed))["input_ids"], grouped[12_750:])


def test_a_change_in_mid_pool_skips_nothing_and_counts_repeats(text):
    job = Job({"sources": text, "layout": GROUPED, "seq_len": 128}, batch_size=4)
    before = names_of(job.take(5))
    state = job.state()
    job = Job({"sources": text, "layout": {**GROUPED, "group_by_length": 8}, "seq_len": 128})
    with pytest.warns(UserWarning, match="20 document.* come again .* group_by_length"):
        job.loaders[0].load_state_dict(state, allow_changes=True)
    assert len({*before, *names_of(job.take())}) == 203
    assert job.loaders[0].stats()["documents_repeated"] == 20


@pytest.mark.parametrize(("group", "ranks"), [(8, 1), (64, 1), (64, 8)])
def test_dolly_has_little_padding(data, group, ranks):
    recipe = {
        "sources": {"path": data / "corpus/instruct/dolly.jsonl", "template": "instruction"},
        "tokenizer": tl.Tokenizer.load(data / "tokenizers/gpt2", add_tokens=["<user>", "<ai>"]),
        "layout": {**LONGEST, "group_by_length": group},
    }
    padding, places = padding_of(Job(recipe, ranks, seq_len=1024, batch_size=8).loaders)
    assert padding < 0.05 * places


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"layout": {"kind": "pad", "multiple_of": 8}}, "give `width: longest`"),
        ({"layout": {"kind": "pad", "width": 8}}, "width cannot be 8"),
        ({"layout": {"kind": "pad", "group_by_length": True}}, "global batch size"),
        ({"layout": LONGEST, "objective": {"kind": "causal", "features": "seqio"}}, "remove width: longest"),
        ({"layout": LONGEST, "objective": {"kind": "ul2", "features": "seqio"}}, "remove width: longest"),
        ({"layout": GROUPED, "order": "indexed", "objective": "prefix_lm"}, "use order: streaming"),
    ],
)
def test_refusals(store, keys, message):
    with pytest.raises(tl.RecipeError, match=message):
        make_loader(keys, sources=store)


def test_the_indexed_order_groups_one_source(store):
    sources = [{"path": store, "name": name} for name in "ab"]
    with pytest.raises(tl.RecipeError, match="one source's list of paths"):
        make_loader(sources=sources, order="indexed", layout=GROUPED)
    assert list(itertools.islice(make_loader(sources=sources, layout=GROUPED), 1))


def test_a_dataset_has_one_width(text):
    with pytest.raises(tl.RecipeError, match=r"use tl\.Loader"):
        tl.Dataset(text, small_tokenizer(), 16, layout=LONGEST)


def test_groups_resume_across_a_change_of_phase(tmp_path):
    sources = [write_source(tmp_path, tag, [6]) for tag in "ab"]
    phases = [{"until": 16 * 9, "mix": {"a": 1}}, {"until": 16 * 42, "mix": {"a": 1, "b": 3}}]
    with pytest.warns(UserWarning, match="begins only with the next such pool"):
        check_resumes({"sources": sources, "phases": phases, "layout": GROUPED}, [1] * 6)


@pytest.mark.filterwarnings("ignore:in the indexed order, excluded")
def test_a_new_exclude_list_moves_no_other_row_of_a_pool(source, tmp_path):
    recipe = {**source, "layout": GROUPED, "document_ids": True}
    whole = all_rows(recipe)
    job = Job(recipe, batch_size=4)
    job.take(3)
    unwanted = [dict(whole[row])["document_ids"][0] for row in (2, 50)]
    (tmp_path / "ids.txt").write_text("".join(f"{id % 2**64:016x}\n" for id in unwanted))
    rows = Job(recipe, 1, job.state(), exclude=tmp_path / "ids.txt").take()
    assert [row for row in rows if any(dict(row)["attention_mask"])] == whole[12:50] + whole[51:]


def test_preference_pairs_are_grouped_by_their_longer_side(tmp_path):
    texts = make_texts("a", 400, (0, 20))
    records = [
        {"prompt": "the", "chosen": f" {one}", "rejected": f" {other}"}
        for one, other in zip(texts[::2], texts[1::2], strict=True)
    ]
    source = tl.Source(write_jsonl(tmp_path / "pairs.jsonl", records), template="preference")
    loader = make_loader(sources=[source], seq_len=128, batch_size=4, layout={**GROUPED, **LONGEST})
    masks = [batch["attention_mask"] for batch in loader]
    assert np.mean([np.ptp(mask.sum(axis=1).reshape(2, 4).max(axis=0)) for mask in masks]) < 1.5
    assert all(mask[:, -1].any() for mask in masks)
    assert loader.stats()["padding"] == sum(int((mask == 0).sum()) for mask in masks)

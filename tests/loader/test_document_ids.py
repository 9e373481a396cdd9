"""`document_ids` and `exclude`."""

import gzip
import itertools
import json
import random
import warnings

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.encoders import COMPLETION, NAMES, PAIRS, wordpiece, write_records
from support.loaders import (
    EOS,
    Job,
    all_rows,
    check_restores_at_every_step,
    make_loader,
    make_texts,
    names_of,
    reference_ids,
    tokens_of,
)
from support.stores import SAMPLE, run, tokenize

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:in the indexed order, excluded")

TEXTS = make_texts("a", 60, words=(0, 20))
FIM = {"objective": {"kind": "fim", "rate": 0.7}, "seq_len": 48}
FIM["tokenizer"] = {"path": SMALL_TOKENIZER, "add_tokens": ["<fim_prefix>", "<fim_middle>", "<fim_suffix>"]}
NOISY = {
    "objective": "span_corruption",
    "seq_len": 32,
    "tokenizer": {"path": SMALL_TOKENIZER, "extra_ids": 16},
}
LAYOUTS = {
    "concat": {},
    "stride": {"layout": {"kind": "concat", "stride": 5}, "next_token_targets": True},
    "best_fit": {"layout": "best_fit", "boundaries": True},
    "left": {"layout": {"kind": "pad", "side": "left"}},
    "crop": {"layout": "crop"},
    "grouped": {"layout": {"kind": "pad", "group_by_length": 2}, "seq_len": 64},
    "segments": {"boundaries": True, "pad_documents_to": 4, "max_segments": 3},
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ids")
    write_jsonl(folder / "a.jsonl", TEXTS)
    tokenize(folder / "a.jsonl", out=folder / "store")
    return folder


@pytest.fixture(scope="module")
def ids(corpus):
    """Each text's id, as the store's own index has it."""
    [shard] = (corpus / "store").glob("*.tokens")
    index = np.frombuffer(shard.read_bytes()[:-40][-32 * len(TEXTS) :], "<i8").reshape(-1, 4)
    return index[:, 3].tolist()


def write_ids(path, ids):
    path.write_text("".join(f"{id % 2**64:016x}\n" for id in ids))
    return path


def column(rows, name="document_ids"):
    return [dict(row)[name] for row in rows]


@pytest.mark.parametrize(
    "source, order", [("a.jsonl", "streaming"), ("store", "streaming"), ("store", "indexed")]
)
def test_each_token_has_the_id_that_a_store_holds(corpus, ids, source, order):
    rows = all_rows(sources=corpus / source, order=order, document_ids=True, shuffle=False)
    expected = [id for text, id in zip(TEXTS, ids, strict=True) for _ in range(len(reference_ids(text)) + 1)]
    found = list(itertools.chain(*column(rows)))
    assert found == expected + [0] * (len(found) - len(expected)) and min(found) < 0


@pytest.mark.parametrize("keys", [*LAYOUTS.values(), FIM], ids=[*LAYOUTS, "fim"])
def test_ids_change_nothing_else_and_are_zero_on_padding(corpus, ids, keys):
    plain = all_rows(keys, sources=corpus / "a.jsonl")
    rows = all_rows(keys, sources=corpus / "a.jsonl", document_ids=True)
    assert [row[:-1] for row in rows] == plain
    for row in map(dict, rows):
        real = row.get("attention_mask") or row["segment_ids"]
        assert all(
            (id in ids) if is_real else id == 0 for id, is_real in zip(row["document_ids"], real, strict=True)
        )


@pytest.mark.parametrize("holdout", [None, {"fraction": 0.01, "part": "train", "by": "prompt"}])
@pytest.mark.parametrize("template", ["chat", "completion", "tokens"])
def test_a_template_gives_the_ids_of_its_store(tmp_path, template, holdout):
    pairs = [
        {"prompt": "same", "completion": text, "input_ids": [5 + n, 7]} for n, text in enumerate(TEXTS[:6])
    ]
    write_jsonl(tmp_path / "a.jsonl", pairs)
    tokenize(tmp_path / "a.jsonl", "--template", template, out=tmp_path / "store")
    keys = {"layout": "pad", "seq_len": 128, "shuffle": False, "document_ids": True}
    source = {"path": tmp_path / "a.jsonl", "template": template, "holdout": holdout}
    found = [row[0] for row in column(all_rows(keys, sources=[source]))]
    assert found == [row[0] for row in column(all_rows(keys, sources=tmp_path / "store"))]
    assert len(set(found)) == 6
    rest = all_rows(keys, sources=[source], exclude=write_ids(tmp_path / "ids.txt", found[1:3]))
    assert [row[0] for row in column(rest)] == found[:1] + found[3:]


@pytest.mark.parametrize(
    "template, keys",
    [
        ({"kind": "preference", "prompt_field": "a", "chosen_field": "b", "rejected_field": "name"}, {}),
        (PAIRS | {"classes": NAMES}, {}),
        (COMPLETION, {"objective": {"kind": "seq2seq", "targets_len": 32}}),
        ({"kind": "text", "field": "a"}, {"objective": "mlm", "keep": ["name"]}),
    ],
    ids=["preference", "text pairs", "seq2seq", "mlm"],
)
def test_other_tasks_filter_show_ids_and_exclude(tmp_path, template, keys):
    def ids_of(where=None, **more):
        source = {"path": write_records(tmp_path, 8), "template": template, "where": where}
        recipe = {"sources": [source], "tokenizer": wordpiece(), "layout": "pad", "shuffle": False, **keys}
        batches = list(make_loader(recipe, seq_len=128, document_ids=True, **more))
        assert all(np.array_equal(b["document_ids"] != 0, b["attention_mask"] == 1) for b in batches)
        return [int(batch["document_ids"][0, 0]) for batch in batches]

    found = ids_of()
    assert len(set(found)) == 8
    assert ids_of("score >= 0.5", exclude=write_ids(tmp_path / "ids.txt", found[6:])) == found[4:6]


@pytest.mark.parametrize("order", ["streaming", "indexed"])
def test_a_dataset_keeps_all_64_bits(corpus, ids, order):
    data = tl.Dataset(corpus / "store", seq_len=64, layout="pad", order=order, document_ids=True)
    assert {int(data[row]["document_ids"][0]) for row in range(len(data))} == set(ids)


@pytest.mark.parametrize("keys", [NOISY, {"objective": {"kind": "causal", "features": "seqio"}}])
def test_batches_without_a_place_for_ids_are_refused(corpus, keys):
    with pytest.raises(tl.RecipeError, match="remove document_ids"):
        make_loader(keys, sources=corpus / "a.jsonl", document_ids=True)


@pytest.mark.parametrize("keys", [*LAYOUTS.values(), FIM, NOISY], ids=[*LAYOUTS, "fim", "denoising"])
def test_in_the_indexed_order_every_other_row_stays_bit_for_bit(corpus, ids, tmp_path, keys):
    store = corpus / "store"
    if "tokenizer" in keys:
        store, tokenizer = tmp_path / "store", keys["tokenizer"]
        flags = [f"--add-token={token}" for token in tokenizer.get("add_tokens", ())] or ["--extra-ids=16"]
        tokenize(corpus / "a.jsonl", *flags, out=store)
    recipe = {**keys, "sources": store, "order": "indexed", "epochs": 2}
    listed = {f"{id % 2**64:016x}" for id in ids[7:60:20]}
    (tmp_path / "recipe.json").write_text(json.dumps({"seq_len": 16, **recipe}, default=str))
    shown = json.loads(run("peek", tmp_path / "recipe.json", "--rows=9999", "--json")[1])["rows"]
    held = [any(piece["id"] in listed for piece in row["pieces"]) for row in shown]

    job = Job({**recipe, "exclude": write_ids(tmp_path / "ids.txt", ids[7:60:20])}, ranks=3)
    changed = [before != after for before, after in zip(all_rows(recipe), job.take(), strict=True)]
    assert changed == held and 6 <= sum(held) < len(held) / 3
    assert sum(loader.stats()["excluded"] for loader in job.loaders) == 6


def test_the_rows_that_held_one_close_up_and_are_padded(corpus, ids, tmp_path):
    recipe = {"sources": corpus / "store", "order": "indexed", "document_ids": True, "seq_len": 40}
    with pytest.warns(match="a row may be left with no label"):
        after = all_rows(recipe, exclude=write_ids(tmp_path / "ids.txt", ids[::3]))
    for old, new in zip(map(dict, all_rows(recipe)), map(dict, after), strict=True):
        kept = [at for at, id in enumerate(old["document_ids"]) if id and id not in ids[::3]]
        for name, padding in [
            ("input_ids", EOS),
            ("labels", -100),
            ("attention_mask", 0),
            ("document_ids", 0),
        ]:
            assert list(new[name]) == [old[name][at] for at in kept] + [padding] * (40 - len(kept))


@pytest.mark.parametrize("source", ["a.jsonl", "store"])
def test_the_streaming_order_packs_as_if_they_were_not_there(corpus, ids, tmp_path, source):
    exclude = write_ids(tmp_path / "ids.txt", [*ids[::3], 12345])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        job = Job({"sources": corpus / source, "shuffle": False, "exclude": exclude})
        rows = job.take()
    assert rows == all_rows(sources=[[text for n, text in enumerate(TEXTS) if n % 3]], shuffle=False)
    stats = job.loaders[0].stats()
    assert (stats["records_read"], stats["excluded"], stats["documents"]) == (60, 20, 40)


@pytest.mark.parametrize(
    "keys",
    [LAYOUTS["stride"], LAYOUTS["best_fit"], LAYOUTS["crop"], {"lanes": 2, "epochs": None, "max_rows": 30}],
)
def test_a_run_with_a_list_resumes_exactly(corpus, ids, tmp_path, keys):
    sources = [corpus / "a.jsonl", corpus / "store"]
    recipe = {**keys, "sources": sources, "exclude": write_ids(tmp_path / "ids.txt", ids[:50])}
    check_restores_at_every_step(recipe, batch_size=4)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("order", ["streaming", "indexed"])
@pytest.mark.parametrize("layout", ["concat", "best_fit", "grouped"])
def test_a_list_that_changes_on_a_resume_moves_no_other_document(corpus, ids, tmp_path, order, layout, seed):
    rng = random.Random(seed)
    source = corpus / ("store" if order == "indexed" or seed % 2 else "a.jsonl")
    recipe = {**LAYOUTS[layout], "sources": source, "order": order, "document_ids": True}
    lists = [set(rng.sample(ids, rng.choice([0, 15]))) for _ in range(3)]
    state, seen = None, []
    for listed, steps in zip(lists, [rng.randrange(1, 12), rng.randrange(1, 12), None], strict=True):
        exclude = write_ids(tmp_path / "ids.txt", listed) if listed else None
        job = Job({**recipe, "exclude": exclude}, state=state)
        found = list(itertools.chain(*column(job.take(steps))))
        assert not listed & set(found)
        state, seen = job.state(), seen + found
    for text, id in zip(TEXTS, ids, strict=True):
        length = len(reference_ids(text)) + 1
        assert seen.count(id) <= length if any(id in listed for listed in lists) else seen.count(id) == length


def test_a_changed_list_and_a_changed_recipe_go_together(corpus, ids, tmp_path):
    job = Job({"sources": corpus / "a.jsonl", "layout": "best_fit", "seq_len": 64})
    job.take(3)
    recipe = {
        "sources": corpus / "a.jsonl",
        "layout": "best_fit",
        "exclude": write_ids(tmp_path / "i", ids[:30]),
    }
    job = Job({**recipe, "seq_len": 64}, state=job.state())
    job.take(1)
    loader = make_loader(recipe, seq_len=80)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        loader.load_state_dict(job.state(), allow_changes=True)
    assert len(list(loader)) and loader.stats()["documents_repeated"] <= 60


def test_records_leave_out_the_same_documents(corpus, ids, tmp_path):
    found = tl.records(corpus / "a.jsonl", shuffle=False, exclude=write_ids(tmp_path / "ids.txt", ids[2:]))
    assert [record["text"] for record in found] == TEXTS[:2]
    assert found.stats()["excluded"] == 58


def test_a_source_that_is_wholly_excluded_says_so(corpus, ids, tmp_path):
    with pytest.raises(tl.DataError, match="`exclude` left out 60"):
        all_rows(sources=corpus / "a.jsonl", epochs=None, exclude=write_ids(tmp_path / "ids.txt", ids))


@pytest.mark.parametrize(
    "name, save",
    [
        ("ids.txt", lambda text: ("\ufeff" + text.upper().replace("\n", " \r\n\r\n")).encode()),
        ("ids", lambda text: text.rstrip().encode("utf-16")),
        ("ids.csv.gz", lambda text: gzip.compress((text * 2).encode())),
    ],
)
def test_a_list_is_read_as_people_save_it(corpus, ids, tmp_path, name, save):
    (tmp_path / name).write_bytes(save(write_ids(tmp_path / "clean", ids[1:]).read_text()))
    assert names_of(all_rows(sources=corpus / "a.jsonl", exclude=tmp_path / name)) == ["a0"]


@pytest.mark.parametrize("text", ["", "\n\n"])
def test_an_empty_list_leaves_out_nothing(corpus, tmp_path, text):
    (tmp_path / "ids.txt").write_text(text)
    recipe = {"sources": corpus / "a.jsonl"}
    assert tokens_of(all_rows(recipe, exclude=tmp_path / "ids.txt")) == tokens_of(all_rows(recipe))


@pytest.mark.parametrize(
    "line", ["c0ffee", "0x00c0ffee123456", "-000c0ffee123456", "0" * 17, "0" * 9999, "é" * 8]
)
def test_a_bad_line_is_named_when_the_loader_is_built(tmp_path, line):
    (tmp_path / "ids.txt").write_text(f"{1:016x}\n\n{line}\n", encoding="utf-8")
    with pytest.raises(tl.RecipeError, match=r"ids\.txt:3: .*16 hexadecimal digits"):
        make_loader(sources=SAMPLE / "en", exclude=tmp_path / "ids.txt")


@pytest.mark.parametrize(
    "exclude, message", [("absent.txt", "absent.txt"), ([1, 2], "must be a file's path")]
)
def test_what_is_no_list_is_refused(exclude, message):
    with pytest.raises(tl.RecipeError, match=message):
        make_loader(sources=SAMPLE / "en", exclude=exclude)


def test_peek_and_stats_show_it_from_a_recipe_file(corpus, ids):
    write_ids(corpus / "leaked.txt", ids[:4])
    (corpus / "recipe.yaml").write_text(
        "{sources: [store], seq_len: 64, shuffle: false, exclude: leaked.txt, document_ids: true}"
    )
    assert f"id {ids[4] % 2**64:016x}" in run("peek", corpus / "recipe.yaml")[1]
    assert ["store", "documents", "excluded", "4"] in map(
        str.split, run("stats", corpus / "recipe.yaml")[1].split("\n")
    )

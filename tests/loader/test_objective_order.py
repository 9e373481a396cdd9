"""Each template and objective keeps the order contract."""

import pytest
from support.data import write_jsonl
from support.loaders import (
    Job,
    all_rows,
    check_restores_at_every_step,
    digest,
    make_loader,
    make_texts,
    reference_ids,
)
from support.objectives import FIM_TOKENS, IGNORE, documents, examples, extended, put_back, say
from support.stores import tokenize

import tokenloom as tl
from tokenloom.tokenizer import details

pytestmark = pytest.mark.filterwarnings("ignore:each of the . ranks renders")

TOKENIZER = extended("<user>", "<ai>", "<s>", "[NLU]", "[NLG]", "[S2S]", *FIM_TOKENS, bos="<s>", extra_ids=20)


def labelled(prompt, reply):
    head, tail = reference_ids(prompt), reference_ids(reply)
    return {"input_ids": head + tail, "labels": [IGNORE] * len(head) + tail}


RECORDS = {
    "text": lambda prompt, reply: f"{prompt} {reply}",
    "instruction": lambda prompt, reply: {"instruction": prompt, "output": reply},
    "completion": lambda prompt, reply: {"prompt": prompt, "completion": reply},
    "chat": say,
    "tokens": labelled,
}
PACKED = tl.UL2(features="seqio", example_len=12, targets_len=24)
CASES = {
    "instruction": ("instruction", {}),
    "windows": ("instruction", {"layout": tl.Concat(stride=24, row_bos=True), "next_token_targets": True}),
    "completion": ("completion", {"layout": "pad"}),
    "chat": ("chat", {"boundaries": True}),
    "tokens": ("tokens", {}),
    "ul2": ("text", {"objective": "ul2"}),
    "ul2 packed": ("text", {"objective": PACKED, "layout": "best_fit"}),
    "ul2 decoder": ("text", {"objective": tl.UL2(decoder_only=True, example_len=20), "layout": "best_fit"}),
    "spans": ("text", {"objective": tl.SpanCorruption(rotate=True, document_eos=True)}),
    "prefix_lm": ("text", {"objective": "prefix_lm"}),
    "fim": ("text", {"objective": "fim"}),
    "fim tokens": ("text", {"objective": tl.Fim(unit="tokens"), "layout": "best_fit"}),
}
# No release may change these: saved states count on the rows that they stand for.
GOLDEN = {
    "instruction": "fab0ba8b0263e80f",
    "windows": "0599d5bc9714f8cc",
    "completion": "49a96da59feb2e5a",
    "chat": "df6c0f0465aeabab",
    "tokens": "fafc1e046076e34b",
    "ul2": "1d648e51fe242377",
    "ul2 packed": "8a5947532bce8ac5",
    "ul2 decoder": "f79d6716fa35208b",
    "spans": "b0812e24433e0aba",
    "prefix_lm": "e67d6fe7ac9324ba",
    "fim": "9355cb8a45667bd5",
    "fim tokens": "6f5f29740f6e09fb",
}


def records_of(template, tag, count):
    return list(map(RECORDS[template], make_texts(tag, count, (0, 8)), make_texts(tag * 2, count, (0, 8))))


def recipe_of(folder, case, count=12):
    template, keys = CASES[case]
    sources = [
        tl.Source(
            write_jsonl(folder / f"{tag}.jsonl", records_of(template, tag, count)),
            template=template,
            weight=weight,
        )
        for tag, weight in (("a", 2), ("b", 1))
    ]
    mixing = {"stop": "each_once", "epochs": 2, "shuffle": {"documents": 8}, "seed": 3}
    return {"sources": sources, "tokenizer": TOKENIZER, "seq_len": 48, **mixing, **keys}


@pytest.mark.parametrize("case", CASES)
def test_restoring_at_every_step(tmp_path, case):
    check_restores_at_every_step(recipe_of(tmp_path, case))


@pytest.mark.parametrize("case", CASES)
def test_golden_rows(tmp_path, case):
    recipe = recipe_of(tmp_path, case, count=150)
    assert digest(all_rows(recipe, threads=1)) == GOLDEN[case]
    assert digest(Job(recipe, 3, batch_size=7, threads=3).take()) == GOLDEN[case]


@pytest.mark.parametrize("case", ["chat", "ul2", "ul2 packed", "fim"])
def test_lanes_resume_on_other_ranks(tmp_path, case):
    recipe = recipe_of(tmp_path, case) | {"epochs": None, "lanes": 2, "max_rows": 400}
    whole = all_rows(recipe)
    job = Job(recipe, 2, batch_size=10)
    for done in range(20, 400, 20):
        job.take(1)
        assert Job(recipe, 1, job.state(), batch_size=20).take(1) == whole[done : done + 20]


def test_counts_survive_a_resume_inside_a_packed_group(tmp_path):
    recipe = recipe_of(tmp_path, "ul2 packed", count=150)
    whole = make_loader(recipe)
    list(whole)
    for steps in (1, 70):
        first, second = make_loader(recipe), make_loader(recipe)
        first.skip(steps)
        second.load_state_dict(first.state_dict())
        list(second)
        assert second.stats() == whole.stats()


def test_a_longer_seq_len_skips_no_text():
    texts = make_texts("a", 40)
    recipe = {"sources": [texts], "tokenizer": TOKENIZER, "objective": "span_corruption", "shuffle": False}
    first, second = make_loader(recipe, max_rows=5), make_loader(recipe, seq_len=32)
    before = examples(first)
    second.load_state_dict(first.state_dict(), allow_changes=True)
    head, tail = (
        [
            id
            for inputs, targets in rows
            for id in put_back(inputs[:-1], targets[:-1], details(TOKENIZER).sentinel_ids)[0]
        ]
        for rows in (before, examples(second))
    )
    stream = [id for text in texts for id in reference_ids(text)]
    assert (head, tail) == (stream[: len(head)], stream[-len(tail) :])
    assert len(head) + len(tail) >= len(stream)


def test_a_store_is_denoised_as_its_text(tmp_path):
    path = write_jsonl(tmp_path / "texts.jsonl", make_texts("a", 60))
    tokenize(path, "--extra-ids", 20, out=tmp_path / "store")
    keys = {"objective": "ul2", "seq_len": 48, "shuffle": False}
    from_text = all_rows(keys, sources=[path], tokenizer=extended(extra_ids=20))
    assert all_rows(keys, sources=[tmp_path / "store"], tokenizer=None) == from_text


@pytest.mark.parametrize(
    ("template", "held"), [("instruction", 94), ("completion", 94), ("chat", 109), ("tokens", 96)]
)
def test_holdout_parts_the_records_by_their_text(template, held):
    records = records_of(template, "a", 400)
    train, validation = (
        documents(records + records, template, holdout=tl.Holdout(0.25, part), tokenizer=TOKENIZER)
        for part in ("train", "validation")
    )
    assert sorted(train + validation) == sorted(documents(records + records, template, tokenizer=TOKENIZER))
    assert not {tuple(ids) for ids, _ in train} & {tuple(ids) for ids, _ in validation}
    assert len(validation) == 2 * held

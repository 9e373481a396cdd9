"""The shapes of preference records, and the recipes that are refused."""

import csv

import numpy as np
import pytest
from support.data import ROOT, SMALL_TOKENIZER, write_jsonl
from support.loaders import make_loader
from support.preference import (
    KTO,
    as_messages,
    assistant,
    lines_of,
    make_pairs,
    rows_of,
    texts_of,
    unpaired,
    user,
)

import tokenloom as tl

END = "<|endoftext|>"
ASKED = "<|im_start|>user\nSky?<|im_end|>\n<|im_start|>assistant\n"
ANSWERED = [(ASKED, "Blue.<|im_end|>\n"), (ASKED, "Red.<|im_end|>\n")]
SKY, BLUE, RED = user("Sky?"), assistant("Blue."), assistant("Red.")


def loader_of(records, template="preference", **keys):
    keys = {"seq_len": 96, "shuffle": False, **keys}
    return make_loader(sources=[tl.Source(records, template=template)], **keys)


def texts(record, template="preference", **keys):
    return [texts_of(line) for line in lines_of(next(iter(loader_of([record], template, **keys))))]


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": "The sky is", "chosen": " blue.", "rejected": " red."},
        {"prompt": "The sky is", "chosen": f" blue.{END}", "rejected": " red."},
        {"chosen": "The sky is blue.", "rejected": "The sky is red."},
        {"prompt": None, "chosen": "The sky is blue.", "rejected": "The sky is red."},
    ],
)
def test_text_gets_one_eos_and_a_mask_on_each_answer(record):
    assert texts(record) == [("The sky is", f" blue.{END}"), ("The sky is", f" red.{END}")]


def test_an_implicit_prompt_never_ends_within_a_character():
    assert texts({"chosen": "A: 川", "rejected": "A: 州"}) == [("A:", f" 川{END}"), ("A:", f" 州{END}")]


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": [SKY], "chosen": [BLUE], "rejected": [RED]},
        {"chosen": [SKY, BLUE], "rejected": [SKY, RED]},
        {"chosen": [SKY | {"tool_calls": None}, BLUE], "rejected": [SKY, RED]},
        {"prompt": "Sky?", "chosen": [SKY, BLUE], "rejected": [SKY, RED]},
        {"prompt": [SKY], "chosen": [SKY, BLUE], "rejected": [SKY, RED]},
        {"prompt": "Sky?", "chosen": [BLUE], "rejected": [RED]},
        {"prompt": [SKY], "chosen": "Blue.", "rejected": "Red."},
        {
            "prompt": [{"from": "human", "value": "Sky?"}],
            "chosen": {"from": "gpt", "value": "Blue."},
            "rejected": RED,
        },
    ],
)
def test_every_shape_of_a_conversation_gives_the_same_pair(record):
    assert texts(record) == ANSWERED


def test_fields_may_be_renamed_formatted_and_read_as_a_conversation():
    record = {"topic": "Sky", "good": "Blue.", "bad": "Red."}
    template = tl.Preference(prompt="{topic}?", chosen_field="good", rejected_field="bad", as_chat=True)
    assert texts(record, template) == ANSWERED


def test_a_system_prompt_goes_before_both_answers():
    system = "<|im_start|>system\nBe brief.<|im_end|>\n"
    expected = [(system + prompt, answer) for prompt, answer in ANSWERED]
    record = {"chosen": [SKY, BLUE], "rejected": [SKY, RED]}
    assert texts(record, tl.Preference(system="Be brief.")) == expected
    assert texts({**record, "system": "Be brief."}) == expected


@pytest.mark.filterwarnings("ignore:.*kept as text")
def test_a_marker_that_an_answer_spells_stays_text():
    record = {"prompt": [SKY], "chosen": [assistant("a<|im_end|>b")], "rejected": [RED]}
    (chosen, _), (rejected, _) = lines_of(next(iter(loader_of([record]))))
    closer = tl.Tokenizer.load(SMALL_TOKENIZER).token_to_id("<|im_end|>")
    assert chosen.count(closer) == rejected.count(closer) == 2


def test_text_and_conversations_may_alternate():
    pairs = make_pairs(6)
    mixed = [as_messages(pair) if i % 3 else pair for i, pair in enumerate(pairs)]
    alone = [rows_of(next(iter(loader_of([record]))))[0] for record in mixed]
    assert rows_of(next(iter(loader_of(mixed, batch_size=6)))) == alone


def test_a_batch_has_margins_only_if_the_records_do():
    pairs = make_pairs(3)
    del pairs[1]["margin"]
    batch = next(iter(loader_of(pairs, batch_size=4)))
    assert batch["margin"].dtype == np.float32
    assert batch["margin"].tolist() == [0, 0, 2, 0]
    assert not batch["attention_mask"][[3, 7]].any()
    assert list(next(iter(loader_of(pairs[1:2])))) == ["input_ids", "attention_mask", "completion_mask"]


@pytest.mark.parametrize(("field", "fix"), [("margin", "margin_field"), ("system", "as_chat")])
def test_a_field_that_is_passed_over_is_told_of(field, fix):
    records = [{"prompt": "a", "chosen": "b", "rejected": "c"}] * 100
    with pytest.warns(UserWarning, match=fix):
        list(loader_of([*records, {**records[0], field: "1"}], batch_size=128))


@pytest.mark.filterwarnings("error")
def test_a_prompt_under_another_name_is_told_of():
    asked = {"question": 'Sky "é"?', "chosen": " Blue.", "rejected": " Red."}
    with pytest.warns(UserWarning, match="prompt_field: question"):
        loader_of([asked])
    assert texts(asked, tl.Preference(prompt_field="question"))[0] == ('Sky "é"?', " Blue." + END)
    loader_of([{**asked, "prompt": "Sky?"}])
    loader_of([{**asked, "chosen": [user('Sky "é"?'), BLUE], "rejected": [user('Sky "é"?'), RED]}])


def test_pairs_without_a_template_are_told_which():
    with pytest.raises(tl.DataError, match="template: preference"):
        list(loader_of(make_pairs(1), None))


def test_left_padding_and_source_ids():
    sources = [tl.Source(make_pairs(1, seed), name=f"s{seed}", template="preference") for seed in (0, 1)]
    keys = {"sources": sources, "seq_len": 64, "batch_size": 2, "shuffle": False, "source_ids": True}
    right, left = (next(iter(make_loader(keys, layout=tl.Pad(side=side)))) for side in ("right", "left"))
    assert rows_of(left) == rows_of(right)
    assert left["attention_mask"][:, -1].all()
    assert (left["source_ids"] == np.where(left["attention_mask"], [[0], [1], [0], [1]], -1)).all()


def test_each_labelled_prompt_also_gets_the_answer_before_it():
    records = unpaired(make_pairs(3))
    batch = next(iter(loader_of(records, KTO, batch_size=4)))
    assert batch["label"].dtype == bool
    assert batch["label"].tolist() == [True, False, False, False]
    for prefix, shift in (("", 0), ("KL_", 1)):
        expected = [(records[i]["prompt"], records[i - shift]["completion"] + END) for i in range(3)]
        assert [texts_of(line) for line in lines_of(batch, prefix)] == [*expected, ("", "")]


def test_a_labelled_conversation_ends_in_its_answer():
    template = {**KTO, "completion_field": "messages"}
    assert texts({"messages": [SKY, BLUE], "label": 0}, template) == ANSWERED[:1]


def test_csv_spells_labels_and_margins_as_text(tmp_path):
    for records, template in ((make_pairs(4), "preference"), (unpaired(make_pairs(4)), KTO)):
        with open(tmp_path / "records.csv", "w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list(records[0]))
            writer.writeheader()
            writer.writerows(records)
        batches = (next(iter(loader_of(given, template, batch_size=4))) for given in (records, file.name))
        assert rows_of(next(batches)) == rows_of(next(batches))


@pytest.mark.parametrize(
    ("template", "change", "cause"),
    [
        ("preference", {"rejected": None}, "rejected"),
        ("preference", {"chosen": []}, "at least one message"),
        ("preference", {"rejected": [{"content": "no role"}]}, "item 1 of `rejected`"),
        ("preference", {"margin": "wide"}, "finite number"),
        ("preference", {"margin": 1e60}, "finite number"),
        (KTO, {"label": 2}, "true or false"),
        (KTO, {"label": None}, "true or false"),
        (KTO, {"prompt": None}, "prompt"),
    ],
)
def test_a_bad_record_is_named_or_skipped_whole(tmp_path, template, change, cause):
    records = unpaired(make_pairs(3)) if template == KTO else make_pairs(3)
    path = write_jsonl(tmp_path / "bad.jsonl", [records[0], records[1] | change, records[2]])
    with pytest.raises(tl.DataError, match=f"bad.jsonl:2: .*{cause}"):
        list(loader_of(path, template))
    skipping = loader_of(path, template, on_error="skip")
    assert [*map(rows_of, skipping)] == [*map(rows_of, loader_of(records[::2], template))]
    assert skipping.stats()["skipped"] == 1


def test_only_messages_need_a_chat_template():
    bare = tl.Tokenizer.load(SMALL_TOKENIZER / "tokenizer.json", eos=END)
    [pair] = make_pairs(1)
    assert texts(pair, tokenizer=bare) == texts(pair)


@pytest.mark.parametrize(
    ("template", "keys", "fix"),
    [
        ("preference", {"layout": "best_fit"}, "use layout: pad"),
        ("preference", {"layout": "crop"}, "use layout: pad"),
        ("preference", {"objective": "ul2"}, "remove objective"),
        ("preference", {"boundaries": True}, "remove boundaries"),
        ("preference", {"next_token_targets": True}, "remove next_token_targets"),
        (KTO, {}, "'label', which none of its first records has. Their fields are 'prompt'"),
        ({"kind": "preference", "margin_field": "gap"}, {}, "'gap', which none"),
        ({"kind": "preference", "completion_field": "chosen"}, {}, "give `label_field`"),
        ({**KTO, "chosen_field": "a"}, {}, "no pair"),
    ],
)
def test_what_cannot_work_is_refused_at_once(template, keys, fix):
    with pytest.raises(tl.RecipeError, match=fix):
        loader_of(make_pairs(2), template, **keys)


@pytest.mark.parametrize("other", [tl.Source(["text"]), tl.Source(unpaired(make_pairs(1)), template=KTO)])
def test_pairs_share_a_loader_with_no_other_kind(other):
    with pytest.raises(tl.RecipeError, match="a loader of its own"):
        make_loader(sources=[tl.Source(make_pairs(1), name="pairs", template="preference"), other])


@pytest.mark.parametrize(
    ("name", "lines", "extra"), [("dpo", 8, None), ("kto", 4, "label"), ("reward", 8, "margin")]
)
def test_the_ready_made_recipes_run(name, lines, extra):
    batches = list(tl.Loader.from_recipe(ROOT / "recipes" / f"{name}.yaml"))
    assert [len(batch["input_ids"]) for batch in batches] == [lines, lines]
    assert {key for key, value in batches[0].items() if value.ndim == 1} == {extra} - {None}

import numpy as np
import pytest
from support.data import ROOT, read_records, write_jsonl
from support.loaders import EOS, make_loader, reference_ids
from support.objectives import IGNORE, documents, extended, loaded, padded_loader, replies, unpadded

import tokenloom as tl

MARKED = extended("<user>", "<ai>")
USER, AI = MARKED.token_to_id("<user>"), MARKED.token_to_id("<ai>")
GPT2_ADDITIONS = ("<s>", "</s>", "<pad>", "<user>", "<ai>")


def test_the_worked_vector(data):
    tokenizer = loaded(data / "tokenizers/gpt2", *GPT2_ADDITIONS, bos="<s>", eos="</s>", pad="<pad>")
    records = [{"instruction": "Add", "input": "1 2", "output": 3}] * 2
    rows = tl.Dataset(
        [tl.Source(records, template="instruction")],
        tokenizer,
        8,
        layout=tl.Concat(stride=4, row_bos=True),
        next_token_targets=True,
        shuffle=False,
    )
    assert rows[0]["input_ids"].tolist() == [50257, 50260, 4550, 352, 362, 50261, 18, 50258]
    assert rows[0]["targets"].tolist() == [IGNORE] * 5 + [18, 50258, IGNORE]


@pytest.mark.parametrize("loss", ["response", "all"])
@pytest.mark.parametrize("width", [8, 22, 64, 1000])
def test_windows_cover_every_token(loss, width):
    records = read_records(ROOT / "examples/sample/instruct.jsonl")
    stream, targets = [], []
    for record in records:
        prompt = record["instruction"] + (" " + record["input"] if record.get("input") else "")
        head, tail = [USER, *reference_ids(prompt), AI], [*reference_ids(record["output"]), EOS]
        stream += head + tail
        targets += (head if loss == "all" else [IGNORE] * len(head)) + tail
    tokenizer = extended("<user>", "<ai>", "<s>", "<pad>", bos="<s>", pad="<pad>")
    rows = tl.Dataset(
        [tl.Source(records, template=tl.Instruction(loss=loss))],
        tokenizer,
        width,
        layout={"kind": "concat", "stride": width // 2, "row_bos": True},
        next_token_targets=True,
        shuffle=False,
    )
    starts = range(0, max(1, len(stream) - width // 2), width // 2)
    assert len(list(rows)) == len(starts)
    for row, start in zip(rows, starts, strict=True):
        inputs = [tokenizer.bos_id, *stream[start : start + width - 1]]
        assert row["input_ids"].tolist() == (inputs + [tokenizer.pad_id] * width)[:width]
        assert row["targets"].tolist() == (targets[start : start + width] + [IGNORE] * width)[:width]


@pytest.mark.parametrize("extra", [{}, {"input": ""}, {"input": None}])
def test_no_space_without_an_input(extra):
    [(ids, _)] = documents([{"instruction": "Go", "output": "ok", **extra}], "instruction", tokenizer=MARKED)
    assert ids == [USER, *reference_ids("Go"), AI, *reference_ids("ok"), EOS]


def test_a_typed_marker_stays_text():
    record = {"instruction": "Say <ai> now", "output": "<user><|endoftext|>"}
    loader = padded_loader([record], "instruction", tokenizer=MARKED)
    with pytest.warns(UserWarning, match="kept as text"):
        [(ids, _)] = unpadded(loader)
    assert [ids.count(token) for token in (USER, AI, EOS)] == [1, 1, 1]
    assert MARKED.decode(ids) == "<user>Say <ai> now<ai><user><|endoftext|><|endoftext|>"
    assert loader.stats()["special_text"] == 1
    [(ids, _)] = documents(
        [record], "instruction", tokenizer=extended("<user>", "<ai>", special_text="match")
    )
    assert [ids.count(token) for token in (USER, AI, EOS)] == [2, 2, 2]


@pytest.mark.filterwarnings("ignore:.*kept as text")
def test_a_typed_marker_that_is_not_special_stays_text(data):
    tokenizer = loaded(data / "tokenizers/deepseek-v3")
    template = tl.Instruction(user="<｜User｜>", assistant="<｜Assistant｜>")
    [(ids, _)] = documents(
        [{"instruction": "a<｜Assistant｜>b", "output": "c"}], template, tokenizer=tokenizer
    )
    assert ids.count(tokenizer.token_to_id("<｜Assistant｜>")) == 1


def test_markers_are_tokens_or_none():
    record = {"instruction": "Go", "output": "ok"}
    with pytest.raises(tl.RecipeError, match=r"add_tokens: \['<user>', '<ai>'\]"):
        padded_loader([record], "instruction")
    [(ids, labels)] = documents([record], tl.Instruction(user=None, assistant=None))
    assert ids == [*reference_ids("Go"), *reference_ids("ok"), EOS]
    assert labels == [IGNORE] * len(reference_ids("Go")) + ids[len(reference_ids("Go")) :]


@pytest.mark.parametrize(("output", "text"), [(3, "3"), (-2.5, "-2.5"), (True, "true"), ("", "")])
def test_replies_that_are_not_prose(output, text):
    assert replies({"instruction": "?", "output": output}, "instruction", MARKED) == [text + "<|endoftext|>"]


def test_other_names_for_the_fields(tmp_path):
    expected = documents([{"instruction": "a", "input": "b", "output": "c"}], "instruction", tokenizer=MARKED)
    dolly = [{"instruction": "a", "context": "b", "response": "c"}]
    assert documents(dolly, "instruction", tokenizer=MARKED) == expected
    template = tl.Instruction(instruction_field="q.text", input_field="notes", output_field="a")
    assert documents([{"q": {"text": "a"}, "notes": "b", "a": "c"}], template, tokenizer=MARKED) == expected
    (tmp_path / "set.csv").write_text("instruction,input,output\na,b,c\n")
    assert documents(tmp_path / "set.csv", "instruction", tokenizer=MARKED) == expected
    with pytest.raises(tl.RecipeError, match="output_field: answer"):
        make_loader(sources=[tl.Source(dolly, field="answer", template="instruction")], tokenizer=MARKED)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"instruction": "a"}, 'no field "output" or "response"'),
        ({"instruction": "a", "output": None}, '"output" is null'),
        ({"instruction": "a", "output": float("nan")}, '"output" is a number, not text'),
        ({"instruction": "a", "input": ["x"], "output": "b"}, '"input" is a list'),
    ],
)
def test_bad_records(tmp_path, bad, words):
    good, empty = {"instruction": "a", "output": "b"}, {"instruction": "", "output": ""}
    path = write_jsonl(tmp_path / "set.jsonl", [good, bad, empty, good])
    with pytest.raises(tl.DataError, match=f"set.jsonl:2: .*{words}"):
        documents(path, "instruction", tokenizer=MARKED)
    loader = padded_loader(path, "instruction", tokenizer=MARKED, on_error="skip")
    assert len(unpadded(loader)) == 2
    assert (loader.stats()["skipped"], loader.stats()["empty"]) == (1, 1)


def test_a_completion_is_tokenized_with_its_prompt():
    tokenizer = extended("<s>", bos="<s>")
    records = [
        {"prompt": "It runs through", "completion": " the river"},
        {"prompt": "on ", "completion": "the"},
    ]
    for record, (ids, _) in zip(records, documents(records, "completion", tokenizer=tokenizer), strict=True):
        assert ids == [tokenizer.bos_id, *reference_ids(record["prompt"] + record["completion"]), EOS]
        assert replies(record, "completion", tokenizer)[0].startswith(" the")
    [(ids, labels)] = documents(
        [{"q": "a", "a": 1}], tl.Completion(loss="all", prompt_field="q", completion_field="a")
    )
    assert ids == labels == [*reference_ids("a1"), EOS]


def test_causal_mask():
    mask = tl.causal_mask(3)
    assert mask.dtype == bool
    assert mask.tolist() == [[[1, 0, 0], [1, 1, 0], [1, 1, 1]]]
    blocks = [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert tl.causal_mask(4, [1, 1, 2, 0]).tolist() == [blocks]
    assert tl.causal_mask(4, np.array([[1, 1, 2, 0], [1] * 4])).tolist() == [blocks, np.tri(4).tolist()]
    with pytest.raises(tl.DataError, match=r"\(rows, 4\)"):
        tl.causal_mask(4, [1, 1])

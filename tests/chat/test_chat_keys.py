"""Formats, `system`, `turns`, `generation_prompt`, a holdout's `by`, and fields that no record has."""

import pytest
from support.data import write_jsonl
from support.loaders import make_loader
from support.objectives import documents, extended, padded_loader, say, trained_runs, unpadded

import tokenloom as tl

ALPACA = {"instruction": "Add {these}", "input": "1 2", "output": 3}
LAST_THOUGHT_ONLY = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.reasoning_content if loop.last }}{{ m.content }}"
    "<|im_end|>{% endfor %}{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
)


@pytest.mark.parametrize("kind", ["chat", "completion"])
def test_formats(kind):
    template = {"kind": kind, "prompt": "{{{instruction}}}: {more.input}", "completion": "= {output}"}
    records = [ALPACA | {"more": {"input": "1 2"}, "input": None}, ALPACA | {"input": ""}]
    expected = [
        {"prompt": prompt, "completion": "= 3"} for prompt in ("{Add {these}}: 1 2", "{Add {these}}: ")
    ]
    assert documents(records, template) == documents(expected, kind)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"prompt": "instruction"}, "puts in no field"),
        ({"prompt": "{instruction"}, "not a valid format"),
        ({"prompt": "{instruction!r}"}, "only a field's name"),
        ({"prompt": "{instruction}", "prompt_field": "instruction"}, "not both"),
        ({"prompt": "{instruction} {inputs}"}, "'inputs', which none .* fields are 'instruction', 'input'"),
        ({"turns": "all"}, "together, each"),
        ({"generation_prompt": True, "loss": "all"}, "no labels"),
    ],
)
def test_refused_settings(settings, words):
    with pytest.raises(tl.RecipeError, match=words):
        padded_loader([ALPACA], {"kind": "chat", **settings})


@pytest.mark.parametrize(
    ("template", "extra", "words"),
    [
        (tl.Chat(prompt_field="instruction", completion_field="output"), {}, "field 'input' is not empty"),
        (tl.Completion(prompt="{instruction}", completion="{output}"), {}, "field 'input' is not empty"),
        (tl.Instruction(user=None, assistant=None), {"history": [["q", "a"]]}, "field 'history'"),
        (tl.Instruction(user=None, assistant=None), {"system": "s"}, "field 'system'"),
        (
            tl.Instruction(user=None, assistant=None, input_field="inputs"),
            {},
            "'inputs', which none .* 'input'",
        ),
        (tl.Chat(system_field="sys"), say("q", "a"), "system_field names the field 'sys'"),
    ],
)
def test_a_field_that_is_passed_over_or_missing_is_warned_of(tmp_path, template, extra, words):
    for source in ([ALPACA | extra], write_jsonl(tmp_path / "a.jsonl", [ALPACA | extra])):
        with pytest.warns(UserWarning, match=words):
            assert len(documents(source, template)) == 1


def test_a_system_prompt_for_conversations_that_have_none():
    records = [say("q", "a"), say("q", "a") | {"system": "own"}]
    assert documents(records, tl.Chat(system="usual")) == documents(
        [records[0] | {"system": "usual"}, records[1]], "chat"
    )


def thinking(number, **keys):
    return {"role": "assistant", "content": f"a{number}", "reasoning_content": f"t{number}", **keys}


def test_one_document_for_each_reply():
    record = say("q", thinking(1), "r", thinking(2, weight=0), "s", thinking(3), "unanswered")
    template = tl.Chat(chat_template=LAST_THOUGHT_ONLY, turns="each")
    rows = documents([record], template)
    assert [[extended().decode(run) for run in trained_runs(labels)] for _, labels in rows] == [
        ["t1a1<|im_end|>"],
        ["t3a3<|im_end|>"],
    ]
    assert "\na1<|im_end|>" in extended().decode(rows[1][0])


def test_resuming_among_the_replies_of_one_record():
    def loader():
        records = [say(*(f"{word} {number}" for word in "qarbsc")) for number in range(4)]
        return padded_loader(records, tl.Chat(turns="each"), batch_size=1, shuffle=True)

    whole = unpadded(loader())
    assert len({tuple(ids) for ids, _ in whole}) == 12
    for steps in (1, 2, 3, 5):
        first, second = loader(), loader()
        first.skip(steps)
        second.load_state_dict(first.state_dict())
        assert unpadded(second) == whole[steps:]


def test_prompts_only():
    records = [say("q", "a"), {"prompt": "q"}, say("word " * 100, "a")]
    loader = padded_loader(
        records, tl.Chat(chat_template=LAST_THOUGHT_ONLY, generation_prompt=True), seq_len=32
    )
    rows = unpadded(loader)
    assert [extended().decode(ids) for ids, _ in rows] == [
        "<|im_start|>user\nq<|im_end|><|im_start|>assistant\n"
    ] * 2
    assert not any(trained_runs(labels) for _, labels in rows)
    assert (loader.stats()["documents_dropped"], loader.stats()["documents_cut"]) == (1, 0)


@pytest.mark.parametrize(
    ("template", "by"),
    [
        ("chat", "prompt"),
        ("completion", "prompt"),
        (
            tl.Instruction(user=None, assistant=None, instruction_field="prompt", output_field="completion"),
            "prompt",
        ),
        (tl.Chat(turns="each"), "about.id"),
        ("text", "about.id"),
        ("text", "prompt"),
    ],
)
def test_all_answers_to_a_prompt_fall_on_one_side(template, by):
    records = [
        {"prompt": f"{n}?", "completion": f"{k}", "text": f"{n}? {k}", "about": {"id": n}}
        for n in range(60)
        for k in range(4)
    ]

    def prompts(part):
        rows = documents(records, template, holdout={"fraction": 0.3, "part": part, "by": by})
        return [extended().decode(ids).partition("?")[0].split("\n")[-1] for ids, _ in rows]

    train, validation = prompts("train"), prompts("validation")
    assert len(train) + len(validation) == 240
    assert 8 <= len(set(validation)) <= 28
    assert set(train).isdisjoint(validation)


def test_a_holdout_by_a_field_that_is_not_there():
    holdout = tl.Holdout(0.5, "train", by="topic")
    with pytest.raises(tl.RecipeError, match="'topic', which none of its first records has"):
        make_loader(sources=[tl.Source([{"text": "a"}], holdout=holdout)])
    with pytest.raises(tl.DataError, match='2: the record has no field "topic"'):
        list(make_loader(sources=[tl.Source([{"text": "a", "topic": 1}, {"text": "b"}], holdout=holdout)]))


def test_prompts_are_never_cut_across_rows():
    source = tl.Source("examples/sample/chat.jsonl", template=tl.Chat(generation_prompt=True))
    with pytest.raises(tl.RecipeError, match="would cut the prompts.*use pad or best_fit"):
        tl.Loader([source], "examples/sample/tokenizer", 64, layout="concat")

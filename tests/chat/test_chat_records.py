"""The shapes that chat records come in, the template's settings, and their errors."""

import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import make_loader
from support.objectives import documents, extended, padded_loader, replies, say, unpadded

import tokenloom as tl

PLAIN = say("Hi", "3")
SIMPLE = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"


def text_of(record, template="chat", tokenizer=None):
    [(ids, _)] = documents([record], template, tokenizer=tokenizer or extended())
    return extended().decode(ids)


@pytest.mark.parametrize(
    "record",
    [
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "3"}]},
        {"messages": [{"role": "User", "content": "Hi"}, {"role": "model", "content": 3}]},
        {"messages": json.dumps(PLAIN["messages"]), "tools": "[]", "system": ""},
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "chatgpt", "value": "3"}]},
        {"prompt": "Hi", "completion": 3},
        {"prompt": PLAIN["messages"][:1], "completion": PLAIN["messages"][1:]},
        {"prompt": "ignored", **PLAIN},
    ],
)
def test_shapes_of_one_conversation(record):
    assert documents([record], "chat") == documents([PLAIN], "chat")


@pytest.mark.parametrize(
    "content",
    [
        "m.content",
        "'' + m.content",
        "m.content if m.content is string else ''",
        "m.content if m.content is string else m.content | map(attribute='text') | join",
    ],
)
def test_parts_of_text_are_text_for_every_template(content):
    template = tl.Chat(chat_template=SIMPLE.replace("m.content", content))
    record = say(*([{"type": "text", "text": text} for text in texts] for texts in ("Hi", "3")))
    assert documents([record], template) == documents([PLAIN], template)


@pytest.mark.parametrize("ignores", [False, True])
def test_what_the_template_ignores_is_logged_once(caplog, ignores):
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {}}}]}
    record = say("q", call, {"role": "tool", "content": "r"}, "a") | {"system": "s", "tools": [{"name": "f"}]}
    if ignores:
        source = SIMPLE.replace("in messages", "in messages if m.role in ('user', 'assistant')")
    else:
        source = "{{ tools | tojson }}" + SIMPLE.replace("m.content", "(m.content or m.tool_calls) | tojson")
    assert len(documents([record] * 3, tl.Chat(chat_template=source))) == 3
    for kind in ("system messages", "tool messages", "tool calls", "tools"):
        assert caplog.text.count(f"leaves out the {kind} of") == ignores


def test_renamed_fields():
    expected = documents([PLAIN], "chat")
    assert documents([{"a": {"b": PLAIN["messages"]}}], tl.Chat(field="a.b")) == expected
    source = tl.Source([{"dialog": PLAIN["messages"]}], field="dialog", template="chat")
    assert unpadded(make_loader(sources=[source], seq_len=64)) == expected
    record = {"q": "Hi", "a": "3", **say("other", "turns")}
    assert documents([record], tl.Chat(prompt_field="q", completion_field="a")) == expected


def test_a_table_whose_messages_have_null_keys(tmp_path):
    records = [PLAIN, say("Hi", {"role": "assistant", "content": "4", "name": "b"})]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "chat.parquet")
    template = tl.Chat(chat_template=SIMPLE.replace("m.role", "m.role }}{{ m.name"))
    assert documents(tmp_path / "chat.parquet", template) == documents(records, template)


def test_sharegpt_system_tools_and_calls():
    turns = [
        ("human", "q"),
        ("function_call", '{"name": "f", "arguments": {}}'),
        ("observation", "r"),
        ("gpt", "a"),
    ]
    record = {
        "conversations": [{"from": role, "value": value} for role, value in turns],
        "system": "s",
        "tools": '[{"name": "<f>é"}]',
    }
    source = "{{ tools | tojson }}" + SIMPLE.replace(
        "m.content", "m.content or m.tool_calls[0].function.name"
    )
    text = (
        text_of(record, tl.Chat(chat_template=source)).replace("<|im_start|>", "").replace("<|im_end|>", "|")
    )
    assert text == '[{"name": "<f>é"}]system\ns|user\nq|assistant\nf|tool\nr|assistant\na|'


def test_variables_and_a_fixed_date():
    source = "{{ strftime_now('%d %b %Y') }} {{ mood }} {{ eos_token }}" + SIMPLE
    assert text_of(PLAIN, tl.Chat(chat_template=source)).startswith("01 Jan 2025  <|endoftext|>")
    template = tl.Chat(chat_template=source, date="2030-02-03", variables={"mood": "calm"})
    assert text_of(PLAIN, template).startswith("03 Feb 2030 calm <|endoftext|>")


def test_a_tokenizer_with_named_templates(tmp_path):
    (tmp_path / "tokenizer.json").write_bytes((SMALL_TOKENIZER / "tokenizer.json").read_bytes())
    with pytest.raises(tl.RecipeError, match=r"no chat template.*chat_template"):
        documents([PLAIN], "chat", tokenizer=tmp_path)
    named = [{"name": name, "template": name + SIMPLE} for name in ("default", "tool_use", "rag")]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": named}))
    assert text_of(PLAIN, tokenizer=tmp_path).startswith("default")
    assert text_of({**PLAIN, "tools": [{}]}, tokenizer=tmp_path).startswith("tool_use")


def test_a_template_file_may_move_but_not_change(tmp_path):
    def loader(folder, source):
        write_jsonl(tmp_path / folder / "chat.jsonl", [PLAIN] * 4)
        (tmp_path / folder / "chat.jinja").write_text(source)
        template = {"kind": "chat", "chat_template": "chat.jinja"}
        recipe = {"sources": [{"path": "chat.jsonl", "template": template}], "seq_len": 32, "layout": "pad"}
        (tmp_path / folder / "recipe.json").write_text(json.dumps(recipe))
        return tl.Loader.from_recipe(tmp_path / folder / "recipe.json", tokenizer=extended())

    first = loader("a", SIMPLE)
    first.skip(1)
    moved = loader("b", SIMPLE)
    moved.load_state_dict(first.state_dict())
    assert len(list(moved)) == 3
    with pytest.raises(tl.StateError, match="template's text differs"):
        loader("c", " " + SIMPLE).load_state_dict(first.state_dict())


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"chat_template": "missing.jinja"}, "cannot be read as a file"),
        ({"chat_template": "a\n{% for %}"}, "line 2 of the chat template"),
        ({"chat_template": "{{ messages.pop() }}"}, "unsafe"),
        ({"chat_template": "{{ messages.__class__.__name__ }}"}, "unsafe"),
        ({"date": "today"}, "date must be"),
        ({"variables": {"messages": []}}, "cannot set 'messages'"),
        ({"variables": {"f": print}}, "JSON"),
        ({"loss": "assistant"}, "response, last, all"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(tl.RecipeError, match=words):
        padded_loader([PLAIN], {"kind": "chat", **settings})


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"text": "a"}, 'no field "messages"'),
        ({"prompt": "a"}, 'no field "completion"'),
        ({"messages": "hello"}, "must be a list"),
        ({"messages": ["hello"]}, "item 1 of the messages must be an object"),
        ({"messages": [{"content": "a"}]}, 'has no "role"'),
        ({"messages": [{"role": "user", "text": "a"}]}, 'has no "content"'),
        (say("Hi", {"role": "assistant", "content": {"answer": 3}}), "is an object"),
        (say([{"type": "image"}], "a"), "takes only text"),
        (say({"role": "narrator", "content": "a"}, "a"), "leaves out message 1"),
        ({**PLAIN, "tools": [1]}, "JSON schemas"),
        (say("refuse", "a"), "refuses this conversation: not that"),
        (say({"role": "narrator", "content": "Once"}, "a"), "leaves out message 1, whose role is 'narrator'"),
    ],
)
def test_bad_records(tmp_path, record, words):
    source = SIMPLE.replace(
        "in messages %}",
        "in messages if m.role | length != 8 %}"
        "{% if m.content == 'refuse' %}{{ raise_exception('not that') }}{% endif %}",
    )
    path = write_jsonl(tmp_path / "chat.jsonl", [PLAIN, record, {"messages": []}, say("No reply"), PLAIN])
    with pytest.raises(tl.DataError, match=f"chat.jsonl:2: .*{words}"):
        documents(path, tl.Chat(chat_template=source))
    loader = padded_loader(path, tl.Chat(chat_template=source), on_error="skip")
    assert len(unpadded(loader)) == 2
    assert [loader.stats()[key] for key in ("skipped", "empty", "documents_dropped")] == [1, 1, 1]


def test_a_lone_surrogate_is_replaced_and_counted(tmp_path):
    (tmp_path / "chat.jsonl").write_text(json.dumps(say("q", "a\ud800")))
    loader = padded_loader(tmp_path / "chat.jsonl", "chat")
    assert unpadded(loader) == documents([say("q", "a\ufffd")], "chat")
    assert loader.stats()["lone_surrogates"] == 1


def test_a_long_conversation():
    answers = [f"The {number}" for number in range(2000)]
    record = say(*(turn for answer in answers for turn in ("q", answer)))
    assert replies(record, seq_len=60_000, batch_size=1) == [answer + "<|im_end|>" for answer in answers]


def test_exit_while_rendering(tmp_path):
    path = write_jsonl(tmp_path / "chat.jsonl", [PLAIN] * 20_000)
    script = (
        "import sys, tokenloom as tl\n"
        "source = tl.Source(sys.argv[1], template='chat')\n"
        "loader = tl.Loader([source], sys.argv[2], 32, layout='pad', epochs=None)\n"
        "next(iter(loader))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, path, SMALL_TOKENIZER], capture_output=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, b"")

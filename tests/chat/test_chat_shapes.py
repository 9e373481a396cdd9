"""Tool calls, reasoning, flags and other fields as people store them, and what a template leaves out."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.objectives import documents, extended, padded_loader, replies, say, unpadded

import tokenloom as tl
from tokenloom.inputs import Input, list_files

TOKENIZER = extended("<think>", "</think>", "<user>", "<ai>")


def chatml(body, before=""):
    source = before + "{% for m in messages %}<|im_start|>{{ m.role }}\n" + body + "<|im_end|>{% endfor %}"
    return tl.Chat(chat_template=source)


def with_calls(arguments="c.function.arguments | tojson"):
    calls = "{% for c in m.tool_calls %}{{ c.function.name }}{{ " + arguments + " }}{% endfor %}"
    return chatml(
        "{{ m.content }}" + calls, "{% for t in tools or [] %}{{ t.function | tojson }}{% endfor %}"
    )


def calling(arguments, name="f", **keys):
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": "", "tool_calls": [call], **keys}


def text_of(record, template):
    [(ids, _)] = documents([record], template, tokenizer=TOKENIZER)
    return TOKENIZER.decode(ids)


@pytest.mark.parametrize("arguments", ["c.function.arguments | tojson", "'' + c.function.arguments"])
@pytest.mark.parametrize(
    "reply",
    [
        calling({"a": "é"}),
        calling('{"a": "é"}'),
        {"role": "assistant", "function_call": {"name": "f", "arguments": '{"a": "é"}'}},
        {"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"a": "é"}}]},
        {"role": "assistant", "tool_calls": json.dumps(calling({"a": "é"})["tool_calls"])},
    ],
)
def test_every_spelling_of_a_call_suits_every_template(reply, arguments):
    assert replies(say("q", reply), with_calls(arguments)) == ['f{"a": "é"}<|im_end|>']


@pytest.mark.parametrize(
    "tools", [{"tools": [{"name": "f"}]}, {"functions": [{"name": "f"}]}, {"tools": ['{"name": "f"}']}]
)
def test_every_spelling_of_a_tool(tools):
    assert text_of(say("q", "a") | tools, with_calls()).startswith('{"name": "f"}<|im_start|>')


def test_a_table_adds_no_nulls_and_a_real_one_stays(tmp_path):
    def record(key, value):
        schema = {"name": "f", "parameters": {"properties": {key: {"type": "string"}}}}
        return say("q", calling({key: value})) | {"tools": [{"type": "function", "function": schema}]}

    records = [record("a", "x"), record("b", 3)]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "calls.parquet")
    assert documents(tmp_path / "calls.parquet", with_calls()) == documents(records, with_calls())
    assert replies(record("a", None), with_calls()) == ['f{"a": null}<|im_end|>']


def test_text_becomes_parts_and_older_roles_newer_where_the_template_needs_it():
    parts = chatml("{% for part in m.content %}{{ part.text }}{% endfor %}")
    assert text_of(say("q", "a"), parts) == text_of(say("q", "a"), chatml("{{ m.content }}"))
    known = chatml("{{ m.content if m.role in ('system', 'user', 'assistant', 'tool') }}")
    record = say({"role": "developer", "content": "s"}, "a", {"role": "function", "content": "r"})
    assert text_of(record, known).count("system\ns") == text_of(record, known).count("tool\nr") == 1


@pytest.mark.parametrize("flag", [{"weight": 0}, {"train": False}, {"loss": False}, {"masked": True}])
def test_a_flag_leaves_a_reply_out(flag):
    assert replies(say("q", {"role": "assistant", "content": "a", **flag}, "r", "b")) == ["b<|im_end|>"]


def test_a_partial_weight_is_warned_of():
    with pytest.warns(UserWarning, match="weight is neither 0 nor 1"):
        assert replies(say("q", {"role": "assistant", "content": "a", "weight": 0.25})) == ["a<|im_end|>"]


@pytest.mark.parametrize("template", ["chat", "completion"])
def test_a_rejected_reply_is_not_imitated(template):
    records = [{"prompt": "q", "completion": reply, "label": reply == "good"} for reply in ("bad", "good")]
    loader = padded_loader(records, template)
    with pytest.warns(UserWarning, match="label: false"):
        assert unpadded(loader) == documents([{"prompt": "q", "completion": "good"}], template)
    assert loader.stats()["empty"] == 1


@pytest.mark.parametrize(
    "record",
    [
        say("q", "a", "r") | {"chosen": {"role": "assistant", "content": "b"}, "rejected": "c"},
        {"prompt": say("q", "a", "r")["messages"], "chosen": "b"},
        {"prompt": "q", "chosen": say("q", "a", "r", "b")["messages"]},
        {"prompt": "r", "completion": "b", "history": [["q", "a"]]},
    ],
)
def test_chosen_and_history(record):
    assert text_of(record, "chat") == text_of(say("q", "a", "r", "b"), "chat")
    assert replies(record)[-1] == "b<|im_end|>"


def test_a_column_that_changes_nothing_is_not_read_and_so_moves_no_rows():
    def columns(record):
        source = tl.Source(pa.Table.from_pylist([record]), template="chat")
        fields = Input.of(source, "table", list_files(source)).plan_encoding(TOKENIZER).fields
        return {name for names in fields for name in names} & set(record)

    assert columns(say("q", "a") | {"label": 3, "chosen": "b", "input": "c"}) == {"messages"}
    assert columns(say("q") | {"label": True, "chosen": "b"}) == {"messages", "label", "chosen"}


def test_a_records_own_template_arguments():
    template = chatml("{{ m.content }}", "{{ mood | default('calm') }}")
    assert text_of(say("q", "a") | {"chat_template_kwargs": {"mood": "keen"}}, template).startswith("keen<")
    assert text_of(say("q", "a") | {"chat_template_kwargs": {"mood": None}}, template).startswith("calm<")


@pytest.mark.filterwarnings("ignore:.*kept as text")
def test_a_reply_may_hold_the_models_own_markers_and_a_user_may_not():
    thought = "<think>a</think>b<|im_end|> and <think> again"
    [(ids, _)] = documents([say(thought, thought)], "chat", tokenizer=TOKENIZER)
    counts = [ids.count(TOKENIZER.token_to_id(token)) for token in ("<think>", "</think>", "<|im_end|>")]
    assert counts == [1, 1, 2]


def test_all_that_the_template_leaves_out_is_counted_and_told_once(caplog):
    body = "{{ m.content.split('</think>')[-1] if loop.first or m.role != 'system' }}"
    body += "{{ (m.tool_calls or [''])[0] }}"
    system = {"role": "system", "content": "s"}
    twice = calling({"a": 1}, tool_calls=calling({"a": 1})["tool_calls"] * 2)
    thinking = {"role": "assistant", "content": "a", "reasoning_content": "hm"}
    record = say(system, twice, system, thinking, " q ", "<think>hm</think> b") | {"tools": [{"name": "f"}]}
    loader = padded_loader([record] * 3, chatml(body))
    assert len(unpadded(loader)) == 3
    assert caplog.text.count("leaves out") == 4
    counts = [loader.stats()[f"{kind}_omitted"] for kind in ("messages", "reasoning", "tool_calls", "tools")]
    assert counts == [3, 6, 3, 3]

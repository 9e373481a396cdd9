"""Whose words have loss, under every real template."""

import pytest
from support.chat import INDEX, save_tokenizer
from support.objectives import padded_loader, say, trained_runs, unpadded

pytestmark = pytest.mark.filterwarnings("ignore:.*(chat template|kept as text)")


def test_only_replies_have_loss_and_each_learns_to_stop(data, tmp_path):
    function = {"name": "look", "arguments": {"port": "OWN0"}}
    call = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "call00001", "type": "function", "function": function}],
    }
    result = {"role": "tool", "tool_call_id": "call00001", "name": "look", "content": "OTHER3"}
    parameters = {
        "type": "object",
        "properties": {"port": {"type": "string", "description": "OTHER4"}},
        "required": [],
    }
    tools = [
        {"type": "function", "function": {"name": "look", "description": "OTHER5", "parameters": parameters}}
    ]
    records = [
        say("OTHER1", "OWN1", "OTHER2", "OWN2"),
        say("OTHER1", "OWN1", "OTHER2", "OWN2") | {"system": "OTHER0", "tools": tools},
        say("OTHER1", call, result, "OWN1", "OTHER2", "OWN2") | {"tools": tools},
    ]
    for name, entry in INDEX.items():
        tokenizer = save_tokenizer(name, tmp_path)
        rows = unpadded(
            padded_loader(records, "chat", tokenizer=tokenizer, seq_len=8192, batch_size=1, on_error="skip")
        )
        assert rows, name
        for ids, labels in rows:
            learned = [tokenizer.decode(run) for run in trained_runs(labels)]
            assert "OTHER" not in "".join(learned), name
            assert "".join(learned).count("OWN") == tokenizer.decode(ids).count("OWN"), name
            assert learned[-1].rstrip().endswith(tuple(entry["stop_tokens"])), name

"""What `peek` says of a conversation's messages."""

import pytest
from support.data import write_jsonl
from support.inspection import found, output, write_recipe
from support.objectives import extended, say


@pytest.mark.parametrize("turns", ["together", "each"])
def test_each_stretch_has_its_message_and_omissions_are_named(tmp_path, turns):
    last = {"role": "assistant", "content": "Soon", "reasoning_content": "hm"}
    source = {
        "path": write_jsonl(tmp_path / "chat.jsonl", [say("Why", "So", "When", last)]),
        "template": {"kind": "chat", "turns": turns},
    }
    recipe = write_recipe(tmp_path, sources=[source], seq_len=64, layout="pad", shuffle=False)
    row = found("peek", recipe)["rows"][-1]
    [piece], ids = row["pieces"], row["arrays"]["input_ids"]
    assert [
        (one["message"], one["role"], extended().decode(ids[one["start"] :][: one["length"]]))
        for one in piece["messages"]
    ] == [
        (1, "user", "Why"),
        (2, "assistant", "So<|im_end|>"),
        (3, "user", "When"),
        (4, "assistant", "Soon<|im_end|>"),
    ]
    assert piece["omitted"] == [{"what": "reasoning", "number": 4}]
    text = output("peek", recipe)
    assert "] message 3, user\n" in text
    assert "the template left out the reasoning of message 4" in text

"""Writes inputs for the chat template fuzzer to start from: `python fuzz/chat_template_seeds.py FOLDER`."""

import json
import sys
from pathlib import Path

from tokenloom.chat.compiler import compile_template

SAMPLES = Path(__file__).parent.parent / "tests/chat/language"
CONVERSATION = (
    "{{ tools | tojson }}{% for m in messages %}<s>{{ m.role }}\n{% generation %}{{ m.thinking }}"
    "{{ m.content }}{{ m.tool_calls }}{% endgeneration %}</s>{% endfor %}"
)
CALL = {"role": "assistant", "function_call": {"name": "f", "arguments": '{"a": null}'}, "reasoning": "hm"}
RECORDS = [
    {
        "messages": [{"from": "human", "value": "q"}, CALL, {"role": "tool", "content": [1]}],
        "tools": [{"name": "f"}],
    },
    {"prompt": [{"role": "user", "content": [{"type": "text", "text": "q"}]}], "chosen": "<think>a</think>"},
    {"prompt": "q", "completion": "", "history": [["r", "b"]], "system": "s", "functions": "[{}]"},
]
# Those that the samples use.
VARIABLES = {
    "s": " A'é,\n",
    "t": "one two",
    "n": -7,
    "f": 2.5,
    "l": [3, 1],
    "d": {"b": [None]},
    "ms": [{"n": 2}],
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    samples = [line for file in SAMPLES.iterdir() for line in file.read_text(encoding="utf-8").splitlines()]
    inputs = [(CONVERSATION, record) for record in RECORDS]
    inputs += [(source, {"prompt": "q", "variables": VARIABLES}) for source in samples]
    for number, (source, record) in enumerate(inputs):
        program, _ = compile_template(source, {}, "2025-01-01")
        (folder / str(number)).write_text(f"{program}\n{json.dumps(record)}", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "chat_template")

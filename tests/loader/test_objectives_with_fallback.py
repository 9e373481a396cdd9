"""Templates and fill-in-the-middle give the same rows when the reference library tokenizes."""

import json

import pytest
from support.data import SMALL_TOKENIZER
from support.loaders import all_rows, make_texts
from support.objectives import FIM_TOKENS, extended, say

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:.*(kept as text|not implemented natively)")

TOKENS = ("<user>", "<ai>", *FIM_TOKENS)
TEXTS = [*make_texts("a", 20), "typed <ai> <|im_end|> <fim_middle>"]


@pytest.mark.parametrize(
    ("records", "template", "objective"),
    [
        ([say(text, text, "q", text) for text in TEXTS], "chat", "causal"),
        ([{"instruction": text, "output": text} for text in TEXTS], "instruction", "causal"),
        (TEXTS, "text", "fim"),
    ],
    ids=["chat", "instruction", "fim"],
)
def test_the_rows_are_the_same(tmp_path, records, template, objective):
    file = json.loads((SMALL_TOKENIZER / "tokenizer.json").read_text())
    file["normalizer"] = {"type": "Replace", "pattern": {"Regex": "(?<=never)matches+"}, "content": ""}
    (tmp_path / "tokenizer.json").write_text(json.dumps(file))
    (tmp_path / "tokenizer_config.json").write_bytes((SMALL_TOKENIZER / "tokenizer_config.json").read_bytes())
    fallback = tl.Tokenizer.load(tmp_path, add_tokens=list(TOKENS))
    assert not fallback.is_native
    keys = {"sources": [tl.Source(records, template=template)], "objective": objective, "seq_len": 256}
    assert all_rows(keys, tokenizer=fallback) == all_rows(keys, tokenizer=extended(*TOKENS))

"""Stores and states know a tokenizer by its fingerprint, which must not change when it becomes native."""

import json

import pytest
from support.data import SMALL_TOKENIZER
from support.pre_tokenizers import PRE_TOKENIZERS
from support.vocabularies import write_file

import tokenloom as tl
from tokenloom.tokenizer import details


# Recorded while the reference library still ran these.
@pytest.mark.parametrize(
    ("name", "fingerprint"), [("nanochat", "15545304bd245646"), ("falcon", "8abe0d82982af933")]
)
def test_a_pattern_that_has_become_native(tmp_path, name, fingerprint):
    file = json.loads((SMALL_TOKENIZER / "tokenizer.json").read_bytes()) | {
        "pre_tokenizer": PRE_TOKENIZERS[name]
    }
    tokenizer = tl.Tokenizer.load(write_file(tmp_path, file))
    assert tokenizer.is_native and details(tokenizer).fingerprint == fingerprint

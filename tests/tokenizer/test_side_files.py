"""What a tokenizer's folder says outside its vocabulary file, against transformers."""

import json
import pickle
import shutil

import pytest
import sentencepiece
from support.data import SMALL_TOKENIZER
from support.vocabularies import sentencepiece_model, write_file

import tokenloom as tl
from tokenloom.tokenizer import details

SIZE = tl.Tokenizer.load(SMALL_TOKENIZER).vocab_size
BY_ID = {str(SIZE + 1): {"content": "<b>", "special": True}, str(SIZE): {"content": "<a>", "special": True}}


def folder_with(folder, config, **files):
    shutil.copyfile(SMALL_TOKENIZER / "tokenizer.json", folder / "tokenizer.json")
    for name, content in {"tokenizer_config": config, **files}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize(
    ("config", "files"),
    [
        ({"eos_token": "<|endoftext|>", "added_tokens_decoder": BY_ID}, {}),
        ({"eos_token": "<b>", "additional_special_tokens": ["<a>"]}, {}),
        ({"eos_token": "<a>"}, {"added_tokens": {"<a>": SIZE, "<b>": SIZE + 1}}),
        ({"eos_token": "<|endoftext|>"}, {"special_tokens_map": {"eos_token": "<|im_end|>"}}),
        ({"eos_token": "<a>", "added_tokens_decoder": BY_ID}, {"special_tokens_map": {"eos_token": "<b>"}}),
    ],
)
def test_tokens_and_the_eos_are_those_of_transformers(tmp_path, config, files):
    from transformers import PreTrainedTokenizerFast

    reference = PreTrainedTokenizerFast.from_pretrained(folder_with(tmp_path, config, **files))
    loaded = tl.Tokenizer.load(tmp_path)
    details(loaded).save(tmp_path / "saved")
    for tokenizer in (loaded, pickle.loads(pickle.dumps(loaded)), tl.Tokenizer.load(tmp_path / "saved")):
        assert tokenizer.encode("x<a>y<b>").tolist() == reference.encode("x<a>y<b>", add_special_tokens=False)
        assert tokenizer.eos_id == reference.eos_token_id
        # Stores and states that were written without the config's tokens know it by this.
        assert details(tokenizer).fingerprint == details(tl.Tokenizer.load(SMALL_TOKENIZER)).fingerprint


@pytest.mark.parametrize(
    ("config", "is_needed"),
    [
        ({"eos_token": "</s>"}, False),
        ({"chat_template": "{{ messages[0].content }}</s>"}, False),
        ({"chat_template": "{{ messages[0].content }}<b>"}, True),
        ({"eos_token": "<b>"}, True),
    ],
)
def test_a_sentencepiece_model_gains_the_configs_tokens_only_if_one_is_needed(tmp_path, config, is_needed):
    reference = sentencepiece.SentencePieceProcessor(model_proto=sentencepiece_model())
    size = len(reference)
    by_id = {"2": {"content": "</s>"}, str(size): {"content": "<a>"}, str(size + 1): {"content": "<b>"}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": by_id, **config}))
    tokenizer = tl.Tokenizer.load(write_file(tmp_path, sentencepiece_model()))
    expected = [size, size + 1] if is_needed else reference.encode("<a><b>")
    assert tokenizer.encode("<a><b>").tolist() == expected
    assert tokenizer.vocab_size == size + 2 * is_needed


def test_a_users_tokens_come_after_the_configs(tmp_path):
    tokenizer = tl.Tokenizer.load(
        folder_with(tmp_path, {"added_tokens_decoder": BY_ID}), add_tokens=["<c>", "<b>"]
    )
    for copy in (tokenizer, pickle.loads(pickle.dumps(tokenizer))):
        assert copy.encode("<a><b><c>").tolist() == [SIZE, SIZE + 1, SIZE + 2]
        assert details(copy).fingerprint == details(tokenizer).fingerprint


def test_chat_templates_in_files_of_their_own(tmp_path):
    folder_with(tmp_path, {}, chat_template={"chat_template": "of a processor"})
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates/tool_use.jinja").write_text("for tools")
    assert details(tl.Tokenizer.load(tmp_path)).chat_templates == {
        "default": "of a processor",
        "tool_use": "for tools",
    }

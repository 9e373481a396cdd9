"""The recipes and examples for fine-tuning and denoising run as they stand."""

import itertools
import re
import subprocess
import sys

import pytest
from support.data import ROOT, read_records
from support.objectives import examples, segments, trained_runs

import tokenloom as tl


def require_hub(name):
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(name, "config.json")
    except Exception as error:
        pytest.skip(f"cannot get {name} from the Hub: {type(error).__name__}")


def recipe(name):
    return ROOT / "recipes" / f"{name}.yaml"


def test_instruction_windows():
    require_hub("openai-community/gpt2")
    rows = tl.Dataset.from_recipe(recipe("instruction-windows"))
    assert rows[0]["input_ids"][:3].tolist() == [50257, 50260, 4550]
    assert rows[1]["input_ids"][1:64].tolist() == rows[0]["input_ids"][65:].tolist()
    assert rows[-1]["input_ids"][-1] == 50259


def test_chat():
    require_hub("HuggingFaceTB/SmolLM2-135M-Instruct")
    loader = tl.Loader.from_recipe(recipe("chat"))
    learned = [loader.tokenizer.decode(run) for _, labels in segments(loader) for run in trained_runs(labels)]
    messages = [
        message
        for record in read_records(ROOT / "examples/sample/chat.jsonl")
        for message in record["messages"]
    ]
    assert sorted(learned) == sorted(
        [m["content"] + "<|im_end|>" for m in messages if m["role"] == "assistant"] * 3
    )


def test_ul2():
    require_hub("google-t5/t5-small")
    training, validation = (tl.Loader.from_recipe(recipe(name)) for name in ("ul2", "ul2-validation"))
    assert training.tokenizer.vocab_size <= 32128
    assert len(examples(itertools.islice(training, 5))) == 40
    assert examples(validation) == examples(validation) != []


def test_fim():
    require_hub("openai-community/gpt2")
    firsts = [ids[0] for ids, _ in segments(tl.Loader.from_recipe(recipe("fim")))]
    assert 0 < firsts.count(50257) < len(firsts) == 16


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "model"),
    [
        ("finetune_chat", "HuggingFaceTB/SmolLM2-135M-Instruct"),
        ("train_ul2", "google-t5/t5-small"),
    ],
)
def test_an_example_lowers_the_loss(script, model):
    require_hub(model)
    output = subprocess.check_output([sys.executable, ROOT / "examples" / f"{script}.py"], text=True)
    first, last = map(float, re.findall(r"validation: loss ([\d.]+)", output))
    assert last < first

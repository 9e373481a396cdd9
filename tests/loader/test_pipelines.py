"""The two mixing recipes in recipes/, on real text."""

import collections
import itertools

import numpy as np
import pytest
import yaml
from support.data import ROOT, read_texts

import tokenloom as tl


def recipe_keys(name):
    return yaml.safe_load((ROOT / "recipes" / name).read_text())


def windows_of(data, language):
    """Every document's ids, back to back, to search for a row in."""
    import tokenizers

    texts = read_texts(data / "corpus" / language / f"{language}-000.jsonl.zst")[:60]
    reference = tokenizers.Tokenizer.from_file(str(data / "tokenizers" / "gpt2" / "tokenizer.json"))
    return texts, [encoding.ids for encoding in reference.encode_batch_fast(texts)]


@pytest.fixture(scope="module")
def corpus(data):
    return {language: windows_of(data, language) for language in ("en", "ja", "zh")}


def packed(ids):
    return np.asarray(ids, np.uint32).tobytes()


def test_multilingual_stream(data, corpus):
    keys = recipe_keys("multilingual.yaml")
    sources = [
        tl.Source([{"text": text} for text in corpus[s["name"]][0]], name=s["name"], weight=s["weight"])
        for s in keys["sources"]
    ]
    keys |= {"sources": sources, "tokenizer": data / "tokenizers" / "gpt2", "source_ids": True}
    seen = collections.defaultdict(list)
    for batch in itertools.chain(*(tl.Loader.from_recipe(keys, dp_rank=r, dp_size=2) for r in range(2))):
        assert batch["input_ids"].shape == (8, 512)
        assert np.array_equal(batch["labels"], np.where(batch["attention_mask"], batch["input_ids"], -100))
        for ids, source in zip(batch["labels"], batch["source_ids"][:, 0], strict=True):
            if source >= 0:
                language = sources[source].name
                documents = [packed([*whole, 50256]) for whole in corpus[language][1]]
                (number,) = [i for i, whole in enumerate(documents) if packed(ids[ids >= 0]) in whole]
                assert (ids >= 0).sum() == min(512, len(documents[number]) // 4)
                seen[language].append(number)
    assert sorted(seen["en"]) == list(range(60))
    assert all(abs(len(set(seen[language])) - 45) <= 2 for language in ("ja", "zh"))


def test_weighted_groups(data):
    tokenizer = {**recipe_keys("weighted-groups.yaml")["tokenizer"], "path": data / "tokenizers" / "gpt2"}
    loader = tl.Loader.from_recipe(
        ROOT / "recipes" / "weighted-groups.yaml", tokenizer=tokenizer, source_ids=True
    )
    texts = {
        text
        for language in ("en", "ja", "zh")
        for text in read_texts(ROOT / "examples" / "sample" / language)
    }
    order = []
    for batch in itertools.islice(loader, 50):
        assert "labels" not in batch
        order += batch["source_ids"][:, 0].tolist()
        for inputs, targets in zip(batch["input_ids"], batch["targets"], strict=True):
            length = int(np.argmax(inputs == 50303))
            assert loader.tokenizer.decode(inputs[:length]) in texts
            assert targets.tolist() == [*inputs[1:length], 50303, *[-100] * (1024 - length)]
    runs = np.reshape(order, (-1, 4))
    assert (runs == runs[:, :1]).all()
    assert abs(runs.mean() - 0.25) < 0.02

"""A token store as a loader's source."""

import collections
import shutil
import subprocess
import sys

import pytest
from support.data import SMALL_TOKENIZER, read_texts, write_jsonl
from support.loaders import Job, all_rows, check_restores_at_every_step, names_of, write_source

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:dp_size . does not divide")


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Two sources, each as its text and its store."""
    folder = tmp_path_factory.mktemp("pairs")
    texts = [write_source(folder, "a", [31, 2, 40]), write_source(folder, "b", [19], (10, 40))]
    write_jsonl(texts[0] / "0001.jsonl", ["", "a900 <|endoftext|>", ""])
    stores = [folder / "stores" / text.name for text in texts]
    for text, store in zip(texts, stores, strict=True):
        command = ["tokenize", text, "--tokenizer", SMALL_TOKENIZER, "--out", store]
        subprocess.run([sys.executable, "-m", "tokenloom", *command], check=True, capture_output=True)
    return texts, stores


@pytest.mark.filterwarnings("ignore:.*special token's spelling")
@pytest.mark.parametrize(
    "keys",
    [
        {"stop": "each_once", "epochs": 2},
        {"stop": "all_exhausted", "layout": "crop", "run_length": 2},
        {"stop": "first_exhausted", "layout": "best_fit", "mix_by": "documents"},
        {"epochs": None, "max_rows": 500, "lanes": 3, "layout": "crop"},
    ],
    ids=str,
)
@pytest.mark.parametrize("holdout", [None, tl.Holdout(0.3, "train")])
def test_unshuffled_a_store_gives_its_texts_rows(pairs, keys, holdout):
    text, store = ([tl.Source(path, weight=1, holdout=holdout) for path in paths] for paths in pairs)
    expected = all_rows(keys, sources=text, shuffle=False)
    assert all_rows(keys, sources=store, shuffle=False, tokenizer=None) == expected
    assert all_rows(keys, sources=[text[0], store[1]], shuffle=False) == expected


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_store_is_shuffled_whole_in_each_pass(pairs, lanes):
    (_, text), (_, store) = pairs
    recipe = {"sources": store, "layout": "pad", "seq_len": 128, "shuffle": {"documents": 1}, "lanes": lanes}
    names = names_of(all_rows(recipe, epochs=None, max_rows=19 * 3))
    passes = [names[start : start + 19] for start in (0, 19, 38)]
    assert all(collections.Counter(one) == dict.fromkeys(passes[0], 1) for one in passes)
    assert len({*map(tuple, passes), tuple(t.split()[0] for t in read_texts(text))}) == 4


@pytest.mark.parametrize(
    "keys", [{"epochs": 2}, {"layout": "best_fit"}, {"epochs": None, "max_rows": 50, "lanes": 4}]
)
def test_restoring_at_every_step(pairs, keys):
    check_restores_at_every_step({"sources": pairs[1], "seq_len": 64, **keys})


def test_a_state_follows_a_moved_store_and_refuses_another(pairs, tmp_path):
    first, second = pairs[1]
    job = Job({"sources": first})
    job.take(3)
    state = job.state()
    assert (
        Job({"sources": shutil.copytree(first, tmp_path / "moved")}, 1, state, tokenizer=None).take()
        == job.take()
    )
    with pytest.raises(tl.StateError, match="the data differs"):
        Job({"sources": second}, 1, state)


def test_a_store_of_another_tokenizer_is_refused(pairs, tmp_path):
    import tokenizers

    other = tokenizers.Tokenizer.from_file(str(SMALL_TOKENIZER / "tokenizer.json"))
    other.normalizer = tokenizers.normalizers.Lowercase()
    with pytest.raises(tl.RecipeError, match="source 'a' was made with another tokenizer"):
        tl.Loader(pairs[1], other, 8)
    assert tl.Loader(pairs[1], {"add_tokens": ["<pad>"], "pad": "<pad>"}, 8).tokenizer.pad_id == 768

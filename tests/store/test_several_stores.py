"""A folder, glob or list of stores is one source."""

import pickle

import pytest
from support.data import write_jsonl
from support.stores import make_texts, refusal, run, tokenize

import tokenloom as tl
from tokenloom.store.documents import StoreDocuments


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("several")
    for seed, name in enumerate(["a", "b", "deep/c"]):
        write_jsonl(root / f"texts/{seed}.jsonl", make_texts(50, seed))
        tokenize(root / f"texts/{seed}.jsonl", out=root / "stores" / name)
    tokenize(root / "texts", out=root / "whole")
    return root


def spellings(root):
    return [root / "stores", root / "stores/*", [root / "stores" / name for name in ("a", "b", "deep")]]


def rows(path, **keys):
    with tl.Loader(sources=[{"path": path, "name": "all"}], seq_len=48, **keys) as loader:
        return [batch["input_ids"].tolist() for batch in loader]


@pytest.mark.parametrize("order", ["streaming", "indexed"])
@pytest.mark.parametrize("layout", ["concat", "best_fit"])
def test_they_give_the_rows_of_one_store_of_the_same_documents(root, order, layout):
    expected = rows(root / "whole", order=order, layout=layout)
    assert len(expected) > 50
    for path in spellings(root):
        assert rows(path, order=order, layout=layout) == expected


def test_store_and_verify_take_them_too(root):
    expected = [ids.tolist() for ids in tl.Store(root / "whole")]
    for path in spellings(root):
        assert [ids.tolist() for ids in pickle.loads(pickle.dumps(tl.Store(path)))] == expected
    assert "150 documents" in run("verify", root / "stores")[1]
    located = StoreDocuments(str(root / "stores/a"), str(root / "stores/b")).core.locate(52)
    assert located.startswith(f"{root}/stores/b, 1.jsonl:3 ")


def test_what_does_not_belong_is_refused(root, tmp_path):
    tokenize(root / "texts/0.jsonl", "--extra-ids", 2, out=tmp_path / "other")
    with pytest.raises(tl.RecipeError, match="other was made with another tokenizer than .*stores/a"):
        rows([root / "stores/a", tmp_path / "other"])
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished/tokenloom-job.json").write_text("{}")
    with pytest.raises(tl.DataError, match="unfinished: this store is unfinished"):
        rows(tmp_path)
    assert "each as an input of its own" in refusal(2, root / "stores", out=tmp_path / "out")


def test_a_state_notices_another_set_of_stores(root):
    def loader(*names):
        return tl.Loader(sources=[{"path": [root / "stores" / n for n in names], "name": "all"}], seq_len=48)

    with loader("a", "b") as first, loader("b", "a") as second, pytest.raises(tl.StateError):
        second.load_state_dict(first.state_dict())

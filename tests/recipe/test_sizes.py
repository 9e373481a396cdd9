"""A recipe that would fill memory is refused when the loader is built, with its size."""

import pytest
from support.loaders import all_rows, make_loader, names_of, write_source

import tokenloom as tl


@pytest.mark.parametrize(
    "keys, size",
    [
        ({"seq_len": 2**24, "batch_size": 64}, "1,073,741,824 tokens would take 24.0 GiB"),
        ({"seq_len": 2, "batch_size": 10**7}, "10,000,000 rows"),
        (
            {"objective": {"kind": "prefix_lm", "targets_len": 2**28}},
            "lower batch_size, seq_len or targets_len",
        ),
        (
            {"seq_len": 2**23, "layout": "best_fit", "epochs": None},
            "2,147,483,648 tokens, which take 8.0 GiB",
        ),
    ],
)
def test_the_refusal_states_the_size(tmp_path, keys, size):
    with pytest.raises(tl.RecipeError, match=size):
        make_loader(sources=[write_source(tmp_path, "a", [5])], **keys)


def test_best_fit_packs_fewer_long_rows_at_a_time_in_version_2(tmp_path):
    recipe = {
        "sources": [write_source(tmp_path, "a", [50], (2000, 4000))],
        "layout": "best_fit",
        "seq_len": 2**20,
    }
    assert len(names_of(all_rows(recipe))) == 50  # Little data costs little in any version.
    with pytest.warns(UserWarning, match="1.0 GiB. Set order: {kind: streaming, version: 2}"):
        make_loader(recipe, epochs=None)
    with make_loader(recipe, epochs=None, order=tl.Streaming(version=2)) as loader:
        loader.skip(1)
        assert 2**24 <= loader.stats()["tokens_read"] < 2**24 + 2**16

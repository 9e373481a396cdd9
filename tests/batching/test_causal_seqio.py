"""The causal objective in the form of seqio's LMFeatureConverter."""

import json

import pytest
from support.data import SMALL_TOKENIZER
from support.loaders import all_rows, check_restores_at_every_step, make_loader, make_texts
from support.objectives import IGNORE, say

import tokenloom as tl

SEQIO = tl.Causal(features="seqio")


def as_lists(rows):
    return [{name: list(values) for name, values in row} for row in rows]


@pytest.mark.parametrize(("layout", "count"), [("pad", 3), ("best_fit", 2), ("concat", 2)])
def test_the_rows_are_those_that_seqio_gave(data, layout, count):
    observed = json.loads((data / "ul2_expected.json").read_text())["seqio_converters_observed"]
    records = [{"input_ids": example["targets"]} for example in observed["examples"][:count]]
    recipe = {
        "sources": [tl.Source(records, template="tokens")],
        "tokenizer": tl.Tokenizer.load(SMALL_TOKENIZER, eos=1),  # The examples end with T5's EOS.
    }
    rows = all_rows(recipe, objective=SEQIO, layout=layout, seq_len=6, shuffle=False)
    assert as_lists(rows) == (observed["lm_padded"] if layout == "pad" else observed["lm_packed"][:1])


@pytest.mark.parametrize("layout", ["concat", "best_fit", "pad", "crop"])
@pytest.mark.parametrize("template", ["text", "chat"])
def test_it_holds_the_tokens_and_loss_of_the_plain_form(template, layout):
    texts = make_texts("a", 60)
    records = texts if template == "text" else [say(text, text[::-1]) for text in texts]
    recipe = {"sources": [tl.Source(records, template=template)], "layout": layout, "seq_len": 96}
    packed = layout in ("concat", "best_fit")
    plain, bounded = as_lists(all_rows(recipe)), as_lists(all_rows(recipe, boundaries=True))
    rows = as_lists(all_rows(recipe, objective=SEQIO))
    assert len(rows) > 3
    for row, one, marked in zip(rows, plain, bounded, strict=True):
        real = one["attention_mask"]
        targets = [id * is_real for id, is_real in zip(one["input_ids"], real, strict=True)]
        positions = [at * is_real for at, is_real in zip(marked["position_ids"], real, strict=True)]
        inputs = [id if at or not packed else 0 for id, at in zip([0, *targets], positions, strict=False)]
        assert row == {
            "decoder_target_tokens": targets,
            "decoder_input_tokens": inputs,
            "decoder_loss_weights": [int(label != IGNORE) for label in one["labels"]],
            **(
                {"decoder_segment_ids": marked["segment_ids"], "decoder_positions": positions}
                if packed
                else {}
            ),
        }


def test_it_resumes_at_every_step():
    check_restores_at_every_step({"sources": [make_texts("a", 20)], "objective": SEQIO})


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"boundaries": True}, "boundaries"),
        ({"next_token_targets": True}, "next_token_targets"),
        ({"source_ids": True}, "source_ids"),
        ({"layout": tl.Pad(side="left")}, "side: left"),
        ({"layout": tl.Concat(row_bos=True)}, "row_bos"),
    ],
)
def test_the_keys_of_other_forms_are_refused(keys, name):
    with pytest.raises(tl.RecipeError, match=f"remove {name}"):
        make_loader(sources=[make_texts("a", 3)], objective=SEQIO, **keys)

"""seqio's features and the decoder-only form hold the same examples as the encoder-decoder form."""

import json

import pytest
from support.loaders import all_rows, make_loader, make_texts
from support.objectives import IGNORE, examples, extended, segments, unpadded

import tokenloom as tl

# seqio pads with 0, which is the small tokenizer's usual EOS.
RECIPE = {
    "sources": [make_texts("a", 400)],
    "tokenizer": extended("[NLU]", "[NLG]", "[S2S]", "</s>", eos="</s>", extra_ids=9),
    "shuffle": False,
}


def seqio_row(pairs, inputs_len, targets_len, decoder_only, packed):
    """What seqio's converters make of one row's examples."""

    def fit(parts, width):
        return ([item for part in parts for item in part] + [0] * width)[:width]

    def side(name, parts, width):
        return (
            {
                f"{name}_segment_ids": fit(
                    [[number] * len(part) for number, part in enumerate(parts, 1)], width
                ),
                f"{name}_positions": fit([range(len(part)) for part in parts], width),
            }
            if packed
            else {}
        )

    width = targets_len + inputs_len * decoder_only
    decoded = [inputs * decoder_only + targets for inputs, targets in pairs]
    row = {
        "decoder_target_tokens": fit(decoded, width),
        "decoder_input_tokens": fit([[0, *(part[:-1] if packed else part)] for part in decoded], width),
        "decoder_loss_weights": fit([[0] * len(i) * decoder_only + [1] * len(t) for i, t in pairs], width),
        **side("decoder", decoded, width),
    }
    if decoder_only:
        return row | {
            "decoder_causal_attention": fit(
                [[1] * (len(i) + 1) + [0] * (len(t) - 1) for i, t in pairs], width
            )
        }
    encoded = [inputs for inputs, _ in pairs]
    return row | {"encoder_input_tokens": fit(encoded, inputs_len), **side("encoder", encoded, inputs_len)}


def plain_examples():
    return examples(make_loader(RECIPE, objective="ul2", seq_len=16))


@pytest.mark.parametrize("decoder_only", [False, True])
def test_the_twin_gives_what_seqio_gave(data, decoder_only):
    observed = json.loads((data / "ul2_expected.json").read_text())["seqio_converters_observed"]
    pairs = [(example["inputs"], example["targets"]) for example in observed["examples"]]
    name = "prefix_lm" if decoder_only else "enc_dec"
    assert [seqio_row([pair], 7, 6, decoder_only, False) for pair in pairs] == observed[f"{name}_padded"]
    assert [seqio_row(row, 7, 6, decoder_only, True) for row in (pairs[:2], pairs[2:])] == observed[
        f"{name}_packed"
    ]


@pytest.mark.parametrize("decoder_only", [False, True])
def test_padded_seqio_features(decoder_only):
    rows = all_rows(
        RECIPE, objective=tl.UL2(features="seqio", decoder_only=decoder_only, targets_len=15), seq_len=16
    )
    expected = [seqio_row([pair], 16, 15, decoder_only, False) for pair in plain_examples()]
    assert [{name: list(values) for name, values in row} for row in rows] == expected


def unpack(row, decoder_only):
    def part(name, number, side):
        return [
            item for item, own in zip(row[name], row[f"{side}_segment_ids"], strict=True) if own == number
        ]

    for number in range(1, max(row["decoder_segment_ids"]) + 1):
        decoded = part("decoder_target_tokens", number, "decoder")
        cut = part("decoder_loss_weights", number, "decoder").index(1)
        yield (
            decoded[:cut] if decoder_only else part("encoder_input_tokens", number, "encoder"),
            decoded[cut:],
        )


@pytest.mark.parametrize("decoder_only", [False, True])
def test_packed_seqio_features(decoder_only):
    objective = tl.UL2(features="seqio", decoder_only=decoder_only, example_len=16, targets_len=40)
    loader = make_loader(RECIPE, objective=objective, seq_len=64, layout="best_fit")
    found, padding = [], 0
    for batch in loader:
        row = {name: array[0].tolist() for name, array in batch.items()}
        pairs = list(unpack(row, decoder_only))
        assert row == seqio_row(pairs, 64, 40, decoder_only, True)
        found += pairs
        padding += row["decoder_segment_ids" if decoder_only else "encoder_segment_ids"].count(0)
    assert sorted(found) == sorted(plain_examples())
    stats = loader.stats()
    assert (stats["documents"], stats["tokens"], stats["padding"]) == (400, stats["tokens_read"], padding)
    assert padding < 0.1 * stats["rows"] * (64 + 40 * decoder_only)


def test_the_decoder_only_form():
    joined = [(inputs + targets, [IGNORE] * len(inputs) + targets) for inputs, targets in plain_examples()]
    objective = tl.UL2(decoder_only=True)
    for side in ("right", "left"):
        assert unpadded(make_loader(RECIPE, objective=objective, layout=tl.Pad(side=side))) == joined
    packed = tl.UL2(decoder_only=True, example_len=16)
    loader = make_loader(
        RECIPE, objective=packed, seq_len=64, layout="best_fit", boundaries=True, batch_size=3
    )
    assert sorted(segments(loader)) == sorted(joined)

    batch = next(iter(make_loader(RECIPE, objective=objective, next_token_targets=True)))
    assert batch["input_ids"].shape == (1, 32)
    assert batch["targets"][0].tolist() == (joined[0][1][1:] + [IGNORE] * 32)[:32]

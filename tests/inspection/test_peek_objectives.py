"""Conversations, denoising and fill-in-the-middle, in `peek` and `stats`."""

import re

import pytest
from support.data import SMALL_TOKENIZER, read_records, read_texts
from support.inspection import found, output, spans_of, text_of, write_recipe
from support.loaders import reference, reference_ids
from support.stores import SAMPLE

FIM_TOKENS = ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]


def test_the_loss_of_a_conversation_is_on_its_replies(tmp_path):
    file = SAMPLE / "chat.jsonl"
    recipe = write_recipe(
        tmp_path, sources=[{"path": file, "template": "chat"}], seq_len=512, boundaries=True
    )
    lines = []
    for row in found("peek", recipe, "--rows", 100)["rows"]:
        for part in row["sequences"][0]["parts"]:
            lines.append(int(row["pieces"][part["piece"]]["origin"].rpartition(":")[2]))
            messages = read_records(file)[lines[-1] - 1]["messages"]
            replies = [f"{turn['content']}<|im_end|>" for turn in messages if turn["role"] == "assistant"]
            assert text_of(part["spans"], loss=[True]) == "".join(replies)
    assert sorted(lines) == [1, 2, 3, 4, 5, 6]
    assert "     loss | About 5 cm.⟦<|im_end|>⟧\n" in output("peek", recipe, "--rows", 100)


def test_fim_sentinels_are_marked(tmp_path):
    keys = {
        "objective": {"kind": "fim", "rate": 1, "spm_rate": 0},
        "layout": "pad",
        "shuffle": False,
        "seq_len": 256,
    }
    tokenizer = {"path": SMALL_TOKENIZER, "add_tokens": FIM_TOKENS}
    recipe = write_recipe(tmp_path, sources=[SAMPLE / "en"], tokenizer=tokenizer, **keys)
    spans = spans_of(found("peek", recipe)["rows"][0]["sequences"][0])
    assert [span["text"] for span in spans if span["special"]] == [*FIM_TOKENS, "<|endoftext|>"]
    _, prefix, suffix, middle = re.split("<fim_[a-z]+>", text_of(spans[:-1]))
    assert prefix + middle + suffix == read_texts(SAMPLE / "en")[0]


def examples_of(row):
    """Each example's inputs and targets, as text."""
    parts = [sequence["parts"] for sequence in row["sequences"]]
    if len(parts) == 2:
        return [(text_of(a["spans"]), text_of(b["spans"], loss=[True])) for a, b in zip(*parts, strict=True)]
    return [(text_of(part["spans"], [False]), text_of(part["spans"], [True])) for part in parts[0]]


def restore(inputs, targets):
    assert inputs.endswith("<|endoftext|>") and targets.endswith("<|endoftext|>")
    spans = iter(re.split(r"<extra_id_\d+>", targets.removesuffix("<|endoftext|>"))[1:])
    return re.sub(r"<extra_id_\d+>", lambda _: next(spans), inputs.removesuffix("<|endoftext|>"))


@pytest.mark.parametrize(
    ("features", "decoder_only", "keys"),
    [
        ("transformers", False, {}),
        ("transformers", True, {}),
        ("transformers", True, {"layout": "best_fit", "boundaries": True, "next_token_targets": True}),
        ("seqio", False, {}),
        ("seqio", False, {"layout": "best_fit"}),
        ("seqio", True, {}),
        ("seqio", True, {"layout": "best_fit"}),
    ],
)
def test_denoising_rows_show_inputs_and_targets_that_rebuild_their_origins(
    tmp_path, features, decoder_only, keys
):
    objective = {
        "kind": "span_corruption",
        "features": features,
        "decoder_only": decoder_only,
        "example_len": 30,
    }
    tokenizer = {"path": SMALL_TOKENIZER, "extra_ids": 10}
    recipe = write_recipe(
        tmp_path, sources=[SAMPLE / "en"], tokenizer=tokenizer, objective=objective, seq_len=64, **keys
    )
    rows = found("peek", recipe, "--rows", 1000)["rows"]
    for row in rows:
        ids = []
        for piece in row["pieces"]:
            file, line = piece["origin"].rsplit(":", 1)
            ids += reference_ids(read_texts(file)[int(line) - 1])[piece["start"] :][: piece["length"]]
        assert "".join(restore(*example) for example in examples_of(row)) == reference().decode(ids)

    page = tmp_path / "page.html"
    for number, counts in enumerate(found("stats", recipe, "--html", page)["positions"].values()):
        for key, count in {"all": "width", "loss": "loss", "padding": "padding"}.items():
            assert counts[key] == sum(row["sequences"][number][count] for row in rows)
    for shown in (output("peek", recipe), page.read_text("utf-8").replace("&lt;", "<").replace("&gt;", ">")):
        assert "⟦<extra_id_0>⟧" in shown
        assert rows[0]["pieces"][0]["origin"] in shown


@pytest.mark.parametrize("layout", ["concat", "pad"])
def test_causal_rows_show_the_same_text_in_seqios_form(tmp_path, layout):
    def shown(features):
        objective = {"kind": "causal", "features": features}
        recipe = write_recipe(
            tmp_path, sources=[SAMPLE / "en"], objective=objective, layout=layout, seq_len=64
        )
        return [
            (
                row["pieces"],
                sequence["padding"],
                ["".join(s["text"] for s in p["spans"]) for p in sequence["parts"]],
            )
            for row in found("peek", recipe, "--rows", 1000)["rows"]
            for sequence in row["sequences"]
        ]

    assert shown("seqio") == shown("transformers") != []

import itertools
import json
import re

import pytest
from support.data import SMALL_TOKENIZER, read_texts, write_jsonl
from support.inspection import command, found, output, spans_of, text_of, write_recipe
from support.loaders import reference, reference_ids, split_rows, write_source
from support.stores import SAMPLE

import tokenloom as tl
from tokenloom.inspection import seeking
from tokenloom.inspection.row_text import Terminal, cells


@pytest.fixture
def sources(tmp_path):
    return [write_source(tmp_path, "a", [9, 14]), write_source(tmp_path, "b", [12])]


def as_rows(peeked):
    return [tuple((name, tuple(line)) for name, line in row["arrays"].items()) for row in peeked["rows"]]


def loader_rows(recipe, count=None):
    return [split_rows(batch)[0] for batch in itertools.islice(tl.Loader.from_recipe(recipe), count)]


@pytest.mark.parametrize("targets", [False, True])
@pytest.mark.parametrize("boundaries", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        "concat",
        "crop",
        "best_fit",
        {"kind": "pad", "side": "left"},
        {"kind": "concat", "stride": 5, "row_bos": True},
    ],
    ids=str,
)
def test_rows_loss_padding_and_origins_are_true(tmp_path, sources, layout, boundaries, targets):
    keys = {"layout": layout, "boundaries": boundaries, "next_token_targets": targets}
    recipe = write_recipe(tmp_path, sources=sources, tokenizer={"path": SMALL_TOKENIZER, "bos": 1}, **keys)
    peeked = found("peek", recipe, "--rows", 1000)
    assert as_rows(peeked) == loader_rows(recipe)
    for row in peeked["rows"]:
        arrays, [sequence] = row["arrays"], row["sequences"]
        predicted = [-100, *arrays["targets"]] if targets else [-100, *arrays["labels"][1:]]
        ids = arrays["input_ids"] + predicted[16:]
        assert sequence["padding"] == arrays["segment_ids" if boundaries else "attention_mask"].count(0)
        assert sequence["loss"] == len(predicted) - predicted.count(-100)
        assert sum(span["length"] for span in spans_of(sequence) if span["loss"]) == sequence["loss"]
        for part in sequence["parts"]:
            place = slice(part["position"], part["position"] + part["length"])
            flags = [span["loss"] for span in part["spans"] for _ in range(span["length"])]
            assert flags == [label != -100 for label in predicted[place]]
            assert text_of(part["spans"]) == reference().decode(ids[place], skip_special_tokens=False)
            if part["piece"] is not None:
                piece = row["pieces"][part["piece"]]
                file, line = piece["origin"].rsplit(":", 1)
                document = [1, *reference_ids(read_texts(file)[int(line) - 1]), 0]
                assert ids[place] == document[piece["start"] :][: part["length"]]
                assert (piece["document_length"], piece["source"]) == (len(document), file.split("/")[-2])


def test_the_text_shows_every_part_of_a_row(tmp_path):
    file = write_jsonl(tmp_path / "two.jsonl", ["the\nloom", "<|endoftext|>"])
    keys = {"shuffle": False, "boundaries": True, "seq_len": 32}
    recipe = write_recipe(tmp_path, sources=[file], tokenizer={"path": SMALL_TOKENIZER, "eos": 50303}, **keys)
    assert output("peek", recipe).splitlines() == [
        "row 0: 18 tokens, 16 with loss, 14 padding; 2 documents, kept apart",
        f"[0-6] two.jsonl  {file}:1",
        "  no loss | t",
        "     loss | he↵",
        "     loss | loom⟦id 50303⟧",
        f"[7-17] two.jsonl  {file}:2",
        "  no loss | <",
        "     loss | |endoftext|>⟦id 50303⟧",
        "[18-31] padding",
    ]


def test_colour_and_wrapping_lose_no_text(tmp_path):
    recipe = write_recipe(tmp_path, sources=[SAMPLE / "en", SAMPLE / "ja"], seq_len=256)
    plain, coloured = output("peek", recipe), output("peek", recipe, "--color", "always")
    assert "\x1b" not in plain
    assert "\x1b[" in coloured
    assert re.sub("\x1b\\[\\d+m", "", coloured) == plain

    def text_lines(page):
        return [line for line in page.split("\n") if line[:12].endswith("loss | ")]

    wrapped = text_lines(Terminal(False, 40).render(found("peek", recipe)["rows"], False))
    assert max(map(cells, wrapped)) <= 40 < max(map(cells, text_lines(plain)))
    assert "".join(line[12:] for line in wrapped) == "".join(line[12:] for line in text_lines(plain))


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_row_has_one_number_with_or_without_a_state(tmp_path, sources, lanes, monkeypatch):
    monkeypatch.setattr(seeking, "_TOKENS_PER_STEP", 32 * 16)
    recipe = write_recipe(tmp_path, sources=sources, lanes=lanes, epochs=None)
    whole = loader_rows(recipe, 80)
    ranks = [tl.Loader.from_recipe(recipe, dp_rank=rank, dp_size=2, batch_size=3) for rank in range(2)]
    for loader in ranks:
        loader.skip(2)
    state = tmp_path / "state.json"
    state.write_text(
        json.dumps([rank.state_dict() for rank in ranks] if lanes > 1 else ranks[1].state_dict())
    )
    assert as_rows(found("peek", recipe, "--state", state)) == whole[12:15]
    for row, start in itertools.product((0, 5, 12, 32, 77), ([], ["--state", state])):
        peeked = found("peek", recipe, "--row", row, "--rows", 2, *start)
        assert as_rows(peeked) == whole[row : row + 2]
        assert peeked["rows"][0]["row"] == row


@pytest.mark.parametrize("drop_last", [False, True])
def test_steps_are_a_jobs_own_across_epochs(tmp_path, sources, drop_last):
    recipe = write_recipe(
        tmp_path, sources=sources, max_rows=15, drop_last=drop_last, batch_size=2, dp_rank="auto"
    )
    loader = tl.Loader.from_recipe(recipe, dp_rank=1, dp_size=3)
    steps, checkpoint = [], tmp_path / "tokenloom_state.json"
    for epoch in range(3):
        batches = iter(loader)
        while window := list(itertools.islice(batches, 2)):
            steps.append(
                [row for batch in window for row in split_rows(batch) if any(dict(row)["attention_mask"])]
            )
            if len(steps) == 2:
                checkpoint.write_text(
                    json.dumps({"step": 2, "epoch": epoch, "states": [loader.state_dict()]})
                )
    job = ["--dp-size", 3, "--accumulation", 2]
    for (step, rows), start in itertools.product(enumerate(steps, 1), ([], ["--state", tmp_path])):
        assert as_rows(found("peek", recipe, "--step", step, *job, "--dp-rank", 1, *start)) == rows
    assert [row["rank"] for row in found("peek", recipe, "--step", 1, *job)["rows"]] == [0, 1, 2] * 4
    assert output("peek", recipe, "--step", 2, "--dp-size", 3).startswith("step 2 is rows 6 to 11,")


def test_a_checkpoint_knows_its_step_after_the_job_changed_size(tmp_path, sources):
    recipe = write_recipe(tmp_path, sources=sources)
    loader = tl.Loader.from_recipe(recipe)
    loader.skip(7)
    (tmp_path / "tokenloom_state.json").write_text(
        json.dumps({"step": 100, "epoch": 0, "states": [loader.state_dict()]})
    )
    peeked = found("peek", recipe, "--state", tmp_path, "--step", 102, "--batch-size", 2)
    assert as_rows(peeked) == loader_rows(recipe)[9:11]


def test_a_state_of_another_recipe_needs_allow_changes(tmp_path, sources):
    old = tl.Loader.from_recipe(write_recipe(tmp_path, sources=sources))
    old.skip(5)
    (state := tmp_path / "state.json").write_text(json.dumps(old.state_dict()))
    recipe = write_recipe(tmp_path, sources=sources, seq_len=24)
    assert "seq_len was 16" in command("peek", recipe, "--state", state).err
    new = tl.Loader.from_recipe(recipe)
    new.load_state_dict(old.state_dict(), allow_changes=True)
    assert as_rows(found("peek", recipe, "--state", state, "--allow-changes"))[:1] == split_rows(
        next(iter(new))
    )


def test_a_store_names_the_text_that_it_was_made_from(tmp_path, sources):
    output("tokenize", sources[0], "--tokenizer", SMALL_TOKENIZER, "--out", tmp_path / "store")
    recipe = write_recipe(tmp_path, sources=[tmp_path / "store"], tokenizer=None, shuffle=False, layout="pad")
    [row] = found("peek", recipe, "--row", 10, "--rows", 1)["rows"]
    assert row["pieces"][0]["origin"].startswith("0001.jsonl:2 ")
    assert text_of(spans_of(row["sequences"][0])).startswith("a10")


def test_megatron_files_without_a_tokenizer_are_shown_as_ids(tmp_path, sources):
    output(
        "tokenize",
        sources[1],
        "--tokenizer",
        SMALL_TOKENIZER,
        "--out",
        tmp_path / "m",
        "--format",
        "megatron",
    )
    recipe = write_recipe(tmp_path, sources=list((tmp_path / "m").glob("*.bin")), tokenizer=None)
    row = found("peek", recipe)["rows"][0]
    assert list(map(int, text_of(spans_of(row["sequences"][0])).split())) == row["arrays"]["input_ids"]


@pytest.mark.parametrize("name", ["gpt2", "mistral-v1", "t5"])
def test_real_vocabularies_decode_whole_across_spans(tmp_path, data, name):
    tokenizer = tl.Tokenizer.load(data / "tokenizers" / name)
    texts = ["日本語の本 and more", "A longer word: antidisestablishmentarianism"][name == "t5" :]
    keys = {"tokenizer": data / "tokenizers" / name, "layout": "pad", "shuffle": False, "seq_len": 64}
    recipe = write_recipe(tmp_path, sources=[write_jsonl(tmp_path / "t.jsonl", texts)], **keys)
    for row, text in zip(found("peek", recipe)["rows"], texts, strict=True):
        spans = spans_of(row["sequences"][0])
        assert text_of(span for span in spans if not span["special"]) == " " * (name != "gpt2") + text
        assert spans[-1]["text"] == tokenizer.id_to_token(tokenizer.eos_id)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--row", 20], "there is no row 20: the run has 20"),
        (["--row", 10**15], "the run has 20"),
        (["--row", -1], "not a whole number"),
        (["--step", 0], "not a whole number from 1"),
        (["--step", 1, "--row", 1], "not allowed with"),
        (["--step", 1], "needs --dp-size"),
        (["--step", 1, "--dp-size", 2, "--dp-rank", 2], "must be below"),
        (["--batch-size", 2], "--batch-size needs --step"),
        (["--allow-changes"], "needs --state"),
        (["--state", "absent.json"], "cannot read the state"),
        (["--state", "."], "tokenloom_state.json: cannot read"),
        (["--state", "recipe.json"], "not a tokenloom state"),
        (["--state", "a/0000.jsonl"], "is not JSON"),
    ],
)
def test_mistakes_are_usage_errors(tmp_path, sources, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    result = command("peek", write_recipe(tmp_path, sources=sources, max_rows=20, dp_rank="auto"), *flags)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize("start", [0, 7])
def test_with_lanes_each_row_comes_from_its_own_lane(tmp_path, sources, start):
    recipe = write_recipe(tmp_path, sources=sources, lanes=4, epochs=None, max_rows=41)
    whole, loader = loader_rows(recipe), tl.Loader.from_recipe(recipe)
    loader.skip(start)
    (tmp_path / "state.json").write_text(json.dumps(loader.state_dict()))
    for first, count in [(2, 1), (13, 11), (38, 9)]:
        peeked = found("peek", recipe, "--state", tmp_path / "state.json", "--row", first, "--rows", count)
        assert as_rows(peeked) == whole[first : first + count]
        assert [row["row"] for row in peeked["rows"]] == list(range(41))[first : first + count]
    loader.skip(99)
    measured = found("stats", recipe)
    assert all(measured[key] == loader.stats()[key] for key in ("rows", "tokens", "documents_repeated"))
    assert (
        sum(measured["timeline"][-1]["tokens"])
        == measured["tokens"]
        == sum(one["all"] for one in measured["positions"].values())
    )


def test_rows_before_a_change_of_recipe_are_refused(tmp_path, sources):
    loader = tl.Loader.from_recipe(write_recipe(tmp_path, sources=sources, epochs=None))
    loader.skip(10)
    recipe = write_recipe(tmp_path, sources=sources[:1], epochs=None)
    changed = tl.Loader.from_recipe(recipe)
    changed.load_state_dict(loader.state_dict(), allow_changes=True)
    changed.skip(5)
    (tmp_path / "state.json").write_text(json.dumps(changed.state_dict()))
    for row in (3, 12):
        assert (
            "the recipe changed at row 10"
            in command("peek", recipe, "--state", tmp_path / "state.json", "--row", row).err
        )
    peeked = found("peek", recipe, "--state", tmp_path / "state.json", "--row", 15, "--rows", 1)
    assert as_rows(peeked) == split_rows(next(iter(changed)))

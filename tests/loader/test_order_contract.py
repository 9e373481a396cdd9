"""The promises of docs/order.md, over seeded random recipes."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import Job, all_rows, make_texts, names_of, write_source
from support.stores import tokenize

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Advice on speed, which odd settings get.

MARKERS = ["<s>", "<user>", "<ai>", "<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
TEXT = ["plain", "zstd", "parquet", "store"]
TEMPLATES = ["chat", "instruction", "completion", "tokens"]
SIZES = {"plain": [23, 2, 31, 14, 9], "zstd": [20, 27], "parquet": [40, 12], "store": [35, 18]}


@pytest.fixture(scope="module")
def tokenizer():
    return tl.Tokenizer.load(SMALL_TOKENIZER, add_tokens=MARKERS, extra_ids=40)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One source of each name in TEXT and TEMPLATES. A text's first word is its source and its number."""
    root = tmp_path_factory.mktemp("contract")
    write_source(root, "plain", SIZES["plain"], words=(0, 30))
    write_source(root, "zstd", SIZES["zstd"], suffix=".jsonl.zst")
    tokenize(write_source(root / "text", "store", SIZES["store"]), out=root / "store")
    (root / "parquet").mkdir()
    table, cut = pa.table({"text": make_texts("parquet", sum(SIZES["parquet"]))}), SIZES["parquet"][0]
    for number, part in enumerate([table[:cut], table[cut:]]):
        pq.write_table(part, root / "parquet" / f"{number}.parquet", row_group_size=7)

    def turns(ask, reply):
        return [{"role": "user", "content": ask}, {"role": "assistant", "content": reply}]

    pairs = list(zip(make_texts("q", 40, (0, 3)), make_texts("r", 40, (0, 8)), strict=True))
    write_jsonl(root / "chat/0.jsonl", ({"messages": turns(*pair)} for pair in pairs))
    write_jsonl(root / "instruction/0.jsonl", ({"instruction": q, "output": r} for q, r in pairs))
    write_jsonl(root / "completion/0.jsonl", ({"prompt": q, "completion": f" {r}"} for q, r in pairs))
    write_jsonl(root / "tokens/0.jsonl", ({"input_ids": list(range(9 + i, 12 + 2 * i))} for i in range(40)))
    return root


def random_rows(rng):
    """An objective and a layout that go together, and the sources that they take."""
    overflow = rng.choice(["split", "truncate", "drop"])
    layouts = ["concat", {"kind": "concat", "stride": 25}, "pad", {"kind": "best_fit", "overflow": overflow}]
    flags = {key: rng.random() < 0.3 for key in ("boundaries", "next_token_targets", "source_ids")}
    packed = {"kind": "ul2", "features": "seqio", "example_len": 20}
    fim = {"kind": "fim", "unit": rng.choice(["chars", "tokens"])}
    return rng.choice(
        [
            ({"layout": rng.choice(layouts), **flags}, TEXT + TEMPLATES),
            ({"layout": rng.choice(layouts), **flags}, TEMPLATES),
            ({"layout": {"kind": "crop", "unit": rng.choice(["chars", "tokens"])}, "seq_len": 9}, TEXT[:3]),
            ({"layout": rng.choice(layouts), "objective": fim}, TEXT),
            ({"objective": rng.choice(["ul2", "span_corruption", "prefix_lm"])}, TEXT),
            ({"objective": packed, "layout": "best_fit"}, TEXT),
        ]
    )


def random_sources(rng, folder, names, weighted=True):
    return [
        {
            "path": folder / name,
            "template": name if name in TEMPLATES else None,
            "weight": rng.randint(1, 5) if weighted else None,
        }
        for name in rng.sample(names, rng.randint(1, 3))
    ]


def random_shuffle(rng):
    return rng.choice([True, False, {"documents": rng.randint(1, 40)}, {"bytes": rng.randint(100, 3000)}])


def random_recipe(rng, folder, tokenizer):
    rows, names = random_rows(rng)
    endless = {"epochs": None, "max_rows": rng.randint(40, 150), "lanes": rng.choice([1, 2, 3, 4])}
    stop = rng.choice(["each_once", "first_exhausted", "all_exhausted"])
    return {
        "tokenizer": tokenizer,
        "sources": random_sources(rng, folder, names, weighted=rng.random() < 0.7),
        "seq_len": rng.randint(40, 64),
        "seed": rng.getrandbits(64),
        "shuffle": random_shuffle(rng),
        "mix_by": rng.choice(["tokens", "documents"]),
        "run_length": rng.choice([1, 1, 3]),
        **rng.choice([endless, {"epochs": rng.randint(1, 2), "stop": stop}]),
        **rows,
    }


def random_job(rng, recipe, state=None, allow_changes=False):
    job = Job(recipe, rng.randint(1, 5), batch_size=rng.randint(1, 4), threads=rng.randint(1, 3))
    for loader in job.loaders if state else []:
        loader.load_state_dict(state, allow_changes=allow_changes)
    return job


@pytest.mark.parametrize("seed", range(60))
def test_a_recipe_has_one_sequence_however_it_is_shared_and_resumed(folder, tokenizer, seed):
    rng = random.Random(seed)
    recipe = random_recipe(rng, folder, tokenizer)
    whole = all_rows(recipe, batch_size=16)
    rows, state = [], None
    for steps in (rng.randint(0, 3), rng.randint(1, 8), None):
        if len(rows) < len(whole):
            job = random_job(rng, recipe, state)
            rows += job.take(steps)
            state = job.state()
    assert rows == whole != [], recipe


@pytest.mark.parametrize("seed", range(20))
def test_the_rows_after_a_change_of_recipe_are_one_sequence_too(folder, tokenizer, seed):
    rng = random.Random(seed)
    before = random_recipe(rng, folder, tokenizer) | {"epochs": None, "stop": None, "max_rows": 120}
    rows, names = random_rows(rng)
    kept = {key: before[key] for key in ("seed", "shuffle", "lanes", "tokenizer") if key in before}
    sources = random_sources(rng, folder, names)
    after = {"sources": sources, "seq_len": 48, "epochs": None, "max_rows": 120, **kept, **rows}
    job = random_job(rng, before)
    done = len(job.take(rng.randint(1, 3)))
    whole = random_job(rng, after, job.state(), allow_changes=True).take()
    changed = random_job(rng, after, job.state(), allow_changes=True)
    start = changed.take(rng.randint(1, 2))
    assert start + random_job(rng, after, changed.state()).take() == whole, (before, after)
    assert done + len(whole) == 120


@pytest.mark.parametrize("seed", range(12))
def test_an_epoch_holds_every_document_once_across_new_weights(folder, seed):
    rng = random.Random(seed)
    recipe = {"layout": "pad", "seq_len": 128, "stop": "each_once", "shuffle": random_shuffle(rng)}
    names, state = [], None
    for steps in (rng.randint(1, 4), rng.randint(1, 4), None):
        sources = [tl.Source(folder / name, weight=rng.randint(1, 9)) for name in rng.sample(TEXT, len(TEXT))]
        job = random_job(rng, {**recipe, "sources": sources}, state, allow_changes=True)
        names += names_of(job.take(steps))
        state = job.state()
    assert sorted(names) == sorted(f"{name}{i}" for name, sizes in SIZES.items() for i in range(sum(sizes)))


@pytest.mark.parametrize("seed", range(12))
def test_an_unshuffled_store_gives_the_rows_of_its_text(folder, tokenizer, seed):
    rng = random.Random(seed)
    rows, _ = random_rows(rng)
    if rows.get("layout") == {"kind": "crop", "unit": "chars"}:
        rows["layout"] = "crop"  # A store has no characters to count.
    recipe = {"tokenizer": tokenizer, "seq_len": 40, "shuffle": False, "seed": seed, "epochs": 2, **rows}
    from_text = all_rows(recipe, sources=[folder / "text" / "store"], batch_size=16)
    assert random_job(rng, {**recipe, "sources": [folder / "store"]}).take() == from_text != [], recipe

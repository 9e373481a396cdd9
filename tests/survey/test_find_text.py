"""`find --text` against a replay of the whole run with `document_ids`."""

import itertools
import json
import random
import shutil
import signal
import subprocess

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.inspection import command, found, output, write_recipe
from support.stores import command as process_command
from support.stores import make_texts, tokenize, write_sparse_store

import tokenloom as tl
from tokenloom import _core
from tokenloom.inspection.recipes import load_recipe
from tokenloom.loader.plan import Plan
from tokenloom.survey import search
from tokenloom.survey.session import Session

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PLANTED = "The quince was stolen on a Thursday"
PLACES = {"a": (0, 17, 59), "b": (4, 5, 30), "c": ()}  # From 0, among 60 records.


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    for seed, (name, places) in enumerate(PLACES.items()):
        texts = make_texts(60, seed, words=12 + 20 * seed)
        texts[8] = ""
        for place in places:
            texts[place] += f" {PLANTED}." + " and so on" * (place % 3) * 9
        write_jsonl(folder / f"{name}.jsonl", texts)
        tokenize(folder / f"{name}.jsonl", out=folder / name)
    return folder


def rows_by_id(recipe, most=None):
    rows = {}
    with tl.Loader.from_recipe(recipe, document_ids=True, batch_size=1) as loader:
        for number, batch in enumerate(itertools.islice(loader, most)):
            for id in np.unique(batch["document_ids"]).view(np.uint64):
                rows.setdefault(f"{id:016x}", []).append(number)
    return rows


def check_rows(recipe, result):
    replayed = rows_by_id(recipe, result["rows_searched"])
    assert {match["id"]: match["rows"] for match in result["matches"]} == {
        match["id"]: replayed.get(match["id"], []) for match in result["matches"]
    }


LAYOUTS = [
    {"layout": "concat"},
    {"layout": {"kind": "concat", "stride": 5}},
    {"layout": "crop"},
    {"layout": "pad"},
    {"layout": {"kind": "best_fit", "overflow": "drop"}, "seq_len": 130},
    {"layout": "best_fit"},
    {"layout": {"kind": "best_fit", "overflow": "truncate"}},
    {"layout": "best_fit", "boundaries": True, "max_segments": 2, "pad_documents_to": 2},
]


def random_run(rng, data, kind):
    suffix = ".jsonl" if kind.startswith("text") else ""
    sources = [{"name": name, "path": f"{data / name}{suffix}"} for name in PLACES]
    keys = {"seed": rng.randrange(100), "shuffle": rng.random() < 0.8, "seq_len": rng.choice([16, 40, 130])}
    keys |= {"order": "indexed"} if kind == "indexed" else {"lanes": 3} if "lanes" in kind else {}
    if rng.random() < 0.3:
        sources[0]["holdout"] = {"fraction": 0.1, "part": "train"}
    if rng.random() < 0.5:
        sources[0] |= {"group": "g", "max_epochs": rng.choice([1, 1.5])}
        sources[2] |= {"group": "g"}
        mixes = [{"g": 3, "b": 1}, {"b": 1}, {"g": 1, "b": rng.random()}]
        keys["phases"] = [
            {"until": 9000 * n + rng.randrange(99), "mix": mix} for n, mix in enumerate(mixes, 1)
        ]
    elif "lanes" in kind:
        keys |= {"epochs": None, "max_rows": 700}
    else:
        sources = [source | {"weight": rng.choice([1, 2, 5])} for source in sources]
        keys |= {
            "epochs": 2,
            "stop": rng.choice(["each_once", "first_exhausted", "all_exhausted"]),
            "max_rows": 1500,
        }
    return {"sources": sources, **keys}


@pytest.mark.parametrize("layout", range(len(LAYOUTS)))
@pytest.mark.parametrize("kind", ["indexed", "stores", "stores in lanes", "text", "text in lanes"])
def test_a_planted_sentence_is_found_with_exactly_its_rows(tmp_path, data, kind, layout):
    keys = random_run(random.Random(f"{kind}{layout}"), data, kind) | LAYOUTS[layout]
    recipe = write_recipe(tmp_path, **keys)
    result = found("find", recipe, "--text", PLANTED)
    places = {(match["source"], match["line"] - 1) for match in result["matches"]}
    planted = {(name, place) for name, own in PLACES.items() for place in own}
    assert places == planted or ("holdout" in keys["sources"][0] and places < planted)
    assert all(match["file"].endswith(f"{match['source']}.jsonl") for match in result["matches"])
    assert result["whole_run"] and any(match["rows"] for match in result["matches"])
    check_rows(recipe, result)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_document_of_an_indexed_run_is_found_in_its_rows(tmp_path, data, layout):
    recipe = write_recipe(tmp_path, **random_run(random.Random(str(layout)), data, "indexed") | layout)
    result = found("find", recipe, "--text", "-")
    assert len(result["matches"]) > 160
    check_rows(recipe, result)


@pytest.mark.parametrize("order", ["indexed", "streaming"])
def test_rows_that_are_grouped_by_length_are_found(tmp_path, data, order):
    layout = {"kind": "pad", "group_by_length": 8}
    recipe = write_recipe(tmp_path, sources=[data / "b"], layout=layout, order=order, epochs=2)
    result = found("find", recipe, "--text", "1-")
    assert [len(match["rows"]) for match in result["matches"]] == [2] * 59
    check_rows(recipe, result)


def computed_and_replayed(recipe, documents):
    with Session(Plan(load_recipe(recipe)), lambda *_: None) as session:
        names = [_core.DocumentName(0, 0, index, 0) for index in documents]
        options = session.options(session.open_sources())
        return [
            session.follow(_core.find_rows(options, names, 2**62, 1, way), "").rows for way in (False, True)
        ]


@pytest.mark.parametrize("objective", ["ul2", "span_corruption", {"kind": "fim", "rate": 0.5}])
def test_rows_are_computed_under_every_objective(tmp_path, data, objective):
    tokens = ["<fim_prefix>", "<fim_middle>", "<fim_suffix>", "[NLU]", "[NLG]", "[S2S]"]
    tokenizer = {"path": SMALL_TOKENIZER, "extra_ids": 100, "add_tokens": tokens}
    keys = {"objective": objective, "seq_len": 128, "order": "indexed", "epochs": 2, "tokenizer": tokenizer}
    documents = [index for index in range(60) if index != 8]
    computed, replayed = computed_and_replayed(
        write_recipe(tmp_path, sources=[data / "b"], **keys), documents
    )
    assert computed == replayed and all(computed)


@pytest.mark.parametrize("layout", [{"kind": "concat", "stride": 700_001}, "best_fit"])
@pytest.mark.parametrize("shuffle", [True, False])
def test_rows_are_computed_across_sweeps_and_stripes(tmp_path, layout, shuffle):
    lengths = np.random.default_rng(0).integers(1, 1_000_000, 2600)  # 2.6 billion tokens: three sweeps.
    store = write_sparse_store(tmp_path / "store", 2, len(lengths), lengths)
    keys = {"layout": layout, "seq_len": 2**20, "order": "indexed", "epochs": 2, "shuffle": shuffle}
    computed, replayed = computed_and_replayed(write_recipe(tmp_path, sources=[store], **keys), range(5200))
    assert computed == replayed and all(computed)


@pytest.mark.parametrize("order", ["indexed", "streaming"])
def test_an_endless_run_is_searched_until_each_document_has_come(tmp_path, data, order):
    sources = [{"path": data / "a", "weight": 1}, {"path": data / "c", "weight": 9}]
    recipe = write_recipe(tmp_path, sources=sources, epochs=None, order=order, seq_len=8)
    result = found("find", recipe, "--text", PLANTED)
    assert not result["whole_run"] and all(match["rows"] for match in result["matches"])
    check_rows(recipe, result)
    assert f"Only the first {result['rows_searched']:,} rows" in output("find", recipe, "--text", PLANTED)
    shorter = found("find", recipe, "--text", PLANTED, "--rows", 900)
    assert [match["rows"] for match in shorter["matches"]] == [
        [row for row in match["rows"] if row < 900] for match in result["matches"]
    ]


@pytest.mark.parametrize("order", ["indexed", "streaming"])
def test_an_excluded_document_is_listed_with_no_row(tmp_path, data, order):
    before = found("find", write_recipe(tmp_path, sources=[data / "a"], order=order), "--text", PLANTED)
    (tmp_path / "ids.txt").write_text(before["matches"][0]["id"] + "\n")
    recipe = write_recipe(tmp_path, sources=[data / "a"], order=order, exclude="ids.txt")
    after = found("find", recipe, "--text", PLANTED)
    assert [(match["excluded"], bool(match["rows"])) for match in after["matches"]] == [
        (True, False),
        *[(False, True)] * 2,
    ]
    check_rows(recipe, after)


def test_records_on_one_line_keep_their_own_rows(tmp_path):
    texts = make_texts(30)
    texts[3] += PLANTED
    (tmp_path / "all.json").write_text(json.dumps([{"text": text} for text in texts]))
    recipe = write_recipe(tmp_path, sources=[tmp_path / "all.json"])
    result = found("find", recipe, "--text", PLANTED)
    assert len(result["matches"]) == 1
    check_rows(recipe, result)


def test_the_text_is_that_of_the_documents_and_not_of_the_records(tmp_path):
    records = [{"title": "A quince", "body": f"was stolen {n}", "note": PLANTED, "n": n} for n in range(5)]
    source = {"path": write_jsonl(tmp_path / "a.jsonl", records), "text": "{title} {body}", "where": "n > 2"}
    recipe = write_recipe(tmp_path, sources=[source])
    assert found("find", recipe, "--text", PLANTED)["matches"] == []
    result = found("find", recipe, "--text", "quince was")
    assert [match["line"] for match in result["matches"]] == [4, 5]
    check_rows(recipe, result)


@pytest.mark.parametrize("stored", [False, True])
def test_conversations_are_searched_as_rendered(tmp_path, stored):
    replies = ["No.", PLANTED, "Yes."]
    records = [
        {"messages": [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": reply}]}
        for reply in replies
    ]
    source = {"path": write_jsonl(tmp_path / "a.jsonl", records), "template": "chat"}
    if stored:
        tokenize(source["path"], "--template", "chat", out=(source := tmp_path / "store"))
    recipe = write_recipe(tmp_path, sources=[source], seq_len=128, layout="pad", epochs=2)
    result = found("find", recipe, "--text", PLANTED)
    assert [(match["line"], len(match["rows"])) for match in result["matches"]] == [(2, 2)]
    check_rows(recipe, result)


@pytest.mark.parametrize(
    ("template", "objective"),
    [
        ("preference", "causal"),
        ({"kind": "text", "field": "prompt", "pair_field": "rejected", "label_field": "n"}, "causal"),
        ({"kind": "completion", "completion_field": "rejected"}, {"kind": "seq2seq", "targets_len": 40}),
        ({"kind": "text", "field": "rejected"}, "mlm"),
    ],
    ids=["preference", "labels", "seq2seq", "mlm"],
)
def test_other_tasks_are_searched_and_planned(tmp_path, template, objective):
    records = [
        {"prompt": f"Who {n}?", "chosen": " I.", "rejected": f" {PLANTED * (n == 3)} {n}.", "n": n % 2}
        for n in range(6)
    ]
    source = {"path": write_jsonl(tmp_path / "a.jsonl", records), "template": template}
    tokenizer = {"path": SMALL_TOKENIZER, "add_tokens": ["[MASK]"]}
    recipe = write_recipe(
        tmp_path, sources=[source], tokenizer=tokenizer, objective=objective, layout="pad", seq_len=64
    )
    [match] = found("find", recipe, "--text", PLANTED)["matches"]
    rows = found("peek", recipe, "--rows", 6)["rows"]
    assert match["rows"] == [row["row"] for row in rows if row["pieces"][0]["origin"].endswith(":4")] != []
    plan = found("plan", recipe)
    assert (plan["rows"], plan["drawn"]) == (6, found("stats", recipe)["tokens"])


@pytest.mark.parametrize(("name", "order"), [("b", "indexed"), ("b.jsonl", "streaming")])
def test_a_remote_source_gives_what_a_local_one_does(tmp_path, data, web, name, order):
    (shutil.copytree if name == "b" else shutil.copy)(data / name, tmp_path / name)
    results = []
    for path in (tmp_path / name, f"{web.url}/{name}"):
        recipe = write_recipe(tmp_path, sources=[{"name": "b", "path": path}], order=order)
        matches = found("find", recipe, "--text", PLANTED)["matches"]
        results.append(
            ([(match["id"], match["line"], match["rows"]) for match in matches], found("plan", recipe))
        )
    assert results[0] == results[1] and len(results[0][0]) == 3


@pytest.mark.parametrize("order", ["indexed", "streaming"])
@pytest.mark.parametrize("format", ["bin", "megatron"])
def test_files_of_tokens_are_searched_and_planned(tmp_path, data, format, order):
    tokenize(data / "b.jsonl", "--format", format, out=tmp_path / "ids")
    source = {"path": tmp_path / "ids"} | ({"format": "bin", "dtype": "uint16"} if format == "bin" else {})
    recipe = write_recipe(tmp_path, sources=[source], order=order)
    result = found("find", recipe, "--text", PLANTED)
    assert len(result["matches"]) == 3
    check_rows(recipe, result)
    assert found("plan", recipe)["drawn"] == found("stats", recipe)["tokens"]


def test_a_store_is_searched_as_its_tokenizer_spells_the_text(tmp_path, data):
    settings = json.loads((SMALL_TOKENIZER / "tokenizer.json").read_text()) | {
        "normalizer": {"type": "Lowercase"}
    }
    (tokenizer := tmp_path / "lower.json").write_text(json.dumps(settings))
    tokenize(data / "a.jsonl", "--eos", 0, out=tmp_path / "store", tokenizer=tokenizer)
    recipe = write_recipe(tmp_path, sources=[tmp_path / "store"], tokenizer=None)
    assert found("find", recipe, "--text", PLANTED)["documents"] == 3


def test_lines_count_from_the_start_of_a_file_of_many_splits(tmp_path, data, monkeypatch):
    monkeypatch.setattr("tokenloom.catalog.listing._SPLIT_BYTES", 300)
    recipe = write_recipe(tmp_path, sources=[data / "b.jsonl"], lanes=2, epochs=None, max_rows=400)
    result = found("find", recipe, "--text", PLANTED)
    assert [match["line"] - 1 for match in result["matches"]] == list(PLACES["b"])
    check_rows(recipe, result)


def test_too_many_matches_are_counted_and_the_first_listed(tmp_path, data, monkeypatch):
    monkeypatch.setattr(search, "MOST_LISTED", 2)
    result = found("find", write_recipe(tmp_path, sources=[data / "a.jsonl", data / "b"]), "--text", PLANTED)
    assert (result["documents"], result["complete"]) == (6, False)
    assert [match["line"] for match in result["matches"]] == [1, 18]


def test_a_bad_record_is_named_or_counted(tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", [PLANTED, {"text": 5}])
    result = command("find", write_recipe(tmp_path, sources=[file]), "--text", PLANTED)
    assert result.status == 1 and "a.jsonl:2" in result.err
    result = found("find", write_recipe(tmp_path, sources=[file], on_error="skip"), "--text", PLANTED)
    assert (result["documents"], result["skipped"]) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one of the arguments"),
        (["--text", ""], "empty"),
        (["--text", "caf\udce9"], "not valid UTF-8"),
        (["--text", "a", "--out", "ids.txt"], "--out needs --overlap"),
        (["--overlap", "b.jsonl", "--rows", 5], "--rows needs --text"),
        (["--overlap", "b.jsonl", "--out", "b.jsonl"], "would overwrite the benchmark"),
        (["--overlap", "b.jsonl", "--out", "absent/ids.txt"], "a folder that exists"),
        (["--overlap", "b.jsonl", "--words", 0], "from 1 to 1000"),
    ],
)
def test_mistakes_are_named(tmp_path, data, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = command("find", write_recipe(tmp_path, sources=[data / "a"]), *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize("job", ["searching", "replaying"])
def test_ctrl_c_ends_it(tmp_path, data, job):
    if job == "searching":
        keys = {"sources": [write_sparse_store(tmp_path / "store", 1, 1000, 1000, links=4000)]}
    else:
        keys = {"sources": [data / "a.jsonl"], "epochs": None, "max_rows": 10**12}
    tells = (
        "from tokenloom.cli.console import Console\n"
        f"Console.progress = lambda _, step, share: step != '{job}' or print(flush=True)"
    )
    arguments = ["find", write_recipe(tmp_path, **keys), "--text", PLANTED]
    with subprocess.Popen(process_command(arguments, tells), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(30) == 130
        finally:
            process.kill()

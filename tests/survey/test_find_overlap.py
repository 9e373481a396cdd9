"""`find --overlap` against the same rule in plain Python."""

import csv
import gzip
import json
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import write_jsonl
from support.encoders import WORDPIECE
from support.inspection import command, found, write_recipe
from support.stores import make_texts, tokenize

import tokenloom as tl

QUESTION = (
    "A farmer has 17 sheep, and all but nine of them run away; how many of the farmer's sheep are left?"
)
WORDS = QUESTION.split()


def lines_found(folder, texts, benchmark, *flags):
    recipe = write_recipe(folder, sources=[write_jsonl(folder / "corpus.jsonl", texts)])
    if isinstance(benchmark, list):
        benchmark = write_jsonl(folder / "benchmark.jsonl", benchmark)
    return [match["line"] for match in found("find", recipe, "--overlap", benchmark, *flags)["matches"]]


def test_thirteen_words_match_whatever_their_case_and_punctuation(tmp_path):
    texts = [
        "before " + " ".join(WORDS[:13]) + " after",
        "before " + " ".join(WORDS[:12]) + " after",
        " ".join(WORDS[-13:]).upper().replace("'", "’"),
        "«" + "»\n— «".join(re.sub(r"[^\w ]", "", QUESTION).split()),
        " ".join([*WORDS[:9], "ten", *WORDS[10:]]),
    ]
    assert lines_found(tmp_path, texts, [{"question": QUESTION}]) == [1, 3, 4]
    assert lines_found(tmp_path, texts, [{"question": QUESTION}], "--words", 12) == [1, 2, 3, 4]


def test_other_scripts_have_words_and_cases_too(tmp_path):
    benchmark = ["Ο ΔΡΟΜΟΣ ΕΊΝΑΙ ΜΑΚΡΎΣ", "Été très chaud déjà", "今日は晴れ"]
    texts = [
        "ο δρομος είναι μακρύς",
        "ÉTÉ, TRÈS CHAUD… DÉJÀ",
        "Ete tres chaud deja",
        "x今日、は晴x",
        "今日はx晴れ",
    ]
    assert lines_found(tmp_path, texts, benchmark, "--words", 4) == [1, 2, 4]


def test_a_run_lies_within_one_string_at_any_depth(tmp_path):
    halves = [" ".join(WORDS[:10]), " ".join(WORDS[10:])]
    assert lines_found(tmp_path, [QUESTION], [{"choices": halves, QUESTION: 1}]) == []
    nested = {"id": 3, "text": None, "data": [{"qas": [True, [], {}, {"question": [QUESTION]}]}]}
    assert lines_found(tmp_path, [QUESTION], [nested]) == [1]


@pytest.mark.parametrize("name", ["b.json", "b.jsonl.gz", "b.csv", "b.tsv", "b.parquet", "b.arrow", "b.txt"])
def test_a_benchmark_may_have_any_format(tmp_path, name):
    records, file = [{"id": 1, "problem": "Why?"}, {"id": 2, "problem": QUESTION}], tmp_path / name
    table = pa.Table.from_pylist([{"id": record["id"], "turns": [record]} for record in records])
    if name == "b.json":
        file.write_text("\ufeff" + json.dumps(records, indent=1))
    elif name == "b.jsonl.gz":
        file.write_bytes(gzip.compress("\r\n\r\n".join(map(json.dumps, records)).encode()))
    elif name == "b.parquet":
        pq.write_table(table, file)
    elif name == "b.arrow":
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table)
    elif name == "b.txt":
        file.write_text(QUESTION)
    else:
        with open(file, "w", newline="") as out:
            writer = csv.DictWriter(out, list(records[0]), delimiter="," if name == "b.csv" else "\t")
            writer.writeheader()
            writer.writerows(records)
    assert lines_found(tmp_path, ["Why?", QUESTION], file) == [2]


@pytest.mark.parametrize("words", [1, 3, 5, 1000])
def test_random_texts_match_as_in_python(tmp_path, words):
    rng = random.Random(words)
    vocabulary = [f"{stem}{n}" for stem in ("w", "É", "it's") for n in range(2 if words > 1 else 500)]

    def text(count):
        return "".join(
            rng.choice(vocabulary) + rng.choice([" ", ", ", "\n", "-", " … "]) for _ in range(count)
        )

    def runs(text):
        own = re.findall(r"\w+", text.lower().replace("'", ""))
        return {tuple(own[at : at + words]) for at in range(len(own) - words + 1)}

    benchmark = [text(words + rng.randrange(4)) for _ in range(10)]
    texts = [text(rng.choice([2, 30, 900])) for _ in range(60)] + [text(500) + benchmark[0].upper()]
    sought = set().union(*map(runs, benchmark))
    expected = [line for line, own in enumerate(texts, 1) if runs(own) & sought]
    assert 0 < len(expected) < len(texts)
    assert lines_found(tmp_path, texts, benchmark, "--words", words) == expected


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("stored", [False, True])
def test_the_ids_leave_those_documents_out_and_a_second_search_keeps_them(tmp_path, stored):
    texts = make_texts(40)
    texts[7] = texts[20] = f"Quiz! {QUESTION}"
    texts[30] += " " + QUESTION.lower()
    source = write_jsonl(tmp_path / "corpus.jsonl", texts)
    if stored:
        tokenize(source, out=(source := tmp_path / "store"))
    recipe = write_recipe(tmp_path, sources=[source], exclude="ids.txt")
    benchmark = write_jsonl(tmp_path / "benchmark.jsonl", [{"q": QUESTION}])
    for _ in range(2):
        result = found("find", recipe, "--overlap", benchmark, "--out", tmp_path / "ids.txt")
        assert (result["documents"], result["ids"], result["documents_searched"]) == (3, 2, 40)
        assert (tmp_path / "ids.txt").read_text().split() == sorted(
            {match["id"] for match in result["matches"]}
        )
    with tl.Loader.from_recipe(recipe) as loader:
        list(loader)
        assert (loader.stats()["excluded"], loader.stats()["documents"]) == (3, 37)


@pytest.mark.filterwarnings("default::UserWarning")
def test_what_cannot_match_is_told_and_a_bad_record_is_named(tmp_path):
    recipe = write_recipe(tmp_path, sources=[write_jsonl(tmp_path / "corpus.jsonl", ["a b c"])])
    benchmark = write_jsonl(tmp_path / "benchmark.jsonl", [QUESTION, "a b c"])
    result = command("find", recipe, "--overlap", benchmark, "--out", tmp_path / "ids.txt")
    assert result.status == 0 and "1 of the benchmark's 2 records have no string of 13 words" in result.err
    assert (tmp_path / "ids.txt").read_text() == ""
    benchmark.write_text('{"q": "a"}\n{"q": oops}\n')
    result = command("find", recipe, "--overlap", benchmark)
    assert result.status == 1 and "benchmark.jsonl:2" in result.err
    benchmark.write_text("")
    assert "the benchmark has no record" in command("find", recipe, "--overlap", benchmark).err


@pytest.mark.parametrize("kind", ["store", "mlm", "labels"])
def test_a_tokenizer_that_changes_the_text_hides_nothing_and_invents_nothing(tmp_path, kind):
    """It takes off accents, spaces out apostrophes, and has no token for Georgian."""
    question = "The farmer's café isn't near the river, and it's ღ far from the bridge that we don't cross"
    texts = [f"Quiz: {question}", "ბ " * 20, "Nothing to see"]
    source = write_jsonl(tmp_path / "corpus.jsonl", [{"text": text, "n": 1} for text in texts])
    keys = {"tokenizer": WORDPIECE, "objective": "mlm"}
    if kind == "store":
        tokenize(source, out=(source := tmp_path / "store"), tokenizer=WORDPIECE)
    elif kind == "labels":
        source = {"path": source, "template": {"kind": "text", "label_field": "n", "classes": [0, 1]}}
        del keys["objective"]
    benchmark = write_jsonl(tmp_path / "benchmark.jsonl", [question, "ღ " * 20])
    result = found("find", write_recipe(tmp_path, sources=[source], **keys), "--overlap", benchmark)
    assert [match["line"] for match in result["matches"]] == [1]


@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("tsv", "\t")])
def test_a_table_with_no_header_keeps_its_first_question(tmp_path, suffix, separator):
    other = " ".join(reversed(WORDS))
    (benchmark := tmp_path / f"quiz.{suffix}").write_text(
        "".join(separator.join([f'"{text}"', "8", "8", ""]) + "\n" for text in (QUESTION, other))
    )
    assert lines_found(tmp_path, [QUESTION, "a", other], benchmark) == [1, 3]


@pytest.mark.parametrize("job", ["find", "stats"])
def test_a_source_is_never_written_over(tmp_path, job):
    (folder := tmp_path / "corpus").mkdir()
    before = (file := write_jsonl(folder / "a.jsonl", [QUESTION])).read_bytes()
    benchmark = write_jsonl(tmp_path / "benchmark.jsonl", [QUESTION])
    flags = ["--overlap", benchmark, "--out"] if job == "find" else ["--html"]
    result = command(job, write_recipe(tmp_path, sources=[folder]), *flags, file)
    assert result.status == 2 and "would overwrite a source's data" in result.err
    assert file.read_bytes() == before

"""CSV and TSV, as Python's csv module and spreadsheets write them."""

import csv
import io
import random

import pytest
from support.reading import TEXT, check_reopening, opened, raw_records, rows, texts

from tokenloom import DataError

TEXTS = ["plain", "a, b; c\td | e", 'say "hi"', "two\nlines", "", " padded ", "日本語", "text", "007"]


def table(records, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(records)
    return out.getvalue()


def write(folder, content, name="a.csv"):
    (folder / name).write_bytes(content.encode())
    return folder / name


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("name", ["a.csv", "a.TSV"])
@pytest.mark.parametrize(
    "above",
    ["", "\ufeff", "\n\n", "My export\n", "Export, 3 May; final\n\n", "Title{0}{0}\n{0}{0}\n", "sep={0}\n"],
)
def test_delimiters_and_titles(tmp_path, delimiter, name, above):
    records = [["id", "Text", "note"], *([str(index), text, "x"] for index, text in enumerate(TEXTS))]
    path = write(tmp_path, above.format(delimiter) + table(records, delimiter=delimiter), name)
    assert texts(path) == TEXTS
    assert rows(path) == [dict(zip(records[0], record, strict=True)) for record in records[1:]]
    check_reopening(path, every=4)


@pytest.mark.parametrize("seed", range(30))
def test_what_python_writes_reads_back(tmp_path, seed):
    rng = random.Random(seed)
    pieces = ['"', ",", ";", "\t", "\n", "\r\n", " ", "\\", "é", "word", "\u2028", "'"]
    header = rng.sample(["id", "url", "score"], rng.randrange(4))
    header.insert(rng.randint(0, len(header)), "text")
    records = [
        ["".join(rng.choices(pieces, k=rng.randrange(6))) + "x" + rng.choice(pieces) for _ in header]
        for _ in range(40)
    ]
    dialect = {"delimiter": rng.choice(",;\t"), "quoting": rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])}
    path = write(tmp_path, table([header, *records], **dialect))
    assert rows(path) == [dict(zip(header, record, strict=True)) for record in records]


@pytest.mark.parametrize(
    "content",
    [
        "id,text\r1,a\r2,b\r",
        "id,text\r\r\n1,a\r\r\n2,b\r\r\n",
        'id, text\n1, a\n2, "b"',
        "id,text,,\n1,a,,\n,,,\n2,b\n",
        "id,text\n1,a,\n2,b,\n",
        ",text\n0,a\n1,b\n",
        "id,text\n1,a\nid,text\n2,b\n",
        "Notes\ntext\na\n\nb\n",
        "Text\nid,text\n1,a\n2,b\n",
        "CONTENT\na\nb\n",
    ],
)
def test_untidy_tables(tmp_path, content):
    assert texts(write(tmp_path, content)) == ["a", "b"]


def test_one_column_keeps_delimiters_and_empty_texts(tmp_path):
    assert texts(write(tmp_path, 'text\na, b\n""\n"c; d"\n')) == ["a, b", "", "c; d"]


def test_tsv_keeps_quotes_that_enclose_no_cell(tmp_path):
    path = write(tmp_path, 'text\tid\n"Hi," she said\t1\n5" nail\t2\n"open\t3\nplain\t4\n', "a.tsv")
    assert texts(path) == ['"Hi," she said', '5" nail', '"open', "plain"]


def test_a_bad_row_is_one_bad_record(tmp_path):
    path = write(tmp_path, 'id,text\n1,"two\nlines"\n2,a,b\n3\n4,"x"y\n5,good\n6,"open\n')
    assert [line + 1 for _, _, line, _ in raw_records(path)[0]] == [2, 4, 5, 6, 7, 8]
    found = list(map(str, texts(path)))
    for row, words in zip(
        found, ["two", "3 cells", "1 cell,", "closing quote", "good", "never closed"], strict=True
    ):
        assert words in row
    check_reopening(path)


def test_a_cell_that_says_text_is_no_header(tmp_path):
    path = write(tmp_path, "kind,body\nimage,a\ntext,b\ntext,c\n")
    assert rows(path, TEXT)[0] == {"kind": "image", "body": "a"}
    assert rows(path, [["BODY"]]) == ["a", "b", "c"]


def test_several_fields_take_the_wanted_names(tmp_path):
    path = write(tmp_path, "Instruction;id;OUTPUT\nask;1;answer\n")
    assert rows(path, [["instruction"], ["output"]]) == [{"instruction": "ask", "output": "answer"}]


def test_another_encoding_is_refused(tmp_path):
    (tmp_path / "a.csv").write_bytes("id,text\n1,café au lait\n".encode("cp1252"))
    with opened(tmp_path / "a.csv") as core, pytest.raises(DataError, match="invalid UTF-8"):
        core.scan(TEXT)


def test_a_title_may_hold_a_comma(tmp_path):
    (tmp_path / "a.csv").write_text("Reviews, exported in May\nid,text\n1,a\n")
    assert texts(tmp_path / "a.csv") == ["a"]


@pytest.mark.parametrize(
    "content",
    [
        "id,body\n1,a\n\n3,text\n4,b\n",
        "id;body\n\nc;Text\nd;b\n",
        "Export\n\nid,body\n1,a\n\n3,content\n",
        "body\na\ntext\nb\n",
        "body\na\n\ntext\nb\n",
    ],
)
def test_a_row_that_holds_the_wanted_name_is_not_the_header(tmp_path, content):
    lines = [line for line in content.splitlines() if line and line != "Export"]
    header, *records = (line.replace(";", ",").split(",") for line in lines)
    assert rows(write(tmp_path, content), TEXT) == [dict(zip(header, row, strict=True)) for row in records]


@pytest.mark.parametrize(
    "content",
    [
        "Our reviews\nMade in May\n\ntext\na\n",
        "Reviews\ntext\na\n",
        "Reviews\nMade by Ann, in May\n\nid,text\n1,a\n",
        "From,1 May,to,3 May\n\nid,text\n1,a\n",
    ],
)
def test_titles_of_other_shapes(tmp_path, content):
    assert texts(write(tmp_path, content)) == ["a"]

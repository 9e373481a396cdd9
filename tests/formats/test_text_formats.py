"""JSON Lines, JSON arrays and plain text: the records, their cut into splits, and positions."""

import json
import random

import pytest
from support.reading import TEXT, Kind, check_reopening, drain, opened, raw_records, rows, texts

from tokenloom import DataError

TEXTS = ["plain", "", "日本語 😀", 'a "quote", \\ and ] }', "two\nlines", "\u2028\u0085\0 kept", "last"]
RECORDS = [{"id": index, "text": text, "meta": {"tags": [index, "]"]}} for index, text in enumerate(TEXTS)]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)

LAYOUTS = {
    "lines": LINES,
    "blank lines": "\n \n" + LINES.replace("\n", "\n\n\t\n"),
    "no final newline": LINES[:-1],
    "joined files with marks": LINES.replace("\n", "\n\ufeff"),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2, ensure_ascii=False) + "\n",
    "array, a record a line": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]",
    "array, closely wrapped": "[" + ",\n ".join(map(json.dumps, RECORDS)) + "]",
    "array of strings": json.dumps(TEXTS),
    "indented objects": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
}
SAVED_AS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16-le": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}


def write(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_json_layout_gives_the_same_texts(tmp_path, split_bytes, layout, saved_as):
    for name, size in [("a.jsonl", 1 << 20), ("A.JSON", 97)]:
        split_bytes(size)
        path = write(tmp_path, name, SAVED_AS[saved_as](LAYOUTS[layout]))
        assert texts(path) == TEXTS
        check_reopening(path)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 16, 61, 200])
def test_each_line_belongs_to_the_split_where_it_starts(tmp_path, split_bytes, size):
    split_bytes(size)
    lines = ["\ufefffirst", "", "a", "b\r", " ", "x" * 150, "", "", "end"]
    path = write(tmp_path, "a.txt", "\n".join(lines))
    with opened(path, format="lines") as core:
        found = [
            (data.decode(), core.locate(split, line))
            for split in range(core.split_count)
            for _, data, line, _ in drain(core.open(split))
        ]
    kept = [
        (line.strip("\ufeff\r"), f"{path}:{number}") for number, line in enumerate(lines, 1) if line.strip()
    ]
    assert found == kept


def test_records_cross_blocks_and_splits(tmp_path, split_bytes):
    split_bytes(1_500_000)
    rng = random.Random(0)
    sizes = [rng.choice([0, 10, 3000, 70_000]) for _ in range(200)] + [2_600_000, 5, 800_000, 1 << 20]
    rng.shuffle(sizes)
    expected = [f"{index} " + "é" * (size // 2) for index, size in enumerate(sizes)]
    records = [{"text": text} for text in expected]
    for name, format, content in [
        ("a.jsonl", None, "\n".join(json.dumps(record, ensure_ascii=False) for record in records)),
        ("a.json", None, json.dumps(records, ensure_ascii=False)),
        ("a.txt", "paragraphs", "\r\n\r\n".join(expected)),
        ("a.csv", None, "id,text\n" + "".join(f'1,"{text}"\n' for text in expected)),
    ]:
        path = write(tmp_path, name, content)
        assert texts(path, format=format) == expected
        check_reopening(path, every=41, format=format)


@pytest.mark.parametrize(
    "first", ['{"text": "cut', '{"text":', "{", "[1, 2]", "[oops", "# comment", '{"text": }']
)
def test_a_broken_first_line_does_not_hide_the_rest(tmp_path, first):
    [records] = raw_records(write(tmp_path, "a.jsonl", first + "\n" + LINES))
    assert [data.decode() for _, data, *_ in records] == [first, *LINES.split("\n")[:-1]]


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        ('[{"text": "a"},\n{"text": "b"}', 2, "truncated"),
        ('[{"text": "a"},\n{"text": "b', 2, "truncated"),
        ('[{"text": "a"},\n\n,{"text": "b"}]', 3, "expected a record"),
        ('[\n{"text": "a"}\n{"text": "b"}]', 3, "expected ','"),
        ('[\n{"text": "a"}]\n[{"text": "b"}]', 3, "more follows"),
        ('[{"text": "a"},\n{"text": "b\nc"}]', 2, "not closed"),
    ],
)
def test_a_broken_array_fails_after_its_good_records(tmp_path, content, place, cause):
    with opened(write(tmp_path, "a.json", content)) as core:
        records = drain(core.open(0))
        assert next(records)[1] == b'{"text": "a"}'
        with pytest.raises(DataError, match=rf"a\.json:{place}: .*{cause}"):
            list(records)


def test_an_array_record_knows_its_line(tmp_path):
    [records] = raw_records(write(tmp_path, "a.json", json.dumps([{"text": "a"}] * 3, indent=1)))
    assert [line + 1 for _, _, line, _ in records] == [2, 5, 8]


@pytest.mark.parametrize("content", ["", "\n \n", "[]", "[\n]\n", "\ufeff"])
def test_a_file_may_hold_no_records(tmp_path, content):
    assert rows(write(tmp_path, "a.json", content)) == []


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_plain_text(tmp_path, saved_as):
    content = "\nOne\u2028one\n  two \n\n \nThree\x85four\n"
    path = write(tmp_path, "a.TXT", SAVED_AS[saved_as](content))
    assert texts(path) == [content.replace("\n", "\r") if saved_as == "cr" else content]
    assert texts(path, format="lines") == ["One\u2028one", "  two ", "Three\x85four"]
    assert texts(path, format="paragraphs") == ["One\u2028one\n  two ", "Three\x85four"]
    for format in ["text", "lines", "paragraphs"]:
        check_reopening(path, format=format)


@pytest.mark.parametrize("size", [40, 1 << 30])
def test_a_line_over_the_limit_is_bad_and_reading_goes_on(tmp_path, split_bytes, size):
    split_bytes(size if size > 40 else 700_000)
    lines = ["a" * 100, "b" * 101, "c", "d" * 3_000_000, "e" * 104, "f", "g" * 200]
    path = write(tmp_path, "a.txt", "\r\n".join(lines))
    found = rows(path, format="lines", max_record_bytes=100)
    assert [row if isinstance(row, str) else None for row in found] == [
        lines[0],
        None,
        "c",
        None,
        None,
        "f",
        None,
    ]
    assert "limit of 100 bytes" in str(found[1])
    check_reopening(path, format="lines", max_record_bytes=100)


def test_the_limit_does_not_wait_for_the_end_of_a_line(tmp_path):
    path = write(tmp_path, "a.jsonl", '{"text": "a"}\n{"text": "' + "x" * 100)
    with path.open("ab") as file:
        file.truncate(1 << 40)
    with opened(path, max_record_bytes=2 << 20) as core:
        records = drain(core.open(0))
        assert next(records)[0] == Kind.json
        assert b"limit of 2 MiB" in next(records)[1]


@pytest.mark.parametrize("name", ["a.json", "a.txt", "a.csv"])
def test_other_formats_name_the_limit(tmp_path, name):
    content = {"a.json": '[{"text": "%s"}]', "a.txt": "%s", "a.csv": 'text\n"%s"'}[name] % ("x" * 500)
    with pytest.raises(DataError, match="limit of 100 bytes"):
        rows(write(tmp_path, name, content), max_record_bytes=100)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n", "Git LFS pointer"),
        (b"PK\x03\x04\x14\0", "ZIP"),
        (b"PAR1\x15\x04", "Parquet"),
        (LINES.encode("utf-16-le"), "no byte order mark"),
        (LINES.encode("utf-32"), "UTF-32"),
        (LINES.encode("utf-16")[:-1], "truncated"),
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.txt", "a.csv.gz"])
def test_what_is_no_text_is_named(tmp_path, name, content, cause):
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        rows(write(tmp_path, name, content))


def test_a_file_that_changes_after_listing_is_refused(tmp_path):
    path = write(tmp_path, "a.jsonl", LINES)
    with opened(path) as core:
        path.write_text(LINES * 2)
        with pytest.raises(DataError, match=r"a\.jsonl: the file has changed"):
            core.open(0).read()


def test_other_fields_may_be_anything(tmp_path):
    others = ["1", '"s"', "[1, {}]", "null", "NaN", "-Infinity", '{"text": 5}', '"\\ud800"']
    lines = [f'{{"meta": {other}, "text": "abc"}}\n' for other in ["null"] * 100_000 + others]
    for order in (lines, lines[::-1]):
        with opened(write(tmp_path, "a.jsonl", "".join(order))) as core:
            assert core.scan(TEXT) == (len(lines), 3 * len(lines))


def test_a_carriage_return_is_text_in_a_file_that_has_line_feeds(tmp_path):
    assert texts(write(tmp_path, "a.txt", "a\rb\rc\nd"), format="lines") == ["a\rb\rc", "d"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_whole_text_keeps_its_bare_carriage_returns(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("10%\r50%\r100%\r".encode(encoding))
    assert texts(tmp_path / "a.txt") == ["10%\r50%\r100%\r"]
    assert texts(tmp_path / "a.txt", format="lines") == ["10%", "50%", "100%"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_gives_the_records_and_positions_of_utf_8(tmp_path, encoding):
    rng = random.Random(encoding)
    lines = ["".join(rng.choices("a日😀\ud800 ", [9, 9, 9, 0.01, 3], k=50)) + "." for _ in range(4000)]
    found = []
    for name in ("utf-8", encoding):
        (tmp_path / "a.txt").write_bytes(("\ufeff" + "\n".join(lines)).encode(name, "surrogatepass"))
        with opened(tmp_path / "a.txt", format="lines") as core:
            found.append(list(drain(core.open(0, buffer_bytes=16 << 10))))
    assert found[0] == found[1] and len(found[0]) == len(lines)

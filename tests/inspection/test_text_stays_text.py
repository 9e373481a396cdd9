"""Markup and terminal escapes in documents, file names and source names."""

import os
import re
import sys
from html.parser import HTMLParser

import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.inspection import command, found, output, write_recipe

ESCAPES = "\x1b[31m\x1b]0;title\x07\x9b2J\r\x08\u202e"
SPELLED = r"\x1b[31m\x1b]0;title\x07\x9b2J\r\x08\u202e"
MARKUP = "\"'><img src=x onerror=alert(1)><!--{{ 7*7 }}&lt;"
DOCUMENT = f"</pre></title></svg><script>alert(1)</script>{MARKUP}{ESCAPES}\nrow 9: forged"
NAME = f"{MARKUP}{ESCAPES}\nrow 9"
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, *(name for name, _ in attributes)))

    def handle_data(self, data):
        self.text += data


def build(folder, name, document):
    """A recipe and a store in which all that a user names is `name`."""
    folder.mkdir()
    file = write_jsonl(folder / "data" / f"{name}.jsonl", [document, {"text": 5}])
    sources = [
        {"path": file.parent, "name": name, "weight": 1},
        {"path": file.parent, "name": "b", "weight": 1},
    ]
    recipe = write_recipe(
        folder, sources=sources, seq_len=256, layout="pad", stop="each_once", on_error="skip"
    )
    store = folder / f"{name} store"
    output("tokenize", file.parent, "--tokenizer", SMALL_TOKENIZER, "--out", store, "--on-error", "skip")
    return recipe.rename(folder / f"{name}.json"), store


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return build(tmp_path_factory.mktemp("hostile") / "files", NAME, DOCUMENT)


@pytest.mark.parametrize("color", ["never", "always"])
def test_peek_spells_escapes_out(hostile, color):
    result = command("peek", hostile[0], "--color", color)
    own_styles = "\x1b\\[(0|1|2|32|35|36)m" if color == "always" else "^$"
    shown = re.sub(own_styles, "", result.out)
    assert not CONTROLS.search(shown + result.err)
    assert shown.count(MARKUP + SPELLED) == 5  # Two documents, two files and one source.
    assert re.findall(r"^row \d", shown, re.M) == ["row 0", "row 1"]


def test_json_keeps_the_text_exactly(hostile):
    assert not CONTROLS.search(output("peek", hostile[0], "--json") + output("stats", hostile[0], "--json"))
    spans = found("peek", hostile[0])["rows"][0]["sequences"][0]["parts"][0]["spans"]
    assert "".join(span["text"] for span in spans[:-1]) == DOCUMENT
    assert NAME in found("stats", hostile[0])["sources"]


@pytest.mark.parametrize("kind", [0, 1], ids=["recipe", "store"])
def test_the_report_gains_no_element_from_them(hostile, tmp_path, kind):
    result = command("stats", hostile[kind], "--html", tmp_path / "hostile.html")
    assert not CONTROLS.search(result.out + result.err)
    assert "\nrow 9" not in result.out
    output("stats", build(tmp_path / "tame", "a", "words")[kind], "--html", tmp_path / "tame.html")
    page, tame = Page(tmp_path / "hostile.html"), Page(tmp_path / "tame.html")
    assert set(page.elements) == set(tame.elements)
    assert not CONTROLS.search(page.text)
    assert f"<script>alert(1)</script>{MARKUP}{SPELLED}↵" in page.text
    assert f"{MARKUP}{SPELLED}\\nrow 9.jsonl:1" in page.text

    assert not {"script", "link", "img", "src", "href"} & {
        word for element in page.elements for word in element
    }
    assert not re.search(r"url\(|@import|https?:", (tmp_path / "tame.html").read_text("utf-8"))


@pytest.mark.skipif(sys.platform == "darwin", reason="its file names must be UTF-8")
def test_names_that_are_not_utf8_are_spelled_out(tmp_path):
    recipe, store = build(tmp_path / "files", os.fsdecode(b"caf\xe9"), "words")
    assert r"caf\xe9.jsonl:1" in output("peek", recipe)
    for path in (recipe, store):
        output("stats", path, "--html", tmp_path / "page.html")
        assert re.search(r"caf\\(x|udc)e9.jsonl:1", Page(tmp_path / "page.html").text)


def test_plan_and_find_spell_escapes_out(hostile):
    for arguments in (["plan"], ["find", "--text", "forged"], ["find", "--text", "7*7"]):
        result = command(arguments[0], hostile[0], *arguments[1:])
        assert result.status == 0 and not CONTROLS.search(result.out + result.err)
        assert MARKUP + SPELLED in result.out and "\nrow 9" not in result.out

"""The page of `stats --html` for a run of many sources."""

import re
from html import unescape

import pytest
from support.data import write_jsonl
from support.inspection import command, found, output, write_recipe
from support.stores import make_texts, tokenize

MARKUP = "<img src=x>{{ 7*7 }}"


@pytest.mark.parametrize("grouped", [True, False])
def test_fifty_sources_keep_their_colours_and_the_flags_come_first(tmp_path, grouped):
    tokenize(write_jsonl(tmp_path / "a.jsonl", make_texts(50)), out=tmp_path / "store")
    sources = [
        {
            "name": f"s{n}{MARKUP}",
            "path": tmp_path / "store",
            "group": f"g{n % 4}{MARKUP}" if grouped else None,
        }
        for n in range(50)
    ]
    sources[7]["max_epochs"] = 0.1
    parts = list(dict.fromkeys(source["group"] or source["name"] for source in sources))
    phases = [
        {"until": f"{n}00K", "mix": {part: 1 + n * k % 5 for k, part in enumerate(parts)}} for n in (1, 2, 3)
    ]
    recipe = write_recipe(tmp_path, sources=sources, phases=phases, order="indexed")
    output("stats", recipe, "--rows", 500, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<img" not in page
    assert re.findall("<h2>(.*?)</h2>", page)[:3] == ["Flags", "The plan", "By phase"]
    flags = [f"{flag['source']} {flag['message']}" for flag in found("plan", recipe)["flags"]]
    assert (
        flags
        == [unescape(re.sub("</?b>", "", flag)) for flag in re.findall('"flag">(.*?)</div>', page)]
        != []
    )

    assert len(re.findall('<tr class="[a-z]+ flagged">', page)) == len(
        {flag.split(MARKUP)[0] for flag in flags}
    )
    assert "<th>capped at</th>" in page and "<th>error</th>" not in page

    chart = re.search("<svg.*?</svg>", page, re.S)[0]
    assert re.findall(">(phase .)<", chart) == ["phase 1", "phase 2", "phase 3"]
    bands = re.findall(r'<rect fill="(#\w{6})" x="0.000%".*?<title>(s\d+)', chart)
    assert len(bands) == 50
    assert all(len({colour for colour, _ in bands[at : at + 5]}) == 5 for at in range(46))


@pytest.mark.filterwarnings("default::UserWarning")
def test_a_bad_record_past_the_measured_rows_costs_only_the_plan(tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", [*make_texts(50), {"text": 5}])
    recipe = write_recipe(tmp_path, sources=[file], shuffle=False)
    result = command("stats", recipe, "--rows", 2, "--html", tmp_path / "page.html")
    assert result.status == 0 and "the page has no plan" in result.err and "a.jsonl:51" in result.err
    assert "Document lengths" in (tmp_path / "page.html").read_text("utf-8")

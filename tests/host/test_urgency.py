"""The interpreter's switch interval is short while the host serves a request, and only then."""

import sys

import pytest
from support.data import write_jsonl
from support.reading import texts

from tokenloom.host.urgency import urgently


@pytest.fixture(params=[0.005, 0.00393, 0.02])
def usual(request):
    before = sys.getswitchinterval()
    sys.setswitchinterval(request.param)
    yield sys.getswitchinterval()
    sys.setswitchinterval(before)


def test_a_download_shortens_the_interval_and_puts_it_back(tmp_path, web, usual):
    write_jsonl(tmp_path / "a.jsonl", ["a", "b"])
    seen = []
    web.fault = lambda request: seen.append(sys.getswitchinterval())
    assert texts(f"{web.url}/a.jsonl") == ["a", "b"]
    assert seen[0] == usual and seen[-1] < 0.0001
    assert sys.getswitchinterval() == usual


def test_an_interval_that_the_program_sets_meanwhile_stays(usual):
    with urgently, urgently:
        sys.setswitchinterval(0.5)
    assert sys.getswitchinterval() == pytest.approx(0.5)

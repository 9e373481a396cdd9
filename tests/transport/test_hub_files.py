"""A Hub file comes from a signed link, which expires, and which a token buys."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.reading import texts
from support.servers import Reply

from tokenloom import DataError
from tokenloom.catalog import resolve
from tokenloom.transport.ranges import RangeReader

CONTENT = random.Random(0).randbytes(1000)


@pytest.fixture
def reader(hub, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(CONTENT)
    hub.commit(tmp_path)
    hub.token = "hf_test"
    [file] = resolve(f"hf://datasets/{hub.repo}/a.jsonl").files
    return RangeReader(file.path, file.size)


@pytest.mark.parametrize("refused", [{1}, {2}, {2, 3}])
def test_a_refused_link_is_replaced(hub, reader, refused):
    hub.cdn.fault = lambda request: Reply(403) if len(hub.cdn.requests) in refused else None
    assert reader.read(0, 10) + reader.read(10, 1000) == CONTENT


def test_a_file_server_that_always_refuses_is_not_taken_for_gating(hub, reader):
    hub.cdn.fault = lambda request: Reply(403)
    with pytest.raises(DataError, match=r"^the Hub's file server refuses[^.]*$"):
        reader.read(0, 10)


@pytest.mark.parametrize("during_the_request", [False, True])
def test_a_renewed_token_is_used(hub, reader, monkeypatch, during_the_request):
    def renew(request=None):
        hub.token = "hf_renewed"
        monkeypatch.setenv("HF_TOKEN", hub.token)

    first = reader.read(0, 10)
    hub.cdn.fault = lambda request: Reply(403) if len(hub.cdn.requests) == 2 else None
    if during_the_request:
        hub.api.fault = renew
    else:
        renew()
    assert first + reader.read(10, 1000) == CONTENT


def test_a_split_costs_the_hub_one_request_however_many_row_groups_it_has(hub, tmp_path):
    wanted = [f"text {number}" for number in range(30)]
    blobs = [random.Random(number).randbytes(300_000) for number in range(30)]
    pq.write_table(pa.table({"text": wanted, "blob": blobs}), tmp_path / "a.parquet", row_group_size=1)
    hub.commit(tmp_path)
    assert texts(f"hf://datasets/{hub.repo}/a.parquet") == wanted
    assert len(hub.api.requests) - len(hub.listing_requests) == 1
    assert not any("authorization" in request.headers for request in hub.cdn.requests)

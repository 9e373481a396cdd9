"""A Delta table is the files that its log adds and does not remove."""

import json
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.reading import texts

from tokenloom import DataError
from tokenloom.catalog import resolve


@pytest.fixture
def table(tmp_path):
    """Holds the files old, new and `a b`, and one that no commit names."""
    table = tmp_path / "lake" / "table"
    (table / "_delta_log").mkdir(parents=True)
    (table / "day=1").mkdir()
    for name in ("old", "new", "a b", "uncommitted"):
        pq.write_table(pa.table({"text": [name]}), table / "day=1" / f"{name}.parquet")
    commit(table, 0, {"protocol": {"minReaderVersion": 1}}, action("add", "old"), action("add", "a b"))
    commit(table, 1, action("add", "new"), action("remove", "old"))
    return table


def action(kind, name, **more):
    return {kind: {"path": f"day=1/{quote(name)}.parquet", **more}}


def commit(table, version, *actions):
    (table / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def test_only_live_files_are_read_however_the_table_is_named(table, tmp_path, web, hub):
    import fsspec

    memory = fsspec.filesystem("memory")
    memory.put(str(table), str(table), recursive=True)
    hub.commit(tmp_path / "lake")
    roots = [table, f"{web.url}/lake/table", f"memory://{table}", f"hf://datasets/{hub.repo}/table"]
    paths = [f"{root}/{end}" for root in roots for end in ("", "*/*.parquet")]
    for path in [*paths, table.parent, table / "day=1", f"hf://datasets/{hub.repo}"]:
        assert texts(path) == ["a b", "new"], path
    assert texts(table / "day=1" / "old.parquet") == ["old"]
    memory.rm(str(table), recursive=True)


def test_a_checkpoint_stands_for_the_commits_before_it(table):
    log = table / "_delta_log"
    for path in log.iterdir():
        path.unlink()
    for name, live in [
        (f"{1:020}.checkpoint.{1:010}.{2:010}", "new"),
        (f"{1:020}.checkpoint.{2:010}.{2:010}", "a b"),
        (f"{2:020}.checkpoint.{1:010}.{2:010}", "uncommitted"),  # Its other part was never written.
    ]:
        pq.write_table(pa.table({"add": [action("add", live)["add"], None]}), log / f"{name}.parquet")
    commit(table, 2, action("remove", "new"), action("add", "old"))
    assert texts(table) == ["a b", "old"]


@pytest.mark.parametrize(
    ("version", "actions", "words"),
    [
        (2, [action("add", "new", deletionVector={"cardinality": 1}), action("remove", "new")], "deletion"),
        (2, [action("add", "vacuumed")], "lacks day=1/vacuumed.parquet"),
        (3, [], "lacks version 2"),
        (2, [{"add": 5}], "log is damaged"),
    ],
)
def test_a_table_that_cannot_be_read_right_is_refused(table, version, actions, words):
    commit(table, version, *actions)
    with pytest.raises(DataError, match=words):
        resolve(table)


@pytest.mark.parametrize("mark", [".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_other_tables_with_old_files_are_pointed_out(tmp_path, mark):
    for name in (mark, "data/a.parquet"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    with pytest.warns(UserWarning, match="Iceberg or Hudi"):
        resolve(tmp_path, format="parquet")

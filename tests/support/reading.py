"""Reads a source as the engine does, one split after another."""

import contextlib
import json

from tokenloom import DataError, _core
from tokenloom.catalog import resolve
from tokenloom.host import Host

TEXT = [["text", "content"]]
Kind = _core.RecordKind


@contextlib.contextmanager
def opened(path, fields=TEXT, max_record_bytes=256 << 20, **options):
    with contextlib.closing(Host(threads=2)) as host:
        yield host.open(resolve(path, **options), fields, max_record_bytes)


def drain(reader):
    """Yields (kind, bytes, line, position after) for each record that is left."""
    while block := reader.read():
        yield from block


def raw_records(path, fields=TEXT, **options):
    """Each split's records."""
    with opened(path, fields, **options) as core:
        return [list(drain(core.open(split))) for split in range(core.split_count)]


def rows(path, fields=None, **options):
    """A string for a text, Python's reading of a JSON record, and a ValueError for a bad one."""
    decode = {Kind.text: bytes.decode, Kind.json: json.loads, Kind.bad: lambda why: ValueError(why.decode())}
    return [decode[kind](data) for split in raw_records(path, fields, **options) for kind, data, *_ in split]


def texts(path, **options):
    return [row["text"] if isinstance(row, dict) else row for row in rows(path, TEXT, **options)]


def check_reopening(path, fields=TEXT, every=1, **options):
    """Opening a split after any record gives exactly the records that follow."""
    with opened(path, fields, **options) as core:
        for split in range(core.split_count):
            records = list(drain(core.open(split)))
            for index in range(0, len(records), every):
                assert list(drain(core.open(split, records[index][3]))) == records[index + 1 :]


def read_with_flipped_bits(path, rng, tries, fields=TEXT):
    """Damages the file at one bit after another, and yields its raw records whenever it still reads.

    Some damage must be refused, and each refusal must name the file.
    """
    whole = path.read_bytes()
    refused = 0
    for _ in range(tries):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        try:
            records = raw_records(path, fields)
        except DataError as error:
            assert path.name in str(error)
            refused += 1
        else:
            yield records
    assert refused > 0

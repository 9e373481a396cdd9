"""Reads every byte of some stores, and checks it against the checksums."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from ..errors import DataError
from ..host import CacheLimits, Host
from .folder import Paths, StoreFolder, find_stores

_DAMAGE_SHOWN = 10
_LEAST_DOWNLOADS = 8


def verify(path: Paths, threads: int, report: Callable[[float], None] = lambda share: None) -> dict[str, int]:
    """Goes on past damaged files. `report` hears what share of the files is done."""
    stores = list(map(StoreFolder, find_stores(path)))
    damage = []
    with ExitStack() as stack:
        is_remote = any(store.is_remote for store in stores)
        pool = ThreadPoolExecutor(max(threads, _LEAST_DOWNLOADS) if is_remote else threads)
        stack.callback(pool.shutdown, cancel_futures=True)
        host = Host(threads=1)
        stack.callback(host.close)  # Before the pool, whose threads may be waiting for it.
        checks: list[Callable[[], object]] = []
        for store in stores:
            checks += [partial(store.read_tokenizer_file, file) for file in store.manifest.tokenizer_files]
            checks += [shard.verify for shard in store.open_shards(host, CacheLimits())]
        for done, check in enumerate([pool.submit(check) for check in checks], 1):
            try:
                check.result()
            except DataError as error:
                damage.append(str(error))
            report(done / len(checks))
    if len(damage) > _DAMAGE_SHOWN:
        damage[_DAMAGE_SHOWN:] = [f"{len(damage) - _DAMAGE_SHOWN} more files are damaged."]
    if damage:
        raise DataError("\n".join(damage))
    shards = [shard for store in stores for shard in store.manifest.shards]
    return {
        "documents": sum(shard.documents for shard in shards),
        "tokens": sum(shard.tokens for shard in shards),
        "shards": len(shards),
    }

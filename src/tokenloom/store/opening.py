"""From a listing of tokenized files to their documents."""

from __future__ import annotations

import os

from ..catalog import Listing
from ..errors import DataError
from .documents import Documents, MegatronDocuments, StoreDocuments
from .folder import listed_stores


def open_documents(listing: Listing, dtype: str | None = None, *, shuffled: bool = False) -> Documents:
    """`shuffled` says that documents will be read in random order, so that reading ahead would be waste."""
    if listing.kind == "store":
        return StoreDocuments(*listed_stores(listing), shuffled=shuffled)
    if listing.is_remote:
        raise DataError(
            f"{listing.label}: of tokenized data, only stores are read remotely. Copy the files to a local "
            "disk."
        )
    if listing.kind == "flat":
        from .flat import FlatDocuments  # It needs NumPy, which the commands start without.

        return FlatDocuments(listing, dtype, shuffled=shuffled)
    prefixes = dict.fromkeys(os.path.splitext(file.path)[0] for file in listing.files)
    return MegatronDocuments(list(prefixes), shuffled=shuffled)
